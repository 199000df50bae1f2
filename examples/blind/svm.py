"""The linear support vector machine, by a predictor-corrector interior-point method."""

import numpy as np
from scipy import linalg

from examples.blind.common import EPS, as_array, as_positive, check_bug, check_rows, norm

ABOUT = {
    "no_free_vectors": "The intercept is averaged over free support vectors, even if none exist.",
    "duplicate_weight": "Repeated samples are merged but are counted only once.",
    "conflicting_labels": "Samples with equal features are merged whatever their labels.",
    "narrow_shift": "Features are shifted in their own dtype, so signed integers can wrap.",
    "wide_rank": "The reduction of wide data drops directions that are small beside the largest.",
    "cost_cap": "The scaled cost is capped, as if a large cost always gave a hard margin.",
    "shrinking": "Samples set aside after a pilot fit on large data are never checked again.",
    "identical_samples": "When no feature varies, the shortcut forgets to fit the intercept.",
}
PILOT = 1000


def _reach(values, changes):
    """Return the longest step, up to one, that keeps the values positive."""
    return 0.995 / max(0.995, (-changes / values).max())


def _factor(a, weight, ridge):
    """Return a triangular factor of a' diag(weight) a + diag(ridge)."""
    rows = a * np.sqrt(weight)[:, None]
    system = rows.T @ rows + np.diag(ridge)
    tri, failed = linalg.lapack.dpotrf(system)
    if not failed and np.all(tri.diagonal() ** 2 > 1e-9 * system.diagonal()):
        return tri
    floor = np.sqrt(ridge + 1e-28 * system.diagonal())
    return np.linalg.qr(np.vstack([rows, np.diag(floor)]), mode="r")


def _interior(x, y, counts, ridge):
    """Minimise 0.5 ridge @ coef^2 + counts @ hinge; return coef with the intercept appended."""
    a, ridge = y[:, None] * np.column_stack([x, np.ones(len(x))]), np.append(ridge, 0.0)
    w = np.zeros(a.shape[1])
    best, lowest = w, np.inf
    # The rows are the surplus and the hinge, followed by their multipliers.
    state = np.array([np.ones(len(y)), np.full(len(y), 2.0), counts / 2, counts / 2])
    for _ in range(300):
        surplus, hinge, alpha, beta = state
        margin, gap = a @ w, np.sum(state[:2] * state[2:])
        value = 0.5 * ridge @ w**2 + counts @ np.maximum(1 - margin, 0)
        if value < lowest:
            best, lowest = w, value
        if gap <= 1e-10 * lowest:
            break
        weight = 1 / (surplus / alpha + hinge / beta)
        factor = _factor(a, weight, ridge), False
        aim = np.zeros((2, len(y)))
        for predictor in (True, False):
            right = 1 - margin + aim[0] / alpha - (aim[1] - hinge * (counts - alpha - beta)) / beta
            step = linalg.cho_solve(factor, a.T @ (alpha + weight * right) - ridge * w)
            d_alpha = weight * (right - a @ step)
            duals = np.array([d_alpha, counts - alpha - beta - d_alpha])
            change = np.vstack([(aim - state[:2] * duals) / state[2:] - state[:2], duals])
            length = _reach(state, change)
            if predictor:
                trial = state + length * change
                centre = (np.sum(trial[:2] * trial[2:]) / gap) ** 3 * gap / aim.size
                aim = centre - length * change[:2] * change[2:]
        w, state = w + length * step, state + length * change
    return best


