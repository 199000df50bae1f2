"""Objectives and optimality certificates that share no code with the solvers."""

import numpy as np
from scipy.optimize import lsq_linear


def _regression(coef, features, targets, lam=0.0, ridge=0.0):
    residual = targets - features @ coef
    return 0.5 * residual @ residual + lam * np.abs(coef).sum() + 0.5 * ridge * coef @ coef


def _svm(result, features, labels, cost):
    coef = result["coef"]
    margins = labels * (features @ coef + result["intercept"])
    return 0.5 * coef @ coef + cost * np.maximum(1 - margins, 0).sum()


def _distance(x, point, radius=None):
    return 0.5 * np.sum((np.asarray(x, dtype=float) - point) ** 2)


def _total_variation(x, point, lam):
    return _distance(x, point) + lam * np.abs(np.diff(x)).sum()


def _regression_bound(coef, features, targets, lam, ridge=0.0):
    dual = targets - features @ coef
    slope = np.abs(features.T @ dual)
    if ridge > 0:
        return dual @ (targets - dual / 2) - np.sum(np.maximum(slope - lam, 0) ** 2) / (2 * ridge)
    if slope.max() > lam:
        dual = dual * lam / slope.max()
    return dual @ (targets - dual / 2)


def _svm_bound(result, features, labels, cost):
    """Recover multipliers from the margins, make them feasible and evaluate the dual."""
    margins = labels * (features @ result["coef"] + result["intercept"])
    signed = labels[:, None] * (features - features.mean(axis=0))
    alpha, edge = np.where(margins < 1, cost, 0.0), np.abs(margins - 1) < 1e-5
    if edge.any():
        alpha[edge] = 0
        system = np.vstack([signed.T, labels * np.abs(signed).max()])
        rest = np.append(result["coef"], 0) - system @ alpha
        fit = lsq_linear(system[:, edge], rest, bounds=(0, cost), method="bvls", tol=1e-14)
        alpha[edge] = np.clip(fit.x, 0, cost)
    totals = {side: alpha[labels == side].sum() for side in (-1, 1)}
    for side, total in totals.items():
        if total > 0:
            alpha[labels == side] *= min(totals.values()) / total
    return alpha.sum() - 0.5 * np.sum((signed.T @ alpha) ** 2)


def _total_variation_bound(x, point, lam):
    dual = np.clip(np.cumsum(x - point)[:-1], -lam, lam)
    dual = np.where(np.abs(np.diff(x)) <= 1e-15 * np.abs(x).max(), dual, lam * np.sign(np.diff(x)))
    shift = np.diff(np.concatenate([[0], dual, [0]]))
    return dual @ np.diff(point.astype(float)) - 0.5 * shift @ shift


def _ball_bound(x, point, radius):
    dual = point.astype(float) - x
    return dual @ (point - dual / 2) - radius * np.abs(dual).max()


OBJECTIVE = {
    "lasso": _regression,
    "elastic-net": _regression,
    "nnls": _regression,
    "svm": _svm,
    "total-variation": _total_variation,
    "project-l1-ball": _distance,
}
LOWER_BOUND = {
    "lasso": _regression_bound,
    "elastic-net": _regression_bound,
    "svm": _svm_bound,
    "total-variation": _total_variation_bound,
    "project-l1-ball": _ball_bound,
}


def violation(problem, args, result):
    """How far the constraint is missed, relatively."""
    if problem == "nnls":
        return -result.min() / max(np.abs(result).max(), 1e-300)
    if problem == "project-l1-ball":
        return (np.abs(result).sum() - args[1]) / max(args[1], 1e-300)
    return 0.0


def optimal(problem, args, result):
    """Check feasibility, then the duality gap or the optimality conditions."""
    if violation(problem, args, result) > 1e-9:
        return False
    if problem == "nnls":
        features, targets = args
        slope = features.T @ (targets - features @ result)
        limit = 1e-10 * np.linalg.norm(features, axis=0) * np.linalg.norm(targets)
        return bool((np.where(result > 0, np.abs(slope), slope) <= limit).all())
    value = OBJECTIVE[problem](result, *args)
    return bool(np.isfinite(value) and value - LOWER_BOUND[problem](result, *args) <= 1e-6 * value)
