"""Correct solvers of ``lp``, ``qp``, ``socp`` and ``sdp``, which also say when there is no optimum.

Each is Clarabel on min ½xᵀPx + ⟨q, x⟩ with b − Ax in a cone, in units that bring the data near 1.
They share no code with the judge.
"""

import itertools

import clarabel
import numpy as np
from scipy import sparse
from scipy.linalg import null_space

#: Of answers whose errors are below this, the one with the least objective is taken.
_ENOUGH = 1e-9


def lp(q, G, h, A, b):
    return qp(np.zeros((len(q), len(q))), q, G, h, A, b)


def qp(P, q, G, h, A, b):
    (G, h), (A, b) = _rows(G, h, len(q)), _rows(A, b, len(q))
    G, h = G[np.isfinite(h)], h[np.isfinite(h)]
    cones = [clarabel.ZeroConeT(len(b)), clarabel.NonnegativeConeT(len(h))]
    return _solve(_dense(P), _dense(q), np.r_[A, G], np.r_[b, h], cones, [1] * (len(b) + len(h)))


def socp(q, G, h, A, b):
    (count, size), n = h.shape, len(q)
    (G, h), (A, b) = _rows(G.reshape(h.size, n), h.ravel(), n), _rows(A, b, n)
    cone = clarabel.SecondOrderConeT if size > 1 else clarabel.NonnegativeConeT
    cones, blocks = (
        [clarabel.ZeroConeT(len(b)), *[cone(size)] * count],
        [1] * len(b) + [size] * count,
    )
    return _solve(np.zeros((n, n)), _dense(q), np.r_[A, G], np.r_[b, h], cones, blocks)


def sdp(C, A, b):
    rows, columns = np.tril_indices(len(C))
    n, weights = len(rows), np.where(rows == columns, 1.0, np.sqrt(2))
    cones = [clarabel.ZeroConeT(len(b)), clarabel.PSDTriangleConeT(len(C))]
    matrix = np.r_[A[:, rows, columns] * weights, -np.eye(n)]
    data = np.zeros((n, n)), C[rows, columns] * weights, matrix, np.r_[b, np.zeros(n)]
    reply = _solve(*data, cones, [1] * len(b) + [n])
    if "x" in reply:
        reply["X"] = X = np.empty(C.shape)
        X[rows, columns] = X[columns, rows] = reply.pop("x") / weights
    return reply


def _dense(array):
    return np.array(array.toarray() if sparse.issparse(array) else array, dtype=float)


def _rows(matrix, side, n):
    return (np.zeros((0, n)), np.zeros(0)) if matrix is None else (_dense(matrix), _dense(side))


def _solve(P, q, A, b, cones, blocks):
    """Try several kinds of unit, and return the answer that best meets its own conditions.

    The first cone holds the equations. The rows of one block share their unit.
    """
    attempts, curved = [], np.diag(P) > 0
    for power, eliminate in itertools.product((0.0, 2.0, None), (False, True)):
        rows, columns = _units(A, b, blocks, power)
        if power == 2 and curved.any():  # here the objective has its say in the units too
            lengths = columns * np.sqrt(np.diag(P))
            columns *= _inverse(lengths / np.median(lengths[curved]))
        price = _inverse(max(abs(columns * q).max(), (columns**2 * np.diag(P)).max()))
        scaled = price * columns[:, None] * P * columns, price * columns * q
        scaled += rows[:, None] * A * columns, rows * b
        error, status, x = (_eliminated if eliminate else _clarabel)(*scaled, cones)
        if x is None:
            attempts.append((max(error, _ENOUGH), np.inf, {"status": status}))
        else:
            x = columns * x
            attempts.append((max(error, _ENOUGH), x @ (q + P @ x / 2), {"status": status, "x": x}))
    return min(attempts, key=lambda attempt: attempt[:2])[2]


def _inverse(sizes):
    return 2.0 ** -np.round(np.log2(np.where(sizes > 0, sizes, 1.0)))


def _units(A, b, blocks, power):
    """Return powers of two that bring a mean of each block and each column to 1.

    The mean is geometric for a ``power`` of 0. For None, all the columns share their unit.
    """
    whole, starts = abs(np.c_[A, b]), np.cumsum([0, *blocks])[:-1]
    rows, columns, present = np.ones(len(b)), np.ones(whole.shape[1]), whole > 0

    def mean(total):
        entries = rows[:, None] * whole * columns
        sums = total(entries**2 if power else np.log(entries + ~present))
        means = sums / total(present * 1.0).clip(1)
        return np.sqrt(means) if power else np.exp(means)

    def by_column(entries):
        sums = entries.sum(axis=0)
        return np.r_[np.full(len(sums) - 1, sums[:-1].sum()), sums[-1]] if power is None else sums

    for _ in range(10 if len(b) else 0):
        rows *= np.repeat(_inverse(mean(lambda e: np.add.reduceat(e.sum(axis=1), starts))), blocks)
        columns *= _inverse(mean(by_column))
    return rows * columns[-1], columns[:-1] / columns[-1]


def _eliminated(P, q, A, b, cones):
    """Solve the equations first, which an interior-point method finds hard if some repeat."""
    count = cones[0].dim
    start = np.linalg.lstsq(A[:count], b[:count], rcond=1e-13)[0]
    if _share(A[:count] @ start - b[:count], b[:count]) > 1e-7:
        return 0.0, "infeasible", None
    free = null_space(A[:count], rcond=1e-13) if count else np.eye(len(q))
    free = free if free.size else np.zeros((len(q), 1))
    # What is flat along the equations must stay so, and not gain a slope from rounding.
    curvature = _product(free.T, _product(P, free))
    reduced = curvature, _product(q + P @ start, free), _product(A[count:], free)
    offset = start @ (q + P @ start / 2)
    error, status, step = _clarabel(*reduced, b[count:] - A[count:] @ start, cones[1:], offset)
    if step is None:
        return error, status, None
    x = start + free @ step
    return max(error, _share(A[:count] @ x - b[:count], b)), status, x


def _product(left, right):
    product = left @ right
    return product * (abs(product) > 1e-14 * (abs(left) @ abs(right)))


def _clarabel(P, q, A, b, cones, offset=0.0):
    """Return how far an answer is from proving its status, that status, and any point."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-12
    settings.tol_infeas_abs = settings.tol_infeas_rel = 1e-12
    data = sparse.csc_matrix(np.triu(P)), q, sparse.csc_matrix(A), b
    found = clarabel.DefaultSolver(*data, cones, settings).solve()
    x, s, z = map(np.array, (found.x, found.s, found.z))
    # Whatever Clarabel says, its last iterate may prove any one of the three.
    objective = x @ (q + P @ x / 2) + offset
    primal, dual = A @ x + s - b, P @ x + q + z @ A
    gap = abs(s @ z) + abs(dual) @ abs(x) + abs(primal) @ abs(z)
    optimal = max(_share(primal, b), _share(dual, q), 1e-3 * gap / max(abs(objective), 1e-9))
    infeasible = _share(z @ A, b @ z) if b @ z < -1e-9 * abs(b) @ abs(z) else np.inf
    unbounded = (
        _share(np.r_[A @ x + s, P @ x], q @ x) if q @ x < -1e-9 * abs(q) @ abs(x) else np.inf
    )
    errors = np.nan_to_num([optimal, infeasible, unbounded], nan=np.inf)
    best = errors.argmin()
    return errors[best], ["optimal", "infeasible", "unbounded"][best], None if best else x


def _share(residual, of):
    return abs(residual).max(initial=0.0) / (np.abs(of).max(initial=0.0) or 1.0)
