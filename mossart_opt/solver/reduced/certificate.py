"""Bounds for the reduced ADMM: estimated in the iteration's precision, and proved in float64.

The dual problem is to maximise ⟨Y, F⟩ − loss*(Y) subject to ‖Y f_i‖ ≤ λ. Any Y in the domain of
loss* is scaled into that set, and ‖Y f_i‖ needs only the r × r matrix YᵀY. Both points are kept as
a V and the small matrices that make them from it, and are written out only by `prove`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mossart_opt.core import Pair, Saved
from mossart_opt.problem import Bounds, FactoredTheta, Floats, Indices, Solution
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.reduced.design import Design, largest_feature
from mossart_opt.solver.reduced.passes import Dual
from mossart_opt.solver.reduced.state import State
from mossart_opt.solver.reduced.theta_step import squared_norms
from mossart_opt.solver.task import Task

#: A Gram matrix loses ε·cancellation² where a QR loses ε·cancellation. Past this, use the QR.
_CANCELLATION = 300.0
#: Room for rounding when a dual point is scaled and stored.
_MARGIN = {"float32": 1e-6, "float64": 1e-14}


@dataclass(frozen=True, eq=False)
class Primal(Saved):
    """Θ, whose rows ``indices`` are left @ Vᵀ, or left @ [V, 1]ᵀ if ``left`` is one wider."""

    indices: Indices
    left: Floats
    v: Tall


def largest_correlation(task: Task, backend: Backend) -> float:
    """Return max_i ‖G f_i‖ in float64, where G is the loss's gradient at the features."""
    largest_feature(backend)
    features, gradient = backend.features, Dual("gradient", backend.features)
    _, ((_, gram),) = backend.run(passes.evaluate, features, task.loss, [gradient], None, False)
    worst, _ = backend.run(passes.scan, features, gram.root().T, "float64", math.inf, 1)
    return float(worst.priority.max())


def zero_pair(design: Design, state: State) -> Pair[Primal, Dual]:
    """Return Θ = 0, against the loss's gradient there."""
    loss, bound, dual = _best_dual(design, state, [Dual("gradient", state.v)], None)
    primal = Primal(np.arange(0), np.zeros((0, 1)), state.v)
    return Pair(math.inf if design.constrained else loss, bound, primal, dual)


def pair(design: Design, state: State, first: bool = False) -> Pair[Primal, Dual]:
    """Return the iteration's Θ and dual point. Only the ``first`` Θ may miss F = ΘᵀF slightly."""
    ws, root = state.working_set, state.root
    support, left = ws.support, ws.left()
    if design.last_column_exact:
        # Add (w/Σw)(1ᵀ − 1ᵀΘ), so that every column of Θ sums to 1.
        if not len(support):
            support, left = np.arange(1), np.zeros((1, left.shape[1]))
        shares = ws.w[support, None] + (not ws.w.any())
        shares /= shares.sum()
        left = np.hstack([left - shares * left.sum(axis=0), shares])
        root = design.backend.run(passes.gram, state.v, state.by_qr, with_ones=True).root()
    primal, fit = Primal(ws.indices[support], left, state.v), left.T @ ws.rows[support]
    dual = Dual("multiplier", state.v, ws.inverse.residual_map(), state.rho)
    duals = [dual] if design.v_is_fixed else [replace(dual, kind="next"), dual]
    roughly = design.exact or state.v.dtype == "float32"
    loss, bound, dual = _best_dual(design, state, duals, None if roughly else fit)
    objective = loss + design.task.lam * float(np.linalg.norm(left @ root.T, axis=1).sum())
    infeasible = design.exact and not first and np.abs(fit - np.eye(len(fit))).max() > 1e-10
    return Pair(math.inf if infeasible else objective, bound, primal, dual)


def _best_dual(
    design: Design, state: State, duals: list[Dual], fit: Floats | None
) -> tuple[float, float, Dual]:
    """Return the loss, and the most promising dual point's bound, with that point made feasible."""
    lam, ws = design.task.lam, state.working_set
    arguments = design.matrix, design.loss, duals, fit, state.by_qr
    loss, values = design.backend.run(passes.evaluate, *arguments)
    roots, rows = [gram.root() for _, gram in values], ws.rows[ws.support]
    # The worst row is nearly always in the support, so only one point needs a scan of all rows.
    worst = [np.linalg.norm(rows @ root.T, axis=1).max(initial=lam) for root in roots]
    best = int(np.argmax(np.divide([value for value, _ in values], worst)))
    value, root = values[best][0], roots[best]
    largest = state.price(design, root.T, lam)
    if state.v.dtype == "float64":
        state.by_qr |= bool(_uncancelled(ws.rows, root).max() > 30 * _CANCELLATION * lam)
    # As loss* is convex and 0 at 0, a scaled point keeps at least that share of its objective.
    scale = (1 - _MARGIN[state.v.dtype]) * lam / max(largest, lam) if value > 0 else 0.0
    return loss, scale * value, replace(duals[best], scale=scale)


def prove(design: Design, state: State, best: Pair[Primal, Dual]) -> Solution:
    """Write out a pair, and evaluate it in float64, on the caller's features, as it is stored."""
    task, backend, features = design.task, design.backend, design.features
    by_qr, order = state.by_qr or design.constrained, np.argsort(best.primal.indices)
    indices, left, right = best.primal.indices[order], best.primal.left[order], best.primal.v
    if (width := left.shape[1]) > right.width:
        right = passes.combination(backend, right.dtype, (right, np.eye(width)))
    fit = left.T @ backend.run(Shard.gather, features, indices).values
    for stably in (by_qr, True):
        loss, gram = backend.run(passes.primal_value, features, task.loss, right, fit, stably)
        norms = np.linalg.norm(left @ (root := gram.root()).T, axis=1)
        if stably or _uncancelled(left, root).sum() <= _CANCELLATION * norms.sum():
            break
    stored, bound = _prove_dual(design, best.dual, by_qr)
    dual, used = backend.export(stored), norms > 0
    bounds = Bounds(loss + task.lam * norms.sum(), bound)
    theta = FactoredTheta(indices[used], left[used], backend.export(right))
    duals = dual[:, : features.width], dual[:, -1]
    return replace(task.solution(bounds, theta, theta.indices, norms[used], *duals), rho=state.rho)


def _prove_dual(design: Design, dual: Dual, by_qr: bool) -> tuple[Tall, float]:
    """Return a dual point, shrunk until it is feasible as stored, and its objective."""
    task, backend, features = design.task, design.backend, design.features
    stored = backend.empty(features.width + (design.transform is not None), dual.v.dtype)
    source, margin = (design.matrix, (features, design.transform)), _MARGIN[stored.dtype]
    while True:
        bound, gram = backend.run(passes.store_dual, stored, source, design.loss, dual, by_qr)
        root = gram.root()
        worst, _ = backend.run(passes.scan, features, root.T, "float64", math.inf, 16)
        size = np.linalg.norm(abs(worst.values) @ abs(root.T[: features.width]), axis=1).max()
        if not by_qr and size > _CANCELLATION * task.lam:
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


def _uncancelled(rows: Floats, root: Floats) -> Floats:
    """Return about what each ‖root @ row‖ would be if none of its terms cancelled."""
    return np.sqrt(rows**2 @ squared_norms(root.T))
