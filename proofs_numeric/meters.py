"""What a solve costs, measured on the running solver: work, peak memory and seconds."""

import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from mossart_opt.solver.threads import WORKER_NAME

Job = Callable[[], object]
T = TypeVar("T")


def count_work(job: Job, package: str = "mossart_opt.solver") -> int:
    """Return the entries of all the arrays that the functions of ``package`` handle in ``job``.

    An array counts each time that a call receives it, binds it to a name or returns it. That is the
    traffic to memory within a constant factor, unless a loop only updates one array in place. It is
    the same on every machine and under any load.
    """
    total = 0

    def on_call(frame: FrameType, *_: Any) -> Any:
        bound: dict[str, object] = {}

        def on_event(frame: FrameType, event: str, returned: Any) -> Any:
            nonlocal total
            new = {k: v for k, v in frame.f_locals.items() if bound.get(k) is not v}
            bound.update(new)
            arrays = (value for value in (*new.values(), returned) if isinstance(value, np.ndarray))
            total += sum(array.size for array in arrays)
            return on_event

        # A generator or a comprehension sees its caller's names anew each time that it resumes.
        named = not frame.f_code.co_name.startswith("<")
        return (
            on_event if named and frame.f_globals.get("__name__", "").startswith(package) else None
        )

    def traced() -> None:
        sys.settrace(on_call)
        job()

    _alone(traced)
    return total


def peak_memory(job: Job) -> int:
    """Return the most bytes that ``job`` holds at once, through Python and NumPy."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        _alone(job)
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()


def seconds(job: Job) -> float:
    """Return the seconds that ``job`` takes on one core."""

    def timed() -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return _alone(timed)


def _alone(job: Callable[[], T]) -> T:
    """Run on a thread named as the solver's workers are, which share no blocks with others."""
    with ThreadPoolExecutor(1, thread_name_prefix=WORKER_NAME) as pool:
        return pool.submit(job).result()
