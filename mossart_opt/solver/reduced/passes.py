"""Every pass over the samples, written once for NumPy, PyTorch and CuPy, here or on a cluster.

A pass takes small matrices and the names of tall arrays, and returns what does not grow with n.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.problem.arrays import namespace
from mossart_opt.problem.checks import check_finite
from mossart_opt.solver.backends import fusion
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.linear import Linear
from mossart_opt.solver.backends.shard import Block, Precision, Shard, Tall, blockwise
from mossart_opt.solver.backends.sums import Gram, Largest, Rows, add_up
from mossart_opt.solver.losses import KnownLoss
from mossart_opt.solver.rounding import EPSILON, Constraints, accurate_product

#: A tall array times a matrix, or as it is for ``None``.
Term: TypeAlias = tuple[Tall, Floats | Linear | None]


@dataclass(frozen=True, eq=False)
class Dual(Saved):
    """How to make a dual point from V, and the ``scale`` that makes it feasible.

    It is the prox of ρ·loss* at ρ(F + V @ ``matrix``). Without ρ it is V @ ``matrix`` projected on
    the domain of loss*, and without either it is the loss's gradient at F.
    """

    v: Tall
    matrix: Linear | None = None
    rho: Floats | None = None
    scale: float = 1.0


@blockwise
def column_peaks(block: Block, features: Tall) -> Largest:
    """Return the largest absolute feature of each column. Refuses NaN and infinity."""
    f, xp = block[features], block.xp
    f = f if xp.isdtype(f.dtype, "real floating") else block.read(features, "float64")
    peaks = as_numpy(xp.max(abs(f), axis=0)).astype(np.float64)
    if not np.isfinite(peaks).all():
        check_finite(as_numpy(f), block.shard.first_row + block.rows.start)
    return Largest(peaks)


def rounds_coarsely(shard: Shard) -> bool:
    """Return whether products in float32 keep fewer bits, as they do under TF32 or autocast."""
    if shard.on_host:
        return False
    probe = shard.place(np.full((128, 128), 1 + 2.0**-15), "float32")
    return abs(float((probe @ probe)[0, 0]) / 128 - 1 - 2.0**-14) > 2.0**-16


@blockwise
def column_sums(block: Block, tall: Tall) -> Floats:
    """Return the sum of the rows, whatever their weights."""
    return as_numpy(block.xp.sum(block.read(tall, "float64"), axis=0))


@blockwise
def combine(block: Block, target: Tall, terms: Sequence[Term]) -> None:
    """Set ``target`` to the sum of the terms."""
    dtype = target.dtype
    parts = [block.read(t, dtype) if m is None else block.times(t, m, dtype) for t, m in terms]
    block[target][...] = add_up(parts or [0.0])


def combination(backend: Backend, dtype: Precision, *terms: Term) -> Tall:
    """Return the sum of the terms as a new array: one column of zeros if there are none."""
    widths = (tall.width if matrix is None else matrix.shape[1] for tall, matrix in terms)
    target = backend.empty(next(widths, 1), dtype)
    backend.run(combine, target, terms)
    return target


@blockwise
def gram(block: Block, tall: Tall, by_qr: bool, width: int = 0) -> Gram:
    """Return the Gram matrix of an array, and of a last column of ones if that fills ``width``."""
    return block.gram(block.read(tall, tall.dtype, width), by_qr)


def step_of(loss: KnownLoss, rho: Floats, placed: Array) -> Array:
    """Return ρ as a loss's prox takes it: ``placed`` beside the samples, or else one number."""
    return placed if loss.separable else float(rho[0])


def relax(
    v: Array, reflected: Array, f: Array, loss: KnownLoss, rho: Array, step: Array, damped: bool
) -> None:
    """Update V in place from ``reflected`` = 2U − V, in as few operations as possible.

    With Y = prox_{ρ·loss*}(ρ(F − V + 2U)), V ← V + α(Y/ρ − U), where α is 1 if damped, or else 2.
    """
    point = f + reflected
    point *= rho
    y = loss.conjugate_prox(point, step)
    y *= 2 / rho
    y -= reflected
    if damped:
        v += y
        v *= 0.5
    else:
        v[...] = y


