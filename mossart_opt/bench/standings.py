"""What the timings of a race say: exponents, ratios, and the verdict of each gate."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mossart_opt.bench.power_law import PowerLaw, half_width, interval_within
from mossart_opt.problem import Floats
from mossart_opt.reference.verdict import Verdict

#: A fit needs this many sizes.
_LEAST_SIZES = 4
#: Of a run's repeats, the fastest few are kept: other work on the machine only ever adds time.
_KEPT_REPEATS = 3
#: A cost shows above the start-up once it exceeds this share of it, and this many times its jitter.
_VISIBLE_SHARE, _VISIBLE_JITTERS = 0.25, 10


@dataclass(frozen=True)
class Run:
    """One solver on one instance.

    Attributes
    ----------
    instance : int
    size : int
        The length of the axis that grows.
    verdict : Verdict
        The worst over the repeats. Only a pass counts as solved.
    false_status : bool
    seconds : tuple of float
        One for each repeat.
    peak : int or None
        In bytes.
    """

    instance: int
    size: int
    verdict: Verdict
    false_status: bool
    seconds: tuple[float, ...]
    peak: int | None
    message: str = ""


@dataclass(frozen=True)
class Ratio:
    """A geometric mean of time ratios over ``count`` instances, within [low, high]."""

    value: float
    low: float
    high: float
    count: int


@dataclass(frozen=True, eq=False)
class Entrant:
    """One solver's runs. ``start`` is its run on a tiny instance, which measures its start-up."""

    name: str
    is_command: bool
    start: Run
    runs: Sequence[Run] = field(repr=False)

    @property
    def solved(self) -> list[Run]:
        """The runs that count."""
        return [run for run in self.runs if run.verdict == Verdict.PASS]

    @property
    def startup(self) -> float:
        """The seconds that a call takes whatever the size."""
        return min(self.start.seconds, default=0.0)

    def net(self, run: Run) -> float:
        """Return a run's seconds less a command's start-up, or NaN if that hides them."""
        net = min(run.seconds) - self.startup
        return min(run.seconds) if not self.is_command else net if net > self._visible else math.nan

    @property
    def time(self) -> PowerLaw | None:
        """The growth of its time beyond start-up. For a function that barely grows, all of it."""
        seconds = [np.sort(run.seconds)[:_KEPT_REPEATS] for run in self.solved]
        law = self._fit(seconds, self.startup, self._visible)
        return law if law or self.is_command else self._fit(seconds, 0.0, 0.0)

    @property
    def memory(self) -> PowerLaw | None:
        """The growth of its peak memory beyond start-up."""
        base, peaks = self.start.peak or 0, [np.array([run.peak or 0]) for run in self.solved]
        return self._fit(peaks, base, _VISIBLE_SHARE * base) or self._fit(
            peaks, 0.0, 0.0 if not self.is_command else math.inf
        )

    def ratio_to(self, first: "Entrant", least_size: int) -> Ratio | None:
        """Return its time over another's, on the instances of at least a size that both solved."""
        theirs = {run.instance: first.net(run) for run in first.solved}
        mine = [run for run in self.solved if run.instance in theirs and run.size >= least_size]
        logs = np.log([self.net(run) / theirs[run.instance] for run in mine])
        if len(logs := logs[np.isfinite(logs)]) < 3:
            return None
        half = half_width(float(logs.std(ddof=1)) / math.sqrt(len(logs)), len(logs) - 1)
        mean = math.exp(logs.mean())
        return Ratio(mean, mean / math.exp(half), mean * math.exp(half), len(logs))

    @property
    def _visible(self) -> float:
        fastest = sorted(self.start.seconds)[:_KEPT_REPEATS] or [0.0]
        return max(_VISIBLE_SHARE * self.startup, _VISIBLE_JITTERS * (fastest[-1] - fastest[0]))

    def _fit(self, readings: Sequence[Floats], base: float, visible: float) -> PowerLaw | None:
        by_size: dict[int, list[Floats]] = {}
        for run, values in zip(self.solved, readings, strict=True):
            by_size.setdefault(run.size, []).append(values - base)
        # A small size that shows by chance would bend the line, so go down from the largest.
        shown: dict[int, Floats] = {}
        for size in sorted(by_size, reverse=True):
            if np.min(by_size[size]) <= visible:
                break
            shown = {size: np.exp(np.log(by_size[size]).mean(axis=0))} | shown
        return (
            PowerLaw.fit(list(shown), list(shown.values())) if len(shown) >= _LEAST_SIZES else None
        )


