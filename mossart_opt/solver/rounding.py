"""What a stored Θ truly costs, where plain float64 cannot say.

A residual is a small difference of large terms wherever λ is small beside a column, as it is beside
a timestamp. And a Θ in floating point misses any constraint slightly, which may be worth something.
So every method ends by asking whether rounding `matters`. If it does, the residual is computed
again with more digits, and what it would cost to meet the constraints comes off the lower bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.problem import Array, Bounds, Floats, row_blocks
from mossart_opt.problem.arrays import namespace
from mossart_opt.solver.losses import KnownLoss
from mossart_opt.solver.task import Task

#: Puts a small array beside the samples.
Place: TypeAlias = Callable[[Floats], Array]

EPSILON = float(np.finfo(np.float64).eps)
#: `accurate_product` rounds by about this share of what a plain product does.
ACCURATE = 2.0**-38


def negligible(tol: float) -> float:
    """Return the share of the objective that rounding may add unseen."""
    return min(max(tol / 1000, 1e-13), 1e-8)


def matters(task: Task, noise: Floats, objective: float, tol: float) -> bool:
    """Return whether an error of ``noise`` (r,) in every residual is more than `negligible`.

    By convexity, loss(e + δ) ≤ (1 − η) loss(e / (1 − η)) + η loss(δ / η) for any share η.
    """
    magnified = np.stack([noise, -noise]) / negligible(tol)
    return bool(task.loss.value(magnified).max() * task.total_weight > objective)


def cost_of_each(task: Task, noise: Floats) -> Floats:
    """Return about what a sample pays for a residual of ``noise`` (r,), column by column."""
    return np.asarray(noise * abs(task.loss.gradient(noise[None])[0]))


def discounted(bound: float, objective: float, price: float) -> float:
    """Return a lower bound, less the price of a Θ's misses, by which its objective may pass it."""
    crossed = bound - price > objective  # by more than the misses explain, which must stay in sight
    return max((bound if crossed else min(bound, objective)) - price, 0.0)


def accurate_product(
    rows: Array, factor: Floats, low: Array | None = None, place: Place = np.asarray
) -> tuple[Array, Array]:
    """Return two arrays whose sum is ``(rows + low) @ factor``, to some 40 more bits.

    Each operand is split in three, so that products of the leading parts are exact: Ozaki, Ogita,
    Oishi and Rump (2012), "Error-free transformations of matrix multiplication by using fast
    routines of matrix multiplication and its applications", Numer. Algorithms 59.
    """
    # Level the terms by exact powers of 2, as a split keeps the bits of the largest.
    sizes, dropped = abs(factor).max(axis=1), 27 + math.ceil(math.log2(len(factor)) / 2)
    units = np.exp2(np.frexp(sizes)[1].astype(np.float64))
    factor, scales = factor / units[:, None], place(units * (sizes > 0))
    rows = rows * scales
    a, b, c = _split(rows, 1, dropped)
    x, y, z = (place(part) for part in _split(factor, 0, dropped))
    c = c if low is None else c + low * scales
    first, second, rest = a @ x, a @ y + b @ x, a @ z + b @ (y + z) + c @ place(factor)
    high = first + second
    taken = high - first  # Knuth's two-sum
    return high, (first - (high - taken)) + (second - taken) + rest


def _split(matrix: Array, axis: int, dropped: int) -> tuple[Array, Array, Array]:
    """Return three parts. The first two keep 53 − ``dropped`` bits each of an axis's largest."""
    xp = namespace(matrix)
    shift = 1.5 * 2.0 ** xp.ceil(xp.log2(xp.max(abs(matrix), axis=axis, keepdims=True) + 1e-200))
    coarse, fine = shift * 2.0**dropped, shift * 2.0 ** (2 * dropped - 53)
    rest = matrix - (head := (matrix + coarse) - coarse)
    middle = (rest + fine) - fine
    return head, middle, rest - middle


@dataclass(frozen=True, eq=False)
class Constraints:
    """Prices the slight misses of a Θ. With Q = [F, 1] @ ``whitening``, it should have ΘᵀQ = Q.

    Q has p orthonormal columns, so adding QNᵀ to Θ removes the miss N = Q − ΘᵀQ. That moves each
    sample's fit by its column's lack of 1 times the ``mean`` sample.
    """

    #: (r + 1, p), or (r, p) without the affine constraint.
    whitening: Floats
    mean: Floats

    def costs(
        self, loss: KnownLoss, residual: Array, place: Place = np.asarray
    ) -> tuple[Array, Array]:
        """Return what the repair adds to each sample's loss, and the lengths of N's rows.

        ``residual`` has a last column for the lacks if the constraints include the affine one.
        """
        before, miss = residual[:, : len(self.mean)], residual @ place(self.whitening)
        rise = loss.value(before - residual[:, -1:] * place(self.mean)) - loss.value(before)
        return rise, namespace(miss).vecdot(miss, miss) ** 0.5

    def price(self, task: Task, rise: float, norm: float) -> float:
        """Return the repair's cost, given the whole rise and the penalty's norm of the lengths."""
        n, p = len(task.weights), self.whitening.shape[1]
        return float(max(rise, 0.0) + task.lam * p * n**0.5 * norm)


def true_bounds(
    task: Task, theta: csr_array, bounds: Bounds, constraints: Constraints | None, tol: float
) -> Bounds:
    """Return the bounds of a sparse Θ, given those that plain float64 found."""
    features, (n, r) = task.features, task.features.shape
    reach = 1 + float(np.bincount(theta.indices, abs(theta.data), n).max())
    noise = EPSILON * reach * abs(features).max(axis=0)
    if constraints is None and not matters(task, noise, bounds.objective, tol):
        return bounds
    if task.formulation.affine:
        features = np.column_stack([features, np.ones(n)])
    columns, (losses, rises, lengths) = theta.T.tocsr(), np.zeros((3, n))
    for block in row_blocks(n, 1, 64):
        ends = columns.indptr[block.start : block.stop + 1]
        cells = slice(ends[0], ends[-1])
        used, places = np.unique(np.append(columns.indices[cells], 0), return_inverse=True)
        part = np.zeros((len(ends) - 1, len(used)))
        part[np.arange(len(part)).repeat(np.diff(ends)), places[:-1]] = columns.data[cells]
        high, low = accurate_product(part, features[used])
        residual = features[block] - high - low
        losses[block] = task.loss.value(residual[:, :r])
        if constraints is not None:
            rises[block], lengths[block] = constraints.costs(task.loss, residual)
    weights, price = task.weights, 0.0
    objective = float(losses @ weights) + task.lam * float(row_norms(task, theta).sum())
    if constraints is not None:
        norm = float(task.penalty.value(lengths[None], weights)[0])
        price = constraints.price(task, float(rises @ weights), norm)
    return Bounds(objective, discounted(bounds.lower_bound, objective, price))


def row_norms(task: Task, theta: csr_array) -> Floats:
    """Return the penalty's norm of each row of a sparse Θ."""
    if task.penalty.separable:
        return np.asarray(abs(theta) @ task.weights)
    norms, rows = np.zeros(theta.shape[0]), np.flatnonzero(np.diff(theta.indptr))
    for block in row_blocks(len(rows), theta.shape[1]):
        norms[rows[block]] = task.penalty.value(theta[rows[block]].toarray(), task.weights)
    return norms
