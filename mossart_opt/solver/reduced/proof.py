"""The end of a solve: write out the best pair, and evaluate it as stored."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mossart_opt.core import Pair
from mossart_opt.problem import Bounds, FactoredTheta, Floats, Solution
from mossart_opt.solver import rounding
from mossart_opt.solver.backends.linear import Linear
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.reduced.certificate import CANCELLATION, MARGIN, Primal, uncancelled
from mossart_opt.solver.reduced.design import Design
from mossart_opt.solver.reduced.passes import Dual
from mossart_opt.solver.reduced.state import State
from mossart_opt.solver.reduced.theta_step import squared_norms


@dataclass(frozen=True)
class _Valued:
    """Θ = left @ rightᵀ with its row norms, its objective, and the price of its misses."""

    left: Floats
    right: Tall
    norms: Floats
    objective: float
    price: float

    @classmethod
    def of(
        cls, design: Design, left: Floats, right: Tall, norms: Floats, sums: Floats
    ) -> "_Valued":
        task, (loss, rise, squares) = design.task, sums.tolist()
        price = design.constraints.price(task, rise, squares**0.5) if design.constraints else 0.0
        return cls(left, right, norms, loss + task.lam * float(norms.sum()), price)


def prove(design: Design, state: State, best: Pair[Primal, Dual], tol: float) -> Solution:
    """Return the solution of a pair, with bounds that allow for rounding."""
    task, backend, features = design.task, design.backend, design.features
    order = np.argsort(best.primal.indices)
    indices, left, right = best.primal.indices[order], best.primal.left[order], best.primal.v
    if (width := left.shape[1]) > right.width:
        with_ones = right, Linear.diagonal_of(np.ones(width))
        right = passes.combination(backend, right.dtype, with_ones)
    rows = backend.run(Shard.gather, features, indices).values
    if task.formulation.affine:
        rows = np.column_stack([rows, np.ones(len(rows))])
    theta = _evaluate(design, left, right, rows, tol)
    by_qr = state.by_qr or task.formulation.constrained
    stored, bound = _prove_dual(design, best.dual, by_qr)
    dual, used = backend.export(stored), theta.norms > 0
    bounds = Bounds(theta.objective, rounding.discounted(bound, theta.objective, theta.price))
    factored = FactoredTheta(indices[used], theta.left[used], backend.export(theta.right))
    duals = dual[:, : features.width], dual[:, -1]
    solution = task.solution(bounds, factored, factored.indices, theta.norms[used], *duals)
    return replace(solution, rho=state.rho[: design.lossy])


def _evaluate(design: Design, left: Floats, right: Tall, rows: Floats, tol: float) -> _Valued:
    """Evaluate Θ, given its ``rows`` of the features and ones. Refines it if rounding matters."""
    task, backend, r = design.task, design.backend, design.features.width
    arguments = design.features, task.loss, right, Linear(left.T, rows), design.wide
    sums, gram = backend.run(passes.primal_value, *arguments, design.constraints)
    root = gram.root()
    norms, sizes = np.sqrt(squared_norms(left @ root.T)), uncancelled(left, root)
    plain, share = _Valued.of(design, left, right, norms, sums), rounding.negligible(tol)
    # What rounding may do to a typical cell of the residual, and to the row norms.
    noise = rounding.EPSILON * (sizes @ abs(rows)) / task.total_weight**0.5
    blur = rounding.EPSILON * (sizes**2 / np.maximum(norms, 1e-8 * sizes + 1e-300)).sum()
    if not (
        rounding.matters(task, noise[:r], plain.objective, tol)
        or task.lam * blur + plain.price > share * plain.objective
    ):
        return replace(plain, price=4 * plain.price)
    residual = backend.empty(rows.shape[1], "float64")

    def accurately(left: Floats, right: Tall) -> _Valued:
        arguments = design.features, task.loss, right, Linear(left.T, rows), residual
        sums, squares = backend.run(passes.accurate_primal_value, *arguments, design.constraints)
        return _Valued.of(design, left, right, np.sqrt(squares), sums)

    theta = accurately(left, right)
    if rounding.matters(task, rounding.ACCURATE * noise[:r], theta.objective, 1e-3):
        return theta  # what a refinement left could not be measured
    # No float64 factors fit a timestamp to within a millisecond, but further columns can: add the
    # least change of Θ that takes the residual, as far as it is only noise, out of those columns.
    slight = 0.01 * tol * theta.objective
    noisy = task.total_weight * rounding.cost_of_each(task, noise[:r]) > slight
    held = np.arange(len(noise)) >= design.lossy
    columns = np.flatnonzero(held | np.append(noisy, held[r:]))
    if not (noisy.any() or theta.price > slight):
        return theta
    weighted = np.sqrt(theta.norms)[:, None] * rows[:, columns]
    units = np.linalg.norm(weighted, axis=0).clip(1e-300)
    more = np.sqrt(theta.norms)[:, None] * np.linalg.pinv(weighted / units, 1e-14).T / units
    wider = backend.empty(right.width + len(columns), "float64")
    limits = np.where(held, np.inf, 16 * noise)
    backend.run(passes.append_clipped, wider, right, residual, columns, limits[columns])
    refined = accurately(np.hstack([left, more]), wider)
    return min(theta, refined, key=lambda each: each.objective + each.price)


def _prove_dual(design: Design, dual: Dual, by_qr: bool) -> tuple[Tall, float]:
    """Return a dual point, shrunk until it is feasible as stored, and its objective."""
    task, backend, features = design.task, design.backend, design.features
    stored = backend.empty(features.width + task.formulation.affine, dual.v.dtype)
    back = None if design.transform is None else design.transform.T
    source, margin = (design.matrix, (features, back)), MARGIN[stored.dtype]
    while True:
        bound, gram = backend.run(passes.store_dual, stored, source, design.loss, dual, by_qr)
        root = gram.root()
        worst, _ = backend.run(passes.scan, features, root.T, "float64", math.inf, 16)
        size = np.linalg.norm(abs(worst.values) @ abs(root.T[: features.width]), axis=1).max()
        if not by_qr and size > CANCELLATION * task.lam:
            by_qr = True
        elif worst.priority.max() + 4e-16 * size > task.lam:
            factor = (1 - margin) * task.lam / float(worst.priority.max() + 8e-16 * size)
            dual, margin = replace(dual, scale=factor * dual.scale), min(4 * margin, 0.5)
        elif bound < 0 < dual.scale:  # the origin is a better dual point
            dual = replace(dual, scale=0.0)
        else:
            break
    # The bound's own sum cancels as badly, so give up what rounding could have added to it.
    return stored, float(bound * max(0.0, 1 - 2e-15 * size / task.lam))
