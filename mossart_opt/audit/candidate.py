"""Calling the solver under audit, wherever it runs."""

import inspect
import time
import traceback
import tracemalloc
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mossart_opt.audit.lines import Arc, Meter
from mossart_opt.audit.presentation import Presentation, earlier_data
from mossart_opt.audit.results import Data
from mossart_opt.problem import InputError
from mossart_opt.problem.arrays import as_numpy

Solver: TypeAlias = Callable[..., Any]
Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


class CandidateError(Exception):
    """The candidate misbehaved. An adapter raises this, and the audit reports its message."""


class CandidateRaisedError(CandidateError):
    """The candidate gave up in an orderly way. ``kind`` is its exception's type, or its status."""

    def __init__(self, message: str, kind: str, words: str = "") -> None:
        super().__init__(message)
        self.kind, self.words = kind, words


class CandidateTimeoutError(CandidateError):
    """The candidate hung. The audit then stops, as each further try costs a timeout."""


class ChangedInputError(CandidateError):
    """The candidate changed the data that it was given."""


class UnfitSolverError(InputError):
    """The solver cannot be called at all. This is a usage error, and no finding."""


@dataclass(frozen=True)
class Measures:
    """What to measure of a call besides its time, which either slows.

    Lines are measured unless ``cover`` is None: the solver's own, and those of these modules.
    """

    cover: Sequence[str] | None = None
    memory: bool = False


@dataclass(frozen=True, eq=False)
class Reply:
    """What one call returned, how long it took, its peak memory in bytes, and the lines it ran."""

    value: Any
    seconds: float
    peak: int | None = None
    arcs: frozenset[Arc] = field(default=frozenset(), repr=False)
    #: Whether it changed an array that the call before had returned.
    overwrote: bool = False


class Adapter(ABC):
    """A way to call a solver."""

    name: str
    #: Whether it can hand over arrays in other forms, and measure lines.
    python = True
    #: Whether several threads may call it at once.
    concurrent = False

    @abstractmethod
    def ask(
        self, data: Data, shown: Presentation = Presentation(), measures: Measures = Measures()
    ) -> Reply:
        """Return the solver's reply, or raise `CandidateError` with what it did wrong."""

    def __call__(self, **data: Any) -> Any:
        """Return what the solver returns for plain data."""
        return self.ask(data).value

    def interrupt(self) -> None:  # noqa: B027
        """End the calls that other threads are waiting for."""


class FunctionSolver(Adapter):
    """A Python function, called in this process."""

    def __init__(self, function: Solver) -> None:
        named = getattr(function, "func", function)  # see through functools.partial
        self.function, self.name = function, getattr(named, "__name__", type(named).__name__)
        self._meters: dict[tuple[str, ...], Meter] = {}

    def ask(  # noqa: D102
        self, data: Data, shown: Presentation = Presentation(), measures: Measures = Measures()
    ) -> Reply:
        split, arguments = count_positional(self.function, list(data)), shown.of(data)
        arcs = set[Arc]()

        def call(arguments: Mapping[str, Any]) -> Any:
            items = list(arguments.items())
            return self.function(*(value for _, value in items[:split]), **dict(items[split:]))

        measuring = (
            self._meter(tuple(measures.cover)).measuring(arcs)
            if measures.cover is not None
            else nullcontext()
        )
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            kept = _call_before(call, data, arguments, earlier_data(data, shown.forms))
            try:
                with measuring, traced_peak() if measures.memory else nullcontext([None]) as peak:
                    started = time.perf_counter()
                    value = call(arguments)
                    seconds = time.perf_counter() - started
            except CandidateError:
                raise
            except (Exception, SystemExit) as error:
                raise _described(error) from None
        if changed := [name for name in data if not _same(data[name], arguments[name])]:
            raise ChangedInputError(f"It changed its argument {' and '.join(changed)}.")
        overwrote = any(not np.array_equal(now, then, equal_nan=True) for now, then in kept)
        return Reply(value, seconds, peak[0], frozenset(arcs), overwrote)

    def _meter(self, modules: tuple[str, ...]) -> Meter:
        if modules not in self._meters:
            self._meters[modules] = Meter(self.function, modules)
        return self._meters[modules]


def _call_before(
    call: Callable[[Data], Any], data: Data, arguments: Data, earlier: Data | None
) -> list[tuple[Any, Any]]:
    """Call on earlier data in the same arrays, and return each array of the reply with a copy."""
    if earlier is None:
        return []
    in_place = [name for name in earlier if isinstance(arguments[name], np.ndarray)]
    reply = None
    for name in in_place:
        arguments[name][...] = earlier[name]
    with suppress(Exception):
        reply = call({**arguments, **{n: v for n, v in earlier.items() if n not in in_place}})
    for name in in_place:
        arguments[name][...] = data[name]
    parts = reply.values() if isinstance(reply, Mapping) else [reply]
    return [(a, a.copy()) for a in parts if isinstance(a, np.ndarray) and a.dtype.kind == "f"]


@contextmanager
def traced_peak() -> Iterator[list[int]]:
    """Yield a list that then receives the most bytes held at once, through Python and NumPy."""
    was_tracing, peak = tracemalloc.is_tracing(), list[int]()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        yield peak
        peak.append(tracemalloc.get_traced_memory()[1] - before)
    finally:
        if not was_tracing:
            tracemalloc.stop()


def as_adapter(solver: Solver | Adapter) -> Adapter:
    """Return the adapter of a function, or an adapter itself."""
    return solver if isinstance(solver, Adapter) else FunctionSolver(solver)


def plain(value: Any) -> Any:
    """Return a dense or sparse array of any library as a NumPy array."""
    return as_numpy(value.toarray() if hasattr(value, "toarray") else value)


def _same(given: Any, after: Any) -> bool:
    return after is None or np.array_equal(given, plain(after))


def _described(error: BaseException) -> CandidateRaisedError:
    kind, words = type(error).__name__, f"{error!s:.1000}".rstrip(".")
    if isinstance(error, SystemExit):
        return CandidateRaisedError(f"It called sys.exit({error.code!r}).", kind)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    where = f", at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
    what = f"{kind}: {words}".removesuffix(": ")
    return CandidateRaisedError(f"It raised {what}{where}.", kind, words)


def count_positional(solver: Solver, names: list[str]) -> int:
    """Return how many of the arguments must go by position, or refuse an unfit signature."""
    try:
        signature = inspect.signature(solver)
    except TypeError:
        raise UnfitSolverError(f"The solver must be a function, not {solver!r}.") from None
    except ValueError:  # compiled functions may have no signature
        return len(names)
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    splits = range(len(names) + 1)
    for split in reversed(splits) if inspect.Parameter.VAR_POSITIONAL in kinds else splits:
        try:
            signature.bind(*names[:split], **dict.fromkeys(names[split:]))
        except TypeError:
            continue
        return split
    raise UnfitSolverError(f"The solver takes {signature}, but must take ({', '.join(names)}).")