@blockwise
def sweep(
    block: Block, f: Tall, loss: KnownLoss, at: Dual, damped: bool, basis: Floats | None, qr: bool
) -> Gram:
    """Step V towards the dual point ``at``; return the new C, or only its part in a ``basis``."""
    assert at.matrix is not None and at.rho is not None
    v, dtype, rho = block[at.v], at.v.dtype, block.place(at.rho, at.v.dtype)
    update = fusion.fused(relax, loss.name) if fusion.worth_fusing(block.shard) else relax
    reflected = block.apply(v, at.matrix, dtype)
    update(v, reflected, block.read(f, dtype), loss, rho, step_of(loss, at.rho, rho), damped)
    return block.gram(v if basis is None else block.apply(v, basis, dtype), qr)


def residual_of(f: Array, v: Array, u: Array) -> Array:
    """Return F − ΘᵀF = F − V + U, less what is only V's rounding, which a proof can remove."""
    residual, xp = f - v, namespace(f)
    residual += u
    if f.dtype == xp.float64:
        return xp.where(abs(residual) > 4 * EPSILON * abs(f), residual, xp.zeros_like(residual))
    return residual


@blockwise
def loss_at(
    block: Block, f: Tall, loss: KnownLoss, v: Tall, to_u: Linear | None, mean: Floats | None
) -> float:
    """Return the loss of Θ, or of 0 without ``to_u``. A ``mean`` row fills its columns' sums."""
    residual = block.read(f, v.dtype)
    if to_u is not None:
        residual = residual_of(residual, block[v], block.times(v, to_u, v.dtype))
    if mean is not None:
        residual = residual - residual[:, -1:] * block.place(mean)
    return block.total(loss.value(residual))


def _dual_point(block: Block, f: Array, loss: KnownLoss, dual: Dual) -> Array:
    """Return a dual point before it is scaled."""
    if dual.matrix is None:
        return loss.gradient(f)
    point = block.times(dual.v, dual.matrix, dual.v.dtype)
    if dual.rho is None:
        return loss.conjugate_prox(point, 0.0)
    point += f
    point *= (rho := block.place(dual.rho, dual.v.dtype))
    return loss.conjugate_prox(point, step_of(loss, dual.rho, rho))


@blockwise
def dual_value(
    block: Block, matrix: Tall, loss: KnownLoss, dual: Dual, by_qr: bool
) -> tuple[float, Gram]:
    """Return a dual point's objective and Gram matrix before it is scaled."""
    f = block.read(matrix, dual.v.dtype)
    y = _dual_point(block, f, loss, dual)
    return block.total(block.xp.vecdot(y, f) - loss.conjugate(y)), block.gram(y, by_qr)


def _residual_sums(
    block: Block, loss: KnownLoss, residual: Array, constraints: Constraints | None
) -> Floats:
    """Return the loss, what meeting the constraints would add, and their squared misses."""
    if constraints is None:
        return np.array([block.total(loss.value(residual)), 0.0, 0.0])
    rise, lengths = constraints.costs(loss, residual, block.place)
    parts = loss.value(residual[:, : len(constraints.mean)]), rise, lengths**2
    return np.array([block.total(part) for part in parts])


@blockwise
def primal_value(
    block: Block,
    features: Tall,
    loss: KnownLoss,
    right: Tall,
    fit: Linear,
    by_qr: bool,
    constraints: Constraints | None,
) -> tuple[Floats, Gram]:
    """Return, in float64, the `_residual_sums` of ΘᵀF = right @ fit, and the Gram of ``right``."""
    factor = block.read(right, "float64")
    residual = block.apply(factor, fit, "float64")
    residual -= block.read(features, "float64", fit.shape[1])
    residual *= -1.0
    return _residual_sums(block, loss, residual, constraints), block.gram(factor, by_qr)


@blockwise
def accurate_primal_value(
    block: Block,
    features: Tall,
    loss: KnownLoss,
    right: Tall,
    fit: Linear,
    store: Tall,
    constraints: Constraints | None,
) -> tuple[Floats, Floats]:
    """Return `primal_value` with more digits, and Θ's squared row norms. Stores the residual."""
    theta = accurate_product(block.read(right, "float64"), fit.left, None, block.place)
    high, low = accurate_product(theta[0], fit.right, theta[1], block.place)
    block[store][...] = residual = block.read(features, "float64", store.width) - high - low
    squares = block.column_totals((theta[0] + theta[1]) ** 2)
    return _residual_sums(block, loss, residual, constraints), squares


