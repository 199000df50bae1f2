"""Screening: settle, with a guess and one product, the samples that need no other sample."""

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.columnwise.batch import dot
from mossart_opt.solver.columnwise.incumbents import Incumbents
from mossart_opt.solver.dictionary import Dictionary

#: Ridges, as shares of the largest eigenvalue of FᵀF, that turn a guess away from other samples.
_RIDGES = (1e-2, 1e-1, 1e-4, 1e-10)
_OCTAVES = 32
_HALVINGS = 22


class Screen:
    """Tries θ = a·e_t against duals that point along f_t, as it is and partly whitened."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary, atoms, exact = dictionary, dictionary.atoms, dictionary.exact
        if exact:
            values, self._axes = dictionary.singular_values, np.eye(atoms.shape[1])
        else:
            _, values, self._axes = np.linalg.svd(np.linalg.qr(atoms, "r"), full_matrices=False)
        spectrum = (values / (values.max(initial=0.0) or 1.0)) ** 2
        self._gains = [(spectrum if exact else 1.0) / (spectrum + ridge) for ridge in _RIDGES]

    def __call__(self, best: Incumbents, samples: Indices) -> None:
        """Offer each guess, for as long as a sample stays unsettled."""
        dictionary = self._dictionary
        if not dictionary.exact:
            self._try_itself(best, samples)
        for gains in self._gains:
            if len(samples := best.unsettled(samples)):
                targets = dictionary.atoms[samples]
                along = (targets @ self._axes.T * gains) @ self._axes
                best.offer_dual(dictionary, samples, self._stretch(along, targets) * along)

    def _try_itself(self, best: Incumbents, samples: Indices) -> None:
        dictionary, targets = self._dictionary, self._dictionary.atoms[samples]
        stretch = self._stretch(targets, targets)
        # Where the loss is quadratic, the best residual along f is this same multiple of it.
        entries = np.maximum(1 - stretch[:, 0], 0.0), samples.copy(), np.arange(len(samples) + 1)
        best.offer_primal(dictionary, samples, csr_array(entries, (len(samples), len(best.dual))))
        slope = dictionary.task.loss.gradient(targets)
        pays = dot(slope, targets)[:, None] > dictionary.task.lam
        best.offer_dual(dictionary, samples, np.where(pays, stretch * targets, slope))

    def _stretch(self, directions: Floats, targets: Floats) -> Floats:
        """Return the s, of shape (m, 1), at which s·direction, projected, has ⟨y, f⟩ = λ."""
        task = self._dictionary.task
        along = dot(directions, targets)[:, None]
        stretch = task.lam / np.where(along > 0, along, np.inf)
        dual = stretch * directions
        if np.array_equal(task.loss.conjugate_prox(dual, 0.0), dual):
            return np.asarray(stretch)
        octaves = np.full_like(stretch, _OCTAVES)
        for halving in range(1, _HALVINGS + 1):
            trial = octaves - _OCTAVES / 2**halving
            dual = task.loss.conjugate_prox(stretch * 2**trial * directions, 0.0)
            enough = dot(dual, targets)[:, None] >= task.lam
            octaves = np.where(enough, trial, octaves)
        return np.asarray(stretch * 2**octaves)
