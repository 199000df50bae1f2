"""A long-step simplex method in lockstep, for ℓ1,1 with the ℓ1 loss or the exact constraint.

Each sample solves min ‖x‖₁ subject to Σ x_j a_j = f. As x is free in sign, any k independent
atoms are a feasible basis, and a pivot may carry weights through 0 for as long as the cost
falls: Barrodale and Roberts (1973), "An improved algorithm for discrete ℓ1 linear approximation",
SIAM J. Numer. Anal. 10.
"""

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.columnwise.batch import Batch, Mask, apply, combine, dot
from mossart_opt.solver.columnwise.incumbents import Incumbents
from mossart_opt.solver.dictionary import Dictionary

#: A pivot this much smaller than one passed on the way is refused in favour of that one.
_PIVOT_SHARE = 1e-3


class Simplex(Batch):
    """The state is a basis (m, k), its inverse (m, k, k), and the weights x (m, k)."""

    _per_sample = (*Batch._per_sample, "_basis", "_inverse", "_x")

    def __init__(self, dictionary: Dictionary, best: Incumbents, samples: Indices) -> None:
        super().__init__(dictionary, best, samples)
        atoms, (m, k) = dictionary.polytope, self._targets.shape
        first = dictionary.spanning if dictionary.exact else np.arange(len(atoms))[-k:]
        self._basis = np.tile(first, (m, 1))
        self._inverse = np.tile(np.linalg.inv(atoms[first]).T, (m, 1, 1))
        self._x = apply(self._inverse, self._targets)
        self._random = np.random.default_rng([int(samples[0]), 1])

    def resume(self, dictionary: Dictionary, columns: csr_array, duals: Floats, lam: float) -> None:
        """Move to the basis that an earlier answer points to, wherever that is cheaper."""
        atoms, k = dictionary.polytope, self._basis.shape[1]
        self._random = np.random.default_rng([int(self.samples[0]), 0])  # break ties anew
        tightness = np.abs(duals @ atoms.T)
        tightness[:, : columns.shape[1]] *= dictionary.task.lam / lam
        tightness[columns.nonzero()] = np.inf
        basis = np.argpartition(tightness, -k, axis=1)[:, -k:]
        inverse, sound = self._invert(atoms, basis)
        weights = apply(inverse, self._targets)
        better = sound & (abs(weights).sum(axis=1) < abs(self._x).sum(axis=1))
        # Where a weight is 0, the old dual knows on which side of the polytope the basis stood.
        side = apply(atoms[basis], duals)
        idle = abs(weights) < 1e-12 * abs(weights).sum(axis=1, keepdims=True)
        weights[idle] = np.copysign(0.0, side[idle])
        self._basis[better], self._inverse[better] = basis[better], inverse[better]
        self._x[better] = weights[better]

    def _invert(self, atoms: Floats, basis: Indices) -> tuple[Floats, Mask]:
        """Return the inverses of some bases, and which of them can be trusted."""
        matrices, identity = atoms[basis].mT, np.eye(basis.shape[1])
        singular = np.linalg.slogdet(matrices).sign == 0
        inverse = np.linalg.inv(np.where(singular[:, None, None], identity, matrices))
        return inverse, abs(inverse @ matrices - identity).max(axis=(1, 2)) < 1e-4

    def _step(self, atoms: Floats) -> None:
        cost = np.minimum(abs(self._x).sum(axis=1), self._cost_to_beat)
        self._break_ties(cost)
        dual = combine(np.sign(self._x), self._inverse)
        entering, price, complete = self._price(atoms, dual)
        goal = self._goal / 2
        # If the highest price is that of an atom in the basis, then every excess is rounding error.
        inside = (price <= 1 + goal) | (self._basis == entering[:, None]).any(axis=1)
        proven = dot(dual, self._targets) >= (1 - goal) * cost * np.maximum(price, 1.0)
        order = self._retire(atoms, (inside | proven) & complete)
        if self.busy:
            self._pivot(atoms, entering[order], ~inside[order])

    def _break_ties(self, cost: Floats) -> None:
        """Move weights off 0 by random amounts too small to cost accuracy, so no pivot stalls."""
        share = max(1e-3 * min(self._goal, 1e-6) / self._basis.shape[1], 1e-15)
        rows, slots = np.nonzero(abs(self._x) <= 1e-3 * share * cost[:, None])
        lifted = share * cost[rows] * self._random.uniform(0.5, 1.0, len(rows))
        self._x[rows, slots] = np.copysign(lifted, self._x[rows, slots])

    def _pivot(self, atoms: Floats, entering: Indices, moving: Mask) -> None:
        each = np.arange(len(entering))
        edge = apply(self._inverse, atoms[entering])
        rates = edge * np.sign(self._x)
        price = rates.sum(axis=1, keepdims=True)

        # Weights fall at these rates, and each that passes 0 takes twice its rate off the gain.
        rates *= np.sign(price)
        falling = rates > 0
        reach = np.where(falling, abs(self._x) / np.where(falling, rates, 1.0), np.inf)
        order = reach.argsort(axis=1)
        rates = np.maximum(rates, 0.0)[each[:, None], order]
        rates *= rates.cumsum(axis=1) - rates <= np.maximum(abs(price) - 1, 0.0) / 2
        firm = rates > _PIVOT_SHARE * rates.max(axis=1, keepdims=True)
        leaving = each, order[each, firm.shape[1] - 1 - firm[:, ::-1].argmax(axis=1)]

        # One elimination serves both the weights and the inverse.
        moving &= firm.any(axis=1)
        pivot = np.where(moving, edge[leaving], np.inf)
        entered = np.where(moving, self._x[leaving] / pivot, self._x[leaving])
        edge[leaving] -= 1
        edge /= pivot[:, None]
        self._x -= edge * self._x[leaving][:, None]
        self._x[leaving] = entered
        self._inverse -= np.einsum("ij,ik->ijk", edge, self._inverse[leaving])
        self._basis[leaving] = np.where(moving, entering, self._basis[leaving])

    def _result(self, atoms: Floats, which: Indices) -> tuple[Indices, Floats, Floats]:
        basis, inverse = self._basis[which], self._inverse[which]
        matrices, signs = atoms[basis], np.sign(self._x[which])
        weights, dual = np.zeros((2, *basis.shape))
        for _ in range(3):  # solve for the true f, then refine twice
            weights += apply(inverse, self._targets[which] - combine(weights, matrices))
            dual += combine(signs - apply(matrices, dual), inverse)
        return basis, weights, dual
