"""The nuclear norm's proximal map and its dual norm, without a full SVD where that is safe."""

import math

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.problem import Floats

#: A Gram matrix squares the condition number, so it serves only this far below the top value.
GRAM_RANGE = 1e-4
_SPARE_VECTORS = 6


def spectral_norm(matrix: Floats) -> float:
    """Return the largest singular value."""
    wide = matrix if len(matrix) <= len(matrix.T) else matrix.T
    return math.sqrt(max(np.linalg.eigvalsh(wide @ wide.T)[-1], 0.0))


def left_singular(wide: Floats, least: float | None = None) -> tuple[Floats, Floats]:
    """Return the singular values, largest first, and the left vectors as columns.

    Values from ``least`` up are accurate; by default all are.
    """
    if len(wide) <= len(wide.T):
        squares, vectors = np.linalg.eigh(wide @ wide.T)
        values = np.sqrt(np.maximum(squares[::-1], 0.0))
        if max(values[-1], least or 0.0) >= GRAM_RANGE * values[0]:
            return values, np.ascontiguousarray(vectors[:, ::-1])
    triangle = np.asarray(np.linalg.qr(wide.T, mode="r"))
    vectors, values, _ = np.linalg.svd(triangle.T, full_matrices=False)
    return values, vectors


class Shrinkage(Saved):
    """Singular value thresholding of a sequence of nearby matrices, none taller than wide.

    See Cai, Candès and Shen (2010), "A singular value thresholding algorithm for matrix
    completion", SIAM J. Optim. 20.

    While the rank is low, one step of subspace iteration from the previous call's vectors replaces
    the decomposition. That is inexact, but ``singular_values`` are always the result's own.
    """

    def __init__(self) -> None:
        self.singular_values: Floats = np.zeros(0)
        self._basis: Floats | None = None

    def __call__(self, matrix: Floats, step: float) -> Floats:
        """Return the proximal map of ``step``·‖·‖_*."""
        if self._basis is not None:
            basis = np.linalg.qr(matrix @ (self._basis.T @ matrix).T)[0]
            projected = basis.T @ matrix
            values, rotation = left_singular(projected, step)
            left = basis @ rotation
        if self._basis is None or values[-1] > step:  # the subspace may be too small
            projected = matrix
            values, left = left_singular(matrix, step)
            rotation = left
        rank = int((values > step).sum())
        self.singular_values = values[:rank] - step
        width = rank + _SPARE_VECTORS + rank // 8
        self._basis = None
        if 4 * width <= len(matrix):
            extra = np.random.default_rng(0).normal(size=(len(left), max(width - len(values), 0)))
            self._basis = np.hstack([left[:, :width], extra])
        scaled = left[:, :rank] * (self.singular_values / values[:rank])
        if 2 * rank > len(matrix):
            return np.asarray((scaled @ rotation[:, :rank].T) @ projected)
        return np.asarray(scaled @ (rotation[:, :rank].T @ projected))
