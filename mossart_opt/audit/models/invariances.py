"""Changes of the data that models share, each with its known effect on the optimum."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from mossart_opt.audit.instances.changes import power_of_two
from mossart_opt.audit.model import Invariance
from mossart_opt.audit.results import Data
from mossart_opt.problem import Indices


def permutation(axes: Mapping[str, str]) -> Invariance:
    """Return the invariance under shuffling every axis."""

    def transform(data: Data, rng: Generator) -> tuple[Data, float]:
        changed, orders = dict(data), dict[str, Indices]()
        for name, letters in axes.items():
            for axis, letter in enumerate(letters):
                order = orders.setdefault(letter, rng.permutation(data[name].shape[axis]))
                changed[name] = np.take(changed[name], order, axis=axis)
        return changed, 1.0

    return Invariance("permutation", "its samples and features shuffled", transform)


def signs(*, samples: bool) -> Invariance:
    """Return the invariance under negating columns of ``features``, and rows if ``samples``."""

    def transform(data: Data, rng: Generator) -> tuple[Data, float]:
        n, r = data["features"].shape
        flips = rng.choice([-1, 1], r) * (rng.choice([-1, 1], (n, 1)) if samples else 1)
        return {**data, "features": data["features"] * flips + 0.0}, 1.0

    return Invariance("signs", "some signs flipped", transform)


def transposition() -> Invariance:
    """Return the invariance under swapping the last two axes of every array that has them."""

    def transform(data: Data, rng: Generator) -> tuple[Data, float]:
        return {name: v.mT.copy() if np.ndim(v) > 1 else v for name, v in data.items()}, 1.0

    return Invariance("transpose", "rows and columns swapped", transform)


def scale(powers: Mapping[str, int], objective: int) -> Invariance:
    """Return the invariance under a change of units, which each datum takes to its power.

    The first datum in ``powers`` must have the power 1.
    """

    def transform(data: Data, rng: Generator) -> tuple[Data, float]:
        unit = 2.0 ** rng.integers(-20, 21) / float(power_of_two(size_of(data[next(iter(powers))])))
        return rescaled(data, powers, unit), unit**objective

    return Invariance("scale", "other units", transform)


def rescaled(data: Data, powers: Mapping[str, int], unit: float) -> Data:
    """Return the data with each named datum multiplied by its power of ``unit``."""
    return {**data, **{name: data[name] * unit**power for name, power in powers.items()}}


def size_of(values: object) -> float:
    """Return the largest absolute entry, or 1 if all are 0."""
    return float(np.abs(np.asarray(values)).max()) or 1.0
