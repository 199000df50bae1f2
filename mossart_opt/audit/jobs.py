"""Working on several instances at once, so that calls of an external solver overlap.

CVXPY is not safe across threads. So the threads take turns, and one gives up its turn only while it
waits for a solver's process. Results come in order, and so do not depend on the number of jobs.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Self, TypeVar

S = TypeVar("S")
T = TypeVar("T")

_TURN = threading.Lock()
_THREAD = threading.local()


@contextmanager
def waiting() -> Iterator[None]:
    """Let another job run during the block."""
    if not getattr(_THREAD, "is_job", False):
        yield
        return
    _TURN.release()
    try:
        yield
    finally:
        _TURN.acquire()


class Jobs:
    """A pool of ``count`` threads. ``interrupt`` ends the calls that they are waiting for."""

    def __init__(self, count: int, interrupt: Callable[[], None]) -> None:
        self.count, self.interrupt = count, interrupt

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(self.count)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map(self, function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
        """Yield each result in order. Closing the iterator ends the work that is ahead."""
        if self.count == 1:
            yield from map(function, items)
            return

        def in_turn(item: S) -> T:
            _THREAD.is_job = True
            with _TURN:
                return function(item)

        ahead: deque[Future[T]] = deque()
        try:
            for item in items:
                ahead.append(self._pool.submit(in_turn, item))
                if len(ahead) > 2 * self.count:
                    yield ahead[0].result()
                    ahead.popleft()
            while ahead:
                yield ahead[0].result()
                ahead.popleft()
        finally:
            running = [future for future in ahead if not future.cancel()]
            while wait(running, timeout=0.1).not_done:
                self.interrupt()
