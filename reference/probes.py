"""The rows at which the maps of a loss or a penalty are tried."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from mossart_opt.problem import Array, Floats
from mossart_opt.reference.blocks import in_blocks

#: Each gives rows of a shape, with entries between −1 and 1.
KINDS: dict[str, Callable[[Generator, tuple[int, int]], Floats]] = {
    "typical": lambda rng, shape: rng.uniform(-1, 1, shape),
    "ties": lambda rng, shape: rng.choice([-1, -0.5, 0.5, 1], shape),
    "positive": lambda rng, shape: rng.random(shape),
    "negative": lambda rng, shape: -rng.random(shape),
    "zero-entries": lambda rng, shape: rng.uniform(-1, 1, shape) * (rng.random(shape) < 0.5),
    "outliers": lambda rng, shape: np.round(rng.uniform(-1, 1, shape) ** 7, 3),
}
#: A loss is tried at scales this far apart, or further if that would make too many.
_SCALE_STEP = 16.0
_MOST_SCALES = 12
#: Narrow rows come in several lots, so that there are at least this many entries.
_LEAST_CELLS = 48


def rows_of_every_kind(width: int) -> Floats:
    """Return rows of each kind and a row of zeros, always the same ones for a width."""
    rng, count = np.random.default_rng(width), math.ceil(_LEAST_CELLS / len(KINDS) / width)
    return np.vstack([*(kind(rng, (count, width)) for kind in KINDS.values()), np.zeros(width)])


def residual_scales(features: Array) -> list[float]:
    """Return 1, and sizes from that of the largest feature to 1/256 of a middling column's.

    They are powers of two, so that similar data share their probes.
    """
    sizes = np.zeros(features.shape[1])
    for _, block in in_blocks(features).blocks():
        sizes = np.maximum(sizes, np.nan_to_num(abs(block), posinf=0.0).max(axis=0))
    if not sizes.any():
        return [1.0]
    top, middling = (math.log(f(sizes[sizes > 0]), _SCALE_STEP) for f in (np.max, np.median))
    powers = range(math.ceil(top) - 1, math.floor(middling) - 3, -1)
    stride = math.ceil(len(powers) / _MOST_SCALES)
    scales = [1.0, power_of_two(sizes.max()), *(_SCALE_STEP**power for power in powers[::stride])]
    return list(dict.fromkeys(scales))


def power_of_two(size: float) -> float:
    """Return the least power of two above a size."""
    return math.ldexp(1.0, min(math.frexp(size)[1], 1000))


def small_rows(count: int, seed: int) -> Iterator[tuple[str, Generator, Floats]]:
    """Yield a kind's name, a source of further numbers, and small rows of that kind."""
    for place in range(count):
        rng, name = np.random.default_rng([seed, place]), list(KINDS)[place % len(KINDS)]
        width = rng.integers(1, 30 if rng.random() < 0.2 else 7)
        rows = KINDS[name](rng, (int(rng.integers(1, 7)), int(width)))
        rows[1:] *= rng.random((len(rows) - 1, 1)) < 0.8
        yield name, rng, rows
