"""Objectives and lower bounds that share no code with the solvers.

Each problem has an objective, which is infinite for an infeasible answer, and a bound. The bound
is the dual value at a feasible point built from a candidate, so it is valid for any candidate.
"""

import numpy as np
from scipy import optimize


def _rows(array):
    return np.linalg.norm(array.reshape(len(array), -1), axis=1)


def regression_value(coef, x, y, lam, ridge=0.0):
    """Return the objective of the lasso, the elastic net or the multitask lasso."""
    if coef.shape != x.shape[1:] + y.shape[1:]:
        return np.inf
    return 0.5 * np.sum((y - x @ coef) ** 2) + lam * _rows(coef).sum() + ridge * np.sum(coef**2) / 2


def regression_bound(coef, x, y, lam, ridge=0.0):
    """Return the best dual value at the residual or a multiple of it."""
    residual = y - x @ coef
    slope = _rows(x.T @ residual)
    theta = residual * lam / max(slope.max(), lam)
    bound = np.sum(theta * (y - theta / 2))
    if ridge:
        excess = np.sum(np.maximum(slope - lam, 0) ** 2) / (2 * ridge)
        bound = max(bound, np.sum(residual * (y - residual / 2)) - excess)
    return bound


def svm_value(model, x, y, cost):
    """Return the objective for coefficients with the intercept appended."""
    coef, intercept = model[:-1], model[-1]
    return 0.5 * coef @ coef + cost * np.maximum(1 - y * (x @ coef + intercept), 0).sum()


def svm_bound(model, x, y, cost):
    """Return the best dual value at multipliers fitted to the optimality conditions."""
    coef, margin = model[:-1], y * (x @ model[:-1] + model[-1])
    x = x - x.mean(axis=0)
    system = np.vstack([x.T * y, y])
    scales = np.abs(system).max(axis=1)
    scales[scales == 0] = 1.0
    best = 0.0
    for tol in (1e-7, 1e-5, 1e-3):
        alpha, free = np.where(margin < 1 - tol, cost, 0.0), np.abs(margin - 1) <= tol
        if free.any():
            right = (np.append(coef, 0.0) - system @ alpha) / scales
            unit = np.abs(right).max() or 1.0
            fit = optimize.lsq_linear(
                system[:, free] / scales[:, None], right / unit, (0, cost / unit), "bvls", 1e-14
            )
            alpha[free] = np.clip(fit.x * unit, 0, cost)
        up, down = alpha[y > 0].sum(), alpha[y < 0].sum()
        if min(up, down) > 0:
            alpha *= min(up, down) / np.where(y > 0, up, down)
            best = max(best, alpha.sum() - 0.5 * np.sum((x.T @ (alpha * y)) ** 2))
    return best


def variation_value(x, point, lam):
    """Return the total-variation objective."""
    return 0.5 * np.sum((x - point) ** 2) + lam * np.abs(np.diff(x)).sum()


def variation_bound(x, point, lam):
    """Return the dual value at the clipped running sum of the residual."""
    flow = np.clip(np.cumsum(x - point)[:-1], -lam, lam)
    flow = np.where(np.diff(x) != 0, lam * np.sign(np.diff(x)), flow)
    return flow @ np.diff(point) - 0.5 * np.sum(np.diff(flow, prepend=0, append=0) ** 2)


def simplex_value(x, point, radius):
    """Return half the squared distance, or infinity away from the simplex."""
    if x.min() < 0 or abs(x.sum() - radius) > 1e-6 * radius:
        return np.inf
    return 0.5 * np.sum((x - point) ** 2)


def simplex_bound(x, point, radius):
    """Return the dual value at the threshold that the largest entry implies."""
    level = (point - x)[x.argmax()]
    nearest = np.maximum(point - level, 0)
    return 0.5 * np.sum((nearest - point) ** 2) + level * (nearest.sum() - radius)


MEASURES = {
    "lasso": (regression_value, regression_bound),
    "elastic-net": (regression_value, regression_bound),
    "multitask-lasso": (regression_value, regression_bound),
    "svm": (svm_value, svm_bound),
    "total-variation": (variation_value, variation_bound),
    "project-simplex": (simplex_value, simplex_bound),
}
