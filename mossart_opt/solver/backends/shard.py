"""Consecutive samples in one place, read and written in blocks, in any array library."""

import mmap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias

import numpy as np
from array_api_compat import device
from scipy.sparse import issparse

from mossart_opt.files.atomic import scratch_file
from mossart_opt.problem import Array, Floats, Indices, as_numpy, row_blocks
from mossart_opt.problem.arrays import namespace
from mossart_opt.solver.backends.linear import Linear
from mossart_opt.solver.backends.sums import Gram, Rows, T, add_up
from mossart_opt.solver.threads import stream_in_order

P = ParamSpec("P")
Precision: TypeAlias = Literal["float32", "float64"]

#: Cells a block: on the CPU a few blocks fit in cache; a GPU wants few, large kernels.
HOST_CELLS, DEVICE_CELLS = 2**17, 2**26
#: Once this many blocks share the work, larger ones save more in overhead than they cost in cache.
_ENOUGH_BLOCKS = 16


def on_host(array: Array) -> bool:
    """Return whether an array is NumPy's or SciPy's."""
    return isinstance(array, np.ndarray) or issparse(array)


def block_length(width: int, cells: int) -> int:
    """Return the rows in a block: enough to outweigh its Gram matrix, unless they are very long."""
    return max(cells // width, min(1024, 2**22 // width), 1)


@dataclass(frozen=True, eq=False)
class Tall:
    """The name of an array with one row a sample, which is freed once nothing holds its name."""

    key: int
    width: int
    dtype: Precision


class Shard:
    """The samples from ``first_row`` on, and their rows of every tall array.

    The blocks depend on the shape alone and are summed in order, so the number of cores never
    changes a result.
    """

    def __init__(
        self, features: Array, weights: Array | None, first_row: int, on_disk: bool, threaded: bool
    ) -> None:
        self.features, self.weights, self.first_row = features, weights, first_row
        self.on_host, self.on_disk = on_host(features), on_disk
        self.xp: Any = np if self.on_host else namespace(features)
        self.device = "cpu" if self.on_host else device(features)
        self._map = stream_in_order if threaded and self.on_host else map
        n, r = features.shape
        length = block_length(r, HOST_CELLS if self.on_host else DEVICE_CELLS)
        if self.on_host and not on_disk and (count := -(-n // length)) > _ENOUGH_BLOCKS:
            length = -(-n // max(_ENOUGH_BLOCKS, count // 6 * 2))
        self.blocks = row_blocks(n, 1, length, even=True)
        self.arrays = {0: features}  # by the key of each name
        self._placed: dict[tuple[int, str], tuple[Array, Array]] = {}

    def each(self, work: Callable[["Block"], T]) -> T:
        """Apply ``work`` to every block, and add up its results."""

        def run(rows: slice) -> T:
            result = work(Block(self, rows))
            self._release()
            return result

        total = add_up(self._map(run, self.blocks))
        self._placed.clear()
        return total

    def allocate(self, tall: Tall, live: Collection[int]) -> None:
        """Free the arrays that are no longer ``live``, and make an unfilled one."""
        self.arrays = {key: array for key, array in self.arrays.items() if key in live}
        shape, dtype = (self.features.shape[0], tall.width), getattr(self.xp, tall.dtype)
        if not self.on_disk:
            self.arrays[tall.key] = self.xp.empty(shape, dtype=dtype, device=self.device)
            return
        with scratch_file(shape[0] * shape[1] * np.dtype(dtype).itemsize) as file:
            self.arrays[tall.key] = np.memmap(file, dtype, "r+", shape=shape)

    def place(self, small: Array, dtype: str) -> Array:
        """Return a small array on the samples' device. It is sent there once a pass."""
        if (key := (id(small), dtype)) not in self._placed:
            cells = np.ascontiguousarray(small, dtype)
            cells = cells if self.on_host else self.xp.asarray(cells, device=self.device)
            self._placed[key] = small, cells
        return self._placed[key][1]

    def gather(self, tall: Tall, indices: Indices) -> Rows:
        """Return, in float64 and lowest index first, those of the samples' rows that lie here."""
        local = indices - self.first_row
        local = np.sort(local[(local >= 0) & (local < self.features.shape[0])])
        values = [np.empty((0, tall.width))]
        # Each row that is read from a file maps its neighbours too.
        for group in row_blocks(len(local), 1, 64 if self.on_disk else len(local)):
            values.append(self.take(self.arrays[tall.key], local[group]))
            self._release()
        rows = np.concatenate(values, dtype=np.float64)
        return Rows(local + self.first_row, rows, -(local + float(self.first_row)), len(indices))

    def take(self, array: Array, places: Indices) -> Array:
        """Return some rows of an array that lies here, in NumPy."""
        if self.on_host:
            return as_numpy(array[places])
        return as_numpy(self.xp.take(array, self.xp.asarray(places, device=self.device), axis=0))

    def _release(self) -> None:
        """Hand mapped pages back to the system, unless they hold changes that are in no file."""
        for array in self.arrays.values() if self.on_disk else ():
            if isinstance(array, np.memmap) and array.mode != "c":
                while isinstance(array, np.ndarray):
                    array = array.base
                if isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                    array.madvise(mmap.MADV_DONTNEED)


class Block:
    """Some consecutive samples of a shard. What it returns is in the library ``xp``."""

    def __init__(self, shard: Shard, rows: slice) -> None:
        self.shard, self.rows, self.xp = shard, rows, shard.xp
        self._weights = None if shard.weights is None else shard.weights[rows]

    def __getitem__(self, tall: Tall) -> Array:
        """Return the block's rows as they are stored: a view, unless they are sparse."""
        array = self.shard.arrays[tall.key]
        return as_numpy(array[self.rows]) if self.shard.on_host else array[self.rows, ...]

    def read(self, tall: Tall, dtype: Precision, width: int = 0) -> Array:
        """Return the block's rows in a precision, and a column of ones if that fills ``width``.

        They may be a view, so never write to them.
        """
        xp = self.xp
        if self.shard.on_host:
            rows = np.asarray(self[tall], dtype=dtype, order="C")
        else:
            rows = xp.astype(self[tall], getattr(xp, dtype), copy=False)
        return xp.concat([rows, xp.ones_like(rows[:, :1])], axis=1) if width > tall.width else rows

    def place(self, small: Floats, dtype: Precision = "float64") -> Array:
        """Return a small array beside the block."""
        return self.shard.place(small, dtype)

    def times(self, tall: Tall, matrix: Floats | Linear, dtype: Precision) -> Array:
        """Return the block's rows times a matrix, whose extra row, if it has one, is an offset."""
        return self.apply(self.read(tall, dtype, matrix.shape[0]), matrix, dtype)

    def apply(self, rows: Array, matrix: Floats | Linear, dtype: Precision) -> Array:
        """Return ``rows @ matrix``."""
        if isinstance(matrix, Linear):
            return matrix.apply(rows, partial(self.place, dtype=dtype))
        return rows @ self.place(matrix, dtype)

    def gram(self, rows: Array, by_qr: bool) -> Gram:
        """Return Σ_t c_t a_t a_tᵀ, for one row a_t a sample and the samples' weights c."""
        return Gram.of(rows, self._weights, by_qr)

    def column_totals(self, rows: Array) -> Floats:
        """Return Σ_t c_t a_t, for one row a_t of float64 a sample."""
        weights = self._weights
        return as_numpy(self.xp.sum(rows, axis=0) if weights is None else weights @ rows)

    def total(self, values: Array) -> float:
        """Return Σ_t c_t value_t, in float64."""
        weighted = values if self._weights is None else values * self._weights
        return float(self.xp.sum(weighted, dtype=self.xp.float64))


def blockwise(work: Callable[Concatenate[Block, P], T]) -> Callable[Concatenate[Shard, P], T]:
    """Turn a function of one block into a pass over a shard."""

    @wraps(work)
    def run(shard: Shard, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return shard.each(lambda block: work(block, *args, **kwargs))

    return run
