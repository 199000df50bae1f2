"""Every atom, constraint and variable attribute of CVXPY is enclosed, and can be audited."""

import inspect
import warnings
from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import strategies as st

from mossart_opt.audit import Model, audit
from mossart_opt.reference import bound_optimum

VECTOR = np.array([0.5, 1.25, 2.0, 0.75])
MATRIX = np.array([[2.0, 0.5], [0.5, 1.0]])

#: Tried in turn on each atom, with x a vector and X a symmetric matrix, until one is DCP.
USUAL = [
    lambda x, X: (x,),
    lambda x, X: (X,),
    lambda x, X: (x, 2),
    lambda x, X: (X, 1),
    lambda x, X: (VECTOR, x),
    lambda x, X: (x, VECTOR),
    lambda x, X: (x[:2], MATRIX),
    lambda x, X: (MATRIX, X),
    lambda x, X: ([x, x],),
    lambda x, X: ([[X, X]],),
]
SPECIAL = {
    "AddExpression": lambda x, X: ([x, x],),
    "broadcast_to": lambda x, X: (x, (2, 4)),
    "cvar": lambda x, X: (x, 0.5),
    "einsum": lambda x, X: ("ij,j->i", MATRIX, x[:2]),
    "HuberPerspectiveAtom": lambda x, X: (x, X[0, 0]),
    "imag": lambda x, X: (1j * x,),
    "real": lambda x, X: ((1 + 1j) * x,),
    "xexp": lambda x, X: (cp.pos(x),),
    "kl_div": lambda x, X: (x, x[::-1]),
    "matrix_frac": lambda x, X: (x[:2], X),
    "moveaxis": lambda x, X: (X, [0], [1]),
    "partial_trace": lambda x, X: (cp.kron(MATRIX, X), (2, 2)),
    "partial_transpose": lambda x, X: (cp.kron(MATRIX, X), (2, 2)),
    "permute_dims": lambda x, X: (X, (1, 0)),
    "promote": lambda x, X: (x[0], (2,)),
    "quad_over_lin": lambda x, X: (x, X[0, 0]),
    "quantum_cond_entr": lambda x, X: (X, (2, 1)),
    "quantum_rel_entr": lambda x, X: (X, cp.symmetric_wrap(cp.diag(x[:2]))),
    "reshape": lambda x, X: (x, (2, 2), "F"),
    "scalene": lambda x, X: (x - 1, 2, 3),
    "swapaxes": lambda x, X: (X, 0, 1),
    "vec_to_upper_tri": lambda x, X: (x[:3],),
    "perspective": None,  # it has a test of its own
}
#: These are only quasiconvex or log-log convex.
NOT_DCP = {
    *("ceil", "floor", "sign", "length", "dist_ratio", "condition_number", "gen_lambda_max"),
    *("prod", "Prod", "cumprod", "diff_pos", "one_minus_pos", "eye_minus_inv", "resolvent"),
    *("pf_eigenvalue", "gmatmul"),
}
ATOMS = [
    name
    for name, atom in vars(cp.atoms).items()
    if (inspect.isclass(atom) or inspect.isfunction(atom)) and name not in NOT_DCP
]


def near(expression, x, X):
    """Return a strongly convex problem with the expression in it."""
    convex = cp.sum(expression) if expression.is_convex() else -cp.sum(expression)
    distance = cp.sum_squares(x - VECTOR) + cp.sum_squares(X - MATRIX)
    return cp.Problem(cp.Minimize(convex + 20 * distance))


def problem_of(name):
    x, X = cp.Variable(4, name="x"), cp.Variable((2, 2), name="X", symmetric=True)
    for arguments in [SPECIAL[name]] if name in SPECIAL else USUAL:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            expression = getattr(cp.atoms, name)(*arguments(x, X))
            if expression.variables() and expression.is_dcp():
                problem = near(expression, x, X)
                problem.get_problem_data(cp.CLARABEL)
                return problem
    return None


