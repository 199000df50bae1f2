from fractions import Fraction
from random import Random

import cvxpy as cp
import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st

from mossart_opt import InputError
from mossart_opt.audit import MODEL_NAMES, model_named
from mossart_opt.reference import bound_optimum
from mossart_opt.reference.proof import approximation, exact

UNITS = [1e-12, 1e-6, 1.0, 1e6, 1e12]


@pytest.fixture(autouse=True)
def _precise():
    with ctx.workprec(200):
        yield


def encloses(proof, value):
    return proof.status == "optimal" and arb(proof.lower) <= value <= arb(proof.upper)


#: A problem in x, for a datum a, with its optimum in ball arithmetic.
KNOWN = {
    "linear": (lambda x, a: (cp.Minimize(x), [3 * x >= a]), lambda a: a / 3),
    "quadratic": (lambda x, a: (cp.Minimize(3 * x**2 + a * x), []), lambda a: -a * a / 12),
    "root": (lambda x, a: (cp.Maximize(x), [x**2 <= a]), lambda a: a.sqrt()),
    "log": (lambda x, a: (cp.Maximize(cp.log(x) - a * x), []), lambda a: -a.log() - 1),
    "entropy": (
        lambda x, a: (cp.Maximize(cp.entr(x)), [x == 2 * a]),
        lambda a: -2 * a * (2 * a).log(),
    ),
    "inverse": (lambda x, a: (cp.Minimize(cp.inv_pos(x) + a * x), []), lambda a: 2 * a.sqrt()),
    "power": (lambda x, a: (cp.Maximize(x), [cp.PowCone3D(a, 1, x, 0.25)]), lambda a: a.root(4)),
    "matrix": (
        lambda x, a: (cp.Minimize(x), [cp.bmat([[x, a], [a, 3]]) >> 0]),
        lambda a: a * a / 3,
    ),
}


@pytest.mark.parametrize("a", UNITS)
@pytest.mark.parametrize("name", KNOWN)
def test_a_known_optimum_is_enclosed_in_any_units(name, a):
    declare, optimum = KNOWN[name]
    proof = bound_optimum(cp.Problem(*declare(cp.Variable(), a)))
    assert encloses(proof, optimum(arb(a))), proof
    assert not encloses(proof, optimum(arb(a)) * 1.001)


@given(st.integers(0, 10**6), st.integers(-40, 40))
def test_a_planted_degenerate_lp_is_enclosed(seed, power):
    rng, unit = np.random.default_rng(seed), 2.0**power
    G, best = rng.integers(-2, 3, (9, 4)), rng.integers(-3, 4, 4)
    active = rng.random(9) < 0.7
    h, q = G @ best + ~active, -(active * rng.integers(3, size=9)) @ G
    x = cp.Variable(4)
    proof = bound_optimum(cp.Problem(cp.Minimize(q @ x), [G @ x <= unit * h]))
    assert Fraction(proof.lower) <= int(q @ best) * Fraction(unit) <= Fraction(proof.upper)
    assert proof.status == "optimal"


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_hard_instances_of_every_model(name):
    model = model_named(name)
    for family in ("duplicates", "zero-samples", "extreme-scale", *model.outcomes):
        _, instance = model.generator.draw(Random(name + family), family, ())
        expected = family if family in ("infeasible", "unbounded") else "optimal"
        assert bound_optimum(model.problem(**instance.data)).status == expected, family


@pytest.mark.parametrize(
    ("declare", "status", "value"),
    [
        (lambda x: (cp.Minimize(x[0]), [x >= 1, cp.sum(x) <= 1]), "infeasible", np.inf),
        (lambda x: (cp.Maximize(x[0]), [cp.norm(x) <= 1, x >= 1]), "infeasible", -np.inf),
        (lambda x: (cp.Minimize(x[0]), [cp.exp(x) <= -1]), "infeasible", np.inf),
        (lambda x: (cp.Minimize(x[0]), [x[1] <= -np.inf]), "infeasible", np.inf),
        (lambda x: (cp.Minimize(x[0]), [x[1] >= 1, x[1] <= 0]), "infeasible", np.inf),
        (lambda x: (cp.Minimize(x[0] + x[1] ** 2), []), "unbounded", -np.inf),
        (lambda x: (cp.Maximize(x[0]), [cp.abs(x[1]) <= x[0]]), "unbounded", np.inf),
        (lambda x: (cp.Minimize(x[0]), [cp.exp(x) <= 1]), "unbounded", -np.inf),
        (lambda x: (cp.Maximize(3), []), "optimal", 3),
        (lambda x: (cp.Minimize(0), [x >= 1]), "optimal", 0),
    ],
)
def test_a_problem_with_no_optimum_or_no_objective(declare, status, value):
    proof = bound_optimum(cp.Problem(*declare(cp.Variable(2))))
    assert (proof.status, proof.lower, proof.upper) == (status, value, value)


