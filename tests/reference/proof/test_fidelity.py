"""Problems whose conic form, as CVXPY would write it, is another problem."""

import math

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from mossart_opt.reference import bound_optimum
from mossart_opt.reference.proof import fidelity

x, t, z, w = cp.Variable(2), cp.Variable(), cp.Variable(complex=True), cp.Variable(130)
UNEVEN = np.diag([1e6, 1e-6])
PATH = np.diag(np.r_[1, [2] * 128, 1]) - np.eye(130, k=1) - np.eye(130, k=-1)


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


CASES = {
    "small pivot": (least(-x[1], cp.quad_form(x, UNEVEN) <= 1), -1000),
    "sparse": (least(-x[1], cp.quad_form(x, sparse.csc_array(UNEVEN)) <= 1, x <= 1e4), -1000),
    "concave": (least(-x[1], cp.quad_form(x, -UNEVEN) >= -1), -1000),
    "nested": (least(cp.maximum(cp.quad_form(x, UNEVEN), 0), x[1] >= 1000), 1),
    "one triangle": (least(cp.quad_form(x, 1e-9 * np.array([[2, 2], [0, 2]])), x == 1), 6e-9),
    "power": (least(cp.power(t, math.pi), t >= 1000), 1000**math.pi),
    "norm": (least(cp.pnorm(x, math.e), x >= 1), 2 ** (1 / math.e)),
    "mean": (least(-cp.geo_mean(x, [1e-4, 1]), x <= [1e-12, 1]), -(1e-12 ** (1e-4 / 1.0001))),
    "real part": (least(cp.abs(z - (1e-6 + 1j)), cp.real(z) == 0), 1e-6),
    "sign": (least(cp.trace(cp.Variable((2, 2), PSD=True) - 1e-11 * np.eye(2))), -2e-11),
    "offset": (least(cp.sum_squares(t - (1.7e9 + np.arange(10)))), 82.5),
    "slack bound": (least(x @ [1, 2], x >= 0, x <= 1e20, cp.sum(x) == 1), 1),
    "laplacian": (least(cp.quad_form(w, PATH, True), w[0] == 1e6, w[1] == 1e6 + 1), 1),
}


@pytest.mark.parametrize("name", CASES)
def test_the_proof_is_about_the_declared_problem(name):
    problem, optimum = CASES[name]
    proof, rounding = bound_optimum(problem), 1e-13 * abs(optimum)
    assert (proof.status, proof.rigorous) == ("optimal", True)
    assert proof.lower - rounding <= optimum <= proof.upper + rounding
    assert proof.upper - proof.lower <= 1e-4 * abs(optimum)


def test_a_conic_form_that_the_declaration_contradicts_proves_nothing(monkeypatch):
    monkeypatch.setattr(fidelity.Restated, "_restate", lambda self, node, on_top: node)
    proof = bound_optimum(least(-x[1], cp.quad_form(x, UNEVEN) <= 1, x <= 1e4))
    assert (proof.status, proof.lower, proof.upper) == ("unknown", -math.inf, math.inf)


def test_a_singular_form_in_a_constraint_is_not_called_rigorous():
    proof = bound_optimum(least(-cp.sum(x), cp.quad_form(x, np.full((2, 2), 3.0)) <= 3))
    assert (proof.rigorous, "nearly singular" in proof.notes[0]) == (False, True)


def test_an_assignment_of_900_variables_stays_exact():
    plan, costs = cp.Variable((30, 30), nonneg=True), np.random.default_rng(0).random((30, 30))
    proof = bound_optimum(least(cp.vdot(costs, plan), plan.sum(0) == 1, plan.sum(1) == 1))
    assert (proof.status, proof.rigorous) == ("optimal", True)
