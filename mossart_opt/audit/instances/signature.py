"""A model's signature: the axes of each datum, and the kind of numbers that it holds."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mossart_opt.audit.instances.changes import power_of_two, snap
from mossart_opt.audit.results import Data
from mossart_opt.problem import Floats, InputError, check_choice

KINDS = (
    *("real", "positive", "nonnegative", "fraction", "signs", "simplex"),
    *("symmetric", "psd", "definite", "lower", "upper"),
)
SQUARE_KINDS = ("symmetric", "psd", "definite")
#: These have no unit, so no trait rescales them.
UNITLESS_KINDS = ("fraction", "signs", "simplex")


@dataclass(frozen=True)
class Datum:
    """One argument of a model: an array with a letter for each axis, or a number with none."""

    name: str
    letters: str
    kind: str

    @property
    def is_weight(self) -> bool:
        """Whether it is a number, like λ or a radius, whose size decides what the answer is."""
        return not self.letters and self.kind in ("positive", "nonnegative")


@dataclass(frozen=True, eq=False)
class Signature:
    """The data in the order of the solver's arguments. The ``optional`` axes may have length 0."""

    data: tuple[Datum, ...]
    optional: str = ""

    @classmethod
    def of(cls, axes: Mapping[str, str], kinds: Mapping[str, str], optional: str = "") -> Self:
        """Return the checked signature, in the order of ``axes``."""
        if strays := [name for name in kinds if name not in axes]:
            raise InputError(f"kinds names {strays[0]!r}, which is not in axes. Add it there.")
        data = tuple(
            Datum(name, letters, kinds.get(name, "real")) for name, letters in axes.items()
        )
        for datum in data:
            letters = datum.letters
            if not isinstance(letters, str) or (letters and not letters.isalpha()):
                raise InputError(
                    f'axes[{datum.name!r}] must be one letter an axis, such as "nr", or "" for '
                    f"a number, not {letters!r}."
                )
            check_choice(f"kind for {datum.name}", datum.kind, KINDS)
            if datum.kind in SQUARE_KINDS and (len(letters) < 2 or letters[-1] != letters[-2]):
                raise InputError(f'{datum.name} is {datum.kind}, so give it axes such as "nn".')
            if datum.kind == "simplex" and not letters:
                raise InputError(f'{datum.name} is on the simplex, so give it an axis such as "n".')
        return cls(data, optional)

    @cached_property
    def matrices(self) -> tuple[Datum, ...]:
        """The data in which most of the trouble is planted: those with the most axes, up to two."""
        most = min(2, max((len(datum.letters) for datum in self.data), default=0))
        return tuple(datum for datum in self.data if len(datum.letters) >= most)

    @cached_property
    def letters(self) -> str:
        """Each axis once. The first counts as the rows, and the second as the columns."""
        return "".join(dict.fromkeys("".join(d.letters for d in (*self.matrices, *self.data))))

    def least(self, letter: str) -> int:
        """Return an axis's least length. Labels need one of each sign."""
        signed = any(datum.kind == "signs" and datum.letters == letter for datum in self.data)
        return 2 if signed else int(letter not in self.optional)

    def sizes(self, data: Data) -> dict[str, int]:
        """Return the length of each axis in an instance, or refuse data that do not fit."""
        sizes: dict[str, int] = {}
        for datum in self.data:
            shape = np.shape(data[datum.name]) if datum.name in data else None
            fits = shape is not None and len(shape) == len(datum.letters)
            pairs = zip(datum.letters, shape or (), strict=False)
            if not fits or any(sizes.setdefault(letter, n) != n for letter, n in pairs):
                found = "is missing" if shape is None else f"has shape {shape}"
                raise InputError(
                    f"{datum.name} {found}, which does not fit its axes {datum.letters!r}"
                    + (f" where {_spelled(sizes)}." if sizes else ".")
                )
        return sizes

    def conform(self, data: Data) -> Data | None:
        """Return edited data with simplices summing to 1 again, or None if a kind is broken."""
        if self.misfit(data):
            return None
        off = [
            d.name for d in self.data if d.kind == "simplex" and (data[d.name].sum(-1) != 1).any()
        ]
        return {**data, **{name: to_kind(data[name], "simplex") for name in off}}

    def misfit(self, data: Data) -> Datum | None:
        """Return a datum that is not of its kind, if there is one."""
        lows = [datum for datum in self.data if datum.kind == "lower"]
        for datum in self.data:
            values = np.asarray(data[datum.name])
            paired = [low for low in lows if datum.kind == "upper" and low.letters == datum.letters]
            if not _is_of_kind(values, datum.kind) or any(
                np.any(data[low.name] > values) for low in paired
            ):
                return datum
        return None

    def axis_words(self, letter: str) -> str:
        """Return what an axis counts, such as "columns of features"."""
        datum = next(d for d in (*self.matrices, *self.data) if letter in d.letters)
        place = datum.letters.index(letter)
        nouns = {1: ["entries"], 2: ["rows", "columns"]}.get(len(datum.letters))
        return f"{nouns[place] if nouns else f'slices along axis {place}'} of {datum.name}"


