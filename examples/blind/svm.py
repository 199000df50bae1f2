"""Linear SVM by a primal-dual interior-point method, with presolve and shrinking."""

import numpy as np
from scipy import linalg, optimize

from ._linalg import EPS, back_solve, fingerprint
from ._witness import Problem

_STATE = {}
_SHRINK_ABOVE = 1000


def _value(points, labels, costs, coef, intercept, margin=1.0):
    return 0.5 * coef @ coef + costs @ np.maximum(0, margin - labels * (points @ coef + intercept))


def _intercept(scores, labels, costs):
    """The exact best intercept, a weighted quantile of the hinges' kinks."""
    kinks = labels - scores
    order = np.argsort(kinks)
    level = costs[labels > 0].sum() * np.array([1 - 1e-10, 1 + 1e-10])
    ends = np.searchsorted(np.cumsum(costs[order]), level)
    return kinks[order[np.minimum(ends, len(order) - 1)]].mean()


def _factor(rows, scale):
    """A triangular factor of the Newton matrix, by QR if Cholesky is not accurate enough."""
    scaled, penalty = rows * np.sqrt(scale)[:, None], np.eye(rows.shape[1])
    penalty[-1, -1] = 0
    matrix = scaled.T @ scaled + penalty
    upper, failed = linalg.lapack.dpotrf(matrix)
    if failed or (np.diag(upper) ** 2 < 1e-7 * np.diag(matrix)).any():
        upper = np.linalg.qr(np.vstack([scaled[np.argsort(-scale)], penalty]), mode="r")
    return upper


def _mehrotra(points, labels, costs, start):
    """The best value and coefficients seen, the last multipliers, and whether it converged."""
    n, r = points.shape
    rows = np.column_stack([points, np.ones(n)]) * labels[:, None]
    model, positive = np.zeros(r + 1), labels > 0
    # Row 0 belongs to the margin constraints, row 1 to the hinge losses.
    slack, dual = np.full((2, n), start), np.array([costs, costs]) / 2
    best, best_coef = np.inf, model[:r]
    for iteration in range(150):
        coef, product = model[:r], np.sum(slack * dual)
        value = _value(points, labels, costs, coef, model[r])
        if value < best:
            best, best_coef = value, coef
        up, down = dual[0, positive].sum(), dual[0, ~positive].sum()
        alpha = dual[0] * min(up, down) / np.where(positive, up, down)
        lower = alpha.sum() - 0.5 * np.sum((alpha @ rows[:, :r]) ** 2)
        if best - lower <= 1e-9 * best or product <= 1e-14 * best:
            return best, best_coef, dual[0], True
        scale = 1 / (slack / dual).sum(axis=0)
        upper = _factor(rows, scale)
        shortfall = 1 + slack[0] - slack[1] - rows @ model
        imbalance = dual[0] @ rows - np.append(coef, 0)

        def direction(aim):
            pull = shortfall + aim[0] / dual[0] - aim[1] / dual[1]
            move = back_solve(upper, back_solve(upper, imbalance + (scale * pull) @ rows, 1))
            change = scale * (pull - rows @ move)
            d_dual = np.array([change, -change])
            d_slack = (aim - slack * d_dual) / dual
            limit = max((-d_dual / dual).max(), (-d_slack / slack).max(), 0.99)
            return move, d_slack, d_dual, 0.99 / limit

        mean = product / (2 * n)
        if iteration < 50:
            _, d_slack, d_dual, step = direction(-slack * dual)
            centring = (np.sum((slack + step * d_slack) * (dual + step * d_dual)) / product) ** 3
            aim = centring * mean - slack * dual - step * d_slack * d_dual
            move, d_slack, d_dual, step = direction(aim)
        else:
            # Mehrotra's steps can cycle, so finish with damped, well-centred ones.
            move, d_slack, d_dual, step = direction(0.3 * mean - slack * dual)
            step *= 0.8
        if not np.isfinite(move).all():
            break
        model, slack, dual = model + step * move, slack + step * d_slack, dual + step * d_dual
    return best, best_coef, dual[0], False


