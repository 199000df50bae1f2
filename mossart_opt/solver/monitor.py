"""The one stop test that every method shares: a gap, two limits and a callback."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from mossart_opt.problem import Progress, Status, relative_gap


@dataclass
class Monitor:
    """Counts a solve's iterations and says when it must end.

    Attributes
    ----------
    reason : Status
        What to report if the final gap is above ``tol``.
    """

    tol: float
    max_iter: int
    time_limit: float = math.inf
    callback: Callable[[Progress], bool | None] | None = None
    iterations: int = 0
    reason: Status = Status.STALLED
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        """The time since the solve began."""
        return time.perf_counter() - self.started

    @property
    def exhausted(self) -> bool:
        """Whether a limit or the callback has ended the solve."""
        if self.reason is Status.STALLED:
            if self.iterations >= self.max_iter:
                self.reason = Status.ITERATION_LIMIT
            elif self.seconds >= self.time_limit:
                self.reason = Status.TIME_LIMIT
        return self.reason is not Status.STALLED

    def done(self, objective: float, lower_bound: float) -> bool:
        """Report the best bounds so far, and return whether to stop."""
        progress = Progress(objective, lower_bound, self.iterations, self.seconds)
        if self.callback is not None and self.callback(progress):
            self.reason = Status.STOPPED
        return relative_gap(objective, lower_bound) <= self.tol or self.exhausted
