"""The lasso, by an active-set method on an updated QR factorisation."""

import numpy as np
from scipy import linalg

from examples.blind.common import EPS, as_array, as_positive, check_bug, check_rows, norm, row_basis

ABOUT = {
    "empty_column": "A column of zeros is divided by its norm.",
    "last_block": "The blocked reduction of tall data skips the final partial block of rows.",
    "stale_factor": "The cached factorisation is reused for an array that was edited in place.",
    "signed_lam_max": "The test for an all-zero solution ignores negative correlations.",
    "fortran_overwrite": "Fortran-ordered double-precision features are normalised in place.",
    "strong_rule": "Features that the strong rule discards are never checked again.",
    "pivot_limit": "The pivot limit does not grow with the problem, and reaching it is silent.",
    "output_dtype": "The result takes the dtype of the features, even when that is an integer.",
}
BLOCK = 1024
_factors = {}


def _move(coef, active, direction, blocking):
    """Step until the first blocking coefficient is zero; return its position and the step."""
    places = np.flatnonzero(blocking)
    steps = np.abs(coef[active[places]]) / np.maximum(np.abs(direction[places]), 1e-300)
    first = places[steps.argmin()]
    coef[active] += steps.min() * direction
    coef[active[first]] = 0.0
    return first, steps.min()


def active_set(x, y, penalty, limit=None):
    """Solve a weighted lasso with unit columns; return the coefficients and the residual."""
    n, r = x.shape
    coef, sign, active = np.zeros(r), np.zeros(r), np.zeros(0, dtype=int)
    q, tri = np.eye(n, order="F"), np.zeros((n, 0))
    fast = {"check_finite": False}
    residual, visited = y, set()
    for _ in range(limit or 50 * (n + 10)):
        # Minimise over the current signs, and drop a coefficient that would cross zero.
        m = len(active)
        square, rotated = np.asfortranarray(tri[:m]), q.T @ y
        pull = linalg.solve_triangular(square, (penalty * sign)[active], trans="T", **fast)
        goal = linalg.solve_triangular(square, rotated[:m] - pull, **fast)
        crossing = goal * sign[active] < 0
        if crossing.any():
            out, _ = _move(coef, active, goal - coef[active], crossing)
            q, tri = linalg.qr_delete(q, tri, out, which="col", overwrite_qr=True, **fast)
            active = np.delete(active, out)
            continue
        coef[active] = goal

        # Building the residual from the factors keeps it accurate when the fit is near exact.
        rotated[np.abs(rotated) < 4 * EPS] = 0.0
        rotated[:m] = pull
        residual = q @ rotated
        slope = x.T @ residual
        excess = np.abs(slope) - penalty * (1 + 1e-9) - 16 * EPS * norm(residual)
        excess[active] = 0.0
        new = excess.argmax()
        face = hash(np.sign(coef).tobytes())
        if excess[new] <= 0 or face in visited:  # Only rounding can lead back to the same signs.
            break
        visited.add(face)
        sign[new] = np.sign(slope[new])

        # A column in the span of the active ones has to replace one of them.
        column = q.T @ x[:, new]
        if norm(column[m:]) < 16 * EPS:
            direction = -sign[new] * linalg.solve_triangular(square, column[:m], **fast)
            blocking = direction * sign[active] < -1e-13
            if not blocking.any():
                break
            out, step = _move(coef, active, direction, blocking)
            coef[new] = sign[new] * step
            q, tri = linalg.qr_delete(q, tri, out, which="col", overwrite_qr=True, **fast)
            active = np.delete(active, out)
        column = x[:, new].copy()
        q, tri = linalg.qr_insert(q, tri, column, len(active), "col", overwrite_qru=True, **fast)
        active = np.append(active, new)
    return coef, residual


def _factor(source, x, bug):
    """Reduce x block by block, reusing the last factorisation along a regularisation path."""
    if bug in _factors:
        last_source, last_x, factors = _factors[bug]
        if bug == "stale_factor" and last_source is source and last_x.shape == x.shape:
            return factors
        if np.array_equal(last_x, x):
            _factors[bug] = source, last_x, factors
            return factors
    count = max(len(x) // BLOCK, 1) if bug == "last_block" else -(-len(x) // BLOCK)
    bases, rests = zip(
        *(row_basis(x[i * BLOCK : (i + 1) * BLOCK]) for i in range(count)), strict=True
    )
    factors = bases, *row_basis(np.vstack(rests))
    _factors[bug] = source, x.copy(), factors
    return factors


def solve(features, targets, lam, *, bug=None):
    """Minimise 0.5 |targets - features @ coef|^2 + lam |coef|_1."""
    check_bug(bug, ABOUT)
    features, y, lam = as_array(features, 2), as_array(targets, 1).astype(float), as_positive(lam)
    check_rows(features, y)
    x = features.astype(float, order="F", copy=bug != "fortran_overwrite")
    coef = np.zeros(x.shape[1], dtype=features.dtype if bug == "output_dtype" else float)
    if not (x.any() and y.any()):
        return coef

    # Unit columns and unit targets turn lam into one penalty for each feature.
    scales, size = norm(x, axis=0), norm(y)
    if bug != "empty_column":
        scales[scales == 0] = 1.0
    x /= scales
    y /= size
    with np.errstate(over="ignore"):
        penalty = np.minimum(lam / size / scales, 2.0)
    slope = x.T @ y
    if np.all((slope if bug == "signed_lam_max" else np.abs(slope)) <= penalty):
        return coef

    bases, basis, rest = _factor(features, x, bug)
    y = basis.T @ np.concatenate(
        [q.T @ y[i * BLOCK : (i + 1) * BLOCK] for i, q in enumerate(bases)]
    )

    # The strong rule is a heuristic, so the features that it discards are checked afterwards.
    pressure = np.abs(slope) * scales
    kept = (pressure >= 2 * lam / size - pressure.max()) | (np.abs(slope) > penalty)
    limit = 200 if bug == "pivot_limit" else None
    while True:
        found, residual = active_set(rest[:, kept], y, penalty[kept], limit)
        missed = ~kept & (np.abs(rest.T @ residual) > penalty)
        if bug == "strong_rule" or not missed.any():
            break
        kept |= missed
    coef[kept] = found * size / scales[kept]
    return coef
