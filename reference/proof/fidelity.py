"""Holding CVXPY's conic form to the declaration, where CVXPY would rather approximate.

It rounds exponents to fractions, drops the small pivots of a quadratic form that it must factor,
reads one triangle of a nearly symmetric matrix, and drops a real part below 1e-5.
"""

import warnings
from contextlib import ExitStack
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.atom import Atom
from scipy import sparse
from scipy.linalg.lapack import dpstrf

#: An exponent this close to a fraction, as 1/3 is, stands for that fraction.
_SAME_EXPONENT = 1e-15
#: With a pivot below this share of its diagonal, the rounding of a factor can show in the optimum.
_LEAST_SAFE_PIVOT = 1e-8
#: The declaration and its conic form agree if a relative change this small explains the difference.
_AGREEMENT = 1e-6


class Restated:
    """A problem that equals a given one, and that CVXPY compiles with no more than rounding.

    Attributes
    ----------
    problem : cvxpy.Problem
        It has the same variables, and constraints with the same ids.
    fragile : bool
        Whether a nearly singular quadratic form had to be factored in floating point.
    """

    def __init__(self, problem: cp.Problem) -> None:
        self.fragile = False
        self._seen: dict[tuple[int, bool], Any] = {}
        objective = self._node(problem.objective, on_top=True)
        self.problem = cp.Problem(objective, [self._node(c, False) for c in problem.constraints])

    def _node(self, node: Any, on_top: bool) -> Any:
        """Restate a node. It is ``on_top`` if only affine atoms part it from the objective."""
        if (key := (id(node), on_top)) not in self._seen:
            self._seen[key] = self._restate(node, on_top)
        return self._seen[key]

    def _restate(self, node: Any, on_top: bool) -> Any:
        if isinstance(node, cp.Constant) and node.is_imag() and abs(node.value.real).max():
            return cp.Constant(node.value.real) + cp.Constant(1j * node.value.imag)
        if not isinstance(node, Atom | cp.Constraint | cp.Minimize | cp.Maximize):
            return node
        passes_on = on_top and (isinstance(node, AffAtom) or not isinstance(node, Atom))
        args = [self._node(arg, passes_on) for arg in node.args]
        if getattr(node, "approx_error", 0.0) > _SAME_EXPONENT:
            return _with_exact_exponent(node, args[0])
        if isinstance(node, cp.QuadForm) and not any(arg.is_complex() for arg in args):
            return self._quadratic(node, args[0], on_top)
        changed = any(new is not old for new, old in zip(args, node.args, strict=True))
        return node.copy(args) if changed else node

    def _quadratic(self, node: Any, x: cp.Expression, on_top: bool) -> cp.Expression:
        sign = 1.0 if node.args[1].is_psd() else -1.0
        matrix = sign * (node.args[1].value + node.args[1].value.T) / 2
        if on_top:  # the matrix goes into the conic form as it is
            return sign * cp.quad_form(x, matrix, assume_PSD=True)
        # Powers of 2 bring the diagonal near 1 without rounding.
        scales = np.ldexp(1.0, np.frexp(matrix.diagonal())[1] // 2)
        inverse, scaled = sparse.diags_array(1 / scales), cp.multiply(scales, cp.vec(x, order="F"))
        matrix = inverse @ matrix @ inverse
        if sparse.issparse(matrix):
            return sign * cp.quad_form(scaled, sparse.csc_array(matrix), assume_PSD=True)
        factor, order, rank, _ = dpstrf(matrix)
        factor = np.triu(factor)[: max(rank, 1), np.argsort(order)] * bool(rank)
        if abs(factor.T @ factor - matrix).max() > _AGREEMENT:
            return node.copy([x, node.args[1]])  # it is indefinite, and CVXPY says so
        pivots = abs(factor).max(axis=1) ** 2
        self.fragile |= rank < np.count_nonzero(matrix.diagonal()) or (
            0 < pivots.min() < _LEAST_SAFE_PIVOT
        )
        return sign * cp.sum_squares(factor @ scaled)


def _with_exact_exponent(node: Any, x: cp.Expression) -> cp.Expression:
    if isinstance(node, cp.Power):
        return cp.Power(x, node.p.value.item())
    if isinstance(node, cp.Pnorm):
        return cp.Pnorm(x, node.original_p, node.axis, node.keepdims)
    return cp.GeoMean(x, *node.get_data())


@np.errstate(all="ignore")
def contradicts(
    problem: cp.Problem, point: dict[cp.Variable, Any], lower: float, upper: float, slack: float
) -> bool:
    """Return whether the problem, evaluated as declared, denies a point or the bounds on its value.

    The objective may miss the bounds by ``slack``. Only equations and inequalities are evaluated.
    """
    plain = cp.constraints.Inequality | cp.constraints.Equality
    constraints = [c for c in problem.constraints if isinstance(c, plain)]
    expressions = [problem.objective.expr, *(c.expr for c in constraints)]
    rng = np.random.default_rng(0)
    moved = {v: x + abs(x).max(initial=0) * _nudge(v, rng) for v, x in point.items()}
    here, near = (_values(expressions, where) for where in (point, moved))
    misses = [np.maximum(lower - here[0].real, here[0].real - upper) - slack]
    for constraint, value in zip(constraints, here[1:], strict=True):
        misses.append(abs(value) if isinstance(constraint, cp.constraints.Equality) else value.real)
    noises = [abs(one - other) for one, other in zip(here, near, strict=True)]
    return any(
        np.any(np.isfinite(miss) & (miss > noise.max(initial=0.0)) & (noise > 0))
        for miss, noise in zip(misses, noises, strict=True)
    )


def _nudge(variable: cp.Variable, rng: np.random.Generator) -> Any:
    step = _AGREEMENT * rng.uniform(0.5, 1, variable.shape)
    return (step + step.T) / 2 if variable.ndim == 2 and len(set(variable.shape)) == 1 else step


def _values(expressions: list[cp.Expression], point: dict[cp.Variable, Any]) -> list[Any]:
    with warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        for variable, value in point.items():
            undo.callback(variable.save_value, variable.value)
            variable.save_value(value)
        return [value_of(expression) for expression in expressions]


def value_of(expression: cp.Expression) -> Any:
    """Return an expression's value as a dense array, which is NaN outside its domain."""
    try:
        value = expression.value
    except (ValueError, AssertionError, np.linalg.LinAlgError, cp.SolverError):
        return np.full(expression.shape, np.nan)
    return np.asarray(value.toarray() if sparse.issparse(value) else value)
