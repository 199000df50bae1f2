"""Consecutive samples in one place, read and written in blocks, in any array library."""

import mmap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, Literal, ParamSpec, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array

from mossart_opt.files.atomic import scratch_file
from mossart_opt.problem import Array, Floats, Indices, as_numpy, row_blocks
from mossart_opt.solver.backends.sums import Gram, Rows, T, add_up
from mossart_opt.solver.threads import stream_in_order

P = ParamSpec("P")
Precision: TypeAlias = Literal["float32", "float64"]

#: Cells a block: on the CPU a few blocks fit in cache; a GPU wants few, large kernels.
HOST_CELLS, DEVICE_CELLS = 2**17, 2**26
#: Once this many blocks share the work, larger ones save more in overhead than they cost in cache.
_ENOUGH_BLOCKS = 16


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
        self.xp, self.device = array_namespace(features), device(features)
        self.on_host, self.on_disk = is_numpy_array(features), on_disk
        self._map = stream_in_order if threaded and self.on_host else map
        n, r = features.shape
        length = max(1024, (HOST_CELLS if self.on_host else DEVICE_CELLS) // r)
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
        shape, dtype = (len(self.features), tall.width), getattr(self.xp, tall.dtype)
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
        local = np.sort(local[(local >= 0) & (local < len(self.features))])
        values = [np.empty((0, tall.width))]
        # Each row that is read from a file maps its neighbours too.
        for group in row_blocks(len(local), 1, 64 if self.on_disk else len(local)):
            values.append(as_numpy(self.arrays[tall.key][self.place(local[group], "int64")]))
            self._release()
        rows = np.concatenate(values, dtype=np.float64)
        return Rows(local + self.first_row, rows, -(local + float(self.first_row)), len(indices))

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
        """Return a view of the block's rows, as they are stored."""
        rows = self.shard.arrays[tall.key][self.rows]
        return np.asarray(rows) if self.shard.on_host else rows

    def read(self, tall: Tall, dtype: Precision) -> Array:
        """Return the block's rows in a precision. They may be a view, so never write to them."""
        if self.shard.on_host:
            return np.asarray(self[tall], dtype=dtype, order="C")
        return self.xp.astype(self[tall], getattr(self.xp, dtype), copy=False)

    def times(self, tall: Tall, matrix: Floats, dtype: Precision) -> Array:
        """Return the block's rows times a matrix, whose extra row, if it has one, is an offset."""
        rows, factor = self.read(tall, dtype), self.shard.place(matrix, dtype)
        return rows @ factor if len(matrix) == tall.width else rows @ factor[:-1] + factor[-1]

    def gram(self, rows: Array, by_qr: bool) -> Gram:
        """Return Σ_t c_t a_t a_tᵀ, for one row a_t a sample and the samples' weights c."""
        return Gram.of(rows, self._weights, by_qr)

    def total(self, values: Array) -> float:
        """Return Σ_t c_t value_t, in float64."""
        weighted = values if self._weights is None else values * self._weights
        return float(weighted.sum(dtype=self.xp.float64))


def blockwise(work: Callable[Concatenate[Block, P], T]) -> Callable[Concatenate[Shard, P], T]:
    """Turn a function of one block into a pass over a shard."""

    @wraps(work)
    def run(shard: Shard, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return shard.each(lambda block: work(block, *args, **kwargs))

    return run
