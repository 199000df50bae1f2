"""Bounds on an optimum, which every result carries, and the one definition of their gap."""

import math
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

#: A lower bound may pass the objective by this share of it through rounding alone.
ROUNDING = 1e-9


def relative_gap(objective: float, lower_bound: float) -> float:
    """Return (objective − lower_bound) / |objective|, and 0 if the two meet within rounding.

    Bounds that cross beyond rounding, or hold NaN, prove nothing: their gap is infinite.
    """
    objective, lower_bound = float(objective), float(lower_bound)
    if lower_bound >= objective:
        return 0.0 if lower_bound - objective <= ROUNDING * abs(objective) else math.inf
    gap = abs(1.0 - lower_bound / objective) if objective else math.inf
    return math.inf if math.isnan(gap) else gap


@dataclass(frozen=True, eq=False)
class Bounds:
    """The optimum of a minimisation lies in [lower_bound, objective].

    Attributes
    ----------
    objective : float
        The value of a feasible point.
    lower_bound : float
        The value of a feasible dual point.
    """

    objective: float
    lower_bound: float

    @property
    def gap(self) -> float:
        """(objective − lower_bound) / |objective|: see `relative_gap`."""
        return relative_gap(self.objective, self.lower_bound)

    @property
    def crossed(self) -> bool:
        """Whether the lower bound is above the objective beyond rounding, so that one is false."""
        return self.lower_bound > self.objective and self.gap > 0


@dataclass(frozen=True)
class Progress(Bounds):
    """The best bounds so far, as a solve's callback sees them."""

    iteration: int
    seconds: float


class Status(StrEnum):
    """Why a solve ended. Under every status, the gap belongs to the returned point."""

    #: The gap is at most ``tol``.
    OPTIMAL = "optimal"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    #: The callback asked to stop.
    STOPPED = "stopped"
    #: The gap has stopped falling above ``tol``, or the bounds have crossed.
    STALLED = "stalled"


@dataclass(frozen=True, eq=False)
class Outcome(Bounds):
    """What every solve returns beside its points. The driver fills in all but the bounds."""

    _: KW_ONLY
    status: Status = Status.STOPPED
    iterations: int = 0
    seconds: float = 0.0


class ConvergenceWarning(UserWarning):
    """A solve ended with its gap above the tolerance."""
