"""What proves what, for the program min ½xᵀPx + cᵀx + offset with b − Ax ∈ K and P ⪰ 0.

| A point with                        | Proves                                           |
| ----------------------------------- | ------------------------------------------------ |
| Ax + s = b, s ∈ K                   | the upper bound ½xᵀPx + cᵀx + offset             |
| Pz + Aᵀy = −c, y ∈ K*               | the lower bound −½zᵀPz − bᵀy + offset            |
| Aᵀy = 0, y ∈ K*, bᵀy < 0            | that no point is feasible                        |
| Px = 0, Ax + s = 0, s ∈ K, cᵀx < 0  | that the objective falls without end, if one is  |
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from flint import arb, ctx
from scipy import sparse

from mossart_opt.problem import Floats
from mossart_opt.reference.proof.approximation import Approximation
from mossart_opt.reference.proof.cones import Balls, Mask, as_balls
from mossart_opt.reference.proof.exact import PRECISION, TooLargeError, enclose, product
from mossart_opt.reference.proof.program import ConicProgram
from mossart_opt.reference.proof.repair import System, repair

#: A float64 bound holds if the true solution is at most this many times the size of the one found.
REACH = 1000.0
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Bound:
    """A value that a point proves, or nearly proves.

    Attributes
    ----------
    value : float
        It is an upper bound. A lower bound is stored negated, so that less is better for both.
    point : (n + m,) array
    basis : {"exact", "too large", "ill-posed"}
        Unless it is "exact", the point meets its equations only in float64, and the value includes
        a charge for that. The basis then says why no exact point was found.
    """

    value: float
    point: Floats
    basis: Literal["exact", "too large", "ill-posed"]


Finder: TypeAlias = Callable[[ConicProgram, Approximation, float], Bound | None]


def upper_bound(program: ConicProgram, found: Approximation, inward: float) -> Bound | None:
    """Return the objective of a feasible point. ``inward`` is about what the step inside costs."""
    system, start = _primal(program, found, inward, _with_slacks(program.A), program.b)
    gains = np.r_[program.c, 0 * program.b]
    return _bound(system, start, found.small_s, program.P, gains, program.offset, _prices(found))


def lower_bound(program: ConicProgram, found: Approximation, inward: float) -> Bound | None:
    """Return the negated objective of a feasible dual point."""
    system, start = _dual(program, found, inward, program.P, -program.c)
    gains, sizes = np.r_[0 * program.c, program.b], system.free[: len(program.c)]
    return _bound(system, start, ~found.small_s, program.P, gains, -program.offset, sizes)


def infeasibility(program: ConicProgram, found: Approximation, inward: float) -> Bound | None:
    """Return bᵀy for a ray of the dual, which proves infeasibility if it is negative."""
    nothing = sparse.csr_array(program.P.shape)
    system, start = _dual(program, found, inward, nothing, 0 * program.c)
    gains = np.r_[0 * program.c, program.b]
    return _bound(system, start, ~found.small_s, nothing, gains, 0.0, found.units.variables)


def descent(program: ConicProgram, found: Approximation, inward: float) -> Bound | None:
    """Return cᵀx for a ray of the primal, along which the objective falls if that is negative."""
    m, n = program.A.shape
    flat = sparse.hstack([program.P, sparse.csr_array((n, m))])
    matrix = sparse.vstack([_with_slacks(program.A), flat], format="csr")
    system, start = _primal(program, found, inward, matrix, np.zeros(m + n))
    sizes = np.r_[found.units.objective / found.units.rows, found.units.variables]
    gains = np.r_[program.c, 0 * program.b]
    return _bound(system, start, found.small_s, sparse.csr_array((n, n)), gains, 0.0, sizes)


def _with_slacks(A: sparse.csr_array) -> sparse.csr_array:
    return sparse.hstack([A, sparse.eye_array(A.shape[0], format="csr")], format="csr")


def _prices(found: Approximation) -> Floats:
    return np.asarray(np.maximum(abs(found.y), found.units.objective / found.units.rows))


def _primal(
    program: ConicProgram,
    found: Approximation,
    inward: float,
    matrix: sparse.csr_array,
    target: Floats,
) -> tuple[System, Floats]:
    free = np.maximum(abs(found.x), found.units.variables)
    system = System(matrix, target, free, program.cones, len(free))
    return system, np.r_[found.x, found.s + inward * found.inward_s]


def _dual(
    program: ConicProgram, found: Approximation, inward: float, P: sparse.csr_array, target: Floats
) -> tuple[System, Floats]:
    matrix = sparse.hstack([P, sparse.csr_array(program.A.T)], format="csr")
    sizes = np.maximum(abs(found.x), found.units.variables)
    free = np.r_[sizes, _prices(found)[: program.equalities]]
    system = System(matrix, target, free, program.dual_cones, len(sizes))
    return system, np.r_[found.x, found.y + inward * found.inward_y]


def _bound(
    system: System,
    start: Floats,
    vanishing: Mask,
    P: sparse.csr_array,
    gains: Floats,
    offset: float,
    prices: Floats,
) -> Bound | None:
    """Bound ½uᵀPu + ⟨gains, v⟩ + offset from above, at a point v = (u, ...) of the system.

    ``prices`` are the typical sizes of the equations' multipliers.
    """
    if (repaired := repair(system, start, vanishing)) is None:
        return None
    n, point = P.shape[0], repaired.point
    basis: Literal["too large", "ill-posed"] = "ill-posed"
    try:
        if (balls := enclose(system, repaired)) is not None:
            return Bound(_ceiling(P, gains, offset, balls), point, "exact")
    except TooLargeError:
        basis = "too large"
    terms = abs(system.matrix) @ abs(point) + abs(system.target)
    missed = abs(system.residual(point)) + _EPSILON * terms
    parts = np.r_[point[:n] * (P @ point[:n]) / 2, gains * point, offset]
    charge = REACH * (missed @ prices + _EPSILON * abs(parts).sum())
    return Bound(float(parts.sum() + charge), point, basis)


def _ceiling(P: sparse.csr_array, gains: Floats, offset: float, point: Balls) -> float:
    with ctx.workprec(PRECISION):
        head, (used,) = point[: P.shape[0]], np.nonzero(gains)
        value = arb(offset) + head @ product(P, head) / 2 + as_balls(gains[used]) @ point[used]
        nearest = float(value.upper())
        return nearest if arb(nearest) >= value else math.nextafter(nearest, math.inf)
