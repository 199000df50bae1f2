"""The models that ship, and models from a signature alone."""

from random import Random

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize

from examples.zoo import exact
from mossart_opt.audit import MODEL_NAMES, Model, audit, model_named
from mossart_opt.reference import bound_optimum

FEW = {"examples": 1, "large": 25}
PLAIN = {"examples": 12, "families": ["typical"], "large": 25}


@pytest.mark.parametrize("name", exact.SOLVERS)
def test_a_right_solver_passes_and_one_that_is_3_percent_off_fails(name):
    solver = exact.SOLVERS[name]
    report = audit(solver, name, **FEW)
    assert {record.verdict for record in report.records} == {"pass"}, report
    assert (
        audit(lambda *data: 0.97 * solver(*data), name, fail_fast=True, **PLAIN).verdict == "fail"
    )


@pytest.mark.parametrize("name", [name for name in MODEL_NAMES if model_named(name).dual])
def test_the_declared_duals_and_the_invariances_are_true(name):
    model, rng = model_named(name), np.random.default_rng(0)
    data = model.generator.draw(Random(0), "duplicates", ())[1].data
    optimum = bound_optimum(model.problem(**data)).upper
    assert bound_optimum(model.dual(**data)).lower == pytest.approx(optimum, rel=1e-5)
    for invariance in model.invariances:
        changed, factor = invariance.transform(data, rng)
        assert bound_optimum(model.problem(**changed)).upper == pytest.approx(
            factor * optimum, rel=1e-5
        )


def soft(point, cut):
    return point - np.clip(point, -cut, cut)


def test_a_threshold_3_percent_off_fails_by_its_point_alone():
    report = audit(lambda point, lam: soft(point, 1.03 * lam), "prox-l1", fail_fast=True, **PLAIN)
    assert [failure.check for failure in report.failures] == ["point"]


@pytest.mark.parametrize(
    ("objective", "unique"),
    [
        (lambda x, v: cp.norm(x - v), True),
        (lambda x, v: cp.norm(x - v) ** 2 / 3 + cp.norm1(x), True),
        (lambda x, v: cp.sum(0.5 * (x - v) ** 2), True),
        (lambda x, v: cp.quad_form(x, np.eye(len(v)) + 1) - v @ x, True),
        (lambda x, v: cp.norm1(x - v), False),
        (lambda x, v: cp.square(cp.sum(x - v)), False),
    ],
)
def test_strong_convexity_is_recognised(objective, unique):
    model = Model(
        "own", lambda v: cp.Problem(cp.Minimize(objective(cp.Variable(len(v)), v))), axes={"v": "n"}
    )
    assert (model.judge(model.example).curvature is not None) == unique


def test_matrix_variables_an_equality_and_a_maximum():
    def problem(matrix):
        low, rest = cp.Variable(matrix.shape, name="low"), cp.Variable(matrix.shape, name="rest")
        gain = -cp.normNuc(low) - cp.sum_squares(rest) / 2
        return cp.Problem(cp.Maximize(gain), [low + rest == matrix])

    def solver(matrix, cut=1.0):
        low = exact.prox_nuclear(matrix, cut)
        return {"low": low, "rest": matrix - low}

    model = Model("denoising", problem, axes={"matrix": "mn"})
    assert model.variables == ("low", "rest")
    assert audit(solver, model, **PLAIN).verdict == "pass"
    failure = audit(lambda matrix: solver(matrix, 0.5), model, fail_fast=True, **PLAIN).failures[0]
    assert failure.instance.matrix.shape == (1, 1)
    assert failure.objective < failure.better_objective < 0


def test_entropic_transport_is_decided():
    def sinkhorn(sources, sinks, costs, lam):
        logs, shift = -costs / lam, np.zeros(len(sinks))
        for _ in range(3000):
            rows = np.log(sources) - scipy.special.logsumexp(logs + shift, axis=1)
            shift = np.log(sinks) - scipy.special.logsumexp(logs + rows[:, None], axis=0)
            plan = np.exp(logs + rows[:, None] + shift)
            if abs(plan.sum(axis=1) - sources).max() < 1e-9:
                break
        return plan

    options = {
        "families": ["above-lambda-max", "zero-entries"],
        "examples": 6,
        "checks": ["optimality"],
    }
    assert audit(sinkhorn, "entropic-transport", **options).verdict == "pass"


def test_a_shrunk_transport_failure_stays_feasible(tmp_path):
    def wrong(sources, sinks, costs):
        return exact.transport(sources, sinks, costs if len(costs) < 3 else -costs)

    (failure,) = audit(wrong, "transport", cases=tmp_path, fail_fast=True, **PLAIN).failures
    assert (failure.check, len(failure.instance.costs)) == ("optimality", 3)
    assert audit(exact.transport, "transport", cases=tmp_path, **PLAIN).verdict == "pass"


def test_data_outside_a_signatures_domain_convict_nobody():
    box = Model(
        "box",
        model_named("project-box").problem,
        axes=dict.fromkeys(["point", "lower", "upper"], "n"),
    )
    report = audit(exact.project_box, box, examples=40, families=["typical", "one-sample"])
    assert report.verdict == "pass"
    assert report.check("optimality").passed < report.check("runs").passed
