"""All the samples, wherever they are: the one thing that differs between here and a cluster."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count
from typing import Concatenate, TypeAlias
from weakref import WeakSet

import numpy as np
import psutil
from array_api_compat import array_namespace, device, is_dask_array, is_numpy_array

from mossart_opt.problem import Array, InputError, Solution, as_numpy
from mossart_opt.solver.backends.shard import HOST_CELLS, P, Precision, Shard, Tall
from mossart_opt.solver.backends.sums import T
from mossart_opt.solver.task import Task
from mossart_opt.solver.threads import cores


class Backend(ABC):
    """Runs passes over the samples, and keeps the tall arrays that they read and write."""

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
        weights = None if weights is None else _beside(features, weights)
        self._shard = Shard(features, weights, 0, on_disk, threaded=True)
        self._file = features.filename if isinstance(features, np.memmap) else None
        self._first_stamp = _stamp(self._file)

    def hold(self, array: Array) -> Tall:
        tall = self._name(array.shape[1], "float64")
        self._shard.arrays[tall.key] = _beside(self._shard.features, array)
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
    if is_dask_array(features):
        from mossart_opt.solver.backends.cluster import on_workers

        return on_workers(job, features, weights, warm)
    on_disk = is_numpy_array(features) and _needs_disk(task, max_memory)
    return job(LocalBackend(features, weights, on_disk), warm)


def _stamp(path: str | None) -> tuple[int, ...]:
    status = os.stat(path) if path and os.access(path, os.F_OK) else None  # noqa: PTH116
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()


def _beside(features: Array, array: Array) -> Array:
    """Return an array in the features' library and on their device."""
    xp = array_namespace(features)
    if array_namespace(array) is xp and device(array) == device(features):
        return array
    return xp.asarray(as_numpy(array), device=device(features), copy=True)


def _needs_disk(task: Task, max_memory: float | None) -> bool:
    """Return whether the tall arrays must be scratch files. Refuses a cap that is too small."""
    n, r = task.features.shape
    # Scores for each sample, r × r matrices, the working set, and each core's temporary blocks.
    fixed = 32 * n + 8 * (24 * r * r + 8 * 2048 * r + 10 * cores() * max(HOST_CELLS, 1024 * r))
    whole = fixed + (5 + task.formulation.affine) * 8 * n * (r + 2)
    if max_memory is None:
        return bool(whole >= 2**28 and whole > psutil.virtual_memory().available)
    if max_memory < fixed:
        raise InputError(
            f"{n:,} samples of {r:,} features need about {fixed / 1e6:,.0f} MB of memory even with "
            f"the iterate on disk, and max_memory is {max_memory:,.0f} bytes. Raise it."
        )
    return bool(whole > max_memory)
