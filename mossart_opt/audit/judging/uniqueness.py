"""Recognising a strongly convex objective, whose minimiser is unique.

If the objective is a convex function plus ½xᵀHx + ⟨q, x⟩ with H ⪰ μI, then every feasible x has
μ‖x − x*‖² ≤ 2(f(x) − f*). So proved bounds on the optimum also enclose the minimiser.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from mossart_opt.audit.judging.program import Program
from mossart_opt.problem import Floats

#: Past this condition number, a tolerance on the point says no more than one on the objective.
_WORST_CONDITION = 100.0
_MOST_DENSE = 400


@dataclass(frozen=True)
class Curvature:
    """The least and greatest eigenvalue of H, and the length of q.

    If ``root``, these belong to the square of the objective, which is a distance.
    """

    least: float
    greatest: float
    slope: float
    root: bool

    def radius(self, lower: float, upper: float) -> float:
        """Return how far from the minimiser a feasible point with objective ``upper`` can be."""
        gap = upper**2 - max(lower, 0.0) ** 2 if self.root else upper - lower
        return math.sqrt(2 * max(gap, 0.0) / self.least)

    def scale(self, length: float, objective: float) -> float:
        """Return how far a minimiser of this length can move when the data change by their size."""
        height = objective**2 if self.root else abs(objective)
        return (self.greatest * length + self.slope) / self.least + math.sqrt(
            2 * height / self.least
        )


def curvature_of(program: Program) -> Curvature | None:
    """Return the curvature of the objective's sums of squares, if they bound every variable."""
    expression, variables = program.problem.objective.expr, list(program.variables.values())
    root = _is_distance(expression)
    terms = [(1.0, expression.args[0], None)] if root else list(_squares(expression, program.sign))
    size = sum(variable.size for variable in variables)
    bounded = {variable.id for _, affine, _ in terms for variable in affine.variables()}
    if len(bounded) < len(variables) or any(variable.is_complex() for variable in variables):
        return None
    hessian, slope = sparse.csr_array((size, size)), np.zeros(size)
    at_zero = program.values(program.filled(0.0), [affine for _, affine, _ in terms])
    for (weight, affine, metric), constant in zip(terms, at_zero, strict=True):
        with warnings.catch_warnings(action="ignore"):
            gradients = affine.grad
        blocks = [gradients.get(v, sparse.csr_array((v.size, affine.size))) for v in variables]
        transposed = sparse.vstack([_as_sparse(block) for block in blocks], format="csr")
        if size > _MOST_DENSE and transposed.nnz > 3 * size:
            return None
        weighted = 2 * weight * (transposed if metric is None else transposed @ _as_sparse(metric))
        hessian = hessian + weighted @ transposed.T
        slope += weighted @ np.ravel(constant, order="F")
    least, greatest = _extreme_eigenvalues(hessian)
    if not 0 < greatest <= _WORST_CONDITION * least:
        return None
    return Curvature(least, greatest, float(np.linalg.norm(slope)), root)


def _is_distance(node: Any) -> bool:
    return (
        isinstance(node, cp.Pnorm) and node.p == 2 and node.size == 1 and node.args[0].is_affine()
    )


def _squares(node: Any, weight: float) -> Iterator[tuple[float, cp.Expression, Floats | None]]:
    """Yield the terms weight·eᵀMe of a sum, with e affine. M is None for the identity."""
    arguments = node.args
    factors = [_uniform(argument) for argument in arguments]
    if node.is_affine():
        return
    if isinstance(node, cp.AddExpression | cp.Sum):
        for argument in arguments:
            yield from _squares(argument, weight)
    elif isinstance(node, NegExpression):
        yield from _squares(arguments[0], -weight)
    elif isinstance(node, DivExpression) and factors[1]:
        yield from _squares(arguments[0], weight / factors[1])
    elif isinstance(node, cp.multiply):
        for factor, other in zip(factors, reversed(arguments), strict=True):
            if factor:
                yield from _squares(other, weight * factor)
    elif isinstance(node, cp.Power) and node.p.value == 2:
        inner = arguments[0].args[0] if _is_distance(arguments[0]) else arguments[0]
        if inner.is_affine():
            yield weight, inner, None
    elif isinstance(node, cp.quad_over_lin) and arguments[0].is_affine() and factors[1]:
        yield weight / factors[1], arguments[0], None
    elif isinstance(node, cp.QuadForm) and arguments[0].is_affine():
        yield weight, arguments[0], arguments[1].value


def _uniform(node: cp.Expression) -> float | None:
    """Return the value of a constant whose entries are all the same."""
    if not node.is_constant() or sparse.issparse(values := node.value) or np.ptp(values) != 0:
        return None
    return float(np.ravel(values)[0].real)


def _as_sparse(matrix: Any) -> sparse.csr_array:
    return sparse.csr_array(matrix if sparse.issparse(matrix) else np.atleast_2d(matrix))


def _extreme_eigenvalues(matrix: sparse.csr_array) -> tuple[float, float]:
    """Return bounds on the spectrum: by Gershgorin's discs if the matrix is large or diagonal."""
    diagonal = matrix.diagonal()
    radii = abs(matrix).sum(axis=1) - abs(diagonal)
    if len(diagonal) > _MOST_DENSE or not radii.any():
        return float((diagonal - radii).min()), float((diagonal + radii).max())
    values = np.linalg.eigvalsh(matrix.toarray())
    return float(values[0] - 1e-10 * values[-1]), float(values[-1])