def test_what_is_only_nearly_true_is_not_proved():
    x = cp.Variable()
    barely = bound_optimum(cp.Problem(cp.Minimize(x), [x >= 1, x <= 1 - 2**-52]))
    assert barely.upper == np.inf
    # Marginals that were divided by their sums seldom have equal sums.
    problem = model_named("transport").problem(
        np.array([0.1, 0.9]), np.array([0.3, 0.7]), np.eye(2)
    )
    proof = bound_optimum(problem)
    assert (proof.status, proof.upper) == ("unknown", np.inf)
    assert proof.lower == pytest.approx(0.6)
    assert "disagree by rounding" in proof.notes[0]


def test_a_solver_that_is_wrong_cannot_make_a_bound_wrong(monkeypatch):
    true, rng = approximation.approximate, np.random.default_rng(0)

    def garbled(program, units):
        found = true(program, units)
        for vector in (found.x, found.s, found.y) if found else ():
            vector *= 1 + 0.2 * rng.normal(size=vector.shape)
        return found

    monkeypatch.setattr(approximation, "approximate", garbled)
    for declare, optimum in KNOWN.values():
        proof = bound_optimum(cp.Problem(*declare(cp.Variable(), 2.0)))
        assert arb(proof.lower) <= optimum(arb(2)) <= arb(proof.upper)


def test_the_problem_is_left_unchanged_and_its_points_are_returned():
    x, a = cp.Variable(2), cp.Parameter(value=2.0)
    problem = cp.Problem(cp.Minimize(a * cp.sum(x)), [x >= [1, 3]])
    x.value = np.array([7.0, 7.0])
    proof = bound_optimum(problem)
    assert (x.value.tolist(), problem.status, problem.constraints[0].dual_value) == (
        [7, 7],
        None,
        None,
    )
    assert proof.point[x] == pytest.approx([1, 3])
    assert proof.multipliers[0] == pytest.approx([2, 2])


def test_a_gram_matrix_that_is_semidefinite_only_up_to_rounding():
    factor, x = np.random.default_rng(0).normal(size=(2, 6)), cp.Variable(6)
    for matrix, noted in ((factor.T @ factor, True), (factor.round().T @ factor.round(), False)):
        proof = bound_optimum(
            cp.Problem(cp.Minimize(cp.quad_form(x, matrix) + x[0]), [cp.abs(x) <= 1])
        )
        assert (proof.status, proof.rigorous, bool(proof.notes)) == ("optimal", True, noted)
    indefinite = cp.quad_form(x[:2], cp.psd_wrap(np.array([[1.0, 2.0], [2.0, 1.0]])))
    proof = bound_optimum(cp.Problem(cp.Minimize(indefinite), [cp.abs(x) <= 1]))
    assert (proof.status, proof.lower) == ("unknown", -np.inf)


def test_past_its_size_it_falls_back_on_float64_and_says_so(monkeypatch):
    rng, x = np.random.default_rng(0), cp.Variable(5)
    problem = cp.Problem(cp.Minimize(cp.norm1(rng.normal(size=(30, 5)) @ x - 1)))
    proved = bound_optimum(problem)
    monkeypatch.setattr(exact, "MOST_COUPLED", 2)
    rounded = bound_optimum(problem)
    assert (proved.rigorous, rounded.rigorous, rounded.status) == (True, False, "optimal")
    assert "float64" in rounded.notes[0]
    assert rounded.lower <= proved.upper


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (None, "cvxpy.Problem"),
        (cp.Problem(cp.Maximize(cp.square(cp.Variable()))), "not convex"),
        (cp.Problem(cp.Minimize(cp.square(cp.Variable(integer=True)))), "integer"),
        (cp.Problem(cp.Minimize(cp.square(cp.Variable() - cp.Parameter()))), "has no value"),
        (cp.Problem(cp.Minimize(np.inf * cp.Variable())), "infinity"),
    ],
)
def test_unfit_problems_are_refused(problem, message):
    with pytest.raises(InputError, match=message):
        bound_optimum(problem)
