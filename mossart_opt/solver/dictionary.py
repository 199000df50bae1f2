"""The samples as a dictionary: the coordinates that the dense and columnwise methods work in."""

from functools import cached_property

import numpy as np
from scipy.linalg import qr

from mossart_opt.core.linalg import whiten
from mossart_opt.problem import Floats, Indices, as_numpy
from mossart_opt.solver.rounding import EPSILON, Constraints
from mossart_opt.solver.task import Task

#: Below this share of a matrix's Frobenius norm, a singular value is rounding error.
NOISE = 32 * EPSILON


class Dictionary:
    """The samples, centred under the affine constraint and whitened under the exact.

    Neither change moves the feasible set or the objective. Duals in these coordinates are called
    multipliers; `to_dual` turns them into the dual of the problem as posed.

    ``features`` (n, r) are the caller's less ``centre``, which is 0 without the affine constraint.
    ``atoms`` (n, k) are the same, or under the exact constraint an orthonormal basis of their
    columns, from which whitening has divided out the ``singular_values`` (k,).
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.exact = task.loss.exact
        self.affine = task.formulation.affine
        given = np.ascontiguousarray(task.features)
        self.centre = given.mean(axis=0) * self.affine
        self.atoms = self.features = given - self.centre if self.affine else given
        self._peaks = np.abs(self.features).max(axis=0) + 3 * np.abs(self.centre)
        if self.exact:
            units = np.abs(given).max(axis=0)
            noise = NOISE * float(np.linalg.norm(given / np.where(units > 0, units, 1.0)))
            root = np.asarray(np.linalg.qr(self.features, "r"))
            self._forward, self._backward, self.singular_values = whiten(root, units, noise)
            self.atoms = self.features @ self._forward

    @cached_property
    def spanning(self) -> Indices:
        """Well-separated samples that can reproduce all the others."""
        n = len(self.atoms)
        size = np.abs(self.atoms).max(initial=0.0) or 1.0
        basis = np.hstack([self.atoms, np.full((n, int(self.affine)), size * n**-0.5)])
        pivots = qr(basis.T, mode="r", pivoting=True)[1]
        return np.asarray(pivots[: basis.shape[1]], dtype=np.intp)

    @cached_property
    def constraints(self) -> Constraints | None:
        """The constraints, if there are any."""
        n, r = self.features.shape
        whitening = self._forward if self.exact else np.zeros((r, 0))
        if self.affine:
            whitening = np.block(
                [[whitening, np.zeros((r, 1))], [-self.centre @ whitening, n**-0.5]]
            )
        return Constraints(whitening, self.centre) if self.exact or self.affine else None

    @cached_property
    def polytope(self) -> Floats:
        """The a_j of `mossart_opt.solver.columnwise.batch`: first the n samples, then any axes."""
        atoms, slope = self.atoms / self.task.lam, self.task.loss.slope
        return atoms if slope is None else np.vstack([atoms, np.eye(atoms.shape[1]) / slope])

    def to_dual(self, multipliers: Floats) -> Floats:
        """Return the duals of ``features``, inside the domain of loss*: (m, k) to (m, r)."""
        if self.exact:
            return np.asarray(multipliers @ self._forward.T)
        return np.asarray(self.task.loss.conjugate_prox(multipliers, 0.0))

    def to_multipliers(self, dual: Floats) -> Floats:
        """Return the multipliers that `to_dual` turns into ``dual``: (m, r) to (m, k)."""
        dual = as_numpy(dual).astype(np.float64, copy=False)
        return dual @ self._backward.T if self.exact else dual

    def rounding(self, dual: Floats) -> Floats:
        """Return what to allow for rounding in ⟨f_i, y⟩, by rows: (m, r) to (m,).

        It counts where near-duplicates make the dual huge, and its products cancel.
        """
        return np.asarray(np.abs(dual) @ self._peaks * 2 * EPSILON)

    def dual_values(self, dual: Floats, columns: Indices) -> Floats:
        """Return ⟨y_t, f_t⟩ − loss*(y_t), less the allowance for rounding: (m, r) to (m,)."""
        gain = np.einsum("ij,ij->i", dual, self.features[columns]) - self.rounding(dual)
        return np.asarray(gain - self.task.loss.conjugate(dual))
