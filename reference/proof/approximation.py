"""Clarabel's opinion of a conic program, which is only a starting point for a proof."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import clarabel
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mossart_opt.problem import Floats
from mossart_opt.reference.proof.cones import Blocks
from mossart_opt.reference.proof.program import ConicProgram, assemble
from mossart_opt.reference.proof.scaling import Units

_TOLERANCE = 1e-10
_RESCALINGS, _RECENTRINGS = 2, 2
_RAY_NOISE = 1e-5


@dataclass(frozen=True, eq=False)
class Approximation:
    """A point x (n,), its slack s (m,) and multipliers y (m,), in the program's own units.

    Attributes
    ----------
    claim : {"solution", "infeasible", "unbounded"}
        Under "infeasible", y is a ray of the dual; under "unbounded", (x, s) is one of the primal.
    inward_s, inward_y : (m,) arrays
        Directions into the cones and into their duals. A whole step along either would change the
        objective by about one of its units.
    small_s : (m,) array of bool
        Whether, of a cone's complementary pair, it is the slack that tends to 0.
    """

    claim: Literal["solution", "infeasible", "unbounded"]
    units: Units
    x: Floats
    s: Floats
    y: Floats
    inward_s: Floats
    inward_y: Floats
    small_s: np.typing.NDArray[np.bool_]


def approximations(program: ConicProgram, units: Units) -> Iterator[Approximation]:
    """Solve from each of three choices of units, and then from the first solution as the origin."""
    origin = None
    for scaled in (units, units.enlarged(program), Units.of_ones(program)):
        for found in _rescaled(program, scaled):
            origin = found.x if origin is None and found.claim == "solution" else origin
            yield found
    if origin is None:
        return
    for _ in range(_RECENTRINGS):
        # Data with a large offset differ only in digits that the solver does not resolve.
        with np.errstate(all="ignore"):
            b = program.b - program.A @ origin
            moved = replace(program, b=b, c=program.c + program.P @ origin)
            moved = replace(moved, offset=program.objective(origin))
            solid = abs(b) > 1e-13 * (abs(program.A) @ abs(origin))
            scaled = Units.of_data(replace(moved, b=b * solid)).enlarged(moved)
        centre = origin
        for found in _rescaled(moved, scaled):
            if found.claim == "solution":
                origin = centre + found.x
                yield replace(found, x=origin)


def _rescaled(program: ConicProgram, units: Units) -> Iterator[Approximation]:
    """Solve in the given units, and again in those that each solution suggests."""
    for _ in range(1 + _RESCALINGS):
        with np.errstate(all="ignore"):
            found = approximate(program, units)
        if found is None:
            return
        yield found
        if found.claim != "solution":
            return
        with np.errstate(all="ignore"):
            units = units.adjusted(program, found.x, found.s, found.y)


def approximate(program: ConicProgram, units: Units) -> Approximation | None:
    """Solve in the given units, or return None if the solver breaks down."""
    m, equalities = len(program.b), program.equalities
    # The transpose of the map from our rows to the solver's, which lists them batch by batch.
    maps = [(batch.rows, batch.to_solver(1 / units.rows[batch.rows])) for batch in program.cones]
    transposed = [(rows, Blocks(part.columns, part.rows, part.values)) for rows, part in maps]
    back = assemble(1 / units.rows[:equalities], transposed, m)
    A, P = sparse.csr_array(back.T @ program.A), sparse.triu(program.P, format="coo")
    A.data *= units.variables[A.indices]
    P.data = P.data * units.variables[P.row] * units.variables[P.col] / units.objective
    c, b = program.c * units.variables / units.objective, back.T @ program.b
    if not all(np.isfinite(part).all() for part in (A.data, P.data, b, c)):
        return None

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _TOLERANCE
    settings.presolve_enable = settings.chordal_decomposition_enable = False
    cones = [clarabel.ZeroConeT(equalities)]
    cones += [cone for batch in program.cones for cone in batch.solver_cones()]
    try:
        result = clarabel.DefaultSolver(P.tocsc(), c, A.tocsc(), b, cones, settings).solve()
    except BaseException as error:  # a panic in Rust is no Exception
        if type(error).__name__ != "PanicException":
            raise
        return None
    x, s, y = (np.array(part, dtype=np.float64) for part in (result.x, result.s, result.z))
    if not all(np.isfinite(part).all() for part in (x, s, y)):
        return None

    status = str(result.status)
    claim: Literal["solution", "infeasible", "unbounded"] = "solution"
    if "Infeasible" in status:
        claim = "infeasible" if "Primal" in status else "unbounded"
        length = abs(y if claim == "infeasible" else x).max()
        x, s, y = x / length, s / length, y / length
    s[:equalities] = 0.0
    inward_s, inward_y, small_s = np.zeros(m), np.zeros(m), np.zeros(m, dtype=bool)
    start, count = equalities, sum(len(batch.rows) for batch in program.cones)
    for batch in program.cones:
        rows, centre = start + np.arange(batch.rows.size).reshape(batch.rows.shape), batch.centre()
        size_s, size_y = abs(s[rows] @ centre)[:, None], abs(y[rows] @ centre)[:, None]
        inward_s[rows] = centre / (count * (1 + size_y))
        inward_y[rows] = centre / (count * (1 + size_s))
        # Only one of the pair belongs to a ray, whose largest entry is 1.
        small_s[batch.rows] = (_RAY_NOISE if claim == "infeasible" else size_s) < (
            _RAY_NOISE if claim == "unbounded" else size_y
        )
        start += batch.rows.size
    slacks = np.column_stack([s, inward_s])
    try:
        s, inward_s = splu(sparse.csc_array(back.T)).solve(slacks).T if m else slacks.T
    except RuntimeError:  # a unit has left the range of float64
        return None
    y, inward_y = units.objective * (back @ np.column_stack([y, inward_y])).T
    return Approximation(claim, units, x * units.variables, s, y, inward_s, inward_y, small_s)