def _interior_point(points, labels, costs):
    """Coefficients and multipliers. A run that stalls is repeated from further inside."""
    runs = []
    for start in (1.0, 1e6, 1e12, 1e18):
        runs.append(_mehrotra(points, labels, costs, start))
        if runs[-1][3]:
            break
    return min(runs, key=lambda run: run[0])[1:3]


def _shrunk(points, labels, costs, bug):
    """Fit a sample, then only the rows near or inside its margin, until none is missed."""
    n = len(labels)
    work = np.arange(n) % 8 == 0
    anchors = [labels.argmin(), labels.argmax()]
    if bug == "one_class_sample":
        anchors = []
    work[anchors] = True
    first = True
    while True:
        weights = costs[work] * (n / work.sum() if first else 1)
        if np.ptp(labels[work]) == 0:
            raise ValueError("both classes are needed")
        coef = _interior_point(points[work], labels[work], weights)[0]
        scores = points @ coef
        margins = labels * (scores + _intercept(scores[work], labels[work], weights))
        if first:
            work, first = work | (margins < 1.5), False
        elif bug == "never_unshrinks" or margins[~work].min(initial=2) >= 1 + 1e-9:
            return coef
        else:
            work |= margins < 1.5


def _merge(points, labels, bug):
    """Merge repeated samples. Returns the rows to keep and their counts."""
    keys = points if bug == "conflicting_duplicates" else np.column_stack([points, labels])
    seen = {}
    first = np.array([seen.setdefault(key.tobytes(), i) for i, key in enumerate(keys)])
    return np.unique(first, return_counts=True)


def _row_space(points, state, bug):
    """An orthonormal basis for wide data and the coordinates in it, kept for the next call."""
    key = fingerprint(points)
    if bug == "cache_ignores_order":
        key = fingerprint(np.sort(points, axis=0))
    if state.get("key") != key:
        order = np.argsort(-np.abs(points).max(axis=0))
        q, upper, pivots = linalg.qr(points.T[order], mode="economic", pivoting=True)
        state.update(key=key, space=(q[np.argsort(order)], upper.T[np.argsort(pivots)]))
    return state["space"]


def solve(features, labels, cost, *, bug=None):
    """Minimise 0.5 |coef|^2 + cost sum max(0, 1 - labels (features @ coef + intercept))."""
    features, labels = np.asarray(features, float), np.asarray(labels, float)
    cost = float(cost)
    kept, counts = _merge(features, labels, bug)
    points, signs = features[kept] - np.median(features, axis=0), labels[kept]
    if bug == "single_precision":
        points = features[kept].astype(np.float32) - np.median(features, axis=0)
    unit = np.abs(points).max() or 1.0
    points, strength = points / unit, cost * unit * unit
    if bug == "cost_clipped":
        strength = min(strength, 1e8)
    costs, (n, r) = strength * counts, points.shape

    # With balanced classes and a small cost, every multiplier is at its bound.
    coef, multipliers = (costs * signs) @ points, None
    scores = points @ coef
    balanced = counts @ signs == 0 or bug == "small_cost_imbalance"
    spread = scores[signs > 0].max(initial=-np.inf) - scores[signs < 0].min(initial=np.inf)
    if not (balanced and spread <= 2):
        if r > n:
            basis, reduced = _row_space(points, _STATE.setdefault(bug, {}), bug)
            coef, multipliers = _interior_point(reduced, signs, costs)
            coef = basis @ coef
        elif n > max(_SHRINK_ABOVE, 20 * r):
            coef = _shrunk(points, signs, costs, bug)
        else:
            coef, multipliers = _interior_point(points, signs, costs)
    coef = coef / unit

    if bug == "no_free_vectors" and multipliers is not None:
        free = (multipliers > 1e-6 * multipliers.max()) & (multipliers < (1 - 1e-6) * costs)
        if not free.any():
            return {"coef": coef, "intercept": 0.0}

    # A slight stretch keeps rounding from pushing support vectors inside a hard margin.
    costs = np.full(len(labels), cost)
    noise = 2 * EPS * (np.abs(features) @ np.abs(coef))
    models = [coef * (1 + stretch) for stretch in (0, 1e-12, 1e-9, 1e-7, 1e-6, 2 * noise.max())]
    models = [(w, _intercept(features @ w, labels, costs)) for w in models]
    coef, intercept = min(models, key=lambda m: _value(features, labels, costs, *m, 1 + noise))
    return {"coef": coef, "intercept": float(intercept)}


