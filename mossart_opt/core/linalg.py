"""The numerical rank of a matrix, and whitening."""

import numpy as np

from mossart_opt.problem import Floats

#: Singular values under this share of the largest are rounding error.
RANK_TOLERANCE = 1e-13


def truncated_svd(matrix: Floats, noise: float | None = None) -> tuple[Floats, Floats, Floats]:
    """Return U (m, k), the singular values (k,) and Vᵀ (k, r), without those up to ``noise``.

    By default that is `RANK_TOLERANCE` of the largest.
    """
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > (RANK_TOLERANCE * values.max(initial=0.0) if noise is None else noise)
    return left[:, kept], values[kept], right[kept]


def whiten(
    root: Floats, units: Floats, noise: float | None = None
) -> tuple[Floats, Floats, Floats]:
    """Return a change of basis W under which the columns of a matrix A become orthonormal.

    Parameters
    ----------
    root : (m, r) array
        A, or any R with RᵀR = AᵀA.
    units : (r,) array
        The size of each column. The rank is that of A / units, so no column is lost for its unit.
    noise : float, optional
        As in `truncated_svd`.

    Returns
    -------
    forward : (r, k) array
        W.
    backward : (k, r) array
        It takes A @ W back to A.
    singular_values : (k,) array
        Those of A / units, which W divides out.
    """
    divisors = np.where(units > 0, units, 1.0)
    _, values, right = truncated_svd(root / divisors, noise)
    return (right / values[:, None] / divisors).T, right * values[:, None] * units, values
