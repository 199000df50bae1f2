"""Distances between points, a block at a time: on all cores, or on the points' device."""
# ruff: noqa: D102 (`Metric` documents the methods)

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from array_api_compat import array_namespace, is_numpy_namespace
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.metrics.pairwise import manhattan_distances

from mossart_opt.features.samples import namespace
from mossart_opt.problem import Array, Floats, Indices, as_numpy, row_blocks
from mossart_opt.solver.threads import map_in_order

Result = TypeVar("Result")


def each_block(job: Callable[[slice], Result], model: Array, n: int, width: int) -> list[Result]:
    """Run ``job`` on blocks of n rows of ``width`` cells, for arrays of the kind of ``model``."""
    blocks = row_blocks(n, width, even=True)
    if len(blocks) > 1 and is_numpy_namespace(namespace(model)):
        return map_in_order(job, blocks)
    return [job(block) for block in blocks]  # other libraries use all their cores already


class Metric:
    """The distance from a row, the target, to a row that may stand for it, the source."""

    def as_sources(self, points: Array) -> Array:
        """Return the points in the form that `table` takes first."""
        return points

    def as_targets(self, points: Array) -> Array:
        """Return the points in the form that `table` takes second."""
        return points

    def table(self, sources: Array, targets: Array) -> Array:
        """Return the distances, of shape (sources, targets). Rounding never makes one too long."""
        raise NotImplementedError

    def paired(self, sources: Array, targets: Array) -> Floats:
        """Return the distance within each pair of points, to full precision."""
        raise NotImplementedError

    def between(self, sources: Array, targets: Array) -> Array:
        """Return the `table` of points, in float64."""
        return self.table(self.as_sources(_double(sources)), self.as_targets(_double(targets)))

    def assign(self, points: Array, picks: Array) -> tuple[Indices, Floats]:
        """Return the position of each point's nearest pick, and the distance to it."""
        picks = _double(picks)
        sources = self.as_sources(picks)

        def search(rows: slice) -> tuple[Indices, Floats]:
            block = _double(points[rows])
            table = self.table(sources, self.as_targets(block))
            labels = as_numpy(array_namespace(table).argmin(table, axis=0))
            return labels, self.paired(picks[labels], block)

        width = max(picks.shape[0], 1 if issparse(picks) else picks.shape[1])
        labels, distances = zip(*each_block(search, points, points.shape[0], width), strict=True)
        return np.concatenate(labels), np.concatenate(distances)


class Euclidean(Metric):
    """‖s − t‖² is one product of [−2s, ‖s‖², 1] and [t, 1, ‖t‖²]. Centre the points first."""

    def as_sources(self, points: Array) -> Array:
        xp, squares = array_namespace(points), self._squares(points)
        return xp.concat([-2 * points, squares, xp.ones_like(squares)], axis=1)

    def as_targets(self, points: Array) -> Array:
        xp, squares = array_namespace(points), self._squares(points)
        return xp.concat([points, xp.ones_like(squares), squares], axis=1)

    def table(self, sources: Array, targets: Array) -> Array:
        squares = sources @ targets.T
        if isinstance(squares, np.ndarray):
            return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        xp = array_namespace(squares)
        return xp.sqrt(xp.clip(squares, 0, None))

    def paired(self, sources: Array, targets: Array) -> Floats:
        difference = sources - targets
        xp = array_namespace(difference)
        return as_numpy(xp.sqrt(xp.vecdot(difference, difference)))

    @staticmethod
    def _squares(points: Array) -> Array:
        """Return the squared lengths, less the most that rounding can add to the product."""
        xp = array_namespace(points)
        rounding = 2 * (points.shape[1] + 4) * xp.finfo(points.dtype).eps
        return (1 - rounding) * xp.vecdot(points, points)[:, None]


class Manhattan(Metric):
    """The sum of absolute differences, between dense or sparse points on the host."""

    def table(self, sources: Array, targets: Array) -> Array:
        if issparse(sources):
            return manhattan_distances(sources, targets)
        from scipy.spatial.distance import cdist

        return cdist(sources, targets, "cityblock")

    def paired(self, sources: Array, targets: Array) -> Floats:
        return np.asarray(abs(sources - targets).sum(axis=1))


class Jaccard(Metric):
    """1 − |s ∩ t| / |s ∪ t|, between dense or sparse rows of 0 and 1 on the host."""

    def table(self, sources: Array, targets: Array) -> Array:
        shared = sources @ targets.T
        shared = shared.toarray() if issparse(shared) else shared
        return self._distance(shared, sources.sum(axis=1)[:, None] + targets.sum(axis=1))

    def paired(self, sources: Array, targets: Array) -> Floats:
        return self._distance((sources * targets).sum(axis=1), (sources + targets).sum(axis=1))

    @staticmethod
    def _distance(shared: NDArray[Any], sizes: NDArray[Any]) -> Floats:
        union = np.subtract(sizes, shared, dtype=np.float64)
        return np.asarray((union - shared) / np.maximum(union, 1))


@dataclass(frozen=True, eq=False)
class Precomputed(Metric):
    """``matrix[t, s]``, for points of shape (n, 1) that hold row numbers."""

    matrix: NDArray[Any]

    def table(self, sources: Array, targets: Array) -> Array:
        return self.matrix[targets.T, sources].astype(np.float64)

    def paired(self, sources: Array, targets: Array) -> Floats:
        return np.asarray(self.matrix[targets[:, 0], sources[:, 0]], np.float64)


class Costs:
    """The distances among one set of points, computed when they are asked for."""

    def __init__(self, metric: Metric, points: Array) -> None:
        self.metric, self.points, self.n = metric, points, points.shape[0]
        self._sources, self._targets = metric.as_sources(points), metric.as_targets(points)

    def __call__(self, sources: Indices) -> Array:
        """Return the distances from all rows to these, of shape (sources, n)."""
        return self.metric.table(self._sources[sources], self._targets)

    def each_source(self, job: Callable[[Array], Result], sources: Indices) -> list[Result]:
        """Run ``job`` on blocks of the table from ``sources`` to all rows."""
        # A product needs some dozens of rows to run at full speed.
        width = min(self.n, max(2**13, self.n // 8))
        return each_block(lambda part: job(self(sources[part])), self.points, len(sources), width)

    def two_nearest(self, picks: Indices, rows: Indices) -> tuple[NDArray[np.intp], Floats]:
        """Return each row's two nearest picks, as positions, and its distances: both (2, rows).

        With a single pick, the second is infinitely far.
        """
        sources = self._sources[picks]

        def search(part: slice) -> tuple[list[Indices], list[Floats]]:
            table = as_numpy(self.metric.table(sources, self._targets[rows[part]]))
            slots, distances, each = [], [], np.arange(table.shape[1])
            for _ in range(2):
                slots.append(table.argmin(axis=0))
                distances.append(table[slots[-1], each])
                table[slots[-1], each] = np.inf
            return slots, distances

        found = each_block(search, self.points, len(rows), len(picks))
        slots, distances = (np.concatenate(parts, axis=1) for parts in zip(*found, strict=True))
        return slots, distances

    def nearest(self, picks: Indices) -> Floats:
        """Return each row's distance to the nearest of the picks; infinite if there is none."""
        least = self.each_source(lambda table: as_numpy(table).min(axis=0), picks)
        return np.asarray(np.min([np.full(self.n, np.inf), *least], axis=0))


def _double(points: Array) -> Array:
    if issparse(points) or namespace(points).isdtype(points.dtype, "integral"):
        return points
    xp = namespace(points)
    return xp.astype(points, xp.float64, copy=False)
