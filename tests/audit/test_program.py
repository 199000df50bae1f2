import cvxpy as cp
import numpy as np
import pytest

from mossart_opt.audit.judging.program import Program
from mossart_opt.problem import InputError


def program(constraints, shape=3, **attributes):
    x = cp.Variable(shape, name="x", **attributes)
    return Program(cp.Problem(cp.Minimize(cp.sum_squares(x)), constraints(x)))


@pytest.mark.parametrize(
    ("declared", "inside", "outside"),
    [
        (program(lambda x: [cp.sum(x) == 1, x >= 0]), [0.6, 0.4, 0], [0.6, 0.401, -0.001]),
        (program(lambda x: [], nonneg=True), [0.6, 0.4, 0], [0.6, 0.4, -0.001]),
        (program(lambda x: [cp.norm(x) <= 1]), [0.6, 0.8, 0], [0.6, 0.8, 0.1]),
        (program(lambda x: [cp.inv_pos(x) <= 1]), [1, 2, 3], [-1, -2, -3]),
        (program(lambda x: [cp.ExpCone(*x)]), [-1, 0, 0], [0.01, 1, 1]),
        (program(lambda x: [cp.PowCone3D(*x, 0.5)]), [4, 1, -2], [4, 1, -2.01]),
        (program(lambda x: [x <= [1, 1, np.inf]]), [1, 1, 9], [1, 1.01, 9]),
        (program(lambda x: [], (2, 2), symmetric=True), np.eye(2), [[1, 0.51], [0.5, 1]]),
        (program(lambda x: [], (2, 2), diag=True), np.eye(2), [[1, 0.01], [0.01, 1]]),
    ],
)
def test_a_violation_is_seen_and_none_is_made_up(declared, inside, outside):
    assert declared.violation({"x": np.array(inside, dtype=float)}) < 1e-15
    assert declared.violation({"x": np.array(outside, dtype=float)}) > 1e-4


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_violation_is_relative(unit):
    declared = program(lambda x: [unit * cp.sum(x) == unit * 3])
    assert declared.violation({"x": np.full(3, 0.99)}) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (None, "cvxpy.Problem"),
        (cp.Problem(cp.Maximize(cp.square(cp.Variable()))), "not convex"),
        (cp.Problem(cp.Minimize(cp.square(cp.Variable(integer=True)))), "integer"),
        (cp.Problem(cp.Minimize(cp.square(cp.Variable() - cp.Variable()))), "name of its own"),
    ],
)
def test_unfit_problems_are_refused(problem, message):
    with pytest.raises(InputError, match=message):
        Program(problem)