@blockwise
def append_clipped(
    block: Block, target: Tall, first: Tall, second: Tall, columns: Indices, limits: Floats
) -> None:
    """Set ``target`` to ``first``, beside some ``columns`` of ``second`` clipped to ``limits``."""
    xp, bound = block.xp, block.place(limits)
    chosen = xp.take(block[second], block.shard.place(columns, "int64"), axis=1)
    parts = block.read(first, "float64"), xp.minimum(xp.maximum(chosen, -bound), bound)
    block[target][...] = xp.concat(parts, axis=1)


@blockwise
def store_dual(
    block: Block, target: Tall, design: tuple[Tall, Term], loss: KnownLoss, dual: Dual, by_qr: bool
) -> tuple[float, Gram]:
    """Store Y, or [Y, ν], for the problem as posed; return its objective and Gram in float64.

    ``design`` is F, then the features and the transpose of the transform that makes it.
    """
    matrix, (features, back) = design
    y = dual.scale * _dual_point(block, block.read(matrix, target.dtype), loss, dual)
    block[target][...] = y if back is None else block.apply(y, back, "float64")
    y, f = block.read(target, "float64"), block.read(features, "float64", target.width)
    return block.total(block.xp.vecdot(y, f) - loss.conjugate(y)), block.gram(y, by_qr)


def scan(
    shard: Shard, tall: Tall, matrix: Floats, dtype: Precision, level: float, count: int
) -> tuple[Rows, Rows]:
    """Score every sample by ‖[f_i, 1] @ matrix‖, and return two sets of rows.

    The first is the ``count`` highest, with their scores as priority. They tend to be neighbours,
    so the second is half as many again, drawn from all the samples that score above ``level``.
    """
    scores = _squared_norms(shard, lambda block: block.times(tall, matrix, dtype))
    above = shard.xp.nonzero(scores > level**2)[0]
    random, many = np.random.default_rng([shard.first_row, above.shape[0]]), above.shape[0] > count
    drawn = shard.take(above, random.choice(above.shape[0], count // 2 * many, replace=False))
    found = shard.gather(tall, drawn + shard.first_row)
    others = Rows(found.indices, found.values, random.random(len(drawn)), count // 2)
    return _highest(shard, tall, scores, count), others


def slowest(shard: Shard, f: Tall, loss: KnownLoss, at: Dual, count: int) -> Rows:
    """Return the rows of F of the samples that the next step, towards ``at``, will move most."""

    def move(block: Block) -> Array:
        assert at.matrix is not None and at.rho is not None
        v, rho = block.read(at.v, at.v.dtype), block.place(at.rho, at.v.dtype)
        reflected = block.apply(v, at.matrix, at.v.dtype)
        point = rho * (block.read(f, at.v.dtype) + reflected)
        y = loss.conjugate_prox(point, step_of(loss, at.rho, rho))
        return (2 * y / rho - reflected - v) * rho**0.5

    return _highest(shard, f, _squared_norms(shard, move), count)


def _squared_norms(shard: Shard, rows_of: Callable[[Block], Array]) -> Array:
    """Return the squared norm of a row for each of a shard's samples."""

    def work(block: Block) -> list[Array]:
        rows = rows_of(block)
        return [block.xp.vecdot(rows, rows)]

    return shard.xp.concat(shard.each(work))


def _highest(shard: Shard, tall: Tall, squares: Array, count: int) -> Rows:
    """Return the rows with the highest ``squares``, whose roots are their priority."""
    most = min(count, squares.shape[0])
    order = np.argpartition(squares, -most) if shard.on_host else shard.xp.argsort(squares)
    places = np.sort(as_numpy(order[-most:]))
    found = shard.gather(tall, places + shard.first_row)
    scores = shard.take(squares, places).astype(float) ** 0.5
    return Rows(found.indices, found.values, scores, count)
