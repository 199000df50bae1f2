"""The quadratic programme of one Newton step: min gᵀd + ½ dᵀHd subject to w + d ≥ 0.

The Hessian is H = (PPᵀ) ∘ (QQᵀ) + damping·I, where P and Q have rows of length 1.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dposv

from mossart_opt.problem import Floats

#: Above this many rows, and this many rows a feature, H is applied but never formed.
DIRECT_ROWS, DIRECT_ROWS_A_FEATURE = 300, 3


def newton_target(
    p: Floats, q: Floats, damping: float, gradient: Floats, w: Floats, exactly: bool = False
) -> Floats:
    """Return w + d, of shape (s,), with exact zeros. ``exactly`` forms H up to twice the size."""
    if len(w) > max(DIRECT_ROWS, DIRECT_ROWS_A_FEATURE * p.shape[1]) * (2 if exactly else 1):
        return _projected_gradient(p, q, damping, gradient, w)
    hessian = p @ p.T
    hessian *= q @ q.T
    hessian.flat[:: len(w) + 1] = 1 + damping
    return _block_pivoting(hessian, gradient, w)


def _block_pivoting(hessian: Floats, gradient: Floats, w: Floats) -> Floats:
    """Solve exactly: guess the zeros, solve for the rest, and swap every wrong guess at once.

    See Júdice and Pires (1994), "A block principal pivoting algorithm for large-scale strictly
    monotone linear complementarity problems", Comput. Oper. Res. 21.
    """
    free = (w > 0) | (gradient < 0)
    fewest, patience = len(w) + 1, 3
    while patience:
        step = np.where(free, 0.0, -w)
        if free.any():
            slope = (gradient + hessian @ step)[free]
            step[free] = dposv(hessian[free][:, free].T, -slope, lower=True, overwrite_a=True)[1]
        target = w + step
        wrong = np.where(free, target < 0, gradient + hessian @ step < -1e-14)
        count = int(np.count_nonzero(wrong))
        if count == 0:
            return target
        fewest, patience = (count, 3) if count < fewest else (fewest, patience - 1)
        free ^= wrong
    # Swapping in blocks can cycle. SciPy's active-set method cannot, but is slower.
    from scipy.optimize import nnls

    root = cholesky(hessian)
    wanted = root @ w - solve_triangular(root, gradient, trans="T")
    return np.asarray(nnls(root, wanted, maxiter=50 * len(w))[0])


def _projected_gradient(
    p: Floats, q: Floats, damping: float, gradient: Floats, w: Floats
) -> Floats:
    """Solve roughly, by projected gradient steps of O(s·r²) each. Every step is a descent.

    Their lengths are those of Barzilai and Borwein (1988), "Two-point step size gradient methods",
    IMA J. Numer. Anal. 8.
    """
    p, q = p.astype(np.float32), q.astype(np.float32)
    target, slope, length = w, gradient, 0.5
    enough = 0.2 * np.linalg.norm(np.minimum(w, gradient))
    for _ in range(40):
        direction = np.maximum(target - length * slope, 0) - target
        inner = p.T @ (q * direction.astype(np.float32)[:, None])
        change = np.vecdot(p @ inner, q) + damping * direction
        curvature = direction @ change
        if curvature <= 0:
            break
        # The full step lands on exact zeros, so take it unless the model would then rise.
        height = (gradient + slope) @ (target - w) / 2
        descent = slope @ direction
        share = 1.0 if descent + curvature / 2 < -0.1 * height else -descent / curvature
        target, slope = target + share * direction, slope + share * change
        length = curvature / (change @ change)
        if np.linalg.norm(np.minimum(target, slope)) <= enough:
            break
    return target
