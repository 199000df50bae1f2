"""What a method supplies, and the bookkeeping that goes with each of its steps."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

from mossart_opt.problem import Array, Bounds, Outcome, as_numpy

State = TypeVar("State")
Primal = TypeVar("Primal")
Dual = TypeVar("Dual")
Result = TypeVar("Result", bound=Outcome)


class Saved:
    """The base of every class that a checkpoint may hold. A file can name no other class.

    Attributes may be numbers, text, ``None``, dense or sparse arrays, random generators, other
    `Saved` objects, and lists and tuples of these.
    """

    classes: ClassVar[dict[str, type["Saved"]]] = {}
    saved_as: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.saved_as = f"{cls.__module__}.{cls.__qualname__}"
        Saved.classes[cls.saved_as] = cls


@dataclass(frozen=True, eq=False)
class Pair(Bounds, Saved, Generic[Primal, Dual]):
    """A feasible point and a feasible dual point, with their values. Neither may change later.

    A method whose gap can flatter a poor pair adds a ``stricter_gap``, which must reach the
    tolerance too. That belongs to both points, so they are kept or dropped together.
    """

    primal: Primal
    dual: Dual
    stricter_gap: float | None = None

    @cached_property
    def worst_gap(self) -> float:
        """The gap, or the stricter one: what must fall to the tolerance."""
        return max(self.gap, self.stricter_gap or 0.0)

    def best_with(self, new: "Pair[Primal, Dual]") -> "Pair[Primal, Dual]":
        """Return the better primal point with the better dual point. A tie keeps the old."""
        if new.stricter_gap is not None:
            return new if new.worst_gap < self.worst_gap else self
        upper = new if new.objective < self.objective else self
        lower = new if new.lower_bound > self.lower_bound else self
        return Pair(upper.objective, lower.lower_bound, upper.primal, lower.dual)


class Step(NamedTuple):
    """What a step tells the driver."""

    #: Whether to take the bounds now, as they are free or the next step needs that work.
    check: bool = False
    #: The fixed-point residual, from which the driver predicts when the gap will close.
    residual: float = math.inf
    iterations: int = 1
    #: Whether the method has nothing left to try.
    exhausted: bool = False


class Method(ABC, Generic[State, Primal, Dual, Result]):
    """The mathematics of a solver. It holds the problem; all that changes is in its state."""

    #: What `bounds` costs, in iterations. The driver waits at least so long to check unasked.
    check_cost = 2.0
    #: In so many iterations the gap can fall by a factor of e. It times the first check.
    time_constant = 1.0
    #: The solve has stalled if its last gain of 1% came at iteration k, and it is past 4k + this.
    patience = 5000.0

    @abstractmethod
    def start(self) -> tuple[State, Pair[Primal, Dual] | None]:
        """Return the first state, and any pair that is known without iterating."""

    @abstractmethod
    def step(self, state: State, run: "Run[State, Primal, Dual]") -> Step:
        """Iterate, in place. ``run`` is only to be read."""

    @abstractmethod
    def bounds(self, state: State) -> Pair[Primal, Dual]:
        """Return a feasible pair near the iterate. Its values may be estimates."""

    @abstractmethod
    def finish(self, state: State, best: Pair[Primal, Dual]) -> Result:
        """Return the result, with the true bounds of its points. The solve may yet go on."""

    def cut_short(self, state: State) -> None:
        """Make the most of unfinished work, as a limit has ended the solve for good."""

    def to_host(self, array: Array) -> Array:
        """Return, as a NumPy array for a checkpoint, an array of the state that is not one."""
        return as_numpy(array)

    def from_host(self, array: Array) -> Array:
        """Undo `to_host`, given a read-only array."""
        return array.copy()


AnyMethod: TypeAlias = Method[Any, Any, Any, Any]


@dataclass(eq=False)
class Run(Saved, Generic[State, Primal, Dual]):
    """All that a solve knows between two steps, and so all that a checkpoint holds."""

    state: State
    best: Pair[Primal, Dual] | None
    #: The iteration of the next check, unless the fixed-point residual first falls to `promising`.
    due: float
    promising: float = 0.0
    iterations: int = 0
    #: The iterations that went into the start, and the iteration that no step may pass.
    earlier: int = 0
    limit: float = math.inf
    #: Whether the iterate has had its check; and the iteration and the gap of the last check.
    checked: bool = True
    trend: tuple[int, float] = (0, math.inf)
    #: The iteration and the gap of the last gain of 1%.
    gain: tuple[int, float] = (0, math.inf)
    #: How often `Method.finish` has not borne out a gap that `Method.bounds` saw.
    misses: int = 0
    #: The best pair that it has valued.
    proved: Pair[Primal, Dual] | None = None
    stalled: bool = False

    @classmethod
    def of(cls, method: AnyMethod, tol: float) -> Self:
        """Start a method. Its first check waits until ``tol`` could nearly be met."""
        due = math.ceil(method.time_constant * math.log(1 / min(tol, 0.5)))
        run = cls(*method.start(), due=max(due, method.check_cost))
        run.trend = 0, run.worst_gap
        return run

    @property
    def feasible(self) -> bool:
        """Whether there is a feasible point to end with."""
        return self.best is not None and self.best.objective < math.inf

    @property
    def worst_gap(self) -> float:
        """That of the best pair."""
        return math.inf if self.best is None else self.best.worst_gap

    def advance(self, method: AnyMethod, tol: float) -> None:
        """Take a step, and check it if that is due."""
        step = method.step(self.state, self)
        self.iterations += step.iterations
        self.checked, self.stalled = False, step.exhausted
        if step.check or self.iterations >= self.due or step.residual <= self.promising:
            self.check(method)
            self._schedule(method, tol, step.residual)

    def check(self, method: AnyMethod) -> None:
        """Take the iterate's bounds, and keep whichever of its points is the best so far."""
        pair = method.bounds(self.state)
        self.best, self.checked = pair if self.best is None else self.best.best_with(pair), True

    def prove(self, method: Method[State, Primal, Dual, Result]) -> Result:
        """Return the result of the best pair, and put its true bounds in place of the estimates."""
        assert self.best is not None
        result, self.misses = method.finish(self.state, self.best), self.misses + 1
        self.best = replace(self.best, objective=result.objective, lower_bound=result.lower_bound)
        if self.proved and (both := self.best.best_with(self.proved)).worst_gap < self.worst_gap:
            self.best, result = both, method.finish(self.state, both)  # an estimate had flattered
        self.proved = self.best
        return result

    def _schedule(self, method: AnyMethod, tol: float, residual: float) -> None:
        """Put the next check where the residual, or else the gap's trend, should reach ``tol``."""
        count, gap, (earlier, before) = self.iterations, self.worst_gap, self.trend
        wait = min(max(count, 5), 12 + count // 5)
        if residual < math.inf:
            wait, self.promising = count // 8, residual * min(max(tol / max(gap, tol), 0.01), 0.7)
        elif tol < gap < 1 and count > earlier:
            # The gap falls in waves, so a flat stretch says less than the run as a whole.
            lately = math.log(max(before, gap) / gap) / (count - earlier)
            rate = max(lately, -math.log(gap) / count / 2)
            wait = min(wait, math.ceil(math.log(gap / tol) / rate))
        self.due, self.trend = count + max(wait, method.check_cost), (count, gap)
        if gap < 0.99 * self.gain[1]:
            self.gain = count, gap
        self.stalled |= count > 4 * self.gain[0] + method.patience


AnyRun: TypeAlias = Run[Any, Any, Any]
