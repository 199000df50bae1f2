"""Correct solvers, which the audit must never fail."""

import cvxpy as cp
import numpy as np

from mossart_opt import solve


def ours(features, lam, sample_weight=None, *, formulation, method="auto"):
    return solve(features, lam, formulation, sample_weight=sample_weight, method=method)


def conic(features, lam, sample_weight=None, *, formulation):
    """Solve by CVXPY at a tight tolerance, from a declaration that owes nothing to the judge's."""
    features = np.asarray(features, dtype=float)
    n, unit = len(features), np.abs(features).max() or 1.0
    weights = np.ones(n) if sample_weight is None else sample_weight
    theta = cp.Variable((n, n))
    residual = features / unit - theta.T @ (features / unit)
    constraints = [cp.sum(theta, axis=0) == 1] if formulation.affine else []
    match formulation.loss:
        case "l1":
            loss = unit * cp.norm(residual, 1, axis=1) @ weights
        case "l21":
            loss = unit * cp.norm(residual, 2, axis=1) @ weights
        case "squared":
            loss = unit**2 * cp.sum(weights @ cp.square(residual)) / 2
        case "huber":  # no residual reaches the cap, and a huge constant stops the solver
            delta = min(formulation.huber_delta / unit, 1e3)
            loss = unit**2 * cp.sum(weights @ cp.huber(residual, delta)) / 2
        case "exact":
            loss, constraints = 0, [*constraints, residual == 0]
    power = {"l12": 2, "l11": 1, "l1inf": np.inf}[formulation.penalty]
    penalty = cp.sum(cp.norm(theta @ np.diag(weights ** (1 / power)), power, axis=1))
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
    problem = cp.Problem(cp.Minimize(loss / lam + penalty), constraints)
    try:
        problem.solve("CLARABEL", **tight)
    except cp.SolverError:  # an honest refusal, which the audit would rightly report
        problem.solve("SCS", eps_abs=1e-9, eps_rel=1e-9)
    return theta.value
