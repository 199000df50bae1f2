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
    """Return W (r, k) that makes A's columns orthonormal, its inverse on them, and the k scales.

    ``root`` (m, r) is A, or any R with RᵀR = AᵀA. The rank k is that of A / ``units``, the sizes of
    its columns, so that none is lost for its unit. ``noise`` is as in `truncated_svd`.
    """
    divisors = np.where(units > 0, units, 1.0)
    _, values, right = truncated_svd(root / divisors, noise)
    return (right / values[:, None] / divisors).T, right * values[:, None] * units, values