def objective(answer, features, labels, cost):
    costs = np.full(len(labels), cost)
    return _value(features, labels, costs, answer["coef"], answer["intercept"])


def bound(answer, features, labels, cost):
    coef, positive = answer["coef"], labels > 0
    margins = labels * (features @ coef + answer["intercept"])
    centred = features - features.mean(axis=0)
    rows = np.column_stack([centred, np.full(len(labels), centred.std())]) * labels[:, None]
    alpha, edge = np.where(margins < 1 - 1e-4, cost, 0.0), np.abs(margins - 1) <= 1e-4
    if edge.any():
        missing = np.append(coef, 0) - alpha @ rows
        alpha[edge] = optimize.lsq_linear(rows[edge].T, missing, (0, cost), "bvls", 1e-14).x
    up, down = alpha[positive].sum(), alpha[~positive].sum()
    if min(up, down) == 0:
        return 0.0
    alpha *= min(up, down) / np.where(positive, up, down)
    return alpha.sum() - 0.5 * np.sum((alpha @ rows[:, :-1]) ** 2)


PROBLEM = Problem("svm", solve, objective, bound, _STATE)


def _blobs(rng, n, r, distance=1.0):
    labels = np.resize([1.0, -1.0], n)
    return rng.randn(n, r) + distance * labels[:, None], labels


@PROBLEM.bug("Repeated rows are merged even when their labels differ.")
def conflicting_duplicates(rng):
    features = np.array([[0.0], [0.0], [0.0], [0.0], [1.0], [1.0], [1.0], [1.0]])
    yield dict(features=features, labels=np.array([1, -1, -1, -1, -1, 1, 1, 1]), cost=5.0)


@PROBLEM.bug("The cache key for wide data ignores row order, so a shuffle reuses stale factors.")
def cache_ignores_order(rng):
    features, labels = _blobs(rng, 10, 25, 0.3)
    yield dict(features=features, labels=labels, cost=1.0)
    order = rng.permutation(10)
    yield dict(features=features[order], labels=labels[order], cost=1.0)


@PROBLEM.bug("Features are rounded to float32 before centring, so a large offset wipes them out.")
def single_precision(rng):
    features, labels = _blobs(rng, 30, 3, 0.5)
    yield dict(features=features + [1e8, 0, 0], labels=labels, cost=1.0)


@PROBLEM.bug("The scaled cost is clipped, so one feature in large units over-regularises the rest.")
def cost_clipped(rng):
    features, labels = _blobs(rng, 30, 2)
    yield dict(features=np.c_[features, 1e5 * rng.randn(30)], labels=labels, cost=1.0)


@PROBLEM.bug("The closed form for a small cost is used on unbalanced classes too.")
def small_cost_imbalance(rng):
    features = np.array([[-3.0], [0.0], [0.1], [0.2], [3.0], [4.0]])
    yield dict(features=features, labels=np.array([1, -1, 1, 1, 1, 1]), cost=0.1)


@PROBLEM.bug("The intercept falls back to zero when no support vector lies on the margin.")
def no_free_vectors(rng):
    features = np.array([[2.0], [4.0], [4.5], [5.5], [6.0], [8.0]])
    yield dict(features=features, labels=np.array([-1, -1, -1, 1, 1, 1]), cost=0.2)


@PROBLEM.bug("Rows set aside by shrinking are not checked against the final model.")
def never_unshrinks(rng):
    rng.seed(7)
    features, labels = _blobs(rng, 1200, 5, 1.2)
    yield dict(features=features, labels=labels, cost=100.0)


@PROBLEM.bug("The first sample of a large problem can miss a rare class, and the fit then raises.")
def one_class_sample(rng):
    features, labels = rng.randn(1200, 3), -np.ones(1200)
    features[-5:], labels[-5:] = features[-5:] + 3, 1
    yield dict(features=features, labels=labels, cost=1.0)
