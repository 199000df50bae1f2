"""Bounds for the reduced ADMM, estimated in the iteration's precision. `proof` makes them true.

The dual problem is to maximise ⟨Y, F⟩ − loss*(Y) subject to ‖Y f_i‖ ≤ λ. Any Y in the domain of
loss* is scaled into that set, and ‖Y f_i‖ needs only the r × r matrix YᵀY. Both points are kept as
a V and the small matrices that make them from it.

Scaling costs as much as the worst violation, which is of the first order in the iterate's error.
So a promising Y is first repaired: it is moved on to the support's constraints, by those of its
cells that the domain leaves free. That costs only the second order, and saves a third of the steps.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mossart_opt.core import Pair, Saved
from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.shard import Tall
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.reduced.design import Design, column_peaks
from mossart_opt.solver.reduced.newton_step import newton_target
from mossart_opt.solver.reduced.passes import Dual
from mossart_opt.solver.reduced.state import State
from mossart_opt.solver.reduced.theta_step import squared_norms
from mossart_opt.solver.task import Task

#: A Gram matrix loses ε·cancellation² where a QR loses ε·cancellation. Past this, use the QR.
CANCELLATION = 300.0
#: Room for rounding when a dual point is scaled and stored.
MARGIN = {"float32": 1e-6, "float64": 1e-14}
_MOST_REPAIRS = 8


@dataclass(frozen=True, eq=False)
class Primal(Saved):
    """Θ, whose rows ``indices`` are left @ Vᵀ, or left @ [V, 1]ᵀ if ``left`` is one wider."""

    indices: Indices
    left: Floats
    v: Tall


class _Candidate(NamedTuple):
    """A dual point before it is scaled: its objective, the root of YᵀY, and max_i ‖Y f_i‖ / λ."""

    dual: Dual
    value: float
    root: Floats
    worst: float

    @property
    def scale(self) -> float:
        """What makes it feasible."""
        return (1 - MARGIN[self.dual.v.dtype]) / max(self.worst, 1.0) if self.value > 0 else 0.0

    @property
    def bound(self) -> float:
        """As loss* is convex and 0 at 0, a scaled point keeps that share of its objective."""
        return self.scale * self.value


def largest_correlation(task: Task, backend: Backend) -> float:
    """Return max_i ‖G f_i‖ in float64, where G is the loss's gradient at the features."""
    column_peaks(backend)
    features, wide = backend.features, len(task.weights) <= backend.features.width
    _, gram = backend.run(passes.dual_value, features, task.loss, Dual(features), wide)
    worst, _ = backend.run(passes.scan, features, gram.root().T, "float64", math.inf, 1)
    return float(worst.priority.max())


def zero_pair(design: Design, state: State, tol: float) -> Pair[Primal, Dual]:
    """Return Θ = 0, against the loss's gradient there."""
    found, loss = _candidate(design, state, Dual(state.v), scan=True), math.inf
    if not design.task.formulation.constrained:
        loss = design.backend.run(passes.loss_at, design.matrix, design.loss, state.v, None, None)
    primal = Primal(np.arange(0), np.zeros((0, 1)), state.v)
    return Pair(loss, found.bound, primal, replace(found.dual, scale=found.scale))


def pair(design: Design, state: State, tol: float, first: bool = False) -> Pair[Primal, Dual]:
    """Return the iteration's Θ and dual point.

    A Θ that misses the exact constraint has no objective, unless it is the ``first``: a solve needs
    some point to end with, and `proof` prices the miss.
    """
    objective, primal = _primal(design, state, first)
    rho, to_u = state.rho, state.working_set.inverse.residual_map()
    multiplier = Dual(state.v, to_u.times(rho))
    if state.gauge is None:
        best = _candidate(design, state, multiplier, scan=True)
    else:
        state.read_gauge(design)
        best = _candidate(design, state, Dual(state.v, to_u.times(2.0, -1.0), rho), scan=True)
        reached, enough = _reach(design, state, best), (1 - tol) * objective
        if best.bound < enough < reached:
            best = _repaired(design, state, best, enough)
            reached = best.bound
        # Unlike that point, the multiplier is no difference of large features.
        if best.bound < enough and (best.bound > 0.99 * enough or not first):
            best = max(best, _candidate(design, state, multiplier), key=lambda c: c.bound)
            reached = max(reached, best.bound)
        gap = 1 - reached / objective if objective else 0.0
        state.gauge.shortfall = 1.2 * (1.0 if first else max(gap / state.gauge.gap, 1.0))
    return Pair(objective, best.bound, primal, replace(best.dual, scale=best.scale))


