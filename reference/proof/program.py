"""A CVXPY problem in conic form, and the way back from its vectors to the problem's own terms."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import qdldl
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC
from cvxpy.reductions.solvers.utilities import extract_dual_value, get_dual_values
from flint import fmpq, fmpq_mat
from scipy import sparse

from mossart_opt.problem import Floats, Indices, InputError, check_memory
from mossart_opt.reference.proof.cones import (
    Blocks,
    Cones,
    Exponential,
    Orthant,
    Power,
    Semidefinite,
    as_balls,
    proved_semidefinite,
)

#: Shares of its own diagonal that may be added to P to prove it positive semidefinite.
_SHIFTS = (0.0, 2.0**-48, 2.0**-42, 2.0**-36)
#: A dense block of P with more rows than this is factored in float64 only.
_MOST_PROVED_ROWS = 600
_NAME = "MOSSART"


@dataclass(frozen=True, eq=False)
class ConicProgram:
    """Minimise ½xᵀPx + cᵀx + offset, subject to b − Ax ∈ K.

    Attributes
    ----------
    P, A : (n, n) and (m, n) sparse arrays
    c, b : (n,) and (m,) arrays
    offset : float
    equalities : int
        The first rows of K are this many zeros.
    cones : tuple of Cones
        The rest of K.
    unpack : callable
        Turns x and the multipliers y into CVXPY's values of the variables and of the constraints'
        multipliers, by their ids.
    """

    P: sparse.csr_array
    c: Floats
    offset: float
    A: sparse.csr_array
    b: Floats
    equalities: int
    cones: tuple[Cones, ...]
    unpack: Callable[[Floats, Floats], Solution] = field(repr=False)

    def objective(self, x: Floats) -> float:
        """Return the objective, in floating point."""
        return float(x @ (self.P @ x / 2 + self.c) + self.offset)

    def terms(self, x: Floats, y: Floats) -> float:
        """Return about how far the optimum moves, to first order, if x and b move by their size."""
        slopes = abs(self.P @ x) + 1e-8 * abs(self.P) @ abs(x) + abs(self.c) + abs(y) @ abs(self.A)
        return float(abs(x) @ slopes + abs(y) @ abs(self.b))

    def values(self, x: Floats) -> dict[int, Any]:
        """Return the problem's variables at x, by their ids, as dense arrays."""
        found = self.unpack(x, 0 * self.b).primal_vars
        return {
            key: v.toarray() if sparse.issparse(v) else np.asarray(v) for key, v in found.items()
        }

    @cached_property
    def dual_cones(self) -> tuple[Cones, ...]:
        """The rest of K*, whose first rows are free."""
        return tuple(replace(batch, dual=True) for batch in self.cones)

    def without_objective(self) -> "ConicProgram":
        """Return the problem of finding any feasible point."""
        return replace(self, P=sparse.csr_array(self.P.shape), c=0 * self.c, offset=0.0)

    def convexified(self) -> tuple["ConicProgram", float, bool]:
        """Return the program with a positive semidefinite P, the shift taken, and if it is proved.

        A Gram matrix in floating point often has eigenvalues just below 0, which CVXPY accepts.
        The shift is the share of its diagonal that was added to P, or ∞ if P is indefinite.
        """
        diagonal = self.P.diagonal()
        if (diagonal < 0).any():
            return self, math.inf, True
        if self.P.nnz == np.count_nonzero(diagonal) or _diagonally_dominant(self.P):
            return self, 0.0, True
        _, labels = sparse.csgraph.connected_components(self.P, directed=False)
        coupled = np.bincount(labels)[labels] > 1
        blocks = [np.flatnonzero(labels == label) for label in np.unique(labels[coupled])]
        proved = max(map(len, blocks)) <= _MOST_PROVED_ROWS
        for shift in _SHIFTS:
            P = sparse.csr_array(self.P + sparse.diags_array(shift * diagonal * coupled))
            parts = (P[rows][:, rows] for rows in blocks)
            if all(
                _semidefinite(part.toarray(), not shift) if proved else _factors(part)
                for part in parts
            ):
                return replace(self, P=P), shift, proved
        return self, math.inf, True


def _diagonally_dominant(matrix: sparse.csr_array) -> bool:
    """Return whether no row's other entries outweigh its diagonal. `fsum` gets the sign right."""
    rows = np.split(abs(matrix.data), matrix.indptr[1:-1])
    return all(
        math.fsum([-2 * d, *row]) <= 0 for d, row in zip(matrix.diagonal(), rows, strict=True)
    )


