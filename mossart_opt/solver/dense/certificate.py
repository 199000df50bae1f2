"""Feasible points near the dense ADMM's iterates, and their values."""

import math
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.problem import Floats, Indices, row_blocks
from mossart_opt.solver.dense.projection import Projection
from mossart_opt.solver.dictionary import Dictionary

#: Whitened atoms whose least singular value is below this do not count as spanning.
_SPANS = 1e-4
#: The most by which a column may miss a constraint, in whitened coordinates.
_MISFIT = 1e-9

#: m columns of Θ: their non-zero rows (s,), in order, and those rows' entries (s, m).
Primal: TypeAlias = tuple[Indices, Floats]
#: Y (m, r), and the multipliers ν (m,) of the affine constraint.
Dual: TypeAlias = tuple[Floats, Floats]


def as_sparse(primal: Primal, n: int) -> csr_array:
    """Return the columns whole, of shape (n, m)."""
    (rows, theta), (i, t) = primal, np.nonzero(primal[1])
    return csr_array((theta[i, t], (rows[i], t)), shape=(n, theta.shape[1]))


def _summing_to_one(theta: Floats) -> Floats:
    """Make each column sum to 1, and raise no row's largest entry unless they sum to less.

    An even correction would cost ℓ1,∞ as much as if every column were as far off as the worst.
    """
    peaks, sums = abs(theta).max(axis=1, keepdims=True), theta.sum(axis=0)
    if not (total := peaks.sum()) > 1:
        return np.broadcast_to(peaks / total if total else 1 / len(theta), theta.shape)
    shares = np.maximum(1 - sums, 0.0) / (total - np.minimum(sums, 1.0))
    return np.asarray((theta + shares * (peaks - theta)) / np.maximum(sums, 1.0))


class Repair:
    """Makes iterates feasible, for the columns of Θ that reproduce some samples."""

    def __init__(self, dictionary: Dictionary, columns: Indices) -> None:
        self._dictionary, self._task, self._columns = dictionary, dictionary.task, columns
        self._weights = dictionary.task.weights[columns]

    def primal(
        self, rows: Indices, theta: Floats, residual: Floats, first: bool
    ) -> tuple[float, Primal]:
        """Return the better of Θ as it is, and moved within its support to leave ``residual``.

        The second matters where λ is small, since the loss then magnifies the slightest misfit.
        Under the exact constraint, ``rows`` must include the spanning samples. Only the ``first``
        Θ of a solve may miss a constraint by more than rounding.
        """
        dictionary, targets = self._dictionary, self._dictionary.atoms[self._columns]
        exact, affine, used = dictionary.exact, dictionary.affine, theta.any(axis=1)
        if not (used.any() or affine or exact):
            return self._value(rows[used], theta[used], first)
        used |= not used.any()
        projection = Projection(dictionary.atoms[rows[used]], targets, affine)
        if exact and np.count_nonzero(projection.singular_values > _SPANS) < targets.shape[1]:
            used |= np.isin(rows, dictionary.spanning)
            projection = Projection(dictionary.atoms[rows[used]], targets, affine)
        rows, theta = rows[used], theta[used]
        moved = theta + projection.as_theta(projection(theta, residual, 0.0)[0])
        tried = [moved] if exact else [_summing_to_one(theta) if affine else theta, moved]
        found = [self._value(rows, each, first and not i) for i, each in enumerate(tried)]
        return min(found, key=lambda pair: pair[0])

    def _value(self, rows: Indices, theta: Floats, trusted: bool) -> tuple[float, Primal]:
        """Return the objective, or infinity if repairing a huge iterate has cancelled to noise."""
        task, dictionary, used = self._task, self._dictionary, theta.any(axis=1)
        coordinates = dictionary.atoms if dictionary.exact else dictionary.features
        residual = coordinates[self._columns] - theta.T @ coordinates[rows]
        objective = float(task.loss.value(residual) @ self._weights)
        if len(rows):
            objective += task.lam * float(task.penalty.value(theta, self._weights).sum())
        misses = [theta.sum(axis=0) - 1] if dictionary.affine else []
        misses += [residual] * dictionary.exact
        fits = trusted or all(np.abs(miss).max(initial=0.0) <= _MISFIT for miss in misses)
        return objective if fits else math.inf, (rows[used], theta[used])

    def dual(self, multipliers: Floats, nu: Floats) -> tuple[float, Dual, Floats]:
        """Scale (Y, ν) until feasible; return its bound, itself, and each ‖Y f_i + ν‖_* / λ."""
        dictionary, task, weights = self._dictionary, self._task, self._weights
        y, features = dictionary.to_dual(multipliers), dictionary.features
        products = (features[rows] @ y.T + nu for rows in row_blocks(len(features), len(nu)))
        dual_norms = np.concatenate([task.penalty.dual_norm(part, weights) for part in products])
        margin = task.penalty.dual_norm(dictionary.rounding(y)[None], weights)[0]
        scale = task.lam / max(dual_norms.max() + margin, task.lam)
        y, nu = y * scale, nu * scale
        bound = float((dictionary.dual_values(y, self._columns) + nu) @ weights)
        if not bound > 0:  # the origin is a better dual point
            bound, y, nu = 0.0, np.zeros_like(y), np.zeros_like(nu)
        return bound, (y, nu - y @ dictionary.centre), dual_norms / task.lam
