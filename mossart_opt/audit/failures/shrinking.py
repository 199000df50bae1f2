"""Shrinking a failing instance to a tiny one with round numbers."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mossart_opt.audit.results import Data

#: Entries are simplified one by one only in instances of at most this many.
_FEW_CELLS = 64
#: An instance longer than this is worth the extra calls of deleting while λ moves.
_SHORT = 4


def complexity(data: Data) -> tuple[int, int]:
    """Return the number of cells, and then the number of characters in them."""
    cells = sum(np.size(value) for value in data.values())
    if cells > 100 * _FEW_CELLS:
        return cells, 0
    entries = (float(x) for value in data.values() for x in np.ravel(value))
    return cells, sum(len(repr(x)) + (x != 0) + (abs(x) not in (0, 1)) for x in entries)


def shrink(
    data: Data,
    axes: Mapping[str, str],
    fails: Callable[[Data], bool],
    normalised: Callable[[Data], Data] | None = None,
    optional: str = "",
) -> Data:
    """Return the simplest data found that still fail.

    ``fails`` keeps the budget, by returning False once that is spent. The ``optional`` axes may
    be emptied.
    """

    def descend(data: Data, *moves: Callable[[Data, Mapping[str, str]], Iterator[Data]]) -> Data:
        while True:
            least = complexity(data)
            options = (option for move in moves for option in move(data, axes))
            found = next((o for o in options if complexity(o) < least and fails(o)), None)
            if found is None:
                return data
            data = found

    for letter in optional:
        emptied = without(data, axes, letter, slice(None))
        data = emptied if complexity(emptied) < complexity(data) and fails(emptied) else data
    data = descend(data, _deletions, _deletions_with_other_numbers)
    if normalised is not None and fails(plain := normalised(data)):
        data = plain
    if complexity(data)[1]:  # nobody reads the entries of a larger one
        data = descend(data, _roundings)
    for _ in range(2):  # simpler entries may allow more deletions, and those simpler entries
        for name in _floats(data) if complexity(data)[0] <= _FEW_CELLS else ():
            for index in np.ndindex(np.shape(data[name])):
                data = descend(data, _simpler_entry(name, index))
        data = descend(data, _deletions)
    return data


def _deletions(data: Data, axes: Mapping[str, str]) -> Iterator[Data]:
    """Yield the data without a run of indices along one axis, the longest runs first."""
    lengths = {
        letter: length
        for name, letters in axes.items()
        for letter, length in zip(letters, np.shape(data[name]), strict=True)
    }
    for parts in (2, 4, 8, 16):
        for letter, length in lengths.items():
            if length > parts // 2 and (parts <= 4 or length <= 2 * _FEW_CELLS):
                for run in np.array_split(np.arange(length), min(parts, length)):
                    yield (smaller := without(data, axes, letter, run))
                    for twin in (a for a in lengths if a > letter and lengths[a] == length):
                        yield without(smaller, axes, twin, run)  # a square matrix stays square


def without(data: Data, axes: Mapping[str, str], letter: str, indices: Any) -> Data:
    """Return the data without some indices along one axis."""
    smaller = dict(data)
    for name, letters in axes.items():
        for axis in (axis for axis, own in enumerate(letters) if own == letter):
            smaller[name] = np.delete(smaller[name], indices, axis)
    return smaller


def _deletions_with_other_numbers(data: Data, axes: Mapping[str, str]) -> Iterator[Data]:
    """Yield deletions with a smaller λ, since deleting samples lowers λ_max."""
    numbers = [name for name, value in data.items() if isinstance(value, float)]
    longest = max((n for value in data.values() for n in np.shape(value)), default=0)
    if numbers and _SHORT < longest <= _FEW_CELLS:
        for factor in (0.5, 0.1):
            yield from _deletions({**data, **{n: factor * data[n] for n in numbers}}, axes)


def _roundings(data: Data, axes: Mapping[str, str]) -> Iterator[Data]:
    """Yield the data with whole arrays rounded at once, which keeps equal entries equal."""
    names = _floats(data)
    for digits in (1, 2, 3, 6):
        for rounded in (_to_largest, _each):
            for group in (names, *([name] for name in names)):
                yield {**data, **{name: rounded(data[name], digits) for name in group}}


def _simpler_entry(name: str, index: tuple[int, ...]) -> Callable[..., Iterator[Data]]:
    def moves(data: Data, axes: Mapping[str, str]) -> Iterator[Data]:
        old = float(np.asarray(data[name])[index])
        if not math.isfinite(old):
            return
        power = math.copysign(10.0 ** round(math.log10(abs(old) or 1)), old)
        for new in (0.0, 1.0, -1.0, float(round(old)), power, _each(old, 1), _each(old, 2)):
            if index:
                array = data[name].copy()
                array[index] = new
                if len(axes.get(name, "")) > 1 and axes[name][-1] == axes[name][-2]:
                    mirror = (*index[:-2], index[-1], index[-2])  # a symmetric matrix stays so
                    array[mirror] = new if data[name][mirror] == old else array[mirror]
                yield {**data, name: array}
            elif new * old > 0:  # a lone number is a weight or a radius, whose sign matters
                yield {**data, name: new}

    return moves


def _floats(data: Data) -> list[str]:
    return [name for name, value in data.items() if np.asarray(value).dtype.kind == "f"]


def _each(values: Any, digits: int) -> Any:
    """Round each entry to its own significant digits."""
    if np.ndim(values) == 0:
        return float(f"{values:.{digits}g}") + 0.0
    return np.reshape([_each(x, digits) for x in values.flat], values.shape).astype(values.dtype)


def _to_largest(values: Any, digits: int) -> Any:
    """Round every entry to the significant digits of the largest."""
    places = (
        digits
        - 1
        - math.floor(math.log10(np.abs(values).max(initial=0, where=np.isfinite(values)) or 1))
    )
    return _each(np.round(values, places), 15)
