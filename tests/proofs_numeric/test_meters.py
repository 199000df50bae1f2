import numpy as np
import pytest

from mossart_opt import solve
from mossart_opt.proofs_numeric.exponent import Exponent
from mossart_opt.proofs_numeric.meters import count_work, peak_memory

SIZES = np.geomspace(100, 10_000, 7).round().astype(int)


def double(block):
    block *= 2


def in_blocks(values):
    for start in range(0, len(values), 100):
        double(values[start : start + 100])


def all_pairs_in_place(values):
    for _ in range(len(values) // 100):
        double(values)


def all_pairs_in_one_call(values):
    for start in range(0, len(values), 100):
        products = np.outer(values[start : start + 100], values)
    return products.sum()


@pytest.mark.parametrize(
    ("function", "exponent"), [(in_blocks, 1), (all_pairs_in_place, 2), (all_pairs_in_one_call, 2)]
)
def test_work_is_seen_in_small_memory_and_without_any_allocation(function, exponent):
    sizes = 100 * 2 ** np.arange(4, 8)
    work = [count_work(lambda n=n: function(np.ones(n)), package=__name__) for n in sizes]
    assert Exponent.fit(sizes, work).slope == pytest.approx(exponent, abs=0.03)


def test_the_solver_keeps_its_blocks_on_the_measured_thread(monkeypatch):
    features = np.random.default_rng(0).normal(size=(9000, 32))
    monkeypatch.setattr("mossart_opt.solver.threads._pool", None)
    counts = [count_work(lambda: solve(features, 1e4, tol=0.5)) for _ in range(2)]
    assert counts[0] == counts[1] > features.size


def test_peak_memory_counts_what_was_freed():
    assert peak_memory(lambda: np.ones(10**6).sum()) == pytest.approx(8e6, rel=0.02)


def test_the_interval_covers_the_truth_as_often_as_it_says():
    noise = np.random.default_rng(0).lognormal(0, 0.2, (300, len(SIZES)))
    fits = [Exponent.fit(SIZES, SIZES**1.5 * row) for row in noise]
    assert 290 <= sum(fit.low <= 1.5 <= fit.high for fit in fits) < 300


def test_an_exponent_is_decided_only_when_it_is_clear():
    fit = Exponent.fit(SIZES, SIZES**1.5 * np.resize([1.0, 1.3], len(SIZES)))
    verdicts = [fit.at_most("Time", limit).verdict for limit in (1, 1.5, 2)]
    assert verdicts == ["refuted", "inconclusive", "holds"]
    noisy = Exponent.fit(SIZES, np.outer(SIZES, [1, 2, 1])).at_most("Time", 2)
    assert noisy.verdict == "inconclusive"
    assert "quiet machine" in noisy.detail
