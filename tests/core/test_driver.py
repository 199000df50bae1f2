"""The driver's promises, on a method whose bounds follow a script."""

import math
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from mossart_opt.compressed.nuclear import LeastNuclearNorm
from mossart_opt.compressed.rpca import RobustPca
from mossart_opt.core import Checkpoint, Limits, Method, Pair, Saved, Step, drive
from mossart_opt.core.splitting import balance
from mossart_opt.problem import ConvergenceWarning, Outcome
from mossart_opt.selection.baselines.ds3_solver import Ds3Method


@dataclass
class Count(Saved):
    steps: int = 0


@dataclass(frozen=True, eq=False)
class Found(Outcome):
    points: tuple


class Scripted(Method):
    """After k steps the bounds are ``script(k)``, and both points are k."""

    def __init__(self, script, check=False, proof=lambda best: (best.objective, best.lower_bound)):
        self.script, self.check, self.proof, self.checks = script, check, proof, []

    def start(self):
        return Count(), None

    def step(self, state, run):
        state.steps += 1
        return Step(check=self.check)

    def bounds(self, state):
        self.checks.append(state.steps)
        return Pair(*self.script(state.steps), state.steps, state.steps)

    def finish(self, state, best):
        return Found(*self.proof(best), (best.primal, best.dual))


def linear(k):
    return 1.0, 1 - 0.9**k


def test_few_checks_find_where_a_steady_gap_closes():
    method = Scripted(linear)
    found = drive(method, Limits(1e-6))
    assert found.status == "optimal" and found.iterations == math.ceil(math.log(1e-6, 0.9))
    assert len(method.checks) < 10


def test_the_best_primal_and_dual_points_are_kept_apart():
    script = {1: (9, 1), 2: (5, 0), 3: (7, 4), 4: (6, 2)}
    with pytest.warns(ConvergenceWarning, match="iteration_limit") as caught:
        found = drive(Scripted(script.get, check=True), Limits(max_iter=4))
    assert (found.objective, found.lower_bound, found.points) == (5, 4, (2, 3))
    assert caught[0].filename == __file__


def test_an_estimate_that_flatters_does_not_displace_a_proved_point():
    truth = {1: 1.01, 2: 50.0}
    method = Scripted(lambda k: (1.0, 1.0), True, lambda best: (truth.get(best.primal, 9.0), 1.0))
    with pytest.warns(ConvergenceWarning, match="stalled"):
        found = drive(method, Limits())
    assert (found.objective, found.points[0]) == (1.01, 1)


def test_a_limit_checks_the_last_iterate_and_waits_for_a_first():
    with pytest.warns(ConvergenceWarning):
        assert drive(Scripted(linear), Limits(max_iter=17)).points[1] == 17
        assert drive(Scripted(linear), Limits(time_limit=1e-12)).iterations == 1


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (Scripted(lambda k: (1.0, 0.5)), "Rounding"),
        (Scripted(lambda k: (1.0, math.nan)), "Rounding"),
        (Scripted(lambda k: (1.0, 1.1)), "one of them is false"),
        (Scripted(linear, proof=lambda best: (1.0, 0.9)), "Rounding"),
        (Scripted(linear, proof=lambda best: (1.0, 1.1)), "one of them is false"),
    ],
    ids=["flat", "nan", "crossed", "unproved", "crossed-when-proved"],
)
def test_only_proved_bounds_that_meet_are_optimal(method, words):
    with pytest.warns(ConvergenceWarning, match=words):
        found = drive(method, Limits())
    assert found.status == "stalled" and found.iterations < 10_000


def test_a_missed_proof_sends_the_solve_on():
    method = Scripted(linear, proof=lambda best: (1.0, 1 - 3 * best.gap))
    found = drive(method, Limits())
    assert found.status == "optimal"
    assert found.iterations > drive(Scripted(linear), Limits()).iterations


def test_a_second_ctrl_c_does_not_wait_for_the_step(tmp_path):
    def press_twice(_):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        drive(
            Scripted(linear, True), Limits(callback=press_twice), Checkpoint(tmp_path / "run", {})
        )
    assert not list(tmp_path.iterdir())


def test_the_manual_adds_a_method_in_under_60_lines():
    page = (Path(__file__).parents[2] / "docs" / "solver.md").read_text(encoding="utf-8")
    (example,) = [code for code in page.split("```")[1::2] if "(Method)" in code]
    assert 30 < len(example.splitlines()) < 60


def other_methods():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 50))
    known = rng.random(matrix.shape) < 0.5

    def write(values):
        spread = np.zeros(matrix.shape)
        spread[known] = values
        return spread

    yield RobustPca(np.where(known, matrix, matrix + rng.normal(size=matrix.shape) ** 7), 0.15)
    yield LeastNuclearNorm(lambda x: x[known], write, np.ones(1), matrix[known], 0.1, False)
    yield Ds3Method(rng.random((30, 40)), 1.0, 1)


@pytest.mark.filterwarnings("ignore::mossart_opt.ConvergenceWarning")
@pytest.mark.parametrize("method", [*other_methods()], ids=lambda method: type(method).__name__)
def test_the_low_rank_methods_and_ds3_resume_bit_for_bit(method, tmp_path):
    whole = drive(method, Limits())
    length = whole.iterations // 4
    parts = [
        drive(method, Limits(max_iter=length), Checkpoint(tmp_path / "r", {})) for _ in "12345"
    ]
    assert parts[2].status == "iteration_limit" and parts[-1].status == "optimal"
    assert (parts[-1].iterations, parts[-1].objective) == (whole.iterations, whole.objective)
    assert np.array_equal(parts[-1].dual, whole.dual)


@pytest.mark.parametrize(
    ("primal", "dual", "rho"), [(1, 8, 4), (4, 2, 1), (0, 1, 20), (1, 0, 0.2), (0, 0, 2)]
)
def test_balancing_goes_halfway_and_at_most_tenfold(primal, dual, rho):
    assert balance(2.0, primal, dual) == pytest.approx(rho)