def _factors(matrix: sparse.csr_array) -> bool:
    """Return whether a large sparse matrix has positive pivots, in floating point."""
    try:
        return bool((qdldl.Solver(sparse.csc_matrix(matrix)).factors()[1] > 0).all())
    except (RuntimeError, ValueError):  # a pivot of 0
        return False


def _semidefinite(matrix: Floats, allow_singular: bool) -> bool:
    balls = as_balls(matrix)
    if proved_semidefinite(balls):
        return True
    if not allow_singular or len(matrix) > 120:
        return False
    # The eigenvalues are real, so none is negative if the characteristic polynomial alternates.
    exact = fmpq_mat(
        [[fmpq(*entry.as_integer_ratio()) for entry in row] for row in matrix.tolist()]
    )
    return all(coefficient >= 0 for coefficient in (-exact).charpoly().coeffs())


class _Exporter(CLARABEL):  # type: ignore[misc]
    """Has CVXPY lay a problem out as for Clarabel, but with no factor √2, which would round."""

    PSD_SQRT2_SCALING = False

    def name(self) -> str:
        return _NAME

    def invert(self, solution: tuple[Floats, Floats], inverse_data: Any) -> Solution:
        x, y = solution
        constraints = inverse_data[self.EQ_CONSTR] + inverse_data[self.NEQ_CONSTR]
        multipliers = get_dual_values(y, extract_dual_value, constraints)
        return Solution(cp.OPTIMAL, 0.0, {inverse_data[self.VAR_ID]: x}, multipliers, {})


def check_problem(problem: object) -> cp.Problem:
    """Return a convex problem with all its data, or refuse it with the reason."""
    if not isinstance(problem, cp.Problem):
        raise InputError(f"A cvxpy.Problem is needed, not {problem!r:.80}.")
    if problem.is_mixed_integer() or any(isinstance(c, cp.FiniteSet) for c in problem.constraints):
        raise InputError(
            "The problem has an integer or boolean variable, so no convex bound decides it. "
            "Pass its continuous relaxation."
        )
    if not problem.is_dcp():
        parts = [problem.objective, *problem.constraints]
        raise InputError(
            f"The problem is not convex by CVXPY's rules (DCP), because of "
            f"{next(part for part in parts if not part.is_dcp())!s:.200}. Restate that part."
        )
    if unset := [p.name() for p in problem.parameters() if p.value is None]:
        raise InputError(f"The parameter {unset[0]} has no value. Set it first.")
    return problem


def conic_form(problem: cp.Problem) -> ConicProgram:
    """Return the conic form of a checked problem. That of a maximisation is negated."""
    data, chain, inverse = _compiled(problem)
    A, b, c, dims = sparse.csr_array(data["A"]), np.array(data["b"]), data["c"], data["dims"]
    P = sparse.csr_array(data.get("P", (len(c), len(c))), dtype=np.float64)
    offset, linear = float(inverse[-1]["offset"]), dims.zero + dims.nonneg
    for side in dims.psd:
        job = f"A semidefinite cone of {side:,} × {side:,}"
        check_memory(25.0 * side**4, job, "Bound a smaller problem.")

    # A bound of +∞ says nothing, and one of −∞ becomes 0 ≤ −1.
    infinite = np.isinf(b) & (np.arange(len(b)) < linear)
    A.data[np.repeat(infinite, np.diff(A.indptr))] = 0.0
    b[infinite] = np.where((b > 0) & (np.arange(len(b)) >= dims.zero), 0.0, -1.0)[infinite]
    if not all(np.isfinite(part).all() for part in (A.data, P.data, b, c, offset)):
        raise InputError("The problem's data hold NaN, or an infinity that is not a bound.")
    A.eliminate_zeros()
    P = P if (P != P.T).nnz == 0 else sparse.csr_array((P + P.T) / 2)
    P.eliminate_zeros()

    needed = (np.diff(A.indptr) > 0) | (b < 0)
    needed[: dims.zero] |= b[: dims.zero] > 0
    needed[linear:] = True
    starts = linear + np.cumsum([0, *dims.soc], dtype=np.intp)[:-1]
    rotated = _rotated(A, b, starts, np.array(dims.soc, dtype=np.intp))
    change = _change_of_rows(needed, starts[rotated])
    if change is not None:
        A, b = sparse.csr_array(change @ A), change @ b
        A.eliminate_zeros()

    def unpack(x: Floats, y: Floats) -> Solution:
        return chain.invert((x, y if change is None else change.T @ y), inverse)

    equalities = int(needed[: dims.zero].sum())
    cones = _batches(dims, equalities, int(needed[:linear].sum()), rotated)
    return ConicProgram(P, np.asarray(c), offset, A, b, equalities, cones, unpack)


