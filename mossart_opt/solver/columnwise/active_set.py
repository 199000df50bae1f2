"""An active-set method in lockstep, for ℓ1,1 with the squared, Huber or ℓ2,1 loss.

Each sample solves min ‖f − Σ x_j a_j‖²/(2γ) + ‖x‖₁, whose dual y = residual/γ is the projection
of f/γ on the polytope. A step moves y towards one violated face, and ends when it gets there or
a weight falls to 0: Goldfarb and Idnani (1983), "A numerically stable dual method for solving
strictly convex quadratic programs", Math. Program. 27. For the squared and Huber losses γ is 1. The
ℓ2,1 loss is ‖e‖ = min over γ of ‖e‖²/(2γ) + γ/2, so there γ is one more unknown.
"""

import numpy as np
from scipy.sparse import csr_array, hstack

from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.columnwise.batch import Batch, Mask, apply, combine, dot
from mossart_opt.solver.columnwise.incumbents import Incumbents
from mossart_opt.solver.dictionary import Dictionary

#: An atom with less than this share of its length outside the active atoms' span lies in it.
_DEPENDENT = 1e-12
_SLOTS_A_TIME = 4


class ActiveSet(Batch):
    """The state is q slots a sample, of which the empty ones hold zeros.

    ``_normals`` (m, q, k) are the active atoms, signed so that their ``_x`` are positive,
    and ``_inverse`` (m, q, k) is their pseudo-inverse. ``_entering`` is the atom on its way in,
    with the signed weight ``_entered``; that is 0 when a new one may be chosen.
    """

    _slotted = ("_active", "_signs", "_x", "_normals", "_inverse")
    _per_sample = (*Batch._per_sample, *_slotted, "_dual", "_gamma", "_entering", "_entered")

    def __init__(self, dictionary: Dictionary, best: Incumbents, samples: Indices) -> None:
        super().__init__(dictionary, best, samples)
        m, k = self._targets.shape
        self._euclidean = dictionary.task.loss.euclidean
        self._gamma = np.linalg.norm(self._targets, axis=1) if self._euclidean else np.ones(m)
        self._dual = self._targets / self._gamma[:, None]
        self._entering, self._entered = np.zeros(m, dtype=np.intp), np.zeros(m)
        self._active = np.zeros((m, 1), dtype=np.intp)
        self._signs, self._x = np.zeros((2, m, 1))
        self._normals, self._inverse = np.zeros((2, m, 1, k))

    def resume(self, dictionary: Dictionary, columns: csr_array, duals: Floats, lam: float) -> None:
        """Start from the atoms that an earlier answer used, less those whose sign would flip."""
        loss, k = dictionary.task.loss, self._targets.shape[1]
        used, residual = columns, self._targets - columns @ dictionary.atoms
        if loss.slope is not None:
            beyond = csr_array(residual - loss.gradient(residual))
            used = hstack([used, beyond], format="csr")
        counts = np.diff(used.indptr)
        filled = np.arange(counts.max() + 1) < counts[:, None]
        active, signs = np.zeros(filled.shape, dtype=np.intp), np.zeros(filled.shape)
        active[filled], signs[filled] = used.indices, np.sign(used.data)
        self._active, self._signs = active[:, :k], signs[:, :k]
        self._normals = dictionary.polytope[self._active] * self._signs[:, :, None]

        lengths = np.linalg.norm(self._normals, axis=2, keepdims=True)
        lengths[lengths == 0] = 1.0
        unit, identity = self._normals / lengths, np.eye(self._signs.shape[1])
        ridge = identity * np.where(self._signs == 0, 1.0, 1e-14)[:, None]
        inverse = np.linalg.solve(unit @ unit.mT + ridge, unit)
        error = abs(inverse @ unit.mT - identity * abs(self._signs)[:, None]).max(axis=(1, 2))
        self._inverse, self._x = inverse / lengths, np.zeros(self._signs.shape)
        self._clear(np.flatnonzero(error > 1e-8), slice(None))

        if self._euclidean:
            self._gamma = np.maximum(np.linalg.norm(residual, axis=1), self._least_gamma())
        for _ in range(k + 1):
            nearest = combine(abs(self._signs), self._inverse)
            self._x, outside = self._split(self._targets - self._gamma[:, None] * nearest)
            if not len(flipped := np.flatnonzero((self._x < 0).any(axis=1))):
                break
            self._drop(flipped, self._x[flipped].argmin(axis=1))
        self._dual = nearest + outside / self._gamma[:, None]

    def _step(self, atoms: Floats) -> None:
        gamma_settled = self._update_gamma() if self._euclidean else True
        # y may have shrunk by many orders of magnitude, so put it back on its faces.
        self._dual += combine(abs(self._signs) - apply(self._normals, self._dual), self._inverse)
        entering, price, complete = self._price(atoms, self._dual)
        free, goal = self._entered == 0, self._goal / 2
        self._entering = np.where(free, entering, self._entering)
        active = ((self._active == entering[:, None]) & (self._signs != 0)).any(axis=1)
        inside = free & ((price <= 1 + goal / 2) | (active & (price < 1 + 1e-6)))

        price, length = np.maximum(price, 1.0), np.linalg.norm(self._dual, axis=1)
        gain = dot(self._dual, self._targets)
        if self._euclidean:
            cost, bound = self._gamma * length, gain / np.maximum(price, length)
        else:
            cost, bound = length**2 / 2, gain / price - (length / price) ** 2 / 2
        cost += self._x.sum(axis=1) + abs(self._entered)
        proven = bound >= (1 - goal) * np.minimum(cost, self._cost_to_beat)
        order = self._retire(atoms, (proven | (inside & gamma_settled)) & complete)
        if self.busy:
            self._enter(atoms, ~inside[order])

    def _split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return each vector's coordinates in the active atoms, and its part outside their span."""
        inside = apply(self._inverse, vectors)
        outside = vectors - combine(inside, self._normals)
        again = apply(self._inverse, outside)
        return inside + again, outside - combine(again, self._normals)

    def _ratio_test(self, rates: Floats) -> tuple[Floats, Indices]:
        """Return how far weights that fall at these rates can go, and which gets to 0 first."""
        falling = rates > 0
        reach = np.where(falling, self._x / np.where(falling, rates, 1.0), np.inf)
        return reach.min(axis=1), reach.argmin(axis=1)

    def _enter(self, atoms: Floats, moving: Mask) -> None:
        """Raise the entering atom's weight until its face is reached or another weight is 0."""
        atom = atoms[self._entering]
        price = dot(atom, self._dual)
        side = np.sign(np.where(self._entered == 0, price, self._entered))
        atom *= side[:, None]
        rates, outside = self._split(atom)
        curvature = dot(outside, outside)
        independent = curvature > _DEPENDENT**2 * dot(atom, atom)
        independent &= np.count_nonzero(self._signs, axis=1) < atom.shape[1]
        outside *= independent[:, None]
        curvature = np.where(independent, curvature, 1.0)
        excess = np.maximum(side * price - 1, 0)
        full = np.where(independent, self._gamma * excess / curvature, np.inf)
        room, blocking = self._ratio_test(rates)
        length = np.minimum(full, room)
        moving &= np.isfinite(length)
        length = np.where(moving, length, 0.0)
        self._dual -= (length / self._gamma)[:, None] * outside
        self._x = np.maximum(self._x - length[:, None] * rates, 0.0)
        self._entered += side * length

        added, dropped = moving & (full <= room), np.flatnonzero(moving & (full > room))
        # Adding and dropping are both a change of rank one to the pseudo-inverse.
        row = outside * (added / curvature)[:, None]
        row[dropped] = self._inverse[dropped, blocking[dropped]]
        rates[dropped] = self._overlaps(dropped, row[dropped])
        self._inverse -= np.einsum("ij,ik->ijk", rates, row)
        self._clear(dropped, blocking[dropped])
        if self._signs[added].all(axis=1).any():
            for name in self._slotted:
                array = getattr(self, name)
                spare = np.zeros((len(array), _SLOTS_A_TIME, *array.shape[2:]), array.dtype)
                setattr(self, name, np.concatenate([array, spare], axis=1))
        place = np.flatnonzero(added), (self._signs[added] == 0).argmax(axis=1)
        self._active[place], self._signs[place] = self._entering[added], side[added]
        self._normals[place], self._inverse[place] = atom[added], row[added]
        self._x[place], self._entered[added] = abs(self._entered[added]), 0.0

    def _overlaps(self, which: Indices, rows: Floats) -> Floats:
        return apply(self._inverse[which], rows) / dot(rows, rows)[:, None]

    def _clear(self, which: Indices, slots: Indices | slice) -> None:
        for name in self._slotted:
            getattr(self, name)[which, slots] = 0

    def _drop(self, which: Indices, slots: Indices) -> None:
        rows = self._inverse[which, slots]
        self._inverse[which] -= self._overlaps(which, rows)[:, :, None] * rows[:, None, :]
        self._clear(which, slots)

    def _least_gamma(self) -> Floats:
        """Return a floor for γ, which smooths the loss at 0 and costs at most γ/2."""
        own = self._x.sum(axis=1) + self._gamma * np.linalg.norm(self._dual, axis=1)
        cost = np.minimum(own, self._cost_to_beat)
        return np.asarray(max(self._goal / 8, 1e-14) * cost)

    def _update_gamma(self) -> Mask:
        """Move γ towards the value that makes ‖y‖ = 1 on this face; return where it got there.

        On a face, y is its nearest point to 0 plus a part along it that scales with 1/γ.
        """
        nearest = combine(abs(self._signs), self._inverse)
        _, along = self._split(self._dual - nearest)
        spare = 1 - dot(nearest, nearest)
        gamma = self._gamma
        wanted = gamma * np.sqrt(dot(along, along) / np.where(spare > 0, spare, 1.0))
        # At the optimum γ is the residual's length, which is at most the target's.
        least, most = self._least_gamma(), 2 * np.linalg.norm(self._targets, axis=1)
        change = np.where(spare > 0, wanted.clip(least, most), most) - gamma
        rates = apply(self._inverse, nearest) * np.sign(change)[:, None]
        room, blocking = self._ratio_test(rates)
        length = np.minimum(abs(change), room)
        moving = self._entered == 0
        length = np.where(moving, length, 0.0)
        self._x = np.maximum(self._x - length[:, None] * rates, 0.0)
        self._gamma = np.maximum(gamma + np.sign(change) * length, np.minimum(least, gamma))
        self._dual += (gamma / self._gamma - 1)[:, None] * along
        blocked = moving & (room < abs(change))
        self._drop(np.flatnonzero(blocked), blocking[blocked])
        return np.asarray(~blocked)

    def _result(self, atoms: Floats, which: Indices) -> tuple[Indices, Floats, Floats]:
        weights, dual = self._x[which], self._dual[which]
        misfit = self._targets[which] - self._gamma[which, None] * dual
        misfit -= self._entered[which, None] * atoms[self._entering[which]]
        for _ in range(2):  # refine
            weights += apply(self._inverse[which], misfit - combine(weights, self._normals[which]))
        active = np.column_stack([self._active[which], self._entering[which]])
        return active, np.column_stack([self._signs[which] * weights, self._entered[which]]), dual
