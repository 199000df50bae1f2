"""What the two pivoting methods share: a batch of samples, each with its own active atoms.

Both see a sample f as Σ x_j a_j, plus a residual if the loss is smooth, at a cost of ‖x‖₁. The
atoms a_j are the samples over λ and, if the loss is linear far from 0, the axes over its slope.
The dual then ranges over one polytope for every sample, |⟨a_j, y⟩| ≤ 1, so that one matrix
product prices the whole batch.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.columnwise.incumbents import Incumbents, highest_prices
from mossart_opt.solver.dictionary import Dictionary

#: From this many atoms on, a shortlist of so many a sample serves for up to so many steps.
_MANY_ATOMS, _SHORTLISTED, _REUSES = 8192, 16, 16
#: A weight below this share of a sample's cost is rounding error.
_NEGLIGIBLE = 1e-13

Mask = NDArray[np.bool_]


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each vector by its matrix: (m, q, k) and (m, k) to (m, q)."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def combine(weights: Floats, matrices: Floats) -> Floats:
    """Combine each matrix's rows: (m, q) and (m, q, k) to (m, k)."""
    return (weights[:, None, :] @ matrices)[:, 0]


def dot(left: Floats, right: Floats) -> Floats:
    """Return the inner products of matching rows."""
    return np.asarray(np.einsum("ij,ij->i", left, right))


class Batch(Saved, ABC):
    """Samples that pivot in lockstep, and leave as they finish."""

    #: The arrays with one entry for each of the m samples that are still at work.
    _per_sample: tuple[str, ...] = ("samples", "_targets", "_cost_to_beat")

    def __init__(self, dictionary: Dictionary, best: Incumbents, samples: Indices) -> None:
        self.samples, self._goal = samples.copy(), best.goal
        self._targets, self._cost_to_beat = dictionary.atoms[samples], best.objective[samples]
        self._finished: list[tuple[Indices, Indices, Floats, Floats]] = []
        self._shortlist, self._shortlisted, self._reuses = np.arange(0), self._targets[:0], 0
        self._pivots_left = 200 + 50 * self._targets.shape[1]

    @property
    def busy(self) -> bool:
        """Whether any sample is still at work."""
        return len(self.samples) > 0

    @abstractmethod
    def _step(self, atoms: Floats) -> None:
        """Pivot once for every sample, and `_retire` those that are done."""

    @abstractmethod
    def _result(self, atoms: Floats, which: Indices) -> tuple[Indices, Floats, Floats]:
        """Return some samples' active atoms (m, q), their weights (m, q) and their duals (m, k)."""

    @abstractmethod
    def resume(self, dictionary: Dictionary, columns: csr_array, duals: Floats, lam: float) -> None:
        """Start from an answer at ``lam``: Θ's columns as rows (m, n), and multipliers (m, k)."""

    def advance(self, dictionary: Dictionary, pivots: int) -> int:
        """Take up to so many pivots, and return how many were taken."""
        taken = 0
        while taken < min(pivots, self._pivots_left) and self.busy:
            self._step(dictionary.polytope)
            taken += 1
        self._pivots_left -= taken
        return taken

    def _retire(self, atoms: Floats, done: Mask) -> Indices:
        """Set finished samples aside; return the old position of each that goes on."""
        order = np.arange(len(done) - np.count_nonzero(done))
        if len(order) < len(done):
            which = np.flatnonzero(done)
            self._finished.append((self.samples[which], *self._result(atoms, which)))
            # Fill the holes from the end, so that the rest are not copied.
            holes = which[which < len(order)]
            order[holes] = len(order) + np.flatnonzero(~done[len(order) :])
            for name in self._per_sample:
                array = getattr(self, name)
                array[holes] = array[order[holes]]
                setattr(self, name, array[: len(order)])
        return order

    def report(self, dictionary: Dictionary, best: Incumbents, everything: bool = False) -> None:
        """Offer the points of the samples that have retired, or else of all as they stand."""
        atoms = dictionary.polytope
        self._retire(atoms, np.full(len(self.samples), everything or not self._pivots_left))
        if not self._finished:
            return
        samples, active, weights, duals = zip(*self._finished, strict=True)
        self._finished, n, lam = [], len(best.dual), dictionary.task.lam
        kept = [
            (a < n) & (abs(w) > _NEGLIGIBLE * abs(w).sum(axis=1, keepdims=True))
            for a, w in zip(active, weights, strict=True)
        ]
        rows = np.concatenate([a[k] for a, k in zip(active, kept, strict=True)])
        values = np.concatenate([w[k] for w, k in zip(weights, kept, strict=True)])
        starts = np.cumsum(np.concatenate([[0], *(k.sum(axis=1) for k in kept)]))
        columns = csr_array((values / lam, rows, starts), shape=(len(starts) - 1, n))
        best.offer_primal(dictionary, np.concatenate(samples), columns)
        # A dual that passes an axis's face would be clipped, but the stop tests took it as scaled.
        dual = np.concatenate(duals)
        dual /= abs(dual @ atoms[n:].T).max(axis=1, keepdims=True, initial=1.0)
        best.offer_dual(dictionary, np.concatenate(samples), dual)

    def _price(self, atoms: Floats, dual: Floats) -> tuple[Indices, Floats, bool]:
        """Return each sample's atom of highest price, that price, and whether all were priced.

        Where atoms are many, steps look only at those that lately priced highest, for as long as
        most samples still find a violator there (partial pricing).
        """
        each = np.arange(len(dual))
        if self._reuses:
            self._reuses -= 1
            places, prices = highest_prices(dual, self._shortlisted)
            best = each, prices.argmax(axis=1)
            if np.mean(prices[best] > 1 + self._goal) > 0.5:
                return self._shortlist[places[best]], prices[best], False
        places, prices = highest_prices(dual, atoms)
        if len(atoms) >= _MANY_ATOMS:
            top = prices.argsort(axis=1)[:, -_SHORTLISTED:]
            self._shortlist = np.unique(places[each[:, None], top])
            self._shortlisted, self._reuses = atoms[self._shortlist], _REUSES
        best = each, prices.argmax(axis=1)
        return places[best], prices[best], True
