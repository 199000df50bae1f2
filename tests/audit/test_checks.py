"""Each check passes a right solver, and has a wrong one that it fails."""

import itertools
import sys

import numpy as np
import pytest

from mossart_opt import Formulation, solve
from mossart_opt.audit import as_model, audit, check_names
from mossart_opt.audit.candidate import CandidateTimeoutError
from mossart_opt.reference import objective_of, solve_reference

QUICK = {"examples": 6, "families": ["typical"], "large": 50}


def right(features, lam, sample_weight=None):
    return solve_reference(features, lam, sample_weight=sample_weight).theta


def extras(**claims):
    return lambda features, lam: {"theta": right(features, lam), **claims}


def forgetful():
    """Return a solver that is right only the first time that it sees an instance."""
    seen = set()

    def solver(features, lam):
        key, size = (features.tobytes(), lam), len(seen)
        seen.add(key)
        return right(features, lam) + (len(seen) == size)

    return solver


def stale():
    """Return a solver that caches by the features, and forgets λ."""
    cache = {}
    return lambda features, lam: cache.setdefault(features.tobytes(), right(features, lam))


def only_on_drawn(change):
    """Return a solver that is wrong on whatever the drawn instances are changed into."""
    drawn = set()
    options = QUICK | {"checks": ["runs"], "weighted": change == "repeats"}
    audit(lambda features, lam, sample_weight=None: drawn.add(features.tobytes()), **options)

    def solver(features, lam, sample_weight=None):
        return right(features, lam, sample_weight) + (features.tobytes() not in drawn)

    return solver


def test_every_check_applies_to_a_solver_that_reports_everything():
    report = audit(solve, weighted=True, **QUICK)
    expected = dict.fromkeys(check_names(as_model(Formulation(), weighted=True)), "pass")
    assert {check.name: check.verdict for check in report.checks} == expected | {"point": "skipped"}


@pytest.mark.parametrize(
    ("check", "solver", "message"),
    [
        ("runs", lambda features, lam: 1 / 0, "ZeroDivisionError"),
        ("runs", lambda features, lam: sys.exit(0), "sys.exit"),
        ("inputs", lambda features, lam: features.fill(7), "changed its argument features"),
        ("answer", lambda features, lam: None, "returned no theta"),
        ("answer", lambda features, lam: "theta", "not an array of real numbers"),
        ("answer", lambda features, lam: (np.eye(len(features)), {}), "not an array"),
        ("answer", lambda features, lam: 1j * np.eye(len(features)), "real numbers"),
        ("answer", lambda features, lam: np.eye(len(features) + 1), "has shape"),
        ("answer", extras(dual=np.ones((30, 30))), "dual has shape"),
        ("optimality", lambda features, lam: 1.01 * right(features, lam), "feasible point has"),
        ("optimality", lambda features, lam: 1e308 + right(features, lam), "1 apart"),
        ("status", lambda f, lam: {"theta": np.eye(len(f)), "status": "Solved"}, 'says "Solved"'),
        ("status", lambda features, lam: {"status": "infeasible"}, "has an optimum"),
        ("objective", extras(objective=0.0), "reports an objective of 0"),
        ("dual", extras(lower_bound=1e9), "a feasible point has"),
        ("dual", lambda f, lam: {"theta": right(f, lam), "dual": 0 * f}, "sign and scale"),
        ("repeatability", forgetful(), "Two calls"),
        ("sequence", stale(), "not the same with lam ="),
        ("large", lambda f, lam: solve(f, lam * (1 + (len(f) == 50))), "feasible point has"),
    ],
)
def test_a_wrong_solver_fails_its_check(check, solver, message):
    report = audit(solver, checks=[check], fail_fast=True, **QUICK)
    assert (report.verdict, [failure.check for failure in report.failures]) == ("fail", [check])
    assert message in report.failures[0].message


@pytest.mark.parametrize("check", ["permutation", "signs", "scale", "repeats"])
def test_an_invariance_fails_on_the_changed_instance(check):
    report = audit(only_on_drawn(check), checks=[check], weighted=check == "repeats", **QUICK)
    assert "but not the same with" in report.failures[0].message
    assert report.failures[0].better_objective < report.failures[0].objective


@pytest.mark.parametrize(("slip", "verdict"), [(1, "pass"), (2, "inconclusive")])
def test_beyond_the_reach_of_cvxpy_only_a_dual_point_passes(slip, verdict):
    report = audit(lambda features, lam: solve(features, slip * lam), checks=["large"], large=5000)
    assert (report.verdict, report.records[0].shape) == (verdict, (5000, 6))


def test_a_function_that_is_wrong_at_a_smaller_lam_is_not_blamed_for_its_state():
    drawn = set()
    audit(lambda features, lam: drawn.add(lam), checks=["runs"], **QUICK)

    def solver(features, lam):
        return right(features, lam) * (0.5 if 4 * lam in drawn else 1)

    (failure,) = audit(solver, checks=["optimality", "sequence"], **QUICK).failures
    assert (failure.check, 4 * failure.instance.lam in drawn) == ("optimality", True)
    assert failure.objective > failure.better_objective


def test_a_tensor_that_requires_a_gradient_is_an_answer():
    torch = pytest.importorskip("torch")
    report = audit(lambda f, lam: torch.tensor(right(f, lam), requires_grad=True), **QUICK)
    assert report.verdict == "pass"


def test_feasibility_comes_before_optimality():
    report = audit(right, Formulation(affine=True), fail_fast=True, **QUICK)
    assert [failure.check for failure in report.failures] == ["feasibility"]
    assert report.failures[0].better_point["theta"].sum(axis=0) == pytest.approx(1)
    assert ("feasibility",) in [record.checks for record in report.records]


def test_cvxpy_is_consulted_even_if_a_dual_point_seems_to_prove_the_answer(monkeypatch):
    model = as_model(Formulation())
    judge = type(model.judge({"features": np.ones((1, 1)), "lam": 1.0}))
    monkeypatch.setattr(judge, "proved_by", lambda self, duals: duals["dual"].max())

    def solver(features, lam):
        theta = np.eye(len(features))
        return {"theta": theta, "dual": 0 * features + objective_of(features, theta, lam)}

    report = audit(solver, model, checks=["optimality", "reference"], **QUICK)
    assert [failure.check for failure in report.failures] == ["reference"]


def test_an_honest_limit_fails_optimality_but_not_status():
    report = audit(lambda f, lam: solve(f, lam, max_iter=1), fail_fast=True, **QUICK)
    assert [failure.check for failure in report.failures] == ["optimality"]
    assert report.check("status").verdict == "pass"


def test_single_precision_is_allowed_for():
    options = {"examples": 12, "families": ["small-lambda"], "checks": ["optimality"], "tol": 1e-4}
    assert audit(lambda f, lam: right(f, lam).astype(np.float32), **options).verdict == "pass"
    disguised = audit(lambda f, lam: right(f, lam).astype(np.float32).astype(float), **options)
    assert disguised.verdict == "fail"


def test_a_hang_is_met_only_once():
    calls = itertools.count()

    def solver(features, lam):
        next(calls)
        raise CandidateTimeoutError("It gave no answer in 60 s.")

    report = audit(solver)
    assert (report.failures[0].message, next(calls)) == ("It gave no answer in 60 s.", 1)


def test_ctrl_c_in_the_solver_is_no_finding():
    def solver(features, lam):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(solver, **QUICK)
