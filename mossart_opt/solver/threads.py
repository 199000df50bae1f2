"""Blocks of work on all cores, with BLAS on one thread.

NumPy and SciPy each bundle a BLAS whose idle threads spin, and calling them in turn on several
threads is many times slower than on one. So the parallelism is ours: a block a thread.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from mossart_opt.problem import Floats, row_blocks

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Threads with this name run their blocks themselves, so nested calls cannot deadlock.
WORKER_NAME = "mossart-block"
_PRODUCTS_A_BLOCK = 2**23
_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def cores() -> int:
    """Return how many cores this process may use, container limits included."""
    return int(cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), thread_name_prefix=WORKER_NAME)


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool without its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (only a loaded BLAS can be found)

    # glibc hands each block's temporaries back to the system, and faults them in again, until it
    # has seen a larger one freed (M_MMAP_THRESHOLD in mallopt(3)). This one is never touched.
    np.empty(30_000_000, np.uint8)
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread until the last of any overlapping callers leaves."""
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(_libraries().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()


def stream_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Apply ``function`` on all cores, and yield its results in the items' order."""
    items = list(items)
    if min(len(items), cores()) < 2 or threading.current_thread().name.startswith(WORKER_NAME):
        return map(function, items)
    return _pool().map(function, items)


def product(left: Floats, right: Floats) -> Floats:
    """Return ``left @ right``, in blocks of rows on all cores if that repays the threads."""
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    if (work := left.size * right.shape[1]) < 2 * _PRODUCTS_A_BLOCK:
        return np.matmul(left, right, out=out)
    count = 2 * min(4, round(math.sqrt(work / _PRODUCTS_A_BLOCK) / 4) or 1)
    blocks = row_blocks(len(left), 1, -(-len(left) // count), even=True)
    list(stream_in_order(lambda rows: np.matmul(left[rows], right, out=out[rows]), blocks))
    return out


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply ``function`` on all cores, and return its results in the items' order."""
    with one_blas_thread():
        return list(stream_in_order(function, items))
