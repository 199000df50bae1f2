"""Linear support vector machine by a primal-dual interior-point method."""

import numpy as np
from scipy import linalg

from examples.blind.common import as_data, as_weight, check_bug

ABOUT = {
    "no_free_vectors": "The intercept is a mean over free support vectors, which may not exist.",
    "penalised_intercept": "The intercept is a penalised extra feature, which hurts offset data.",
    "duplicates_dropped": "Repeated samples are removed without adding up their costs.",
    "one_class": "Labels are encoded by rank, so a lone class of +1 is fitted as -1.",
    "pruned_multipliers": "Multipliers under a fixed threshold are left out of the coefficients.",
    "last_block_lost": "Samples are loaded in whole blocks of 512 and the remainder is lost.",
    "variance_cutoff": "Wide data is reduced to the components that hold 99.9% of its variance.",
}


def _reach(values, steps):
    """Return the longest step that keeps the values positive."""
    return 1 / max((-steps / values).max(), 1e-30)


def _interior_point(signed, curvature, cost):
    """Minimise 0.5 curvature @ z^2 + cost sum max(0, 1 - signed @ z); also give multipliers."""
    rows, cols = signed.shape
    z, root = np.zeros(cols), np.diag(np.sqrt(curvature))
    # Rows: surplus margin and hinge loss, then the multiplier of each.
    state = np.array([1.0, 2.0, cost / 2, cost / 2])[:, None] * np.ones(rows)
    best, stalled = (np.inf, z, state[2]), 0
    for _ in range(300):
        surplus, loss, alpha, beta = state
        margins, penalty = signed @ z, 0.5 * curvature @ z**2
        value = penalty + cost * np.maximum(1 - margins, 0).sum()
        gap = surplus @ alpha + loss @ beta
        stalled = stalled + 1 if value > best[0] * (1 - 1e-10) and gap < 1e-10 * value else 0
        if value <= best[0] * (1 + 1e-12):
            best = value, z, alpha
        if stalled >= 2 or gap < 1e-18 * value:
            break

        weight = 1 / (surplus / alpha + loss / beta)
        upper = np.linalg.qr(np.vstack([np.sqrt(weight)[:, None] * signed, root]), mode="r")
        stationary = signed.T @ alpha - curvature * z
        feasible = 1 + surplus - loss - margins
        aim = np.zeros((2, rows))
        for corrector in (False, True):
            first, second = aim / state[2:] - state[:2]
            right = feasible + first - second
            dz, dalpha = np.zeros(cols), weight * right
            for _ in range(2):
                error = stationary + signed.T @ dalpha - curvature * dz
                fix = linalg.cho_solve((upper, False), error, check_finite=False)
                dz, dalpha = dz + fix, dalpha - weight * (signed @ fix)
            step = np.array(
                [first - surplus / alpha * dalpha, second + loss / beta * dalpha, dalpha, -dalpha]
            )
            length = min(1.0, 0.99 * _reach(state, step))
            moved = state + length * step
            if not corrector:
                ratio = (moved[:2] * moved[2:]).sum() / gap
                aim = ratio**3 * gap / (2 * rows) - length * step[:2] * step[2:]
        if not np.isfinite(moved).all():
            break
        z, state = z + length * dz, moved
    return best[1:]


def _best_intercept(scores, labels):
    """Return a point between the two sorted kinks where the hinge loss is flat."""
    kinks, count = np.sort(labels - scores), (labels > 0).sum()
    return 0.5 * (kinks[count - 1] + kinks[count])


def _polish(matrix, labels, cost, coef, intercept):
    """Stretch the solution a little where rounding leaves margins just short of 1."""

    def value(stretch):
        margins = labels * (matrix @ (stretch * coef) + stretch * intercept)
        return 0.5 * stretch**2 * coef @ coef + cost * np.maximum(1 + noise - margins, 0).sum()

    noise = 1e-15 * (np.abs(matrix) @ np.abs(coef) + abs(intercept))
    stretch = min([1.0, *(1 + 10.0 ** np.arange(-14, -5.9, 0.5))], key=value)
    return {"coef": stretch * coef, "intercept": float(stretch * intercept)}


def solve(features, labels, cost, *, bug=None):
    """Minimise 0.5|coef|^2 + cost sum max(0, 1 - labels (features @ coef + intercept))."""
    check_bug(bug, ABOUT)
    matrix, labels = as_data(features, labels)
    cost = as_weight(cost)
    if (np.abs(labels) != 1).any() or np.isinf(cost):
        raise ValueError("labels must be -1 or +1 and cost must be finite")
    if bug == "one_class":
        labels = 2.0 * np.unique(labels, return_inverse=True)[1] - 1
    if bug == "duplicates_dropped":
        table = np.unique(np.column_stack([matrix, labels]), axis=0)
        matrix, labels = table[:, :-1], table[:, -1]
    if bug == "last_block_lost":
        end = 512 * max(1, len(labels) // 512)
        matrix, labels = matrix[:end], labels[:end]
    rows, cols = matrix.shape
    if cost == 0 or abs(labels.sum()) == rows or (matrix == matrix[:1]).all():
        return {"coef": np.zeros(cols), "intercept": float(np.sign(labels.sum()))}

    centre = np.zeros(cols) if bug == "penalised_intercept" else np.median(matrix, axis=0)
    centred = matrix - centre
    reduced, basis = centred, None
    if cols > rows:
        # The coefficients lie in the span of the samples; big columns go first for accuracy.
        order = np.argsort(-np.abs(centred).max(axis=0))
        basis, upper, pivots = linalg.qr(centred.T[order], mode="economic", pivoting=True)
        basis, reduced = basis[np.argsort(order)], upper.T[np.argsort(pivots)]
        if bug == "variance_cutoff":
            _, values, right = np.linalg.svd(reduced - reduced.mean(axis=0))
            rank = np.searchsorted(np.cumsum(values**2), 0.999 * values @ values) + 1
            basis, reduced = basis @ right[:rank].T, reduced @ right[:rank].T

    signed = labels[:, None] * np.column_stack([reduced, np.ones(rows)])
    curvature = np.ones(signed.shape[1])
    curvature[-1] = 0.01 if bug == "penalised_intercept" else 0.0
    z, alpha = _interior_point(signed, curvature, cost)
    coef = z[:-1] if basis is None else basis @ z[:-1]
    if bug == "pruned_multipliers":
        coef = centred.T @ (labels * np.where(alpha < 1e-8, 0, alpha))

    scores = centred @ coef
    if bug == "no_free_vectors":
        free = (alpha > 1e-5 * alpha.max()) & (alpha < (1 - 1e-5) * cost)
        intercept = (labels - scores)[free].sum() / free.sum()
    elif bug == "penalised_intercept":
        intercept = z[-1]
    else:
        intercept = _best_intercept(scores, labels)
    return _polish(matrix, labels, cost, coef, intercept - centre @ coef)
