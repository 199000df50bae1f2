"""Multitask lasso: accelerated proximal gradient, finished by a barrier Newton method.

The Newton method works on each row's share u >= 0 of the penalty. For fixed shares the
coefficients solve a ridge problem, whose value is smooth and convex in u.
"""

import numpy as np
from scipy import linalg

from ._linalg import EPS, back_solve, column_norms
from ._witness import Problem

_STATE = {}
_GAP = 1e-8
_BLOCK = 512


def _rows(matrix):
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def _value(design, targets, weights, coef):
    return 0.5 * np.sum((targets - design @ coef) ** 2) + weights @ _rows(coef)


def _scores(design, residual, bug):
    """The size of each column's correlation with the residual, a block at a time."""
    r = design.shape[1]
    scores, blocks = np.zeros(r), -(-r // _BLOCK)
    if bug == "last_block":
        blocks = max(1, r // _BLOCK)
    for i in range(blocks):
        part = slice(i * _BLOCK, (i + 1) * _BLOCK)
        scores[part] = _rows(design[:, part].T @ residual)
    return scores


def _descend(design, targets, weights, coef, steps):
    """A cheap first guess, by proximal gradient with momentum and backtracking."""
    ahead, curvature, age = coef, 1.0, 0
    for _ in range(steps):
        slope = design.T @ (targets - design @ ahead)
        while True:
            new = ahead + slope / curvature
            size = np.maximum(_rows(new), 1e-300)
            new *= (np.maximum(size - weights / curvature, 0) / size)[:, None]
            move = new - ahead
            if not np.sum((design @ move) ** 2) > 1.001 * curvature * np.sum(move**2):
                break
            curvature *= 2
        age = 0 if np.sum(move * (new - coef)) < 0 else age + 1
        coef, ahead = new, new + age / (age + 3) * (new - coef)
    return coef


def _ridge(scaled, targets):
    """Coefficients, residual and resolution matrix of a ridge problem with unit penalty."""
    n, p = scaled.shape
    if np.sum(scaled**2) < 1e6:
        gram = scaled.T @ scaled if p <= n else scaled @ scaled.T
        upper = linalg.cholesky(gram + np.eye(len(gram)), check_finite=False)
        if p > n:
            half, white = back_solve(upper, scaled, 1), back_solve(upper, targets, 1)
            return half.T @ white, back_solve(upper, white), half.T @ half
        root = linalg.lapack.dtrtri(upper)[0]
        coef = root @ (root.T @ (scaled.T @ targets))
        return coef, targets - scaled @ coef, np.eye(p) - root @ root.T
    if p > n:
        # Sorted rows and pivoting keep the factors accurate when the scales differ.
        stack = np.vstack([scaled.T, np.eye(n)])
        order = np.argsort(-_rows(stack))
        q = np.empty_like(stack)
        q[order] = linalg.qr(stack[order], mode="economic", pivoting=True, check_finite=False)[0]
        white = q[p:].T @ targets
        return q[:p] @ white, q[p:] @ white, q[:p] @ q[:p].T
    q, upper = linalg.qr(np.vstack([scaled, np.eye(p)]), mode="economic", check_finite=False)
    coef = back_solve(upper, q[:n].T @ targets)
    return coef, targets - scaled @ coef, np.eye(p) - q[n:] @ q[n:].T


def _newton(design, targets, weights, start, floor):
    """Solve on a working set, until the duality gap is small."""

    def evaluate(u):
        v, residual, resolution = _ridge(design * (np.sqrt(u) / weights), targets)
        return 0.5 * (np.sum(residual**2) + np.sum(v**2) + u.sum()), v, residual, resolution

    p = len(weights)
    u = weights * _rows(start)
    u += 1e-2 * (u.mean() or min(weights.min(), 1.0))
    mu, slack, best = np.inf, None, (np.inf, start, targets)
    value, v, residual, resolution = evaluate(u)
    for _ in range(300):
        loss, sizes = np.sum(residual**2), _rows(v)
        shrink = 1 / max(1.0, (sizes / np.sqrt(u)).max())
        dual = shrink * (loss + sizes @ sizes) - 0.5 * shrink**2 * loss
        primal = 0.5 * loss + np.sqrt(u) @ sizes
        if primal <= best[0] * (1 + 1e-9):
            best = primal, v * (np.sqrt(u) / weights)[:, None], residual
        if primal - dual <= max(_GAP * primal, floor):
            break
        mu = min(mu, 0.1 * (value - dual) / p)
        slack = mu / u if slack is None else np.clip(slack, 1e-3 * mu / u, 1e6 * mu / u)
        slope = 0.5 * (u - sizes**2) - mu
        hessian = resolution * (v @ v.T)
        hessian[np.diag_indices(p)] += u * slack + 10 * p * EPS * sizes**2
        factor = linalg.cho_factor(hessian, check_finite=False)
        move = -linalg.cho_solve(factor, slope, check_finite=False)
        step = 0.99 / max(0.99, -move.min())
        noise = 1e-12 * value + 100 * EPS * np.sqrt(loss) * np.linalg.norm(targets)
        for _ in range(30):
            trial = evaluate(u * (1 + step * move))
            change = trial[0] - value - mu * np.log1p(step * move).sum()
            if change <= 1e-4 * step * (slope @ move) + noise:
                break
            step /= 2
        else:
            break
        drift = mu / u - slack * (1 + move)
        slack = slack + 0.99 / max(0.99, (-drift / slack).max()) * drift
        u = u * (1 + step * move)
        value, v, residual, resolution = trial
    return best


def _minimise(design, targets, weights, start, floor, bug):
    r = len(weights)
    guess = _descend(design, targets, weights, start, 20 if r <= 30 else 100)
    ratio = _scores(design, targets - design @ guess, bug) / weights
    room = min(np.count_nonzero(_rows(guess)), targets.size, 4 * len(design)) + 30
    work, last = np.argsort(-ratio)[:room], np.inf
    while True:
        value, part, residual = _newton(design[:, work], targets, weights[work], guess[work], floor)
        guess = np.zeros_like(guess)
        guess[work] = part
        ratio = _scores(design, residual, bug) / weights
        idle = ratio[work] < 0.8
        ratio[work] = 0
        extra = np.argsort(-ratio)[: min(np.sum(ratio > 1 + _GAP), max(30, len(work) // 2))]
        if not len(extra) or value <= floor:
            break
        # Pruning only after real progress keeps the loop finite.
        work, last = np.append(work[~idle] if value < 0.999 * last else work, extra), value

    # The barrier leaves traces in rows that should be zero.
    clean = guess * (weights * _rows(guess) > _GAP * value)[:, None]
    before, after = (_value(design, targets, weights, coef) for coef in (guess, clean))
    return clean if after <= before * (1 + _GAP) else guess


def solve(features, targets, lam, *, bug=None):
    """Minimise 0.5 |targets - features @ coef|_F^2 + lam sum_j |coef[j]|_2."""
    state = _STATE.setdefault(bug, {})
    design, given, lam = np.asarray(features, float), np.asarray(targets), float(lam)
    n, r = design.shape
    # Targets may also come with one task per row.
    if given.shape[1] == n and (len(given) != n or bug == "square_targets"):
        given = given.T
    k = given.shape[1]
    targets = given.astype(float, order="C")
    if bug == "memory_order":
        targets = given.ravel(order="K").astype(float).reshape(n, k)
    coef = np.zeros((r, k), given.dtype if bug == "integer_targets" else float)
    norms, unit = column_norms(design), np.abs(targets).max()
    if unit == 0:
        return coef
    targets /= unit

    # The optimal residual is no longer than the targets, so short columns stay out.
    reach = np.linalg.norm(targets)
    if bug == "screening_one_task":
        reach = column_norms(targets).max()
    live = norms * reach > lam / unit
    if bug == "constant_column" and n > 1:
        live &= np.ptp(design, axis=0) > 0
    if not live.any():
        return coef
    design, norms = design[:, live] / norms[live], norms[live]
    weights = lam / unit / norms
    if (_scores(design, targets, bug) <= weights).all():
        return coef

    # Along a path, start from the previous answer.
    start = np.zeros((len(norms), k))
    if state.get("shape") == (n, r, k):
        warm = state["coef"][live] * norms[:, None] / unit
        with np.errstate(over="ignore", invalid="ignore"):
            if _value(design, targets, weights, warm) < 0.5 * np.sum(targets**2):
                start = warm
        if bug == "path_support" and lam > state["lam"]:
            if np.array_equal(targets, state["targets"]):
                design = design * warm.any(axis=1)

    # Rotations of the samples and of the tasks leave the problem unchanged.
    samples = targets
    if n >= 2 * len(norms):
        q, design = linalg.qr(design, mode="economic", check_finite=False)
        targets = q.T @ targets
    basis = None
    if k > len(targets):
        basis, upper = linalg.qr(targets.T, mode="economic", check_finite=False)
        targets, start = upper.T, start @ basis

    floor = 1e-10 / unit / unit if bug == "absolute_gap" else 0.0
    found = _minimise(design, targets, weights, start, floor, bug)
    if basis is not None:
        found = found @ basis.T
    coef[live] = found * unit / norms[:, None]
    state.update(shape=(n, r, k), coef=coef.astype(float), lam=lam, targets=samples)
    return coef


def objective(coef, features, targets, lam):
    return _value(features, targets, np.full(len(coef), lam), coef.astype(float))


def bound(coef, features, targets, lam):
    dual = targets - features @ coef
    dual /= max(1.0, _rows(features.T @ dual).max() / lam)
    return np.sum(dual * targets) - 0.5 * np.sum(dual**2)


PROBLEM = Problem("multitask-lasso", solve, objective, bound, _STATE)


def _call(features, targets, share=0.1):
    """Arguments with lam a share of the value that gives zero."""
    return dict(features=features, targets=targets, lam=share * _rows(features.T @ targets).max())


@PROBLEM.bug("Blocked correlations leave out the columns after the last full block of 512.")
def last_block(rng):
    features = rng.randn(30, 600)
    yield _call(features, features[:, -2:] @ rng.randn(2, 3))


@PROBLEM.bug("Targets are flattened in memory order, which scrambles a Fortran-ordered array.")
def memory_order(rng):
    yield _call(rng.randn(12, 6), rng.randn(3, 12).T)


@PROBLEM.bug("The result takes the targets' type, so integer targets truncate the coefficients.")
def integer_targets(rng):
    yield _call(rng.randn(12, 6), np.eye(3, dtype=int)[rng.randint(3, size=12)])


@PROBLEM.bug("Safe screening bounds the residual by the longest task instead of by all of them.")
def screening_one_task(rng):
    features = rng.randn(20, 4)
    yield _call(features, features[:, :1] + 0.1 * rng.randn(20, 12), 0.5)


@PROBLEM.bug("Constant columns are taken for empty ones, which loses a column of ones.")
def constant_column(rng):
    yield _call(np.c_[np.ones(15), rng.randn(15, 4)], 3 + rng.randn(15, 2))


@PROBLEM.bug("When lam rises along a path, rows that were zero are assumed to stay zero.")
def path_support(rng):
    rng.seed(24)
    features, targets = rng.randn(4, 8) + rng.randn(4, 1), rng.randn(4, 2)
    yield _call(features, targets, 0.01)
    yield _call(features, targets, 0.4)


@PROBLEM.bug("The duality gap is compared with an absolute tolerance, so tiny targets stop early.")
def absolute_gap(rng):
    yield _call(rng.randn(10, 25) + 2 * rng.randn(10, 1), 1e-6 * rng.randn(10, 3), 0.02)


@PROBLEM.bug("Targets given with one task per row are transposed, and so are square targets.")
def square_targets(rng):
    yield _call(rng.randn(6, 4), rng.randn(6, 6))
