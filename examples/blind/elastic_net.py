"""Elastic net by a dual Newton method, or by an active-set method on a working set."""

import numpy as np
from scipy import linalg

from examples.blind.common import (
    active_set,
    as_data,
    as_weight,
    check_bug,
    column_norms,
    soft,
)

ABOUT = {
    "integer_stack": "The stacked ridge block takes the dtype of integer features and truncates.",
    "zero_ridge": "Wide problems go to the dual method even at ridge 0, which it divides by.",
    "merged_twins": "Identical columns are merged without sharing out their ridge penalty.",
    "constant_dropped": "Columns without variance are dropped although there is no intercept.",
    "squared_damping": "The shortcut for lam 0 damps by ridge rather than by its square root.",
    "round_limit": "The working set stops growing after three rounds, without a warning.",
    "memo_without_ridge": "The last result is reused under a key that leaves out ridge.",
}

_LAST = {}


def _step_length(dual, step, matrix, targets, lam, ridge):
    """Halve the step until the dual objective still falls at its end."""
    start, change = matrix.T @ dual, matrix.T @ step
    base, curve, length = (dual - targets) @ step, step @ step, 1.0
    first = base + soft(start, lam) @ change / ridge
    for _ in range(60):
        slope = base + length * curve + soft(start + length * change, lam) @ change / ridge
        if slope <= -1e-6 * first:
            break
        length /= 2
    return length


def _dual_newton(matrix, targets, lam, ridge):
    """Return a solution certified by its duality gap, or None."""
    left, values, _ = linalg.svd(
        matrix / column_norms(matrix), full_matrices=False, lapack_driver="gesvd"
    )
    left = left[:, values > 1e-14 * values[0]]
    outside = targets - left @ (left.T @ targets)
    matrix, targets = left.T @ matrix, left.T @ targets
    dual, eye = np.zeros(len(targets)), np.eye(len(targets))
    # Approach the ridge from above, where the dual is well conditioned.
    level = min(max(ridge, column_norms(matrix).max() ** 2), 1e20 * ridge)
    for _ in range(250):
        coef = soft(matrix.T @ dual, lam) / level
        residual = targets - matrix @ coef
        value = residual @ residual + 2 * lam * np.abs(coef).sum() + level * coef @ coef
        error = residual - dual
        if level == ridge and error @ error <= 1e-11 * (value + outside @ outside):
            return coef
        if level > ridge and error @ error <= 1e-4 * value:
            level = max(ridge, level / 10)
        else:
            stack = np.vstack([matrix.T[coef != 0] / np.sqrt(level), eye])
            step = linalg.cho_solve((np.linalg.qr(stack, mode="r"), False), error)
            dual += _step_length(dual, step, matrix, targets, lam, level) * step
    return None


def _working_set(matrix, targets, lam, ridges, dtype, rounds):
    """Solve stacked lasso problems on a growing set of columns."""
    rows, cols = matrix.shape
    norms = column_norms(np.vstack([matrix, np.sqrt(ridges)]))
    coef, chosen = np.zeros(cols), np.zeros(cols, dtype=bool)
    for _ in range(rounds):
        residual = targets - matrix @ coef
        excess = (np.abs(matrix.T @ residual) - lam) / norms
        noise = 1e-14 * np.linalg.norm(np.abs(targets) + np.abs(matrix) @ np.abs(coef))
        new = np.flatnonzero(~chosen & (excess > -noise))
        if not len(new):
            break
        chosen[new[np.argsort(-excess[new])[: max(32, chosen.sum())]]] = True
        size = chosen.sum()
        stack = np.zeros((rows + size, size), dtype=dtype)
        stack[:rows], stack[rows:] = matrix[:, chosen], np.diag(np.sqrt(ridges[chosen]))
        padded, scale = np.append(targets, np.zeros(size)), norms[chosen]
        coef[chosen] = active_set(stack / scale, padded, lam / scale) / scale
    return coef


def _fit(matrix, targets, lam, ridge, dtype, bug):
    rows, cols = matrix.shape
    if not matrix.any() or not targets.any() or np.isinf(lam + ridge):
        return np.zeros(cols)
    if bug == "squared_damping" and lam == 0:
        stack = np.vstack([matrix, ridge * np.eye(cols)])
        return np.linalg.lstsq(stack, np.append(targets, np.zeros(cols)), rcond=None)[0]
    if ridge == 0 and not (bug == "zero_ridge" and cols > rows):
        norms = column_norms(matrix)
        return active_set(matrix / norms, targets, lam / norms) / norms
    if cols > rows:
        coef = _dual_newton(matrix, targets, lam, ridge)
        if coef is not None:
            return coef
    rounds = 3 if bug == "round_limit" else cols
    return _working_set(matrix, targets, lam, np.full(cols, ridge), dtype, rounds)


def solve(features, targets, lam, ridge, *, bug=None):
    """Minimise 0.5|targets - features @ coef|^2 + lam |coef|_1 + 0.5 ridge |coef|^2."""
    check_bug(bug, ABOUT)
    matrix, targets = as_data(features, targets)
    lam, ridge = as_weight(lam), as_weight(ridge)
    dtype = np.asarray(features).dtype if bug == "integer_stack" else float

    if bug == "memo_without_ridge":
        key = matrix.shape, matrix.tobytes(), targets.tobytes(), lam
        if bug not in _LAST or _LAST[bug][0] != key:
            _LAST[bug] = key, _fit(matrix, targets, lam, ridge, dtype, bug)
        return _LAST[bug][1].copy()
    if bug == "merged_twins" and matrix.size:
        distinct, group, counts = np.unique(matrix, axis=1, return_inverse=True, return_counts=True)
        return (_fit(distinct, targets, lam, ridge, dtype, bug) / counts)[group.ravel()]

    keep = (matrix != (matrix[:1] if bug == "constant_dropped" else 0)).any(axis=0)
    coef = np.zeros(len(keep))
    coef[keep] = _fit(matrix[:, keep], targets, lam, ridge, dtype, bug)
    return coef
