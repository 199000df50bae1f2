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
from dataclasses import dataclass, replace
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
    misses, relative_miss : array, float
        By how much it misses each equation, and the worst of those as a share of its terms.
    """

    value: float
    point: Floats
    basis: Literal["exact", "too large", "ill-posed"]
    misses: Floats | float = 0.0
    relative_miss: float = 0.0


Finder: TypeAlias = Callable[[ConicProgram, Approximation, float], list[Bound]]


def upper_bound(program: ConicProgram, found: Approximation, inward: float) -> list[Bound]:
    """Return the objective of a feasible point.

    ``inward`` is about what the step inside may cost. At 0, what tends to 0 is set to 0 instead.
    """
    system, start = _primal(program, found, inward, _with_slacks(program.A), program.b)
    gains = np.r_[program.c, 0 * program.b]
    return _bound(system, start, found.small_s, program.P, gains, program.offset, _prices(found))


def lower_bound(program: ConicProgram, found: Approximation, inward: float) -> list[Bound]:
    """Return the negated objective of a feasible dual point."""
    system, start = _dual(program, found, inward, program.P, -program.c)
    gains, sizes = np.r_[0 * program.c, program.b], system.free[: len(program.c)]
    return _bound(system, start, ~found.small_s, program.P, gains, -program.offset, sizes)


def infeasibility(program: ConicProgram, found: Approximation, inward: float) -> list[Bound]:
    """Return bᵀy for a ray of the dual, which proves infeasibility if it is negative."""
    nothing = sparse.csr_array(program.P.shape)
    system, start = _dual(program, found, inward, nothing, 0 * program.c)
    gains = np.r_[0 * program.c, program.b]
    return _bound(system, start, ~found.small_s, nothing, gains, 0.0, found.units.variables)


def descent(program: ConicProgram, found: Approximation, inward: float) -> list[Bound]:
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
    return system, np.r_[
        found.x, found.s + inward * found.inward_s if inward else found.s * ~found.small_s
    ]


def _dual(
    program: ConicProgram, found: Approximation, inward: float, P: sparse.csr_array, target: Floats
) -> tuple[System, Floats]:
    matrix = sparse.hstack([P, sparse.csr_array(program.A.T)], format="csr")
    sizes = np.maximum(abs(found.x), found.units.variables)
    free = np.r_[sizes, _prices(found)[: program.equalities]]
    system = System(matrix, target, free, program.dual_cones, len(sizes))
    settled = found.small_s | (np.arange(len(found.y)) < program.equalities)
    return system, np.r_[
        found.x, found.y + inward * found.inward_y if inward else found.y * settled
    ]


def _bound(
    system: System,
    start: Floats,
    vanishing: Mask,
    P: sparse.csr_array,
    gains: Floats,
    offset: float,
    prices: Floats,
) -> list[Bound]:
    """Bound ½uᵀPu + ⟨gains, v⟩ + offset from above, at a point v = (u, ...) of the system.

    ``prices`` are the typical sizes of the equations' multipliers.
    """
    n, repaired = P.shape[0], repair(system, start, vanishing)

    def in_float64(point: Floats) -> Bound:
        terms = abs(system.matrix) @ abs(point) + abs(system.target)
        missed = abs(system.residual(point)) + _EPSILON * terms
        parts = np.r_[point[:n] * (P @ point[:n]) / 2, gains * point, offset]
        charge = REACH * (missed @ prices + _EPSILON * abs(parts).sum())
        # Terms that should be 0 are measured against the typical ones.
        least = 1e-3 * abs(system.matrix)[:, : len(system.free)] @ system.free
        worst = float(
            np.max(np.divide(missed, terms + least, where=missed > 0, out=0 * missed), initial=0)
        )
        return Bound(float(parts.sum() + charge), point, "ill-posed", missed, worst)

    def best_in_float64() -> list[Bound]:
        points = [start] * system.inside(start) + ([repaired.point] if repaired else [])
        return sorted(map(in_float64, points), key=lambda bound: bound.value)[:1]

    try:
        balls = enclose(system, repaired) if repaired else None
    except TooLargeError:
        return [replace(bound, basis="too large") for bound in best_in_float64()]
    if repaired is None or balls is None:
        return best_in_float64()
    exact = Bound(_ceiling(P, gains, offset, balls), repaired.point, "exact")
    # Near a lower rank, the exact point can lie far from the solver's.
    reached = start[:n] @ (P @ start[:n]) / 2 + gains @ start + offset
    return [exact] if exact.value <= reached + 1e-6 * abs(reached) else [exact, *best_in_float64()]


def _ceiling(P: sparse.csr_array, gains: Floats, offset: float, point: Balls) -> float:
    with ctx.workprec(PRECISION):
        head, (used,) = point[: P.shape[0]], np.nonzero(gains)
        value = arb(offset) + head @ product(P, head) / 2 + as_balls(gains[used]) @ point[used]
        nearest = float(value.upper())
        return nearest if arb(nearest) >= value else math.nextafter(nearest, math.inf)