@dataclass(frozen=True)
class Gate:
    """One limit on one solver."""

    solver: str
    name: str
    verdict: Verdict
    message: str


@dataclass(frozen=True, eq=False)
class Race:
    """The outcome of `bench`. ``axis`` is None if the instances are the user's own."""

    model: str
    axis: str | None
    sizes: tuple[int, ...]
    tol: float
    seed: int
    entrants: tuple[Entrant, ...]
    max_exponent: float | None
    max_slowdown: float | None
    seconds: float

    def ratio(self, entrant: Entrant) -> Ratio | None:
        """Return a solver's time over the first one's, on the larger half of the sizes."""
        least = self.sizes[len(self.sizes) // 2] if self.axis else 0
        return entrant.ratio_to(self.entrants[0], least)

    def profile(self, entrant: Entrant) -> Floats:
        """Return its time over the best on each instance, sorted, and infinite where unsolved.

        These are the steps of a performance profile (Dolan and Moré, 2002). Start-up is included.
        """
        times = np.full((len(self.entrants), len(entrant.runs)), np.inf)
        for row, other in zip(times, self.entrants, strict=True):
            row[[run.instance for run in other.solved]] = [min(run.seconds) for run in other.solved]
        own = times[self.entrants.index(entrant)]
        return np.sort(own / np.where(np.isfinite(own), times.min(axis=0), 1.0))

    @property
    def gates(self) -> list[Gate]:
        """The verdict of each limit that was set."""
        gates = []
        if self.max_exponent is not None:
            gates += [self._exponent_gate(one, self.max_exponent) for one in self.entrants]
        if self.max_slowdown is not None:
            gates += [self._slowdown_gate(one, self.max_slowdown) for one in self.entrants[1:]]
        return gates

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of a gate. A race in which nothing was solved is inconclusive."""
        verdicts = {gate.verdict for gate in self.gates}
        if Verdict.FAIL in verdicts:
            return Verdict.FAIL
        decided = Verdict.INCONCLUSIVE not in verdicts and any(one.solved for one in self.entrants)
        return Verdict.PASS if decided else Verdict.INCONCLUSIVE

    def _exponent_gate(self, entrant: Entrant, limit: float) -> Gate:
        def gate(verdict: Verdict, message: str) -> Gate:
            return Gate(entrant.name, "max-exponent", verdict, message)

        if (law := entrant.time) is None:
            remedy = "Too few sizes were solved, or took longer than its start-up. Try larger ones."
            return gate(Verdict.INCONCLUSIVE, remedy)
        message = (
            f"Its time grows as {self.axis}^{law.slope:.2f} ({law.low:.2f} to {law.high:.2f}), "
            f"against a limit of {limit:g}."
        )
        if law.within(limit) == Verdict.FAIL:
            return gate(Verdict.FAIL, message)
        doubts = " ".join(self._doubts(entrant, law, limit))
        return gate(
            Verdict.INCONCLUSIVE if doubts else law.within(limit), f"{message} {doubts}".strip()
        )

    def _doubts(self, entrant: Entrant, law: PowerLaw, limit: float) -> Iterator[str]:
        if law.noisy:
            yield f"Repeats differ {law.spread:.1f}-fold, so the machine is too busy."
        if missed := sorted(set(self.sizes) - {run.size for run in entrant.solved}):
            yield f"It solved nothing at {self.axis} = {missed[0]:,}."
        # A cost that is still hidden behind a cheaper one shows first at the largest sizes.
        if (late := PowerLaw.fit(law.sizes[-3:], law.costs[-3:]).slope) > limit >= law.high:
            yield f"Over the last three sizes the exponent is {late:.2f}. Try larger ones."

    def _slowdown_gate(self, entrant: Entrant, limit: float) -> Gate:
        first, ratio = self.entrants[0], self.ratio(entrant)
        theirs = {run.instance for run in first.solved}
        lost = [
            run for run in entrant.runs if run.instance in theirs and run.verdict == Verdict.FAIL
        ]
        if lost:
            verdict = Verdict.FAIL
            message = f"It fails {len(lost)} instances that {first.name} solves. {lost[0].message}"
        elif ratio is None:
            verdict = Verdict.INCONCLUSIVE
            message = "Too few instances were solved by both, in more than their start-up."
        else:
            verdict = interval_within(ratio.low, ratio.high, limit)
            message = (
                f"It takes {ratio.value:.3g} times as long as {first.name} ({ratio.low:.3g} to "
                f"{ratio.high:.3g}), against a limit of {limit:g}."
            )
        return Gate(entrant.name, "max-slowdown", verdict, message)
