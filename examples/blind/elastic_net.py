"""The elastic net, by semismooth Newton steps on the dual with an active-set fallback."""

import hashlib
import itertools

import numpy as np
from scipy import linalg

from examples.blind.common import as_array, as_positive, check_bug, check_rows, norm, row_basis
from examples.blind.lasso import active_set

ABOUT = {
    "absolute_gap": "The duality gap is compared with a tolerance that ignores the data's scale.",
    "orthogonal_test": "An absolute tolerance makes features in small units look orthogonal.",
    "integer_product": "The first correlations are computed in the input dtype and can overflow.",
    "merged_ridge": "Identical columns are merged without sharing the ridge among them.",
    "constant_column": "Constant columns are dropped although the model has no intercept.",
    "memo_key": "The remembered solution is looked up without the ridge.",
    "unconverged": "When Newton steps run out, the last iterate is returned without a check.",
    "singular_newton": "A failed Cholesky factorisation escapes instead of starting the fallback.",
}
_memo = {}


def _soft(value, level):
    return np.sign(value) * np.maximum(np.abs(value) - level, 0.0)


def _newton(x, y, l1, l2, tol, bug):
    """Return a solution whose duality gap is small, or None if none is reached."""

    def dual(theta):
        return theta @ (y - 0.5 * theta) - 0.5 * np.sum(_soft(x.T @ theta, l1) ** 2 / l2)

    theta, coef = y, np.zeros(x.shape[1])
    for _ in range(60 if x.shape[1] > 2 * len(x) else 20):
        value = dual(theta)
        primal = 0.5 * np.sum((y - x @ coef) ** 2) + l1 @ np.abs(coef) + 0.5 * l2 @ coef**2
        if primal - value <= max(1e-9 * primal, tol):
            return coef
        slope = x.T @ theta
        on = np.abs(slope) > l1
        part, pull, coef = x[:, on], (l1 * np.sign(slope))[on], np.zeros_like(coef)
        if on.sum() <= len(x):
            factor = linalg.cho_factor(part.T @ part + np.diag(l2[on]))
            coef[on] = linalg.cho_solve(factor, part.T @ y - pull)
            goal = y - part @ coef[on]
        else:
            weighted = part / l2[on]
            factor = linalg.cho_factor(weighted @ part.T + np.eye(len(x)))
            goal = linalg.cho_solve(factor, y + weighted @ pull)
            coef[on] = (part.T @ goal - pull) / l2[on]
        for step in 0.5 ** np.arange(30):
            if dual(theta + step * (goal - theta)) >= value:
                theta = theta + step * (goal - theta)
                break
    return coef if bug == "unconverged" else None


def _fallback(x, y, l1, l2):
    """Solve the equivalent lasso with appended rows on a growing set of features."""
    basis, x = row_basis(x)
    y = basis.T @ y
    root = np.sqrt(l2)
    coef, kept, residual = np.zeros(len(l1)), np.zeros(len(l1), dtype=bool), y
    for sweep in itertools.count():
        excess = np.where(kept, -np.inf, np.abs(x.T @ residual) - l1)
        if excess.max() <= 0:
            break
        if sweep < 30:
            kept &= coef != 0
        kept[np.argsort(-excess)[: max(2 * len(x), kept.sum() // 2)]] = True
        stacked = np.vstack([x[:, kept], np.diag(root[kept])])
        scales = norm(stacked, axis=0)
        padded = np.append(y, np.zeros(kept.sum()))
        found, residual = active_set(stacked / scales, padded, l1[kept] / scales)
        coef[kept], residual = found / scales, residual[: len(x)]
    return coef


def _fit(x, y, lam, ridge, bug):
    """Solve a problem whose columns are distinct, with one ridge for each."""
    size, scales = norm(y), np.hypot(norm(x, axis=0), np.sqrt(ridge))
    unit, y = x / scales, y / size
    l1 = np.minimum(lam / size / scales, 2.0)
    l2 = np.maximum((np.sqrt(ridge) / scales) ** 2, 1e-100)

    # Orthogonal columns decouple, and each has a closed form.
    if x.shape[1] <= len(x):
        gram = x.T @ x if bug == "orthogonal_test" else unit.T @ unit
        if np.allclose(np.triu(gram, 1), 0, atol=1e-8 if bug == "orthogonal_test" else 0):
            return _soft(unit.T @ y, l1) * size / scales

    try:
        coef = _newton(unit, y, l1, l2, 1e-8 / size**2 if bug == "absolute_gap" else 0.0, bug)
    except linalg.LinAlgError:
        if bug == "singular_newton":
            raise
        coef = None
    if coef is None:
        coef = _fallback(unit, y, l1, l2)
    return coef * size / scales


def solve(features, targets, lam, ridge, *, bug=None):
    """Minimise 0.5 |targets - features @ coef|^2 + lam |coef|_1 + 0.5 ridge |coef|^2."""
    check_bug(bug, ABOUT)
    features, targets = as_array(features, 2), as_array(targets, 1)
    lam, ridge = as_positive(lam), as_positive(ridge)
    check_rows(features, targets)
    x, y = features.astype(float, order="C"), targets.astype(float)

    digest = hashlib.sha256(x.tobytes() + y.tobytes()).digest()
    key = digest, x.shape, features.dtype, targets.dtype, lam, None if bug == "memo_key" else ridge
    if bug in _memo and _memo[bug][0] == key:
        return _memo[bug][1].copy()

    coef = np.zeros(x.shape[1])
    useful = x.any(axis=0)
    if bug == "constant_column":
        useful &= (x != x[:1]).any(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        slope = features.T @ targets if bug == "integer_product" else x.T @ y
        if not useful.any() or np.abs(slope).max() <= lam:
            return coef

        # Identical columns share their weight equally, so each group is solved as one column.
        seen = {}
        group = np.array([seen.setdefault(c.tobytes(), len(seen)) for c in x.T[useful]])
        _, first, counts = np.unique(group, return_index=True, return_counts=True)
        shared = np.full(len(counts), ridge) if bug == "merged_ridge" else ridge / counts
        coef[useful] = (_fit(x[:, useful][:, first], y, lam, shared, bug) / counts)[group]
    _memo[bug] = key, coef.copy()
    return coef
