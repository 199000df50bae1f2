"""Moving a point on to its equations while it stays inside its cones, in floating point."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import qdldl
from scipy import sparse
from scipy.sparse.linalg import splu

from mossart_opt.problem import Floats
from mossart_opt.reference.proof.cones import Cones, Mask
from mossart_opt.reference.proof.program import assemble

_STEPS = 8
#: After this many damped steps, a cone that still blocks the way is taken to be forced to 0.
_PATIENCE = 2
#: A step is taken only if this multiple of it stays inside too.
_MARGIN = 1.25
_MOST_PIVOTED = 2500


@dataclass(frozen=True, eq=False)
class System:
    """The points v with ``matrix @ v = target`` that lie in the cones.

    Attributes
    ----------
    matrix : (k, N) sparse array
    target : (k,) array
    free : array
        The first entries of v are free, and these are their typical sizes.
    cones : tuple of Cones
        Their rows count from ``offset``. An entry that is neither free nor in a cone is 0.
    """

    matrix: sparse.csr_array
    target: Floats
    free: Floats
    cones: tuple[Cones, ...]
    offset: int

    def residual(self, point: Floats) -> Floats:
        """Return by how much the point misses each equation."""
        return np.asarray(self.target - self.matrix @ point)

    def blocked(self, point: Floats) -> list[Mask]:
        """Return, for each batch, the cones in which the point is neither inside nor 0."""
        parts = [point[self.offset + batch.rows] for batch in self.cones]
        return [
            ~batch.inside(part) & part.any(axis=1)
            for batch, part in zip(self.cones, parts, strict=True)
        ]

    def inside(self, point: Floats) -> bool:
        """Return whether the point seems to lie in every cone."""
        return not any(mask.any() for mask in self.blocked(point))


@dataclass(frozen=True, eq=False)
class Repaired:
    """A point in the cones that meets its equations up to rounding, if they can be met.

    Attributes
    ----------
    point : (N,) array
    room : (N,) array
        About how far each entry can move. It is 0 where an entry must stay at 0.
    correction : callable
        Returns the least step that removes a residual.
    """

    point: Floats
    room: Floats
    correction: Callable[[Floats], Floats]


def repair(system: System, point: Floats, vanishing: Mask) -> Repaired | None:
    """Take damped Newton steps in the local metric of the cones (Dikin, 1967).

    Where the equations leave a cone no interior, its part of the point tends to 0, and is set to 0.
    ``vanishing`` marks the rows of the cones in which that is plausible.
    """
    places = [system.offset + batch.rows for batch in system.cones]
    for step in range(_STEPS):
        if not system.inside(point):  # on the boundary, rounding can take even a short step out
            return None
        live = [rows[point[rows].any(axis=1)] for rows in places]
        parts = [
            (rows, batch.directions(point[rows]))
            for batch, rows in zip(system.cones, live, strict=True)
            if len(rows)
        ]
        directions = assemble(system.free, parts, len(point))
        if (correction := _least_change(system.matrix, directions)) is None:
            return None
        change = correction(system.residual(point))
        if not np.isfinite(change).all():
            return None
        blocked = system.blocked(point + _MARGIN * change)
        if not any(mask.any() for mask in blocked):
            return Repaired(point + change, abs(directions).sum(axis=1), correction)

        length = 1.0
        while length > 1e-9 and not system.inside(point + _MARGIN * length * change):
            length *= 0.6
        target, point = point + change, point + length * change * (length > 1e-9)
        if step + 1 >= _PATIENCE:
            for batch, places_of_batch, mask in zip(system.cones, places, blocked, strict=True):
                rows = places_of_batch[mask]
                small = vanishing[rows[:, 0] - system.offset]
                if step + 1 >= 2 * _PATIENCE:  # by now the steps themselves say so
                    small |= abs(target[rows]).max(axis=1) < abs(point[rows]).max(axis=1) / 2
                point[rows] = batch.collapsed(point[rows], target[rows], small)
    return None


def _least_change(
    matrix: sparse.csr_array, directions: sparse.csr_array
) -> Callable[[Floats], Floats] | None:
    """Return the map from a residual r to Ww, for the shortest w with matrix·Ww = r."""
    weighted = (matrix @ directions).tocoo()
    height, width = weighted.shape
    lengths = np.sqrt(np.bincount(weighted.row, weighted.data**2, height))
    if not np.isfinite(lengths).all():
        return None
    lengths[lengths == 0] = np.inf
    values, rows = weighted.data / lengths[weighted.row], width + weighted.row
    every = np.arange(width + height)
    # The augmented system has the condition of the matrix, where normal equations would square it.
    # Only pivoting keeps that advantage, but on a large system it can fill the factors.
    pivoting = len(every) <= _MOST_PIVOTED
    top, bottom = (1e-14, 1e-14) if pivoting else (1.0, 1e-13)
    entries = np.r_[values, values, np.where(every < width, top, -bottom)]
    places = np.r_[rows, weighted.col, every], np.r_[weighted.col, rows, every]
    augmented = sparse.csc_array((entries, places))
    try:
        factor = splu(augmented) if pivoting else qdldl.Solver(sparse.csc_matrix(augmented))
    except (RuntimeError, ValueError):  # singular
        return None

    def correction(residual: Floats) -> Floats:
        step = np.zeros(directions.shape[0])
        for _ in range(2 if pivoting else 6):  # iterative refinement
            right = np.concatenate([np.zeros(width), (residual - matrix @ step) / lengths])
            step += directions @ factor.solve(right)[:width]
        return step

    return correction
