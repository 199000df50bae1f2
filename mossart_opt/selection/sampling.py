"""Random rows that do not miss small, far groups."""

import numpy as np
from numpy.typing import NDArray

from mossart_opt.problem import Array, Floats, Indices
from mossart_opt.selection.metrics import Costs, Metric

_ANCHORS = 32


def draw(odds: Floats, count: int, generator: np.random.Generator) -> Indices:
    """Draw up to ``count`` rows in proportion to their odds, without replacement."""
    rows = np.flatnonzero(odds > 0)
    keys = np.log(odds[rows]) + generator.gumbel(size=len(odds))[rows]
    return rows[np.argsort(-keys)[:count]]


def draw_far(
    costs: Floats, free: NDArray[np.bool_], count: int, generator: np.random.Generator
) -> Indices:
    """Draw ``free`` rows in proportion to what they cost."""
    return draw(np.where(free, np.maximum(costs, np.finfo(np.float64).tiny), 0), count, generator)


def spread(
    costs: Costs,
    weights: Floats,
    start: Indices,
    k: int,
    eligible: NDArray[np.bool_],
    generator: np.random.Generator,
) -> Indices:
    """Extend ``start`` to k rows, in batches that grow by half.

    This is the seeding of k-means++ (Arthur and Vassilvitskii, SODA 2007).
    """
    picks = batch = start if len(start) else draw(weights * eligible, 1, generator)
    distances, free = np.full(costs.n, np.inf), eligible.copy()
    while len(picks) < k:
        free[batch] = False
        distances = np.minimum(distances, costs.nearest(batch))
        count = min(k - len(picks), max(1, len(picks) // 2))
        batch = draw_far(weights * distances, free, count, generator)
        picks = np.append(picks, batch)
    return picks


def thin(
    metric: Metric,
    points: Array,
    weights: Floats,
    size: int,
    certain: Indices,
    generator: np.random.Generator,
) -> tuple[Indices, Floats]:
    """Return ``size`` sorted rows, ``certain`` among them, with weights that keep sums unbiased.

    This is priority sampling (Duffield, Lund and Thorup, Journal of the ACM, 2007), which favours
    here the rows that are heavy or far from the rest.
    """
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    distances = metric.assign(points, points[draw(weights, _ANCHORS, generator)])[1]
    importance = weights * (1 + distances / (np.average(distances, weights=weights) or 1))
    importance[certain] = np.inf
    priority = importance / (1 - generator.random(len(weights)))
    order = np.argpartition(-priority, size)
    rows = np.sort(order[:size])
    return rows, weights[rows] * np.maximum(1, priority[order[size]] / importance[rows])
