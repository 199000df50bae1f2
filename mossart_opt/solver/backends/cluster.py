"""Shards on the workers of a Dask cluster, one actor a worker. Only small matrices travel."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any
from uuid import uuid4

import dask.array as da
import distributed
import numpy as np

from mossart_opt.problem import Array, InputError, Solution, as_numpy
from mossart_opt.solver.backends.backend import Backend, Job
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.backends.sums import T, add_up
from mossart_opt.solver.threads import one_blas_thread

#: How many times a job is started before lost workers make it fail.
_ATTEMPTS, _SECONDS_FOR_A_WORKER = 4, 120
#: On a worker: chunks of a result, on their way from its actor to `_collect`.
_outbox: dict[tuple[str, int], Array] = {}


class WorkerLostError(ConnectionError):
    """A worker died, and its part of the iterate or of a solution with it."""


def on_workers(job: Job[T], features: Array, weights: Array | None, warm: Sequence[Solution]) -> T:
    """Return ``job(backend, warm)``, and start it again on the survivors if a worker dies.

    Dask recomputes the lost chunks of the features. It cannot recompute a warm start that an
    earlier solve left on that worker, so later attempts go without.
    """
    for _ in range(_ATTEMPTS - 1):
        with suppress(WorkerLostError, distributed.KilledWorker):
            return job(ClusterBackend(features, weights), warm)
        warm = ()
    return job(ClusterBackend(features, weights), warm)


class _Actor:
    """One worker's shards."""

    def __init__(self, chunks: list[Any], threaded: bool) -> None:
        self.shards = [Shard(f, weights, row, False, threaded) for f, weights, row in chunks]

    def run(self, work: Callable[[Shard], T]) -> T | Exception:
        try:
            with one_blas_thread():
                return add_up(map(work, self.shards))
        except Exception as error:  # if raised, it could not be told from a broken connection
            return error

    def attach(self, key: int, chunks: list[Array]) -> None:
        for shard, chunk in zip(self.shards, chunks, strict=True):
            shard.arrays[key] = chunk


def _post(shard: Shard, tall: Tall, token: str) -> None:
    _outbox[token, shard.first_row] = shard.arrays[tall.key]


def _collect(token: str, row: int, home: str | None = None) -> Array:
    """Return a posted chunk. Dask runs this again if the chunk is lost, and it then says so."""
    if (token, row) in _outbox:
        return _outbox.pop((token, row))
    if home and home in (client := distributed.get_client()).nthreads():  # the task was stolen
        return client.run(_collect, token, row, workers=[home])[home]
    raise WorkerLostError(
        "A Dask worker died with its rows of this solution's dual point and Θ. The bounds and the "
        "support still hold. To keep the arrays, solve again and call to_host(solution) at once."
    )


class ClusterBackend(Backend):
    """Samples in Dask arrays. A chunk stays on its worker unless that has more than its share."""

    def __init__(self, features: Array, weights: Array | None) -> None:
        super().__init__(features.shape[1])
        try:
            self._client = client = distributed.get_client()
        except ValueError:
            raise InputError(
                "features is a Dask array, but no dask.distributed Client is active. "
                "Create one first, or pass features.compute()."
            ) from None
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        self._lengths = [length for length in features.chunks[0] if length]
        self._rows = rows = [0, *accumulate(self._lengths)]
        distributed.wait(chunks := self._chunks(features))
        repeats = [None] * len(chunks) if weights is None else self._chunks(weights)
        threads, homes = client.nthreads(), client.who_has(chunks)
        share, held = -(-len(chunks) // len(threads)), defaultdict[str, list[int]](list)
        for i, chunk in enumerate(chunks):
            choices = [*homes.get(chunk.key, ()), *threads]
            held[next(w for w in choices if w in threads and len(held[w]) < share)].append(i)
        self._held, self._tasks = {w: places for w, places in held.items() if places}, {}
        for w, places in self._held.items():
            parts = [[chunks[i], repeats[i], rows[i]] for i in places]
            self._tasks[w] = client.submit(_Actor, parts, threads[w] > 1, actor=True, workers=[w])
        self._actors = [self._wait(task).result() for task in self._tasks.values()]

    def hold(self, array: Array) -> Tall:
        tall, chunks = self._name(array.shape[1], "float64"), self._chunks(array)
        attach = partial(self._client.submit, lambda actor, *rows: actor.attach(*rows).result())
        for w, places in self._held.items():
            self._wait(attach(self._tasks[w], tall.key, [chunks[i] for i in places], workers=[w]))
        return tall

    def export(self, tall: Tall) -> Array:
        self.run(_post, tall, token := uuid4().hex)
        collect = partial(self._client.submit, _collect, token, allow_other_workers=True)
        homes = sorted((i, w) for w, places in self._held.items() for i in places)
        tasks = [collect(self._rows[i], w, workers=[w]) for i, w in homes]
        shapes = [(length, tall.width) for length in self._lengths]
        chunk = partial(da.from_delayed, meta=np.empty((0, 0), tall.dtype))
        return da.concatenate(list(map(chunk, map(self._wait, tasks), shapes)))

    def _each(self, work: Callable[[Shard], T]) -> T:
        try:
            calls = [actor.run(work) for actor in self._actors]
            results = [self._wait(call).result() for call in calls]
        except (OSError, RuntimeError, CancelledError) as error:
            raise WorkerLostError(f"A Dask worker stopped answering: {error}") from error
        if errors := [result for result in results if isinstance(result, Exception)]:
            raise errors[0]
        total: T = add_up(results)
        return total

    def _chunks(self, array: Array) -> list[Any]:
        """Return one future a chunk of rows, in order."""
        array = array if isinstance(array, da.Array) else da.asarray(as_numpy(array))
        array = array.rechunk((tuple(self._lengths), *array.shape[1:]))
        return list(self._client.compute(list(array.to_delayed().ravel())))

    def _wait(self, future: Any) -> Any:
        """Wait for a task or an actor's call, while all workers live. Raises a task's own error."""
        is_task = isinstance(future, distributed.Future)
        while True:
            with suppress(TimeoutError, CancelledError):
                distributed.wait(future, timeout=1) if is_task else future.result(timeout=1)
            if future.status == "finished" if is_task else future.done():
                return future
            if lost := self._held.keys() - self._client.nthreads().keys():
                raise WorkerLostError(f"The Dask worker {min(lost)} died during the solve.")
            if future.done():
                future.result()
