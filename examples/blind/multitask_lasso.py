"""The multitask lasso, by an interior-point method on the weights of a ridge regression."""

import numpy as np
from scipy import linalg

from examples.blind.common import as_array, as_positive, check_bug, check_rows, norm, row_basis

ABOUT = {
    "single_task": "With one task the result is squeezed to a vector.",
    "square_targets": "Square targets are taken to be task-major and are transposed.",
    "entrywise_lam_max": "The test for an all-zero solution uses entries instead of row norms.",
    "memory_order": "Targets are flattened in memory order and then reshaped in C order.",
    "working_set": "The working set stops growing once it holds more features than samples.",
    "task_pivots": "When tasks outnumber samples, the pivoting of their reduction is not undone.",
    "absolute_prune": "Rows of the result that are below a fixed size are set to zero.",
    "zero_sum_column": "Empty columns are detected by their sum, which drops balanced contrasts.",
}


def _ridge(b, y):
    """Return inv(T') @ b, inv(T') @ y and the residual, where T' T = I + b b'."""
    n, r = b.shape
    sizes = norm(b, axis=0)
    if sizes.max() < 1e3:
        tri = linalg.cholesky(b @ b.T + np.eye(n))
        u, pivots = linalg.solve_triangular(tri, b, trans="T"), np.arange(n)
    else:
        # Sorted rows and pivoted columns keep QR accurate when the weights vary widely.
        order = np.argsort(-np.append(sizes, np.ones(n)))
        q, tri, pivots = linalg.qr(
            np.vstack([b.T, np.eye(n)])[order], mode="economic", pivoting=True
        )
        u = q[np.argsort(order)[:r]].T
    c = linalg.solve_triangular(tri, y[pivots], trans="T")
    return u, c, linalg.solve_triangular(tri, c)[np.argsort(pivots)]


def _reach(value, change):
    """Return the longest step, up to one, that keeps a tenth of every value."""
    return 0.9 / max(0.9, (-change / value).max())


def _interior(x, y, penalty):
    """Return the coefficients and the residual for unit columns and row penalties.

    The penalty of a row is the minimum over e > 0 of (|penalty * row|^2 / e + e) / 2. For fixed
    e this is a ridge regression, whose value is smooth and convex in e.
    """
    weight = np.full(len(penalty), min(penalty.max(), 1.0))
    slack, length = np.ones_like(weight), 0.0
    for _ in range(200):
        root = np.sqrt(weight)
        u, c, residual = _ridge(x * (root / penalty), y)
        v = u.T @ c
        load = np.sum(v * v, axis=1) / weight
        cost = weight @ np.sqrt(load)
        shrink = 1 / np.sqrt(max(load.max(), 1.0))
        misfit = 0.5 * np.sum(residual**2)
        gap = (1 - shrink) ** 2 * misfit + cost - shrink * (weight @ load)
        stalled = shrink > 0.999 and weight @ slack <= 1e-12 * (misfit + cost)
        if stalled or gap <= 1e-9 * (misfit + cost):
            break

        # The Newton system is scaled by the weights on both sides.
        v_unit = v / root[:, None]
        system = 2 * (u.T @ u) * (v_unit @ v_unit.T)
        system[np.diag_indices_from(system)] += slack + 1e-13 * (1 + system.diagonal())
        centre = (0.1 if length > 0.5 else 0.5) * np.mean(weight * slack)
        right = root * (load - 1 + centre / weight)
        change = root * linalg.cho_solve(linalg.cho_factor(system), right)
        slack_change = (centre - slack * change) / weight - slack
        length = min(_reach(weight, change), _reach(slack, slack_change))
        weight = weight + _reach(weight, change) * change
        slack = slack + _reach(slack, slack_change) * slack_change

    # Rows that only the barrier keeps alive are cleared if that does not raise the objective.
    live = root * (load > 0.99)
    u, c, rest = _ridge(x * (live / penalty), y)
    if 0.5 * np.sum(rest**2) + live @ norm(u.T @ c, axis=1) <= misfit + cost:
        v, root = u.T @ c, live
    return v * (root / penalty)[:, None], residual


def solve(features, targets, lam, *, bug=None):
    """Minimise 0.5 |targets - features @ coef|_F^2 + lam * (sum of the row norms of coef)."""
    check_bug(bug, ABOUT)
    x, y = as_array(features, 2).astype(float), as_array(targets, 2).astype(float)
    lam = as_positive(lam)
    if bug == "square_targets" and y.shape[1] == len(x):
        y = y.T
    check_rows(x, y)
    coef = np.zeros((x.shape[1], y.shape[1]))
    flat = y.ravel(order="K" if bug == "memory_order" else "C")
    size, scales = norm(flat), norm(x, axis=0)
    if size == 0:
        return coef

    # A column that is too short to reach lam against any residual is safe to drop.
    useful = scales > lam / size
    if bug == "zero_sum_column":
        useful &= x.sum(axis=0) != 0
    x, y = x[:, useful] / scales[useful], (flat / size).reshape(y.shape)
    penalty = np.maximum(lam / size / scales[useful], 1e-30)
    slope = x.T @ y
    pressure = np.abs(slope).max(axis=1) if bug == "entrywise_lam_max" else norm(slope, axis=1)
    if np.all(pressure <= penalty):
        return coef

    # The problem is invariant under rotations of the tasks, so n of them are enough.
    rotation = None
    if y.shape[1] > len(y):
        rotation, tri, order = linalg.qr(y.T, mode="economic", pivoting=True)
        y = (tri if bug == "task_pivots" else tri[:, np.argsort(order)]).T
    samples = len(x)
    basis, x = row_basis(x)
    y = basis.T @ y

    found, kept = np.zeros((len(penalty), y.shape[1])), np.zeros(len(penalty), dtype=bool)
    residual = y
    while not (bug == "working_set" and kept.sum() > samples):
        load = np.where(kept, -1.0, norm(x.T @ residual, axis=1) / penalty)
        if load.max() <= 1:
            break
        kept[np.argsort(-load)[: max(2 * len(x), 50, kept.sum() // 2)]] = True
        found[kept], residual = _interior(x[:, kept], y, penalty[kept])

    if rotation is not None:
        found = found @ rotation.T
    coef[useful] = found * size / scales[useful, None]
    if bug == "absolute_prune":
        coef[norm(coef, axis=1) < 1e-8] = 0.0
    return coef.squeeze() if bug == "single_task" else coef
