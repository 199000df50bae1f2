"""The best feasible pair for each column of Θ. Under ℓ1,1 these add up to the iterate itself."""

import numpy as np
from scipy.sparse import csr_array, lil_array

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices, row_blocks
from mossart_opt.solver.dictionary import Dictionary

#: The misfit that the exact constraint puts down to rounding, in whitened coordinates.
_MISFIT = 1e-10
#: Costs within this share are a tie, which goes to the earlier and sparser column.
_TIE = 1e-13
#: Prices are taken at least this many atoms at a time, and not twice as many, to stay in cache.
_ATOMS_A_BLOCK = 1024


def highest_prices(dual: Floats, atoms: Floats) -> tuple[Indices, Floats]:
    """Return, for each row y and each block of atoms, the j with most |⟨a_j, y⟩|, and that price.

    Both results have shape (m, number of blocks).
    """
    length = -(-len(atoms) // max(1, len(atoms) // _ATOMS_A_BLOCK))
    blocks, each = row_blocks(len(atoms), 1, length, even=True), np.arange(len(dual))
    places = np.empty((len(dual), len(blocks)), dtype=np.intp)
    highest = np.empty(places.shape)
    for i, block in enumerate(blocks):
        prices = dual @ atoms[block].T
        best = np.abs(prices, out=prices).argmax(axis=1)
        places[:, i], highest[:, i] = block.start + best, prices[each, best]
    return places, highest


class Incumbents(Saved):
    """Keeps whatever improves a sample's bounds. Threads may write to disjoint samples.

    ``columns`` (n, n) holds Θ's columns as rows, ``dual`` (n, r) the dual points, and ``objective``
    and ``lower_bound`` (n,) each sample's bounds before its weight. A gap of ``goal`` settles one.
    """

    def __init__(self, dictionary: Dictionary, goal: float) -> None:
        """Start each sample as the cheaper of itself and nothing."""
        task, features, self.goal = dictionary.task, dictionary.features, goal
        unexplained = task.loss.value(features)
        if dictionary.exact:
            unexplained = np.where(features.any(axis=1), np.inf, 0.0)
        itself = ((1 - _TIE) * unexplained > task.lam) | dictionary.affine
        self.columns = lil_array((len(features), len(features)))
        for t in np.flatnonzero(itself).tolist():
            self.columns.rows[t], self.columns.data[t] = [t], [1.0]
        self.objective: Floats = np.where(itself, task.lam, unexplained)
        self.lower_bound, self.dual = np.zeros(len(features)), np.zeros(features.shape)

    def unsettled(self, samples: Indices) -> Indices:
        """Return those samples whose own gap is still above the goal."""
        return samples[self.lower_bound[samples] < (1 - self.goal) * self.objective[samples]]

    def offer_primal(self, dictionary: Dictionary, samples: Indices, columns: csr_array) -> None:
        """Consider columns of Θ, given as the rows of an (m, n) matrix."""
        task, atoms = dictionary.task, dictionary.atoms
        columns.sum_duplicates()
        columns.eliminate_zeros()
        residual = atoms[samples] - columns @ atoms
        objective = task.lam * abs(columns).sum(axis=1)
        if dictionary.exact:
            length = np.linalg.norm(atoms[samples], axis=1)
            objective[~(np.linalg.norm(residual, axis=1) <= _MISFIT * length)] = np.inf
        else:
            objective += task.loss.value(residual)
        better = objective < (1 - _TIE) * self.objective[samples]
        if better.any():
            offered, kept = columns.tolil(), samples[better]
            self.columns.rows[kept] = offered.rows[better]
            self.columns.data[kept] = offered.data[better]
            self.objective[kept] = objective[better]

    def offer_dual(self, dictionary: Dictionary, samples: Indices, multipliers: Floats) -> None:
        """Consider dual points, each scaled into the polytope |F y| ≤ λ that all samples share."""
        dual, lam = dictionary.to_dual(multipliers), dictionary.task.lam
        price = highest_prices(dual, dictionary.features)[1].max(axis=1) + dictionary.rounding(dual)
        dual = dual * (lam / np.maximum(price, lam))[:, None]
        bound = dictionary.dual_values(dual, samples)
        better = bound > self.lower_bound[samples]
        self.lower_bound[samples[better]], self.dual[samples[better]] = bound[better], dual[better]
