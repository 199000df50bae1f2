"""Models with a strategy of the user's own."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mossart_opt import InputError
from mossart_opt.audit import Invariance, Model, audit

ENTRIES = st.integers(-20, 20).map(lambda k: k / 10)
POINTS = st.fixed_dictionaries({"v": arrays(float, 3, elements=ENTRIES)})


def on_ball(v):
    x = cp.Variable(3)
    return cp.Problem(cp.Minimize(cp.norm(x - v)), [cp.SOC(cp.Constant(1), x)])


@pytest.mark.parametrize(("radius", "verdict"), [(1.0, "pass"), (0.9, "fail"), (1.1, "fail")])
def test_a_projection_on_a_cone_constraint_is_decided(radius, verdict):
    def project(v):
        return v / max(1.0, np.linalg.norm(v) / radius)

    report = audit(project, Model("ball", on_ball, POINTS), examples=20, fail_fast=True)
    assert report.verdict == verdict


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"instances": st.integers}, "Call a @st.composite"),
        ({"instances": st.just([1, 2])}, "dict of arrays"),
        ({"instances": st.just({"v": [np.nan]})}, "finite"),
        ({"instances": st.just({"v": [[1], [1, 2]]})}, "differ in length"),
        ({"instances": st.just({"a": [1]})}, "by name"),
        ({"instances": st.nothing()}, "no instance"),
        (
            {"problem": lambda v: cp.Problem(cp.Minimize(cp.Variable() - cp.Parameter()))},
            "no value",
        ),
        ({"problem": lambda v: cp.Problem(cp.Minimize(cp.Variable(integer=True)))}, "integer"),
    ],
)
def test_an_unfit_model_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        audit(lambda v: v, replace(Model("ball", on_ball, POINTS), **changes), examples=1)


def nnls(matrix, target):
    x = cp.Variable(matrix.shape[1], name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(matrix @ x - target)), [x >= 0])


def right_nnls(matrix, target):
    return scipy.optimize.nnls(matrix, target)[0]


@st.composite
def systems(draw, unit=1.0):
    m, n = draw(st.integers(1, 6)), draw(st.integers(1, 6))
    entries = {"elements": st.integers(-9, 9), "fill": st.nothing()}
    matrix, target = draw(arrays(float, (m, n), **entries)), draw(arrays(float, m, **entries))
    return {"matrix": unit * matrix, "target": unit * target}


@pytest.mark.parametrize("unit", [1.0, 1e6])
def test_a_right_solver_passes_on_proved_bounds_alone(unit):
    report = audit(right_nnls, Model("nnls", nnls, systems(unit)), examples=30)
    assert {record.verdict for record in report.records} == {"pass"}
    assert report.check("large").note == "The model plants no optimum."


@pytest.mark.parametrize(("floor", "check"), [(-np.inf, "feasibility"), (0, "optimality")])
def test_hypothesis_shrinks_within_the_strategy(floor, check):
    def clipped(matrix, target):
        return np.linalg.lstsq(matrix, target)[0].clip(floor)

    failure = audit(clipped, Model("nnls", nnls, systems()), examples=30, fail_fast=True).failures[
        0
    ]
    assert (failure.check, failure.instance.matrix.size <= 4) == (check, True)
    assert failure.better_point["x"].min() >= -1e-11
    assert ("Feasible, with" in str(failure)) == (check == "feasibility")


def test_a_false_invariance_is_not_blamed_on_the_solver():
    false = Invariance(
        "twice", "twice the target", lambda d, _: (d | {"target": 2 * d["target"]}, 2)
    )
    model = Model("nnls", nnls, systems(), invariances=[false])
    report = audit(right_nnls, model, checks=["twice"], examples=10)
    assert report.verdict == "inconclusive"
    assert "does not have this invariance" in report.check("twice").note


def test_a_model_can_plant_its_large_instance():
    def planted(rng, size):
        matrix, x = rng.normal(size=(size, 5)), rng.random(5)
        return {"matrix": matrix, "target": matrix @ x}, {"x": x}

    model = Model("nnls", nnls, systems(), planted=planted)
    assert audit(right_nnls, model, checks=["large"]).records[0].shape == (300, 5)
    assert audit(lambda matrix, target: np.ones(5), model, checks=["large"]).verdict == "fail"


@pytest.mark.parametrize(("x", "verdict"), [(6e7, "fail"), (1e9, "pass")])
def test_a_square_far_from_1(x, verdict):
    def problem(limit):
        x = cp.Variable()
        return cp.Problem(cp.Maximize(x), [x**2 <= limit])

    assert (
        audit(
            lambda limit: x, Model("root", problem, st.just({"limit": 1e18})), skip=["sequence"]
        ).verdict
        == verdict
    )


def test_a_misnamed_variable_is_shown():
    report = audit(lambda v: {"coef": v}, Model("ball", on_ball, POINTS), examples=1)
    assert report.failures[0].message == "It returned no x, only coef."


@pytest.mark.parametrize("level", [0.0, 1e-17])
@pytest.mark.parametrize(("share", "verdict"), [(1.0, "pass"), (0.9999, "fail")])
def test_a_constraint_whose_terms_cancel_allows_rounding(level, share, verdict):
    signs = np.array([1.0, 2.0, -3.0])

    def problem(v):
        x = cp.Variable(3)
        return cp.Problem(cp.Minimize(cp.sum_squares(x - v)), [signs @ x == level])

    def project(v):
        return v - share * signs * (signs @ v - level) / (signs @ signs)

    report = audit(project, Model("plane", problem, POINTS), examples=10, fail_fast=True)
    assert report.verdict == verdict


@pytest.mark.parametrize("unit", [1.0, 1e5, 1e12])
@pytest.mark.parametrize(("error", "verdict"), [(3e-11, "pass"), (1e-7, "fail")])
def test_a_projection_from_afar_allows_its_rounding_in_any_units(unit, error, verdict):
    def problem(v):
        x = cp.Variable(1)
        return cp.Problem(cp.Minimize(cp.sum_squares(x - v)), [unit * x == unit * 1e-5])

    model = Model("far", problem, st.just({"v": np.array([3e5])}))
    report = audit(lambda v: np.array([1e-5 + error]), model, checks=["feasibility"], examples=1)
    assert report.verdict == verdict