def _compiled(problem: cp.Problem) -> Any:
    """Return CVXPY's problem data, with the problem and its variables left as they were."""
    # A copy takes the cache. Its extra variable lets a problem of constants compile too.
    anchor = [] if problem.variables() else [cp.Variable() == 0]
    copy = cp.Problem(problem.objective, [*problem.constraints, *anchor])
    with warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        for variable in problem.variables():  # CVXPY would work out starting values from these
            undo.callback(variable.save_value, variable.value)
            variable.save_value(None)
        # The atom `perspective` looks the solver up again, by its name.
        exporter = SOLVER_MAP_CONIC[_NAME] = _Exporter()
        undo.callback(SOLVER_MAP_CONIC.pop, _NAME, None)
        try:
            return copy.get_problem_data(exporter, ignore_dpp=True)
        except (ValueError, NotImplementedError, cp.SolverError) as error:
            raise InputError(f"CVXPY cannot put the problem in conic form: {error}") from error


def _rotated(A: sparse.csr_array, b: Floats, starts: Indices, sizes: Indices) -> Any:
    """Return which second-order cones are CVXPY's way to write uv ≥ ‖w‖², without rounding.

    Their first rows are u + v and u − v. Written apart, u and v can each have a scale.
    """
    chosen = sizes > 2
    if chosen.any():
        first = starts[chosen]
        alike = abs(abs(A[first]) - abs(A[first + 1])).sum(axis=1) == 0
        one, two = b[first], b[first + 1]
        exact = [((one + z) - one == z) & ((one + z) - z == one) for z in (two, -two)]
        chosen[chosen] = alike & exact[0] & exact[1]
    return chosen


def _change_of_rows(needed: Any, rotated: Indices) -> sparse.csr_array | None:
    """Return the map that drops rows and takes the sum and difference of others, if any."""
    if needed.all() and not len(rotated):
        return None
    diagonal = np.ones(len(needed))
    diagonal[rotated + 1] = -1.0
    every = np.arange(len(needed))
    places = np.r_[every, rotated, rotated + 1], np.r_[every, rotated + 1, rotated]
    return sparse.csr_array((np.r_[diagonal, np.ones(2 * len(rotated))], places))[needed]


def _batches(dims: Any, equalities: int, linear: int, rotated: Any) -> tuple[Cones, ...]:
    """Group the cones, which CVXPY lists in this order, by kind and size."""
    listed: list[tuple[Any, ...]] = [
        *((Power, n, (0.5, 0.5) if r else (1.0,)) for n, r in zip(dims.soc, rotated, strict=True)),
        *((Semidefinite, side * (side + 1) // 2) for side in dims.psd),
        *[(Exponential, 3)] * dims.exp,
        *((Power, 3, (float(alpha), 1 - float(alpha))) for alpha in dims.p3d),
        *((Power, len(alpha) + 1, tuple(map(float, alpha))) for alpha in dims.pnd),
    ]
    starts: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    row = linear
    if linear > equalities:
        starts[Orthant, 1] = list(range(equalities, linear))
    for key in listed:
        starts[key].append(row)
        row += key[1]
    return tuple(
        kind(np.add.outer(first, np.arange(size)), False, *alpha)
        for (kind, size, *alpha), first in starts.items()
    )


def assemble(
    diagonal: Floats, batches: Iterable[tuple[Indices, Blocks]], height: int
) -> sparse.csr_array:
    """Return a matrix with ``diagonal`` at its top left, and each block in columns of its own.

    Each batch comes as the rows of its cones, of shape (count, size), and their blocks.
    """
    width = len(diagonal)
    rows, columns, values = [np.arange(width)], [np.arange(width)], [diagonal]
    for places, blocks in batches:
        each = blocks.columns.max() + 1
        rows.append(places[:, blocks.rows].ravel())
        columns.append(np.add.outer(width + each * np.arange(len(places)), blocks.columns).ravel())
        values.append(blocks.values.ravel())
        width += each * len(places)
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return sparse.csr_array(entries, shape=(height, width))
