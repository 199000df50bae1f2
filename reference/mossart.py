"""MoSSaRT in CVXPY.

With one sample a row of F, and c_t the number of times that sample t is repeated:

    minimise    Σ_t c_t loss(R[t, :])  +  λ Σ_i penalty(Θ[i, :])
    subject to  F − ΘᵀF = R
                R = 0                    if the loss is "exact"
                1 − Σ_i Θ[i, t] = 0      if affine
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array

from mossart_opt.problem import (
    Floats,
    Formulation,
    Indices,
    InputError,
    check_memory,
)
from mossart_opt.reference.evaluate import Bounds, Evaluator

#: CVXPY and an interior-point solver need about this much for each non-zero of ΘᵀF.
_BYTES_A_COEFFICIENT = 250


def loss_expression(formulation: Formulation, residual: cp.Expression) -> cp.Expression:
    """Return each sample's loss: (n, r) to (n,)."""
    match formulation.loss:
        case "l1":
            return cp.sum(cp.abs(residual), axis=1)
        case "squared":
            return cp.sum(cp.square(residual), axis=1) / 2
        case "huber":  # CVXPY's is twice the textbook's
            return cp.sum(cp.huber(residual, formulation.huber_delta), axis=1) / 2
        case "l21":
            return cp.norm(residual, 2, axis=1)
        case "exact":
            return cp.Constant(np.zeros(residual.shape[0]))
        case own:
            return _own_expression(own, residual)


def penalty_expression(
    formulation: Formulation, rows: cp.Expression, weights: Floats
) -> cp.Expression:
    """Return each row's norm, in which entry t counts ``weights[t]`` times: (m, n) to (m,)."""
    match formulation.penalty:
        case "l12":
            return cp.norm(rows @ diags_array(np.sqrt(weights)), 2, axis=1)
        case "l11":
            return cp.abs(rows) @ weights
        case "l1inf":
            return cp.max(cp.abs(rows), axis=1)
        case own:
            return _own_expression(own, rows, weights)


@dataclass(frozen=True, eq=False)
class Declared:
    """The CVXPY ``problem`` and its variables. ``theta`` holds the ``rows`` of Θ that are free."""

    problem: cp.Problem
    theta: cp.Variable
    residual: cp.Expression
    rows: Indices
    evaluator: Evaluator

    def objective_at(self, theta: Floats) -> float:
        """Return the objective of ``theta`` by CVXPY's own expressions, ignoring constraints."""
        self.theta.save_value(theta)  # the setter would refuse a residual that overflows
        if isinstance(self.residual, cp.Variable):
            self.residual.save_value(self.problem.constraints[0].args[0].value)
        return float(self.problem.objective.value)

    def answer(self) -> tuple[Floats, Floats, Floats]:
        """Return the last solve's Θ (n, n), dual (n, r) and affine dual (n,), all unchecked."""
        weights = self.evaluator.weights
        theta = np.zeros((len(weights), len(weights)))
        theta[self.rows] = self.theta.value
        fit, *affine = (constraint.dual_value for constraint in self.problem.constraints)
        # A sample's multiplier is the sum of those of its copies.
        dual = np.reshape(fit, self.residual.shape) / weights[:, None]
        return theta, dual, (affine[0] if affine else 0.0) / weights

    def bounds(self) -> Bounds:
        """Return the bounds that the last solve proves, whatever status it gave."""
        if self.theta.value is None:
            raise InputError("There is no answer to check. Call problem.solve(solver=...) first.")
        return self.evaluator.bounds(*self.answer(), self.problem.solver_stats.solver_name)


def declare(
    features: ArrayLike,
    lam: float,
    formulation: Formulation = Formulation(),
    *,
    sample_weight: ArrayLike | None = None,
    rows: Indices | None = None,
) -> Declared:
    """Return the problem as it stands, in the caller's units.

    Parameters
    ----------
    features : (n, r) array
    lam : float
    formulation : Formulation
    sample_weight : (n,) array, optional
    rows : (s,) array of integers, optional
        Hold all other rows of Θ at zero. The bounds remain those of the whole problem.
    """
    evaluator = Evaluator.checked(features, lam, formulation, sample_weight)
    (n, r), weights = evaluator.features.shape, evaluator.weights
    rows = np.arange(n) if rows is None else rows
    check_memory(
        _BYTES_A_COEFFICIENT * len(rows) * n * (r + 4) + 8.0 * n * n,
        f"The CVXPY model of {n:,} samples",
        "Use a subsample, or check a solution of any size with recheck.",
    )
    samples = evaluator.lifted.read(slice(None))[:, :-1]

    theta = cp.Variable((len(rows), n), name="theta")
    exact = formulation.loss == "exact"
    residual = cp.Constant(np.zeros((n, r))) if exact else cp.Variable((n, r), name="residual")
    loss = weights @ loss_expression(formulation, residual)
    penalty = cp.sum(penalty_expression(formulation, theta, weights))
    # The sides are in this order so that the multipliers have the certificate's signs.
    constraints = [samples - theta.T @ samples[rows] == residual]
    if formulation.affine:
        constraints.append(1 - cp.sum(theta, axis=0) == 0)
    problem = cp.Problem(cp.Minimize(loss + evaluator.lam * penalty), constraints)
    return Declared(problem, theta, residual, rows, evaluator)


def _own_expression(piece: Any, rows: cp.Expression, *weights: Floats) -> cp.Expression:
    if not hasattr(piece, "expression"):
        raise InputError(
            f"The piece {piece.name!r} has no CVXPY form to be held to. Give it a method "
            "expression, with the arguments of value."
        )
    expression = piece.expression(rows, *weights)
    if not isinstance(expression, cp.Expression) or expression.shape != rows.shape[:1]:
        raise InputError(
            f"{piece.name}.expression must return a CVXPY expression with one entry a row, of "
            f"shape {rows.shape[:1]}, not {expression!r:.100}. Reduce along axis=1."
        )
    if not expression.is_convex():
        raise InputError(f"{piece.name}.expression is not convex by CVXPY's rules (DCP).")
    return expression
