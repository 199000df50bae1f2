"""Pick k of the distinct, undamaged rows of one class, and bound how good any k could be."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray
from scipy.sparse import issparse

from mossart_opt.problem import Array, Floats, Formulation, Indices, as_numpy
from mossart_opt.selection.coverage import Certificate, prefix_order, random_totals
from mossart_opt.selection.geometry import Shortlist
from mossart_opt.selection.medoids import find_medoids
from mossart_opt.selection.metrics import Costs, Euclidean, Manhattan, Metric
from mossart_opt.selection.paper import prune, solve_for_support
from mossart_opt.selection.sampling import draw, thin

_MOST_ROWS, _ROWS_A_PICK = 10_000, 50
_ROUNDING = 1e-12  # of the bound's own sums
_MOST_DIFFERENCES = 2**31  # of a pass under the Manhattan distance, which is no matrix product


@dataclass(frozen=True, eq=False)
class Picked:
    """The picks of one class. Distances are weighted sums, in the points' unit.

    Attributes
    ----------
    picks : (k,) array of integers
        Rows of X, kept ones first.
    total, lower_bound : float
        Of the picks, and of any k, over the certificate's rows.
    random_totals : array
    rows : array of integers
        All rows that were to be covered, of which the certificate's may be a sample.
    """

    picks: Indices
    total: float
    lower_bound: float
    random_totals: Floats
    certificate: Certificate
    rows: Indices
    shortlist: Shortlist | None


@dataclass(frozen=True)
class Picker:
    """The settings that all classes share. See `mossart_opt.MoSSaRT`."""

    metric: Metric
    recipe: str
    order: str
    formulation: Formulation
    tol: float
    max_samples: int | None
    generator: np.random.Generator

    def pick(
        self,
        points: Array,
        rows: Indices,
        weights: Floats,
        k: int,
        kept: Indices,
        eligible: NDArray[np.bool_],
    ) -> Picked:
        """Pick k of ``rows``. ``kept`` holds positions in it; ``eligible`` marks the others."""
        generator, shortlist, picks = self.generator, None, kept
        if self.recipe == "paper" and 0 < k - len(kept) < eligible.sum():
            solution = solve_for_support(points, weights, k, self.formulation, self.tol)
            picks = prune(points, weights, k, kept, eligible, solution.support, generator)
            shortlist = Shortlist(rows, points, solution)

        size = self._sample_size(points, k)
        # Where few rows may be picked, the sample must not miss them.
        scarce = eligible.mean() * size < 4 * k
        certain = np.append(picks, draw(weights * eligible, 4 * k * scarce, generator))
        sample, shares = thin(self.metric, points, weights, size + len(certain), certain, generator)
        shares = shares * (weights.sum() / shares.sum())
        costs = Costs(self.metric, self._precise_enough(points[sample], k))
        places = np.searchsorted(sample, kept)
        found = find_medoids(costs, shares, k, places, eligible[sample], self.tol, generator)
        picks = picks if shortlist else sample[found.picks]

        total = float(shares @ self.metric.assign(costs.points, points[picks])[1])
        random = random_totals(self.metric, points, weights, k, generator)
        if self.order == "coverage":
            picks = prefix_order(self.metric, points, weights, picks, len(kept), generator)
        proof = Certificate(rows[sample], shares, found.prices, eligible[sample], k - len(kept))
        bound = min(total, found.lower_bound) * (1 - _ROUNDING)
        return Picked(rows[picks], total, bound, random, proof, rows, shortlist)

    def _sample_size(self, points: Array, k: int) -> int:
        if self.max_samples is not None:
            return max(self.max_samples, k)
        if isinstance(self.metric, Manhattan):
            width = points.nnz / points.shape[0] if issparse(points) else points.shape[1]
            affordable = int(np.sqrt(_MOST_DIFFERENCES / max(width, 1)))
            return max(min(_MOST_ROWS, affordable), 2000, _ROWS_A_PICK * k // 2)
        return max(_MOST_ROWS, _ROWS_A_PICK * k)

    def _precise_enough(self, points: Array, k: int) -> Array:
        """Return Euclidean points in float64 if rounding would blur neighbours in float32."""
        if not isinstance(self.metric, Euclidean):
            return points
        xp, count = array_namespace(points), min(k + 1, points.shape[0] // 2)
        if points.dtype == xp.float64 or not count:
            return xp.astype(points, xp.float64, copy=False)
        probes = points[np.linspace(0, points.shape[0] - 1, 2 * count + 64).astype(np.intp)]
        distances = self.metric.assign(probes[1::2], probes[::2])[1]
        lengths = np.sqrt(as_numpy(xp.vecdot(probes[1::2], probes[1::2])))
        return xp.astype(points, xp.float64) if distances.sum() < 0.25 * lengths.sum() else points
