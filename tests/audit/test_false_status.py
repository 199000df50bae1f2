"""No status is believed, a reference solver's included."""

import numpy as np
import pytest

from mossart_opt import Formulation, solve
from mossart_opt.audit import Instance, as_model, audit
from mossart_opt.audit.candidate import FunctionSolver
from mossart_opt.audit.judging.trial import Setup, Trial
from mossart_opt.reference.proof import approximation

EIGHT_DECADES = {"examples": 8, "families": ["scaled-columns"], "checks": ["optimality"]}


def point_only(features, lam):
    return solve(features, lam).theta


@pytest.fixture
def _reference_gives_up(monkeypatch):
    monkeypatch.setattr(approximation, "approximate", lambda program, units: None)


def test_columns_over_eight_decades_are_judged():
    assert audit(point_only, **EIGHT_DECADES).verdict == "pass"


@pytest.mark.usefixtures("_reference_gives_up")
def test_a_reference_that_gives_up_convicts_nobody():
    report = audit(point_only, **EIGHT_DECADES)
    assert (report.verdict, report.failures) == ("inconclusive", ())


@pytest.mark.usefixtures("_reference_gives_up")
def test_a_dual_point_needs_no_reference():
    assert audit(solve, **EIGHT_DECADES).verdict == "pass"


def test_nan_that_says_optimal_fails():
    def solver(features, lam):
        return {"theta": np.full((len(features),) * 2, np.nan), "status": "optimal"}

    report = audit(solver, examples=1, families=["typical"], skip=["large"])
    assert [failure.check for failure in report.failures] == ["answer", "status"]


@pytest.mark.parametrize(
    ("theta", "verdict"), [(np.eye(2), "pass"), (np.full((2, 2), 0.5), "inconclusive")]
)
def test_near_the_rank_threshold_a_tiny_violation_decides_nothing(theta, verdict):
    setup = Setup(
        FunctionSolver(lambda features, lam: theta), as_model(Formulation("exact")), 1e-3, 1e-6
    )
    trial = Trial(setup, Instance({"features": np.array([[1, 0], [1, 1e-8]]), "lam": 1.0}, ""))
    assert trial.optimality.verdict == verdict
