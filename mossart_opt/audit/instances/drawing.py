"""Running Hypothesis outside a test: seeded, with explicit settings, and leaving no files."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky, Unsatisfiable
from hypothesis.strategies import SearchStrategy

from mossart_opt.audit.results import Data
from mossart_opt.files import fingerprint
from mossart_opt.problem import InputError

T = TypeVar("T")

#: Hypothesis opens with its simplest examples, which are alike under every seed.
_OPENING = 10


class _FoundError(Exception):
    """Makes Hypothesis shrink."""


def digest(data: Data) -> str:
    """Return a hash of an instance's names and values."""
    parts = [(name, fingerprint(value)) for name, value in data.items()]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def draw(
    strategy: SearchStrategy[T],
    count: int,
    seed: int,
    data_of: Callable[[T], Data] = lambda drawn: drawn,  # type: ignore[assignment,return-value]
) -> list[T]:
    """Return ``count`` distinct instances, or all that the strategy has if those are fewer."""
    found: dict[str, T] = {}

    def keep(drawn: T) -> bool:
        found[digest(data_of(drawn))] = drawn
        return False

    explore(strategy, count, seed, keep)
    # Hypothesis follows an example with variations on it, so take each shape once before any twice.
    seen, ranked = Counter[object](), []
    for drawn in reversed(found.values()):
        shapes = tuple(map(np.shape, data_of(drawn).values()))
        seen[shapes] += 1
        ranked.append((seen[shapes], drawn))
    return [drawn for _, drawn in sorted(ranked, key=lambda pair: pair[0])[:count]]


def explore(strategy: SearchStrategy[T], count: int, seed: int, fails: Callable[[T], bool]) -> None:
    """Pass what `draw` would draw to ``fails``, and then ever simpler instances if one fails."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count + count // 4 + _OPENING,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def visit(drawn: T) -> None:
        if fails(drawn):
            raise _FoundError

    # Even without a database, Hypothesis writes a cache into the working directory.
    with tempfile.TemporaryDirectory() as scratch:
        set_hypothesis_home_dir(scratch)
        try:
            with suppress(_FoundError, Flaky):
                visit()
        except Unsatisfiable:
            raise InputError(
                "The model's strategy gives no instance. Loosen its filters."
            ) from None
        finally:
            set_hypothesis_home_dir(None)


def as_data(data: object) -> Data:
    """Return what a user's strategy or file gave as dense arrays and Python numbers."""
    if not isinstance(data, Mapping) or not data:
        raise InputError(
            f"The model's strategy must give a dict of arrays and numbers, not {data!r:.80}."
        )
    arrays = {}
    for name, value in data.items():
        try:
            array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        except ValueError:
            raise InputError(
                f"The rows of {name} differ in length: {value!r:.80}. Give a rectangular array."
            ) from None
        if array.dtype.kind not in "biuf" or np.isnan(array).any():
            raise InputError(
                f"{name} is {value!r:.80}, where real numbers are needed, finite unless they are "
                "bounds. In a strategy, bound the floats, as in st.floats(-10, 10)."
            )
        arrays[name] = array if array.ndim else array.item()
    return arrays
