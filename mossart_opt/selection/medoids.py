"""Choose the k rows with the least total distance to all rows, and prove how near they come."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from mossart_opt.features.samples import like
from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.selection.bound import Ascent, Offers, all_offers, dual_value
from mossart_opt.selection.metrics import Costs
from mossart_opt.selection.sampling import draw_far, spread
from mossart_opt.selection.swaps import NearPairs, Swaps

_PAIRS_A_ROW = 256  # the most that are held, on average, so that memory is linear in n
_ACTIVE_A_PICK, _FEWEST_ACTIVE = 6, 256
_FEWEST_PAIRS = 2**21  # that may always be held
_SLACK = 0.2  # of the usual step from the nearest pick to the second
_AIM = 0.7  # the share of the tolerance that is aimed for, while progress is quick
_PASSES, _ROUNDS, _STEPS = 5, 12, 20  # at most: passes, rounds in a pass, steps in a round
_RESTARTS = 3


@dataclass(frozen=True, eq=False)
class Medoids:
    """Picks, and the prices that prove a bound (see `mossart_opt.selection.bound`).

    Attributes
    ----------
    picks : (k,) array of integers
        Kept rows first.
    prices : (n,) array
    lower_bound : float
        No k eligible rows, the kept ones among them, have a lower weighted sum of distances.
    """

    picks: Indices
    prices: Floats
    lower_bound: float


def find_medoids(
    costs: Costs,
    weights: Floats,
    k: int,
    kept: Indices,
    eligible: NDArray[np.bool_],
    tol: float,
    generator: np.random.Generator,
) -> Medoids:
    """Return k picks with their bound.

    Parameters
    ----------
    costs : Costs
    weights : (n,) array
    k : int
    kept : array of integers
    eligible : (n,) array of bool
        The other rows that may be picked.
    tol : float
        The relative gap at which to stop.
    generator : numpy.random.Generator
    """
    candidates = np.flatnonzero(eligible)
    if k - len(kept) in (0, len(candidates)):  # there is no choice
        picks = np.append(kept, candidates[: k - len(kept)])
        prices = costs.nearest(picks)
        return Medoids(picks, prices, float(weights @ prices))
    if k == 1:
        return _single_medoid(costs, weights, candidates)
    start = spread(costs, weights, kept, k, eligible, generator)
    return _Search(Swaps(costs, weights, start, len(kept)), eligible, tol, generator).run()


def _single_medoid(costs: Costs, weights: Floats, candidates: Indices) -> Medoids:
    """Find the one best row. At prices above all distances, the bound is its total."""

    def measure(table: Array) -> tuple[Floats, float]:
        xp = array_namespace(table)
        table = xp.astype(table, xp.float64)
        return as_numpy(table @ like(weights, table)), float(xp.max(table))

    parts, farthest = zip(*costs.each_source(measure, candidates), strict=True)
    totals = np.concatenate(parts)
    prices = np.full(costs.n, max(farthest))
    return Medoids(candidates[[totals.argmin()]], prices, float(totals.min()))


class _Search:
    """Swaps lower the picks' total, and prices raise the bound, until the two nearly meet.

    Each helps the other: the total sets the prices' step length, and the candidates with the
    largest offers are the ones worth swapping in. A pass over all distances lists the near pairs
    of a pool of candidates, and most steps look only at an active set within the pool.
    """

    def __init__(
        self, swaps: Swaps, eligible: NDArray[np.bool_], tol: float, generator: np.random.Generator
    ) -> None:
        self.swaps, self.costs, self.weights = swaps, swaps.costs, swaps.weights
        self.tol, self.generator, self.candidates = tol, generator, np.flatnonzero(eligible)
        self.n_free = len(swaps.picks) - swaps.n_kept
        self.n_active = max(_ACTIVE_A_PICK * self.n_free, _FEWEST_ACTIVE)
        self.to_kept = self.costs.nearest(swaps.picks[: swaps.n_kept])
        # Swaps against random rows come first, so that the first caps are about right.
        drawn = draw_far(self.weights * swaps.best, eligible, self.n_active, generator)
        self.pairs = NearPairs.within(self.costs, drawn, np.minimum(swaps.second, self.to_kept))
        swaps.run(self.pairs, sweeps=1)
        self.ascent = Ascent(np.minimum(swaps.best, self.to_kept), self.weights, self.n_free)
        #: The best prices that were checked against every candidate, and what they prove.
        self.prices, self.bound = np.zeros(self.costs.n), 0.0

    def run(self) -> Medoids:
        for turn in range(_PASSES + 1):
            caps, gap = self._caps(), self._gap()
            pool = self._pool(self.pairs, caps)
            if turn == _PASSES or self._gap() <= self.tol * (_AIM if turn < 2 else 1):
                break
            self.pairs = NearPairs.within(self.costs, pool, caps)
            self._improve(self.pairs)
            if self._holds_all(self.pairs) and not self.tol < self._gap() < 0.8 * gap:
                break
        for _ in range(_RESTARTS):
            if self._gap() > self.tol:
                self._restart()
        return Medoids(self.swaps.picks, self.prices, self.bound)

    def _restart(self) -> None:
        """Leave a local optimum: swap afresh from rows that the relaxation opens, if that pays."""
        usage, kept = self.ascent.usage, self.swaps.picks[: self.swaps.n_kept]
        eligible = np.isin(np.arange(self.costs.n), self.candidates)
        odds = usage**2 + 1e-12
        start = spread(self.costs, odds, kept, len(self.swaps.picks), eligible, self.generator)
        fresh = Swaps(self.costs, self.weights, start, len(kept))
        most_open = np.argsort(-usage[self.pairs.candidates], kind="stable")
        fresh.run(self.pairs[most_open[: max(2 * self.n_free, _FEWEST_ACTIVE // 4)]], sweeps=3)
        if fresh.total < self.swaps.total:
            self.swaps = fresh

    def _caps(self) -> Floats:
        """Return a little more than each row's second distance, since later picks will move it."""
        best, second = self.weights @ self.swaps.best, self.weights @ self.swaps.second
        slack = 1 + _SLACK * (1 - best / second) if second else 1.0
        caps = np.maximum(slack * self.swaps.second, self.ascent.prices)
        return np.asarray(np.minimum(caps, self.to_kept))

    def _pool(self, last: NearPairs, caps: Floats) -> Indices:
        """Return all candidates if their pairs fit in memory, or else the most promising.

        Finding those takes every candidate's offer, which also checks the current prices.
        """
        near = int(np.count_nonzero(last.distances.data <= caps[last.distances.indices]))
        allowed = max(_FEWEST_PAIRS, _PAIRS_A_ROW * self.costs.n)
        room = int(allowed * len(last.candidates) / max(near, 1))
        if room >= len(self.candidates):
            return self.candidates
        offers = all_offers(self.costs, self.candidates, self.ascent.prices, self.weights)
        self._record(offers)
        count = max(room, _FEWEST_ACTIVE, 2 * self.n_free)
        return self.candidates[self._promising(self.candidates, offers, count)]

    def _improve(self, pairs: NearPairs) -> None:
        """Alternate between swaps and prices on an active set, while the gap keeps closing."""
        ascent, everyone, gap = self.ascent, Offers(pairs, self.weights), np.inf
        offers = everyone.at(ascent.prices)
        value = self._value(offers)
        for turn in range(_ROUNDS):
            places = self._promising(pairs.candidates, offers, self.n_active)
            self.swaps.run(pairs[places[: max(len(places) // 2, _FEWEST_ACTIVE)]], 1 if turn else 2)
            before, total = ascent.prices, self.swaps.total
            ascent.run(Offers(pairs[places], self.weights), pairs.caps, total, _STEPS)
            offers = everyone.at(ascent.prices)
            reached = self._value(offers)
            if self._value(offers[places]) - reached > (total - reached) / 3:
                self.n_active *= 2  # the prices have leant on the candidates that were left out
            if reached < value:
                ascent.prices = before
                continue
            if self._holds_all(pairs):
                self._record(offers)
            value, last, gap = reached, gap, 1 - reached / total if total else 0.0
            if gap <= _AIM * self.tol or gap > last * (0.85 if gap < self.tol else 0.98):
                return

    def _promising(self, candidates: Indices, offers: Floats, count: int) -> Indices:
        """Return the places of ``count`` candidates, taken in turn from four rankings.

        The largest offers alone would crowd together. So the best of each pick's cell join them,
        with those that were lately open, and some at random.
        """
        cells, usage = self.swaps.cells[candidates], self.ascent.usage[candidates]
        order = np.lexsort((-offers, cells))
        in_cell = np.empty(len(offers))
        in_cell[order] = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        turns = [
            np.argsort(np.argsort(-offers, kind="stable")),
            (in_cell + 0.5) * len(self.swaps.picks),
            np.where(usage > 1e-3, np.argsort(np.argsort(-usage, kind="stable")), np.inf),
            4 * (1 + self.generator.permutation(len(offers))),
        ]
        return np.argsort(np.min(turns, axis=0), kind="stable")[:count]

    def _value(self, offers: Floats) -> float:
        return dual_value(self.ascent.prices, self.weights, offers, self.n_free)

    def _record(self, offers: Floats) -> None:
        """Keep the current prices if they prove more. ``offers`` are those of all candidates."""
        if (value := self._value(offers)) > self.bound:
            self.prices, self.bound = self.ascent.prices, value

    def _holds_all(self, pairs: NearPairs) -> bool:
        return len(pairs.candidates) == len(self.candidates)

    def _gap(self) -> float:
        return 1 - self.bound / self.swaps.total if self.swaps.total else 0.0
