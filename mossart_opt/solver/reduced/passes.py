"""Every pass over the samples, written once for NumPy, PyTorch and CuPy, here or on a cluster.

A pass takes small matrices and the names of tall arrays, and returns what does not grow with n.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.problem import Array, Floats, Indices, Loss, as_numpy
from mossart_opt.problem.checks import check_finite
from mossart_opt.solver.backends import fusion
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.shard import Block, Precision, Shard, Tall, blockwise
from mossart_opt.solver.backends.sums import Gram, Rows, add_up

#: A tall array times a matrix, or as it is for ``None``.
Term: TypeAlias = tuple[Tall, Floats | None]


@dataclass(frozen=True, eq=False)
class Dual(Saved):
    """How to make a dual point from V, and the factor that makes it feasible.

    It is the loss's gradient at F, the Y of the next sweep, or ρU projected on the domain of loss*.
    """

    kind: Literal["gradient", "next", "multiplier"]
    v: Tall
    #: μM, so that U = V @ residual_map.
    residual_map: Floats | None = None
    rho: float = 1.0
    scale: float = 1.0


@blockwise
def largest_entry(block: Block, features: Tall) -> list[float]:
    """Return the largest absolute feature of each block. Refuses NaN and infinity."""
    f = block[features]
    largest = max(float(f.max()), -float(f.min()))
    if not np.isfinite(largest):
        check_finite(as_numpy(f), block.shard.first_row + block.rows.start)
    return [largest]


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
def gram(block: Block, tall: Tall, by_qr: bool, with_ones: bool = False) -> Gram:
    """Return the Gram matrix of an array, and of a last column of ones if asked."""
    rows = block.read(tall, tall.dtype)
    if with_ones:
        rows = block.xp.concat([rows, block.xp.ones_like(rows[:, :1])], axis=1)
    return block.gram(rows, by_qr)


def relax(v: Array, reflected: Array, f: Array, loss: Loss, rho: float, damped: bool) -> None:
    """Update V in place from ``reflected`` = 2U − V, in as few operations as possible.

    With Y = prox_{ρ·loss*}(ρ(F − V + 2U)), V ← V + α(Y/ρ − U), where α is 1 if damped, or else 2.
    """
    point = f + reflected
    point *= rho
    y = loss.conjugate_prox(point, rho)
    y *= 2 / rho
    y -= reflected
    if damped:
        y += v
        y *= 0.5
    v[...] = y


@blockwise
def sweep(
    block: Block, v: Tall, f: Tall, loss: Loss, reflect: Floats, rho: float, damped: bool, qr: bool
) -> Gram:
    """Take one step on V, given ``reflect`` = 2μM − I, and return the new C."""
    update = fusion.fused(relax, loss.name) if fusion.worth_fusing(block.shard) else relax
    update(block[v], block.times(v, reflect, v.dtype), block.read(f, v.dtype), loss, rho, damped)
    return block.gram(block[v], qr)


def _dual_points(
    block: Block, f: Array, loss: Loss, duals: Sequence[Dual]
) -> tuple[Array, list[Array]]:
    """Return the residual F − V + U and some unscaled dual points, which differ only in kind."""
    first = duals[0]
    if first.residual_map is None:
        return f, [loss.gradient(f)]
    u, rho = block.times(first.v, first.residual_map, first.v.dtype), first.rho
    residual = f - block[first.v]
    residual += u
    return residual, [
        loss.conjugate_prox(rho * (residual + u), rho)
        if dual.kind == "next"
        else loss.conjugate_prox(rho * u, 0.0)
        for dual in duals
    ]


@blockwise
def evaluate(
    block: Block, matrix: Tall, loss: Loss, duals: Sequence[Dual], fit: Floats | None, by_qr: bool
) -> tuple[float, tuple[tuple[float, Gram], ...]]:
    """Return the loss, and each dual point's objective and Gram matrix before it is scaled.

    The loss is that of F − V @ ``fit``, or without ``fit`` of F − V + U, which saves a product.
    """
    v = duals[0].v
    f = block.read(matrix, v.dtype)
    residual, points = _dual_points(block, f, loss, duals)
    if fit is not None:
        residual = f - block.times(v, fit, v.dtype)
    return block.total(loss.value(residual)), tuple(
        (block.total(block.xp.vecdot(y, f) - loss.conjugate(y)), block.gram(y, by_qr))
        for y in points
    )


@blockwise
def primal_value(
    block: Block, features: Tall, loss: Loss, right: Tall, fit: Floats, by_qr: bool
) -> tuple[float, Gram]:
    """Return, in float64, the loss of ΘᵀF = right @ fit, and the right factor's Gram matrix."""
    factor = block.read(right, "float64")
    residual = factor @ block.shard.place(fit, "float64")
    block.xp.subtract(block[features], residual, out=residual)
    return block.total(loss.value(residual)), block.gram(factor, by_qr)


@blockwise
def store_dual(
    block: Block, target: Tall, design: tuple[Tall, Term], loss: Loss, dual: Dual, by_qr: bool
) -> tuple[float, Gram]:
    """Store Y, or [Y, ν], for the problem as posed; return its objective and Gram in float64.

    ``design`` is F, then the features and the transform that make it.
    """
    matrix, (features, transform) = design
    y = dual.scale * _dual_points(block, block.read(matrix, target.dtype), loss, [dual])[1][0]
    block[target][...] = y if transform is None else y @ block.shard.place(transform, "float64").T
    y, f, r = block.read(target, "float64"), block.read(features, "float64"), features.width
    values = block.xp.vecdot(y[:, :r], f) + y[:, r:].sum(axis=1) - loss.conjugate(y)
    return block.total(values), block.gram(y, by_qr)


def scan(
    shard: Shard, features: Tall, matrix: Floats, dtype: Precision, level: float, count: int
) -> tuple[Rows, Rows]:
    """Score every sample by ‖[f_i, 1] @ matrix‖, and return two sets of rows.

    The first is the ``count`` highest, with their scores as priority. They tend to be neighbours,
    so the second is half as many again, drawn from all the samples that score above ``level``.
    """

    def squared_scores(block: Block) -> list[Array]:
        image = block.times(features, matrix, dtype)
        return [block.xp.vecdot(image, image)]

    def at(array: Array, places: Indices) -> Array:
        return as_numpy(array[shard.xp.asarray(places, device=shard.device)])

    def rows(local: Indices, priority: Floats, limit: int) -> Rows:
        found = shard.gather(features, local + shard.first_row)
        return Rows(found.indices, found.values, priority, limit)

    scores = shard.xp.concat(shard.each(squared_scores))
    partial = shard.on_host and len(scores) > count
    order = np.argpartition(scores, -count) if partial else shard.xp.argsort(scores)
    worst, above = np.sort(as_numpy(order[-count:])), shard.xp.nonzero(scores > level**2)[0]
    random = np.random.default_rng([shard.first_row, len(above)])
    drawn = at(above, random.choice(len(above), min(count // 2, len(above)), replace=False))
    highest = at(scores, worst).astype(np.float64) ** 0.5
    return rows(worst, highest, count), rows(drawn, random.random(len(drawn)), count // 2)
