"""Tall matrices that are only ever seen a block of rows at a time, in float64."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from array_api_compat import is_torch_array
from scipy.sparse import csr_array, issparse

from mossart_opt.problem import Array, Floats, as_numpy, row_blocks

CELLS_A_BLOCK = 2**17
#: Singular values below this share of the largest are rounding, once columns have unit length.
RANK_THRESHOLD = 1e-14

Block = TypeVar("Block")
Mapped = TypeVar("Mapped")


def spans(count: int, width: int, least_rows: int = 1) -> list[slice]:
    """Split ``count`` rows of ``width`` cells into blocks. No rows make one empty block."""
    return row_blocks(count, width, max(CELLS_A_BLOCK, least_rows * width)) or [slice(0)]


@dataclass(frozen=True)
class Tall(Generic[Block]):
    """A matrix whose ``read(rows)`` returns those rows, as a float64 NumPy array or a ball.

    ``least_rows`` is the fewest that are worth reading at a time.
    """

    shape: tuple[int, int]
    read: Callable[[Any], Block]
    least_rows: int = 1

    def map(self, function: Callable[[Block], Mapped], width: int | None = None) -> "Tall[Mapped]":
        """Return the matrix of ``function`` of each block, computed when it is read."""
        shape = self.shape[0], self.shape[1] if width is None else width
        return Tall(shape, lambda rows: function(self.read(rows)), self.least_rows)

    def blocks(self, least_rows: int = 1) -> Iterator[tuple[slice, Block]]:
        """Yield each block with its rows."""
        for rows in spans(*self.shape, max(least_rows, self.least_rows)):
            yield rows, self.read(rows)


def in_blocks(array: Array) -> Tall[Floats]:
    """View a SciPy sparse matrix, or an array of NumPy (mapped or not), PyTorch, CuPy or Dask."""
    if issparse(array):
        array = csr_array(array)

    def read(rows: Any) -> Floats:
        block = array[rows]
        if issparse(block):
            block = block.toarray()
        elif is_torch_array(block):
            block = block.cpu().double()  # NumPy has no bfloat16
        return np.asarray(as_numpy(block), dtype=np.float64)

    return Tall((array.shape[0], array.shape[1]), read)


def with_column(matrix: Tall[Floats], column: Floats) -> Tall[Floats]:
    """Return the matrix with one more column."""
    shape = matrix.shape[0], matrix.shape[1] + 1
    return Tall(shape, lambda rows: np.column_stack([matrix.read(rows), column[rows]]))


def whitener_of(matrix: Tall[Floats]) -> Floats:
    """Return W such that the columns of A @ W are nearly an orthonormal basis of A's range."""
    # QR keeps the small singular values, which the Gram matrix would lose.
    triangle: Any = np.zeros((0, matrix.shape[1]))
    for _, block in matrix.blocks(least_rows=2 * matrix.shape[1]):
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    lengths = np.hypot.reduce(triangle, axis=0, initial=0.0)  # squares could underflow
    lengths[lengths == 0] = 1.0
    _, values, right = np.linalg.svd(triangle / lengths, full_matrices=False)
    kept = values > RANK_THRESHOLD * values[0]
    return np.asarray(right[kept].T / values[kept] / lengths[:, None])