def _train(x, y, counts, cost, bug):
    """Return the coefficients and the intercept for centred features."""
    scales = np.abs(x).max(axis=0)
    scales[scales == 0] = 1.0
    with np.errstate(over="ignore", divide="ignore"):
        ridge = np.clip(1 / (np.sqrt(cost) * scales) ** 2, 1e-200, 1e200)
    if bug == "cost_cap":
        ridge *= max(1.0, 1e-6 / ridge.min())
    x = x / scales

    # On large data a pilot fit sets aside the samples that lie far outside the margin.
    kept = np.ones(len(y), dtype=bool)
    stride = len(y) // PILOT + 1
    if stride > 1 and np.ptp(y[::stride]) > 0:
        w = _interior(x[::stride], y[::stride], stride * counts[::stride], ridge)
        kept = y * (x @ w[:-1] + w[-1]) < 2
        kept[[y.argmin(), y.argmax()]] = True
    while True:
        w = _interior(x[kept], y[kept], counts[kept], ridge)
        missed = ~kept & (y * (x @ w[:-1] + w[-1]) < 1)
        if bug == "shrinking" or not missed.any():
            return w[:-1] / scales, w[-1]
        kept |= missed


def solve(features, labels, cost, *, bug=None):
    """Minimise 0.5 |coef|^2 + cost * sum(max(0, 1 - labels * (features @ coef + intercept)))."""
    check_bug(bug, ABOUT)
    features, labels = as_array(features, 2), as_array(labels, 1).astype(float)
    cost = as_positive(cost)
    check_rows(features, labels)
    if set(labels.tolist()) != {-1.0, 1.0}:
        raise ValueError("labels must be -1 and +1, with both present")
    data = features.astype(float)
    coef, varying = np.zeros(data.shape[1]), (data != data[0]).any(axis=0)
    if not varying.any():
        intercept = 0.0 if bug == "identical_samples" else float(np.sign(labels.sum()))
        return {"coef": coef, "intercept": intercept}

    # The intercept absorbs a shift, so each feature is centred on a middle value.
    source = features if bug == "narrow_shift" and features.dtype.kind == "i" else data
    centre = np.sort(source, axis=0)[len(source) // 2]
    x = (source - centre).astype(float)[:, varying]

    # Repeated samples become one weighted sample.
    keys, seen = x if bug == "conflicting_labels" else np.column_stack([x, labels]), {}
    origin = [seen.setdefault(row.tobytes(), i) for i, row in enumerate(keys)]
    first, counts = np.unique(origin, return_counts=True)
    counts = np.ones(len(first)) if bug == "duplicate_weight" else counts.astype(float)
    x, y = x[first], labels[first]

    # The solution lies in the span of the samples. Sorting keeps small features accurate.
    if x.shape[1] > len(x):
        order = np.argsort(-norm(x, axis=0))
        basis, tri, _ = linalg.qr(x.T[order], mode="economic", pivoting=True)
        basis = basis[np.argsort(order)]
        if bug == "wide_rank":
            basis = basis[:, np.abs(tri.diagonal()) > 1e-4 * abs(tri[0, 0])]
        reduced = x @ basis
        reduced[np.abs(reduced) < 4 * EPS * (np.abs(x) @ np.abs(basis))] = 0.0
        found, intercept = _train(reduced, y, counts, cost, bug)
        coef[varying] = basis @ found
    else:
        coef[varying], intercept = _train(x, y, counts, cost, bug)
    intercept -= centre @ coef

    scores = data @ coef
    if bug == "no_free_vectors":
        free = np.abs(labels * (scores + intercept) - 1) < 1e-4
        intercept = np.sum((labels - scores)[free]) / max(free.sum(), 1)

    # A large cost magnifies rounding in the margins, which a slight stretch removes.
    margin = labels * (scores + intercept)
    noise = 4 * EPS * (np.abs(data) @ np.abs(coef) + abs(intercept))
    stretches = 1 + np.append(0.0, 10.0 ** np.arange(-14, -2))
    with np.errstate(over="ignore"):
        hinges = np.maximum(1 + noise - np.outer(stretches, margin), 0).sum(axis=1)
        stretch = stretches[np.argmin(0.5 * (stretches * norm(coef)) ** 2 + cost * hinges)]
    return {"coef": stretch * coef, "intercept": float(stretch * intercept)}