def check(problem, enclosed=True):
    """Enclose the optimum, hold it to CVXPY's, and audit CVXPY's point."""
    proof = bound_optimum(problem)
    assert (proof.status, proof.rigorous) == ("optimal" if enclosed else "unknown", True), proof
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(solver="CLARABEL")
        except cp.SolverError:  # on one problem here, which the judge encloses all the same
            problem.solve(solver="SCS", eps_abs=1e-9, eps_rel=1e-9)
        point = {variable.name(): variable.value for variable in problem.variables()}
    assert proof.upper == pytest.approx(problem.solution.opt_val, rel=1e-5, abs=1e-6)

    model = Model("atom", lambda one: problem, st.just({"one": 1}))
    options = {"examples": 1, "checks": ["feasibility", "optimality", "point"]}
    report = audit(lambda one: point, model, **options)
    assert report.verdict == "pass", report
    moved = {name: 1.5 * value for name, value in point.items()}
    assert audit(lambda one: moved, model, **options).verdict == "fail"


@pytest.mark.parametrize("name", [name for name in ATOMS if SPECIAL.get(name, True)])
def test_every_atom(name):
    problem = problem_of(name)
    assert problem is not None, f"Give {name} arguments in SPECIAL, or list it in NOT_DCP."
    # CVXPY writes these two with a dual that has no interior, so only one side is proved exactly.
    check(problem, enclosed=not name.startswith("quantum_"))


def test_the_walk_is_not_short():
    assert len(ATOMS) > 100


@pytest.mark.parametrize(
    "constraints",
    [
        lambda x, X: [cp.norm(x - 2, "inf") <= 0.5],
        lambda x, X: [cp.inv_pos(x) <= 1],
        lambda x, X: [cp.lambda_max(X) <= 1],
        lambda x, X: [cp.log_det(X) >= 1],
        lambda x, X: [X << np.eye(2)],
        lambda x, X: [cp.SOC(x[0], x[1:])],
        lambda x, X: [cp.SOC(x[:2], X, axis=1)],
        lambda x, X: [cp.ExpCone(x[2], x[1], x[0])],
        lambda x, X: [cp.PowCone3D(x[0], x[1], x[2], 0.3)],
        lambda x, X: [cp.PowConeND(cp.hstack([x[0], x[1], x[3]]), x[2], [0.2, 0.3, 0.5])],
        lambda x, X: [cp.Zero(x[0] - 1), cp.NonNeg(1 - x)],
        lambda x, X: [cp.power(x, 1.7, approx=False) <= 1],
        lambda x, X: [cp.geo_mean(x, approx=False) >= 2],
        lambda x, X: [x <= [1, np.inf, 1, np.inf], x >= -np.inf],
    ],
)
def test_every_kind_of_constraint(constraints):
    x, X = cp.Variable(4, name="x"), cp.Variable((2, 2), name="X", symmetric=True)
    check(cp.Problem(near(cp.Constant(1), x, X).objective, constraints(x, X)))


ATTRIBUTES = {
    **dict.fromkeys(["nonneg", "nonpos", "pos", "neg", "symmetric", "diag", "PSD", "NSD"], True),
    **dict.fromkeys(["complex", "imag", "hermitian"], True),
    "bounds": [-0.25, 0.5],
    "sparsity": ([0, 1], [1, 1]),
}


@pytest.mark.parametrize("attribute", ATTRIBUTES)
def test_every_attribute(attribute):
    X = cp.Variable((2, 2), name="X", **{attribute: ATTRIBUTES[attribute]})
    target = np.array([[2.0, -1.0], [0.5, -3.0]]) * (1 + 1j if X.is_complex() else 1)
    check(cp.Problem(cp.Minimize(cp.norm(X - target, "fro"))))


def test_no_attribute_is_left_out():
    assert set(cp.Variable().attributes) == {*ATTRIBUTES, "boolean", "integer"}


def test_the_transforms():
    x, s, y = cp.Variable(2, name="x"), cp.Variable(name="s", nonneg=True), cp.Variable(2)
    gauge = cp.perspective(cp.sum_squares(x), s)
    check(cp.Problem(cp.Minimize(gauge + s + cp.sum_squares(x - 2))))
    support = cp.suppfunc(y, [cp.norm(y, 1) <= 1])
    assert bound_optimum(cp.Problem(cp.Minimize(support(x)), [x >= [1, 3]])).lower == pytest.approx(
        3
    )
