"""The one loop that runs every method: limits, progress, Ctrl-C, checkpoints and the status."""

import inspect
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypedDict

from mossart_opt.core.checkpoint import Checkpoint
from mossart_opt.core.method import AnyRun, Method, Result, Run
from mossart_opt.problem import ConvergenceWarning, Outcome, Progress, Solution, Status
from mossart_opt.problem.checks import check_callback, check_count, check_positive

Callback: TypeAlias = Callable[[Progress], bool | None] | None

#: After so many proofs that miss a gap which the iteration saw, rounding is to blame.
_MOST_MISSES = 6
_REMEDIES = {
    Status.ITERATION_LIMIT: "Raise max_iter or tol{}.",
    Status.TIME_LIMIT: "Raise time_limit or tol{}.",
    Status.STALLED: "Rounding limits the gap here: raise tol, or level the columns' scales.",
}
_CROSSED = (
    "The lower bound is above the objective, so one of them is false. Check any loss or penalty "
    "of your own with audit_maps."
)


class LimitKeywords(TypedDict, total=False):
    """The fields of `Limits`, for a function that passes them on."""

    tol: float
    max_iter: int
    time_limit: float | None
    callback: Callback


@dataclass(frozen=True)
class Limits:
    """When a solve ends, as in `mossart_opt.solve`. The clock starts when this is made."""

    tol: float = 1e-4
    max_iter: int = 100_000
    time_limit: float | None = None
    callback: Callback = None
    started: float = field(default_factory=time.perf_counter, init=False)

    def __post_init__(self) -> None:
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_callback("callback", self.callback)
        if self.time_limit is not None:
            check_positive("time_limit", self.time_limit)

    @property
    def aim(self) -> float:
        """The gap at which a solve stops: a little under ``tol``, for a judge's own rounding."""
        return 0.99 * self.tol

    @property
    def seconds(self) -> float:
        """The time since the solve began."""
        return time.perf_counter() - self.started


def drive(
    method: Method[Any, Any, Any, Result], limits: Limits, checkpoint: Checkpoint | None = None
) -> Result:
    """Run a method until its gap is proved to be within the tolerance, or a limit ends it.

    No limit, callback or checkpoint changes a step: they only decide where the steps end. A gap
    left above the tolerance raises a `ConvergenceWarning`, unless the callback asked for that.
    """
    aim = limits.aim
    run = checkpoint.resume(method, aim) if checkpoint else Run.of(method, aim)
    run.limit = run.iterations + limits.max_iter
    with _interrupts(deferred=checkpoint is not None) as interrupted:
        while True:
            reason = _reason_to_end(run, limits)
            claimed = run.worst_gap <= aim or (run.best is not None and run.best.crossed)
            if checkpoint and (reason or claimed or interrupted or checkpoint.due(run)):
                checkpoint.save(method, run)
            if interrupted:
                raise KeyboardInterrupt
            if reason or claimed:
                # A longer solve would not take this last look, so one that may resume goes without.
                if not (claimed or (checkpoint and run.feasible)):
                    method.cut_short(run.state)
                    if not run.checked:
                        run.check(method)
                result = run.prove(method)
                hopeless = result.crossed or run.misses > _MOST_MISSES
                if run.worst_gap <= aim or reason or hopeless:
                    break
                del result  # it may hold large arrays
            run.advance(method, aim)
    status = Status.STALLED if result.crossed or reason is None else reason
    status = Status.OPTIMAL if run.worst_gap <= limits.tol else status
    iterations = run.earlier + run.iterations
    result = replace(result, status=status, iterations=iterations, seconds=limits.seconds)
    if status in _REMEDIES:
        _warn(result, run.worst_gap, limits.tol)
    return result


def _reason_to_end(run: AnyRun, limits: Limits) -> Status | None:
    """Report progress, and return why the solve must end whatever its gap."""
    if not (run.feasible or run.iterations):
        return None
    if limits.callback is not None and run.feasible and (best := run.best):
        count = run.earlier + run.iterations
        if limits.callback(Progress(best.objective, best.lower_bound, count, limits.seconds)):
            return Status.STOPPED
    if run.iterations >= run.limit:
        return Status.ITERATION_LIMIT
    if limits.time_limit is not None and limits.seconds >= limits.time_limit:
        return Status.TIME_LIMIT
    return Status.STALLED if run.stalled else None


def _warn(result: Outcome, gap: float, tol: float) -> None:
    """Warn, at the line outside this package that began the solve."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("mossart_opt."):
        frame, level = frame.f_back, level + 1
    advice = ", or carry on with warm_start=solution" * isinstance(result, Solution)
    remedy = _CROSSED if result.crossed else _REMEDIES[result.status].format(advice)
    ended = f"The solve ended ({result.status}) after {result.iterations:,} iterations"
    message = f"{ended} at a gap of {gap:.2e}, above tol = {tol:.2e}. {remedy}"
    warnings.warn(message, ConvergenceWarning, stacklevel=level)


@contextmanager
def _interrupts(deferred: bool) -> Iterator[list[int]]:
    """Yield a list of the signals that would have raised `KeyboardInterrupt`. A second does."""
    caught: list[int] = []

    def note(number: int, _: object) -> None:
        if caught:
            raise KeyboardInterrupt
        caught.append(number)

    on_main = threading.current_thread() is threading.main_thread()
    numbers = signal.valid_signals() if deferred and on_main else ()
    taken = [n for n in numbers if signal.getsignal(n) is signal.default_int_handler]
    try:
        for number in taken:
            signal.signal(number, note)
        yield caught
    finally:
        for number in taken:
            signal.signal(number, signal.default_int_handler)
    if caught:
        raise KeyboardInterrupt
