"""The paper's Θ-step: a projection on the linear constraints, by the low-rank inverse."""

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.core.linalg import truncated_svd
from mossart_opt.problem import Floats
from mossart_opt.solver.dictionary import NOISE
from mossart_opt.solver.threads import product


class Projection(Saved):
    """Finds the nearest (Θ, E) with ΘᵀA + E = T and, if affine, columns of Θ that sum to 1.

    One thin SVD of the atoms A serves every ρ, and a projection costs two products with it.
    A has shape (s, r) and the targets T (m, r). The ``singular_values`` are those of A, centred if
    affine, that are not rounding error.
    """

    def __init__(self, atoms: Floats, targets: Floats, affine: bool) -> None:
        self._centre = atoms.mean(axis=0) * affine
        self._targets = targets - self._centre
        noise = NOISE * float(np.linalg.norm(atoms))
        self._left, self.singular_values, self._right = truncated_svd(atoms - self._centre, noise)
        # Centred atoms are orthogonal to the constant, so the sums are one more direction.
        self._constant = np.full((len(targets), int(affine)), len(atoms) ** -0.5)
        if affine:
            constant = np.full(len(atoms), len(atoms) ** -0.5)
            self._left = np.column_stack([self._left - self._left.mean(axis=0), constant])
        self._inverse = self._right.T / self.singular_values
        self._forward = self.singular_values[:, None] * self._right

    def in_float32(self) -> None:
        """Work in float32 from now on."""
        for name in ("_targets", "_left", "_constant", "_inverse", "_forward"):
            setattr(self, name, getattr(self, name).astype(np.float32))

    def __call__(self, theta: Floats, residual: Floats, ratio: float) -> tuple[Floats, Floats]:
        """Project in the metric ratio·‖ΔΘ‖² + ‖ΔE‖², so that a ``ratio`` of 0 moves E least.

        Returns the move of Θ, as coefficients for `as_theta` and `multipliers`, and the new E.
        """
        values, k = self.singular_values, len(self.singular_values)
        now, wanted = product(theta.T, self._left), product(self._targets - residual, self._inverse)
        move = np.hstack([wanted, self._constant]) - now
        move[:, :k] *= (1 / (1 + ratio / values**2)).astype(move.dtype)
        return move, self._targets - product((now + move)[:, :k], self._forward)

    def as_theta(self, move: Floats) -> Floats:
        """Return a move as a change of Θ, of shape (s, m)."""
        return product(self._left, move.T)

    def multipliers(self, move: Floats, guess: Floats) -> tuple[Floats, Floats]:
        """Return the Y nearest to ``guess``, and the ν, with A Yᵀ + ν = ``as_theta(move)``."""
        k = len(self.singular_values)
        dual = move[:, :k] / self.singular_values @ self._right
        if k < guess.shape[1]:
            dual += guess - guess @ self._right.T @ self._right
        return dual, (move[:, k:] * self._constant).sum(axis=1) - dual @ self._centre
