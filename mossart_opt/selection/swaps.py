"""Swap picks for candidates while the total distance falls.

These are the eager swaps of FasterPAM (Schubert and Rousseeuw, "Fast and eager k-medoids
clustering", Information Systems, 2021). A candidate is compared only with the rows that it is
listed as near to. That can understate a swap's gain but not overstate it, so the total never rises.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from array_api_compat import array_namespace
from scipy.sparse import csr_array

from mossart_opt.features.samples import like
from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.selection.metrics import Costs

_LEAST_GAIN = 1e-5  # of a mean cell's cost: below this, rounding would decide


@dataclass(frozen=True, eq=False)
class NearPairs:
    """Candidates, each with its distances to the rows that it could serve.

    Attributes
    ----------
    candidates : (c,) array of integers
    distances : (c, n) sparse array
        Zeros are stored too.
    caps : (n,) array
        A candidate that is farther than this from a row is not listed for it.
    """

    candidates: Indices
    distances: csr_array
    caps: Floats

    @classmethod
    def within(cls, costs: Costs, candidates: Indices, caps: Floats) -> Self:
        """Find the pairs whose distance is at most the row's cap."""

        def search(table: Array) -> tuple[Indices, Indices, Floats]:
            xp = array_namespace(table)
            (near,) = xp.nonzero(xp.reshape(table <= like(caps, table), (-1,)))
            distances, near = as_numpy(xp.reshape(table, (-1,))[near]), as_numpy(near)
            counts = np.diff(np.searchsorted(near, costs.n * np.arange(table.shape[0] + 1)))
            rows = near - np.repeat(costs.n * np.arange(len(counts)), counts)
            return counts, rows.astype(np.int32), distances

        found = zip(*costs.each_source(search, candidates), strict=True)
        counts, rows, distances = map(np.concatenate, found)
        starts = np.append(0, counts.cumsum()).astype(np.int32 if len(rows) < 2**31 else np.int64)
        table = csr_array((distances, rows, starts), (len(candidates), costs.n))
        return cls(candidates, table, caps)

    def __getitem__(self, places: Indices) -> Self:
        return type(self)(self.candidates[places], self.distances[places], self.caps)


class Swaps:
    """The picks, and each row's nearest and second-nearest pick.

    Parameters
    ----------
    costs : Costs
    weights : (n,) array
    picks : (k,) array of integers
        At least two.
    n_kept : int
        The number of picks, from the first, that stay.

    Attributes
    ----------
    picks : (k,) array of integers
    best, second : (n,) arrays
        The distances to the two nearest picks.
    """

    def __init__(self, costs: Costs, weights: Floats, picks: Indices, n_kept: int = 0) -> None:
        self.costs, self.weights, self.picks, self.n_kept = costs, weights, picks.copy(), n_kept
        self._slots, self._distances = np.empty((2, costs.n), np.intp), np.empty((2, costs.n))
        self.best, self.second = self._distances
        self._reassign(np.arange(costs.n))

    @property
    def total(self) -> float:
        """The weighted sum of distances to the nearest pick."""
        return float(self.weights @ self.best)

    @property
    def cells(self) -> Indices:
        """Each row's nearest pick, as a position in ``picks``."""
        return np.asarray(self._slots[0])

    def run(self, pairs: NearPairs, sweeps: int) -> None:
        """Try each candidate in turn, until none gains or for ``sweeps`` times."""
        least = _LEAST_GAIN * self.total / len(self.picks)
        table, picked, changed = pairs.distances, set(self.picks.tolist()), False
        indices, starts = table.indices.astype(np.intp), table.indptr.tolist()
        count = len(pairs.candidates)
        candidates, idle = pairs.candidates.tolist(), 0
        for turn in range(sweeps * count):
            place = turn % count
            span, idle = slice(starts[place], starts[place + 1]), idle + 1
            if idle > count:
                break
            if candidates[place] in picked:
                continue
            rows, distances = indices[span], table.data[span]
            near = (distances < self.second[rows]).nonzero()
            rows, distances = rows[near], distances[near]
            slot, gain = self._best_slot(rows, distances)
            if gain > least:
                picked ^= {int(self.picks[slot]), candidates[place]}
                self._swap(slot, candidates[place], rows, distances)
                idle, changed = 0, True
        if changed:  # a new pick may also be near to rows that it is not listed for
            self._reassign(np.flatnonzero(self.second > pairs.caps))

    def _best_slot(self, rows: Indices, distances: Floats) -> tuple[int, float]:
        """Return the pick that a candidate had best replace, and the gain."""
        weights, best = self.weights[rows], self.best[rows]
        gain = weights @ np.maximum(best - distances, 0)
        rescued = weights * (self.second[rows] - np.maximum(distances, best))
        loss = self._removal - np.bincount(self._slots[0][rows], rescued, len(self.picks))
        slot = int(loss.argmin())
        return slot, float(gain - loss[slot])

    def _swap(self, slot: int, candidate: int, rows: Indices, distances: Floats) -> None:
        slots, nearest = self._slots, self._distances
        orphans = np.flatnonzero((slots[0] == slot) | (slots[1] == slot))
        self.picks[slot] = candidate
        first = distances < self.best[rows]
        slots[1, rows] = np.where(first, slots[0, rows], slot)
        nearest[1, rows] = np.maximum(distances, self.best[rows])
        slots[0, rows[first]], nearest[0, rows[first]] = slot, distances[first]
        self._reassign(orphans)

    def _reassign(self, rows: Indices) -> None:
        """Find these rows' two nearest picks, and work out what removing each pick would cost."""
        if len(rows):
            self._slots[:, rows], self._distances[:, rows] = self.costs.two_nearest(
                self.picks, rows
            )
        stakes = self.weights * (self.second - self.best)
        self._removal = np.bincount(self._slots[0], stakes, len(self.picks)).astype(np.float64)
        self._removal[: self.n_kept] = np.inf
