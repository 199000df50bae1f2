"""Enclosing an exact solution of a system near a repaired point. Every proof rests on this file.

The residual is computed without rounding, and removed by elimination over the rationals, so that
equations which follow from others are recognised exactly. The solution is then put together in ball
arithmetic, and each ball is held to its cone.
"""

from collections import defaultdict
from typing import TypeAlias

import numpy as np
import scipy.linalg
from flint import arb, ctx, fmpq, fmpq_mat
from scipy import sparse

from mossart_opt.problem import Floats
from mossart_opt.reference.proof.cones import Balls, as_balls
from mossart_opt.reference.proof.repair import Repaired, System

#: Bits for ball arithmetic.
PRECISION = 192
#: With this many bits, sums of products of floats are exact. Short numbers cost no more for it.
_EXACT_PRECISION = 8192
#: The most equations that may be left for dense elimination, whose time is cubic.
MOST_COUPLED = 400
MOST_NONZEROS = 2_000_000

#: An equation's coefficients, by column. A float is exact too, and is converted only when used.
Equation: TypeAlias = dict[int, float | fmpq]


class TooLargeError(Exception):
    """The system is past the size for which exact arithmetic is quick."""


def enclose(system: System, repaired: Repaired) -> Balls | None:
    """Return balls that hold a point of the system, or None if none is found near this one."""
    if system.matrix.nnz > MOST_NONZEROS:
        raise TooLargeError
    movable = repaired.room > 0
    with ctx.workprec(_EXACT_PRECISION):
        coefficients, point = as_balls(system.matrix.data), as_balls(repaired.point)
        residual = as_balls(system.target) - product(system.matrix, point, coefficients)
        # One more correction leaves so little that it hardly matters which entries absorb it.
        step = repaired.correction(residual.astype(np.float64))
        if not np.isfinite(step).all():
            return None
        step = as_balls(np.where(movable, step, 0.0))
        point, residual = point + step, residual - product(system.matrix, step, coefficients)
    if not all(ball.is_exact() for ball in residual):
        return None
    with ctx.workprec(PRECISION):
        solved = _solve(system.matrix, [ball.fmpq() for ball in residual], repaired.room)
        if solved is None:
            return None
        for column, value in solved.items():
            point[column] += value
        inside = all(batch.contains(point[system.offset + batch.rows]) for batch in system.cones)
        rest = np.ones(len(point), dtype=bool)
        rest[: len(system.free)] = False
        for batch in system.cones:
            rest[system.offset + batch.rows] = False
    return point if inside and all(ball.is_zero() for ball in point[rest]) else None


def product(matrix: sparse.csr_array, vector: Balls, coefficients: Balls | None = None) -> Balls:
    """Return ``matrix @ vector`` in ball arithmetic, given the non-zeros as balls if at hand."""
    coefficients = as_balls(matrix.data) if coefficients is None else coefficients
    result = np.full(matrix.shape[0], arb(0), dtype=object)
    if (filled := np.diff(matrix.indptr) > 0).any():
        terms = coefficients * vector[matrix.indices]
        result[filled] = np.add.reduceat(terms, matrix.indptr[:-1][filled])
    return result


def rational(value: float | fmpq) -> fmpq:
    """Return a float as the fraction that it is."""
    return fmpq(*value.as_integer_ratio()) if isinstance(value, float) else value


def _solve(matrix: sparse.csr_array, right: list[fmpq], room: Floats) -> dict[int, arb] | None:
    """Enclose the non-zeros of a solution of ``matrix @ step = right`` that is 0 without room."""
    equations: dict[int, Equation] = {row: {} for row in range(matrix.shape[0])}
    users: dict[int, set[int]] = defaultdict(set)
    entries = matrix.tocoo()
    kept = (room[entries.col] > 0) & (entries.data != 0)
    parts = (part[kept].tolist() for part in (entries.row, entries.col, entries.data))
    for row, column, value in zip(*parts, strict=True):
        equations[row][column] = value
        users[column].add(row)

    pivots = _eliminate_sparse(equations, users, right, room)
    step = _solve_dense(equations, right, room)
    if step is not None:
        for row, column, equation in reversed(pivots):
            known = sum(arb(value) * step[k] for k, value in equation.items() if k in step)
            step[column] = (arb(right[row]) - known) / arb(equation[column])
    return step


def _eliminate_sparse(
    equations: dict[int, Equation], users: dict[int, set[int]], right: list[fmpq], room: Floats
) -> list[tuple[int, int, Equation]]:
    """Remove and return the equations with one column, or with one that at most two of them use.

    This causes no fill, and leaves little or nothing of most of CVXPY's programs.
    """
    # The columns that are in one equation, and those in two, with the roomiest last.
    waiting: dict[int, list[int]] = {1: [], 2: []}
    for column in np.argsort(room).tolist():
        waiting.get(len(users[column]), []).append(column)
    alone = [next(iter(equation)) for equation in equations.values() if len(equation) == 1]
    pivots = []
    while queue := alone or waiting[1] or waiting[2]:
        if not users[column := queue.pop()]:
            continue
        row, *others = sorted(users[column], key=lambda user: len(equations[user]))
        pivot = equations.pop(row)
        pivots.append((row, column, pivot))
        for other in others:
            equation = equations[other]
            factor = rational(equation[column]) / rational(pivot[column])
            right[other] -= factor * right[row]
            for k, value in pivot.items():
                equation[k] = rational(equation.get(k, 0.0)) - factor * rational(value)
                users[k].add(other)
                if not equation[k]:
                    del equation[k]
                    users[k].remove(other)
            if len(equation) == 1:
                alone += equation
        for k in pivot:
            users[k].remove(row)
            if len(users[k]) in waiting:
                waiting[len(users[k])].append(k)
    return pivots


def _solve_dense(
    equations: dict[int, Equation], right: list[fmpq], room: Floats
) -> dict[int, arb] | None:
    """Solve by exact row reduction, on the columns that pivoted QR finds best."""
    if any(right[row] for row, equation in equations.items() if not equation):
        return None
    rows = [row for row, equation in equations.items() if equation]
    if not rows:
        return {}
    if len(rows) > MOST_COUPLED:
        raise TooLargeError
    columns = np.array(sorted({column for row in rows for column in equations[row]}))
    weighted = np.zeros((len(rows), len(columns)))
    for floats, row in zip(weighted, rows, strict=True):
        floats[columns.searchsorted(list(equations[row]))] = list(
            map(float, equations[row].values())
        )
    weighted *= room[columns]
    weighted /= abs(weighted).max(axis=1, keepdims=True)
    order = scipy.linalg.qr(weighted, mode="r", pivoting=True, check_finite=False)[1]
    basis = columns[order[: len(rows)]].tolist()

    table = [[*(rational(equations[row].get(k, 0.0)) for k in basis), right[row]] for row in rows]
    reduced, rank = fmpq_mat(table).rref()
    step, lead = {}, 0
    for line in range(rank):
        while not reduced[line, lead]:
            lead += 1
        if lead == len(basis):  # the equation 0 = 1
            return None
        step[basis[lead]] = arb(reduced[line, len(basis)])
    return step