def _primal(design: Design, state: State, first: bool) -> tuple[float, Primal]:
    ws, root, mean = state.working_set, state.root, None
    support, left = ws.support, ws.left()
    if design.last_column_exact:
        # Add (w/Σw)(1ᵀ − 1ᵀΘ), so that every column of Θ sums to 1.
        if not len(support):
            support, left = np.arange(1), np.zeros((1, left.shape[1]))
        shares = ws.w[support, None] + (not ws.w.any())
        shares /= shares.sum()
        left = np.hstack([left - shares * left.sum(axis=0), shares])
        mean = shares[:, 0] @ ws.rows[support]
        root = design.backend.run(passes.gram, state.v, state.by_qr, left.shape[1]).root()
    objective = design.task.lam * float(np.sqrt(squared_norms(left @ root.T)).sum())
    if not design.exact:
        arguments = design.matrix, design.loss, state.v, ws.inverse.residual_map(), mean
        objective += design.backend.run(passes.loss_at, *arguments)
    elif not first and abs(left.T @ ws.rows[support] - np.eye(left.shape[1])).max() > 1e-10:
        objective = math.inf
    return objective, Primal(ws.indices[support], left, state.v)


def _candidate(design: Design, state: State, dual: Dual, scan: bool = False) -> _Candidate:
    """Evaluate a dual point. Only a ``scan`` looks beyond the working set, which it refills."""
    lam, ws = design.task.lam, state.working_set
    arguments = design.matrix, design.loss, dual, state.by_qr
    value, gram = design.backend.run(passes.dual_value, *arguments)
    root = gram.root()
    if not scan:
        worst = float(squared_norms(ws.rows @ root.T).max()) ** 0.5 / lam
        return _Candidate(dual, value, root, worst)
    worst = state.price(design, root.T, lam) / lam
    if state.v.dtype == "float64" and not state.by_qr:
        size = float(uncancelled(ws.rows, root).max())
        state.by_qr = size > 30 * CANCELLATION * lam * max(worst, 1.0)
    return _Candidate(dual, value, root, worst)


def _reach(design: Design, state: State, found: _Candidate) -> float:
    """Return the Lagrangian at the present weights, which is about what a repair could reach."""
    ws, lam = state.working_set, design.task.lam
    excess = squared_norms(ws.rows[ws.support] @ found.root.T) / lam - lam
    return found.value - float(ws.w[ws.support] @ excess) / 2


def _repaired(design: Design, state: State, best: _Candidate, enough: float) -> _Candidate:
    """Return the best point found by moving Y to prox(ρ(F − V + 2U − Y Fᵀ diag(δ) F / λ)).

    δ ≥ −w comes from Newton's method on ‖Y f_i‖ = λ. Its Jacobian takes each cell of Y to respond
    as the mean cell of its column does, and a secant corrects its size.
    """
    ws, lam, rho, start = state.working_set, design.task.lam, state.rho, best.dual
    assert state.gauge is not None and start.matrix is not None
    images = ws.rows @ best.root.T
    spare = np.argsort(-squared_norms(images))[: 8 + len(ws.support) * 3 // 2]
    chosen = np.union1d(ws.support, spare)
    chosen = chosen[images[chosen].any(axis=1)]
    rows, images, w = ws.rows[chosen], images[chosen], ws.w[chosen]
    levers = rows * np.sqrt(rho * state.gauge.response(design, rho))
    lengths = np.sqrt(squared_norms(levers)), np.sqrt(squared_norms(images))
    unit_rows = levers / lengths[0][:, None], images / lengths[1][:, None]
    scale, to_images = lengths[0] * lengths[1], (rows * rho @ ws.inverse.residual_map().T).T
    gradient, delta, stiffness = lam**2 * (lam - lengths[1]) / scale, 0 * w, 1.0
    for count in range(_MOST_REPAIRS):
        now = (w + delta) * scale
        step = newton_target(*unit_rows, 1e-3, gradient / stiffness, now) - now
        delta = delta + step / scale
        dual = replace(start, matrix=start.matrix.plus(to_images * (delta / -lam), rows))
        found = _candidate(design, state, dual)
        if (best := max(best, found, key=lambda candidate: candidate.bound)).bound >= enough:
            break
        if count and _reach(design, state, found) < enough:
            break
        before = gradient
        gradient = lam**2 * (lam - np.sqrt(squared_norms(rows @ found.root.T))) / scale
        if not (expected := -step @ before) > 0:
            break
        stiffness *= min(max(step @ (gradient - before) / expected, 0.3), 5.0)
    return best


def uncancelled(rows: Floats, root: Floats) -> Floats:
    """Return about what each ‖root @ row‖ would be if none of its terms cancelled."""
    return np.sqrt(rows**2 @ squared_norms(root.T))
