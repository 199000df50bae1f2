"""A few samples that stand in for all, to balance ρ and to foresee when the gap will close."""

import math

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.core.splitting import balance_each
from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.reduced.design import Design
from mossart_opt.solver.reduced.passes import Dual, residual_of, step_of
from mossart_opt.solver.reduced.theta_step import WorkingSet, squared_norms

#: ρ leans by this factor towards the primal point, since a dual point can be repaired.
_LEANING = 2.0
#: Each epoch draws ρ this share of the way back to the first, in logarithms, so it cannot run away.
_PULL = 0.1


class Gauge(Saved):
    """The samples ``indices`` (m,), their rows ``f`` of F, and the ``counts`` that they stand for.

    Most are evenly spaced. The others are those that can outweigh all the rest: at first the
    longest, and later the slowest.
    """

    def __init__(self, design: Design, ws: WorkingSet) -> None:
        self._size = min(
            max(design.n // 8, 2**13 // design.matrix.width, 32), len(design.subsample.indices)
        )
        longest = np.argsort(-squared_norms(ws.rows))[: min(self._size // 8, 32)]
        self._choose(design, ws.indices[longest], ws.rows[longest])
        #: The relative gap of the E-step at the last reading, and whether V has moved since.
        self.gap, self.stale = math.inf, True
        #: How much larger the whole gap was at the last check.
        self.shortfall = 1.2
        #: Each iteration that had a reading, with the least gap until then.
        self._history: list[tuple[int, float]] = [(0, 1.0)]
        #: ρ changes only between epochs. ΘᵀF and Uρ when this one began.
        self._start: tuple[Floats, Floats] | None = None
        self._length, self.epoch_end, self._next_choice = 3.0, 0, 24

    def _choose(self, design: Design, indices: Indices, rows: Floats) -> None:
        spaced, some = design.subsample, len(indices)
        every = slice(None, None, len(spaced.indices) // self._size)
        both = np.concatenate([indices, spaced.indices[every]])
        self.indices, first = np.unique(both, return_index=True)
        others = (design.n - some) / max(1, len(self.indices) - some)
        self.counts = np.where(first < some, 1.0, others) * design.task.weights[self.indices]
        self.f = np.vstack([rows, spaced.values[every]])[first]

    def read(self, design: Design, tall: Tall, ws: WorkingSet, rho: Floats) -> None:
        """Look at V, and estimate the gap by the Fenchel–Young inequality of the loss."""
        loss, v = design.loss, design.backend.run(Shard.gather, tall, self.indices).values
        u = v @ ws.inverse.residual_map()
        residual = residual_of(self.f, v, u)
        self._now, self._point, self.stale = (v - u, rho * u), rho * (residual + u), False
        y = loss.conjugate_prox(self._point, step_of(loss, rho, rho))
        value = float(loss.value(residual) @ self.counts)
        slack = value + float((loss.conjugate(y) - np.vecdot(y, residual)) @ self.counts)
        self.gap = max(abs(slack) / (value + design.task.lam * ws.w.sum() or 1.0), 1e-17)

    def iterations_to(self, tol: float, count: int) -> float:
        """Note the reading at iteration ``count``, and return how many more the gap should need."""
        self._history.append((count, now := min(self.gap, self._history[-1][1])))
        half, before = self._history[(len(self._history) - 1) // 2]
        distance = math.log(max(now * self.shortfall / tol, 1.0))
        return distance * (count - half) / max(math.log(before / now), 1e-3)

    def balanced(self, design: Design, v: Tall, ws: WorkingSet, rho: Floats, count: int) -> Floats:
        """End an epoch, and return ρ balanced by how far ΘᵀF and Uρ have moved in each column."""
        r, first, balanced = design.lossy, design.first_rho[: design.lossy], rho.copy()
        if self._start is not None:
            moves = self.counts @ (np.array(self._now) - np.array(self._start))[:, :, :r] ** 2
            if not design.loss.separable:
                moves[:] = moves.mean(axis=1, keepdims=True)
            free = balance_each(rho[:r], moves[0] ** 0.5, _LEANING * moves[1] ** 0.5)
            balanced[:r] = free * (first / free) ** _PULL
        if count >= self._next_choice and len(self.indices) < design.n:
            point = Dual(v, ws.inverse.residual_map().times(2.0, -1.0), rho)
            arguments = design.matrix, design.loss, point, self._size // 2 + 1
            slowest, self._next_choice = design.backend.run(passes.slowest, *arguments), 2 * count
            self._choose(design, slowest.indices, slowest.values)
            self.read(design, v, ws, rho)
        self._start, self.epoch_end = self._now, count + int(self._length)
        self._length *= 1.15
        return balanced

    def response(self, design: Design, rho: Floats) -> Floats:
        """Return, for each column, the mean derivative of the E-step's Y by its point."""
        point, step = self._point, step_of(design.loss, rho, rho)
        signs = np.resize([1.0, -1.0, -1.0, 1.0, -1.0, 1.0, 1.0], point.shape)
        nudge = 1e-6 * (self.counts @ abs(point) / self.counts.sum() + 1e-100) * signs
        y, moved = (design.loss.conjugate_prox(each, step) for each in (point, point + nudge))
        return np.asarray(self.counts @ ((moved - y) / nudge) / self.counts.sum()).clip(1e-3)
