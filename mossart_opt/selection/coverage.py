"""How well picks cover the rows: beside random picks, beside the best, and as they add up."""

import heapq
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.selection.metrics import Metric
from mossart_opt.selection.sampling import draw

_RANDOM_DRAWS, _ROWS_TO_SCORE = 5, 2048
_CELLS_TO_ORDER = 2**23


@dataclass(frozen=True)
class Coverage:
    """How near the rows lie to their representatives, outliers apart.

    Attributes
    ----------
    mean_distance : float
        The weighted mean distance from a row to its representative.
    random_mean_distance, random_spread : float
        The same for as many random rows: the mean and the standard deviation of five draws.
    lower_bound : float
        No k rows that could have been picked have a lower mean distance.
    gap : float
        The most that any of them could save, as a share of the picks' mean distance.
    sample_size : int or None
        None if the bound is for all rows. Otherwise it and the gap are for a weighted sample of
        this many, from which the picks were chosen.
    """

    mean_distance: float
    random_mean_distance: float
    random_spread: float
    lower_bound: float
    gap: float
    sample_size: int | None

    @property
    def gain(self) -> float:
        """The share of the random picks' distance that is saved."""
        random = self.random_mean_distance
        return 1 - self.mean_distance / random if random else 0.0


@dataclass(frozen=True, eq=False)
class Certificate:
    """The prices that prove the bound for one class (see `mossart_opt.selection.bound`).

    Attributes
    ----------
    rows : (m,) array of integers
        The distinct rows of X that the bound is for.
    weights, prices : (m,) arrays
    eligible : (m,) array of bool
        The rows that could be picked beside the kept ones.
    n_free : int
        The number of those that were picked.
    """

    rows: Indices = field(repr=False)
    weights: Floats = field(repr=False)
    prices: Floats = field(repr=False)
    eligible: NDArray[np.bool_] = field(repr=False)
    n_free: int


def random_totals(
    metric: Metric, points: Array, weights: Floats, k: int, generator: np.random.Generator
) -> Floats:
    """Return the weighted sum of distances to k random rows, for each of five draws.

    Past 2,048 rows, the sums are estimated from that many.
    """
    sample, shares = _resample(points, weights, _ROWS_TO_SCORE, generator)
    draws = (points[draw(weights, k, generator)] for _ in range(_RANDOM_DRAWS))
    return np.array([shares @ metric.assign(sample, picks)[1] for picks in draws])


def prefix_order(
    metric: Metric,
    points: Array,
    weights: Floats,
    picks: Indices,
    n_kept: int,
    generator: np.random.Generator,
) -> Indices:
    """Return the picks, kept rows first, with each of the others adding the most coverage."""
    size = max(_ROWS_TO_SCORE, _CELLS_TO_ORDER // len(picks))
    sample, shares = _resample(points, weights, size, generator)
    table = as_numpy(metric.between(points[picks], sample))
    return picks[greedy_order(table, shares, n_kept)]


def greedy_order(table: Floats, weights: Floats, n_fixed: int) -> Indices:
    """Order the rows of a table of distances, from k picks to n rows, by what each adds.

    The first ``n_fixed`` stay. A pick's gain only falls as others join, so few need another look
    (Minoux, "Accelerated greedy algorithms for maximizing submodular set functions", 1978).
    """
    order = [*range(n_fixed)] or [int(np.argmin(table @ weights))]
    nearest = table[order].min(axis=0)
    queue = [(-np.inf, pick) for pick in np.delete(np.arange(len(table)), order).tolist()]
    while queue:
        pick = heapq.heappop(queue)[1]
        entry = -float(weights @ np.maximum(nearest - table[pick], 0)), pick
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            order.append(pick)
            nearest = np.minimum(nearest, table[pick])
    return np.array(order)


def _resample(
    points: Array, weights: Floats, size: int, generator: np.random.Generator
) -> tuple[Array, Floats]:
    if len(weights) <= size:
        return points, weights
    drawn = generator.choice(len(weights), size, p=weights / weights.sum())
    return points[drawn], np.full(size, weights.sum() / size)
