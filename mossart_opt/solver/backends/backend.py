"""All the samples, wherever they are: the one thing that differs between here and a cluster."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import count
from typing import Concatenate, TypeAlias
from weakref import WeakSet

import numpy as np
import psutil
from array_api_compat import device, is_cupy_array, is_dask_array

from mossart_opt.problem import Array, InputError, Solution, as_numpy, check_memory
from mossart_opt.problem.arrays import namespace
from mossart_opt.solver.backends.shard import (
    HOST_CELLS,
    P,
    Precision,
    Shard,
    Tall,
    block_length,
    on_host,
)
from mossart_opt.solver.backends.sums import T
from mossart_opt.solver.placement import room_on_the_card
from mossart_opt.solver.task import Task
from mossart_opt.solver.threads import cores


class Backend(ABC):
    """Runs passes over the samples, and keeps the tall arrays that they read and write."""

    #: How many cells a method may hold on the host besides, if it needs the samples there.
    spare_cells = 0.0

    def __init__(self, width: int) -> None:
        self._keys, self._live = count(), WeakSet[Tall]()
        self.features = self._name(width, "float64")

    def run(self, work: Callable[Concatenate[Shard, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Apply a pass to every shard, and add up the results."""
        return self._each(lambda shard: work(shard, *args, **kw))

    def empty(self, width: int, dtype: Precision) -> Tall:
        """Return a new array, for a pass to fill."""
        tall = self._name(width, dtype)
        self.run(Shard.allocate, tall, {name.key for name in self._live})
        return tall

    @abstractmethod
    def hold(self, array: Array) -> Tall:
        """Return a name for an (n, k) array of any library, which passes may only `read`."""

    @abstractmethod
    def export(self, tall: Tall) -> Array:
        """Return a tall array whole, where it lies."""

    @abstractmethod
    def _each(self, work: Callable[[Shard], T]) -> T: ...

    def _name(self, width: int, dtype: Precision) -> Tall:
        self._live.add(tall := Tall(next(self._keys), width, dtype))
        return tall


#: Work on a backend, given what is left of a warm start.
Job: TypeAlias = Callable[[Backend, Sequence[Solution]], T]


class LocalBackend(Backend):
    """One shard in this process: in memory, in memory-mapped files or on a GPU."""

    def __init__(self, features: Array, weights: Array | None, on_disk: bool) -> None:
        super().__init__(features.shape[1])
        self._shard = Shard(features, None, 0, on_disk, threaded=True)
        self._shard.weights = None if weights is None else _beside(self._shard, weights)
        self._file = features.filename if isinstance(features, np.memmap) else None
        self._first_stamp = _stamp(self._file)

    def hold(self, array: Array) -> Tall:
        tall = self._name(array.shape[1], "float64")
        self._shard.arrays[tall.key] = _beside(self._shard, array)
        return tall

    def export(self, tall: Tall) -> Array:
        return self._shard.arrays[tall.key]

    def _each(self, work: Callable[[Shard], T]) -> T:
        # Reading past the end of a mapped file is fatal. A new file of that name does no harm.
        if (now := _stamp(self._file)) != self._first_stamp and now[:1] == self._first_stamp[:1]:
            raise InputError(
                f"{self._file} was written to during the solve, which reads it in place. "
                "Solve again, and leave the file alone until that ends."
            )
        return work(self._shard)


def with_backend(
    job: Job[T], task: Task, warm: Sequence[Solution] = (), max_memory: float | None = None
) -> T:
    """Return ``job(backend, warm)``, on the backend that suits the features."""
    features, weights = task.features, task.weights if task.weighted else None
    on_disk = _needs_disk(task, max_memory)
    if is_dask_array(features):
        from mossart_opt.solver.backends.cluster import on_workers

        return on_workers(job, features, weights, warm)
    # CuPy computes on its current card, whichever one holds the array.
    with features.device if is_cupy_array(features) else nullcontext(), room_on_the_card():
        backend = LocalBackend(features, weights, on_disk)
        if on_host(features) and not on_disk:
            backend.spare_cells = min(2.0**26, (max_memory or np.inf) / 16)
        return job(backend, warm)


def _stamp(path: str | None) -> tuple[int, ...]:
    status = os.stat(path) if path and os.access(path, os.F_OK) else None  # noqa: PTH116
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()


def _beside(shard: Shard, array: Array) -> Array:
    """Return an array in a shard's library and on its device."""
    if namespace(array) is shard.xp and device(array) == shard.device:
        return array
    return shard.xp.asarray(as_numpy(array), device=shard.device, copy=True)


def _needs_disk(task: Task, max_memory: float | None) -> bool:
    """Return whether the tall arrays must be scratch files. Refuses what cannot fit even so."""
    (n, r), here = task.features.shape, on_host(task.features)
    block, job = min(n, block_length(r, HOST_CELLS)) * r, f"{n:,} samples of {r:,} features"
    # Scores for each sample, the Θ-step's matrices, the working set, and temporary blocks.
    fixed = 32 * n + 8 * (24 * min(n, r) * r + 8 * min(n, 2048) * r + 10 * cores() * block)
    whole = fixed + (5 + task.formulation.affine) * 8 * n * (r + 2)
    if max_memory is None:
        if fixed >= 2**28:
            check_memory(fixed, f"The solve of {job}", "Take fewer features or fewer samples.")
        return bool(here and whole >= 2**28 and whole > psutil.virtual_memory().available)
    if not here and max_memory < whole:
        raise InputError(
            f"{job} need about {whole / 1e6:,.0f} MB, and max_memory is {max_memory:,.0f} bytes. "
            "Raise it, or pass a NumPy array: only then can the iterate be kept on disk."
        )
    if max_memory < fixed:
        raise InputError(
            f"{job} need about {fixed / 1e6:,.0f} MB of memory even with the iterate on disk, and "
            f"max_memory is {max_memory:,.0f} bytes. Raise it."
        )
    return bool(whole > max_memory)
