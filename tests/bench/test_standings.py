"""The gates, on made-up timings: no test here reads a clock."""

import numpy as np
import pytest

from mossart_opt.audit import Verdict
from mossart_opt.bench.standings import Entrant, Race, Run

SIZES = tuple(np.geomspace(100, 10_000, 9).round().astype(int).tolist())


def entrant(seconds, name="solver", startup=1e-5, noise=0.02, command=False, wrong=(), seed=0):
    rng = np.random.default_rng(seed)

    def run(place, size):
        times = (startup + seconds(size)) * (1 + noise * rng.exponential(size=5))
        verdict = Verdict.FAIL if size in wrong else Verdict.PASS
        return Run(place, size, verdict, size in wrong, tuple(times), 1000 + 8 * size)

    return Entrant(name, command, run(-1, 0), [run(*pair) for pair in enumerate(SIZES)])


def race(*entrants, max_exponent=None, max_slowdown=None):
    return Race("model", "n", SIZES, 1e-3, 0, entrants, max_exponent, max_slowdown, 0.0)


def linear(n):
    return 1e-6 * n


@pytest.mark.parametrize(
    ("solver", "verdict"),
    [
        (entrant(linear), "pass"),
        (entrant(lambda n: 0.0), "pass"),
        (entrant(lambda n: 1e-8 * n * n), "fail"),
        (entrant(lambda n: 1e-8 * n * n, startup=0.02, command=True), "fail"),
        (entrant(lambda n: 1e-4 * n, startup=0.2, command=True), "pass"),
        (entrant(linear, startup=0.2, command=True), "inconclusive"),
        (entrant(lambda n: 1e-8 * n * n, noise=30), "inconclusive"),
        (entrant(lambda n: 1e-6 * n + 1e-18 * n**4 * 3), "inconclusive"),
        (entrant(linear, wrong=SIZES[-1:]), "inconclusive"),
    ],
)
def test_the_exponent_gate(solver, verdict):
    assert race(solver, max_exponent=1.3).verdict == verdict


def test_start_up_is_taken_out_of_time_and_memory():
    solver = entrant(lambda n: 1e-8 * n * n, startup=0.02, command=True)
    assert solver.time.low < 2 < solver.time.high
    assert solver.memory.slope == pytest.approx(1)


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (entrant(linear, seed=1), "pass"),
        (entrant(lambda n: 2e-6 * n), "fail"),
        (entrant(lambda n: 1.2e-6 * n, noise=0.5, seed=2), "inconclusive"),
        (entrant(lambda n: 1e-7 * n, wrong=SIZES[:1]), "fail"),
    ],
)
def test_the_slowdown_gate(second, verdict):
    assert race(entrant(linear, "first"), second, max_slowdown=1.3).verdict == verdict


def test_a_wrong_answer_wins_nothing_in_the_profile():
    honest, hasty = entrant(linear), entrant(lambda n: 1e-7 * n, wrong=SIZES[:3])
    result = race(honest, hasty)
    assert (result.profile(honest) == 1).sum() == 3
    assert result.profile(hasty).tolist() == [1] * 6 + [np.inf] * 3