def _spelled(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{letter} = {length}" for letter, length in sizes.items())


def in_argument_order(problem: Callable[..., Any], axes: Mapping[str, str]) -> dict[str, str]:
    """Return the axes in the order of the problem's arguments, all of which they must cover."""
    signature = inspect.signature(problem)
    try:
        signature.bind(**axes)
    except TypeError as error:
        raise InputError(
            f"axes must name each argument of the problem {signature}, but it has "
            f'{", ".join(axes)}: {error}. A number has the axes "".'
        ) from None
    return {name: axes[name] for name in (*signature.parameters, *axes) if name in axes}


def to_kind(values: Floats, kind: str) -> Floats:
    """Turn real numbers into ones of a kind, without rounding where that matters.

    For "psd" and "definite", ``values`` is a factor B, and the result is BᵀB.
    """
    match kind:
        case "nonnegative":
            return abs(values)
        case "positive":
            return np.where(values == 0, power_of_two(abs(values).max(initial=0)) / 8, abs(values))
        case "fraction":
            return snap(0.5 + np.arctan(values) / np.pi, 8).clip(2.0**-8, 1 - 2.0**-8)
        case "signs":
            signs = np.where(values > 0, 1.0, -1.0)
            if signs.size > 1 and np.ptp(signs) == 0:
                signs.flat[np.argsort(abs(values), None, "stable")[: 1 + signs.size // 3]] *= -1
            return signs
        case "simplex":
            mass = abs(values) + ~values.any(axis=-1, keepdims=True)
            edges = snap(np.cumsum(mass, axis=-1) / mass.sum(axis=-1, keepdims=True), 22)
            return np.diff(edges, axis=-1, prepend=0.0)
        case "symmetric":
            return np.triu(values) + np.triu(values, 1).mT
        case "psd" | "definite":
            gram = values.mT @ values
            gram = np.triu(gram) + np.triu(gram, 1).mT
            diagonal = np.diagonal(gram, axis1=-2, axis2=-1)[..., None, :]
            lift = np.eye(gram.shape[-1]) * power_of_two(diagonal) / 64
            return np.asarray(gram + lift if kind == "definite" else gram)
    return values


def _is_of_kind(values: Floats, kind: str) -> bool:
    if not values.size:
        return True
    match kind:
        case "nonnegative" | "simplex":
            return bool((values >= 0).all())
        case "positive":
            return bool((values > 0).all())
        case "fraction":
            return bool(((values > 0) & (values < 1)).all())
        case "signs":
            return bool(set(values.flat) <= {-1, 1} and (values.size < 2 or np.ptp(values) > 0))
        case "symmetric":
            return np.array_equal(values, values.mT)
        case "psd" | "definite":
            scale = np.sqrt(power_of_two(np.diagonal(values, axis1=-2, axis2=-1)))
            least = np.linalg.eigvalsh(values / scale[..., None] / scale[..., None, :]).min()
            return np.array_equal(values, values.mT) and least > (-1e-12 if kind == "psd" else 1e-8)
    return True
