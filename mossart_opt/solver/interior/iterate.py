"""A primal-dual interior-point method on a few rows of Θ, which come and go as it runs.

An ADMM has one step size for all the samples, so where the problem is nearly a linear program it
needs thousands of iterations. Here every cell has its own, and some 10 to 40 steps reach any gap.

Nothing here is trusted. The method that started it takes its points and proves their bounds.
"""

from dataclasses import dataclass

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.interior.cost import CALL, first_rows
from mossart_opt.solver.interior.newton import Newton, barrier_weights
from mossart_opt.solver.interior.pieces import Pairs, Piece
from mossart_opt.solver.interior.problem import Problem

#: Steps go this share of the way to the boundary: cautious ones, and bold ones.
_NEARLY = 0.99, 0.8
#: From this gap on, the samples that bold steps left behind must catch up.
_BOLD_UNTIL = 1e-3
#: The method is spent after so many steps, or after so many in a row that gain under a tenth.
_MOST_STEPS, _MOST_IDLE = 200, 10
#: Where pricing all rows is dear, it is done once in so many steps.
_PRICING_PERIOD = 4


@dataclass(eq=False)
class Interior(Saved):
    """The iterate: the ``rows`` (m,) of Θ, Y (k, n), and the pairs of the loss and the penalty."""

    rows: Indices
    y: Floats
    pairs: tuple[Pairs, Pairs]
    #: The relative gap, were the iterate feasible; and that of the point that it started near.
    gap: float
    to_beat: float
    #: The rows outside that are priced at every step.
    pool: Indices
    #: (n,), how often each row has entered. One that comes back stays.
    entries: Indices
    #: The dearest step allowed. Where the dual point is far from unique, rows enter without end.
    budget: float
    #: Whether samples take steps of their own: see `newton`. Only ℓ1,∞ allows it.
    bold: bool = False
    steps: int = 0
    #: The least gap so far, and the step that it came at.
    gain: tuple[float, int] = (np.inf, 0)
    #: What is added to each block's diagonal, as a share of it. It grows if a block is singular.
    ridge: float = 1e-16

    @classmethod
    def near(
        cls, problem: Problem, rows: Indices, theta: Floats, y: Floats, objective: float, gap: float
    ) -> "Interior":
        """Start near Θ's non-zero ``rows`` (s, n) and a Y (n, k), which have a relative ``gap``."""
        n, to_beat, gap = len(y), min(gap, 0.5), min(max(3 * gap, 1e-9), 0.5)
        y, everything = np.ascontiguousarray(y.T) * (1 - gap), np.arange(n)
        prices = problem.prices(y, everything)
        prices[rows] = np.inf
        spare = np.argsort(-prices)[len(rows) : first_rows(len(rows), n)]
        rows, theta = np.concatenate([rows, spare]), np.vstack([theta, np.zeros((len(spare), n))])
        atoms, normed, (loss, penalty) = problem.matrix[rows], problem.normed, problem.pieces()
        mu = gap * objective / (problem.task.total_weight * (2 * normed + 0.2 * len(rows)))
        residual = (problem.targets - atoms.T @ theta - problem.curvature * y)[:normed]
        first = loss.centred(residual, y[:normed], mu, gap)
        pairs = first, penalty.centred(theta, atoms @ y, mu, gap)
        budget = max(5 * problem.step_cost(len(rows)), 10_000 * CALL)
        return cls(rows, y, pairs, gap, to_beat, everything, np.bincount(rows, minlength=n), budget)

    def spent(self, problem: Problem) -> bool:
        """Return whether more steps are of no use, or too dear."""
        idle = self.steps > min(self.gain[1] + _MOST_IDLE, _MOST_STEPS)
        rounded = self.ridge > 1e-8 or not self.gap > 1e-14
        return idle or rounded or not problem.step_cost(len(self.rows)) < self.budget

    def point(self, problem: Problem) -> tuple[Indices, Floats, Floats, Floats]:
        """Return the likely support, its rows' norms, those rows (s, n), and E (n, k)."""
        loss, penalty = self._pieces(problem)
        slack, t = 1 - problem.prices(self.y, self.rows), penalty.t
        kept = np.flatnonzero(t / t.sum() >= np.minimum(slack, 0.01) / 10)
        kept = kept[np.argsort(self.rows[kept])]
        return self.rows[kept], t[kept], penalty.x[kept], problem.residual(loss, self.y).T

    def step(self, problem: Problem) -> None:
        """Take a step, and then let rows come and go."""
        self.steps, self.bold = self.steps + 1, bool(self.bold and self.gap > _BOLD_UNTIL)
        with np.errstate(all="ignore"):
            pieces, atoms = self._pieces(problem), problem.matrix[self.rows]
            try:
                direction = Newton(
                    problem, atoms, pieces, self.y, self.ridge, self.bold
                ).direction()
            except np.linalg.LinAlgError:
                self.ridge *= 100
                return
        objective, lengths = (
            problem.objective(*pieces, self.y),
            direction.lengths(_NEARLY[self.bold]),
        )
        self.y, self.pairs = self.y + lengths[1] * direction.dy, direction.taken(pieces, lengths)
        mu, degree = barrier_weights(pieces, self.pairs)
        self.gap = degree * float(mu @ problem.task.weights) / objective
        if self.gap < 0.9 * self.gain[0]:
            self.gain = self.gap, self.steps
        self._renew_rows(problem, pieces[1], problem.mean(mu), objective)

    def _pieces(self, problem: Problem) -> tuple[Piece, Piece]:
        (loss, penalty), slopes = problem.pieces(), problem.matrix[self.rows] @ self.y
        return loss.at(self.pairs[0], self.y[: problem.normed]), penalty.at(self.pairs[1], slopes)

    def _renew_rows(self, problem: Problem, penalty: Piece, mu: float, objective: float) -> None:
        """Drop the rows that clearly carry nothing, and take in the worst violators."""
        (n, k), m, gap = problem.matrix.shape, len(self.rows), min(self.gap, 0.5)
        cheap = problem.task.penalty.euclidean or n <= 20 * (m + k)
        if cheap or self.steps % _PRICING_PERIOD == 0:
            self.pool = np.arange(n)
        others = np.setdiff1d(self.pool, self.rows, assume_unique=True)
        own, prices = np.split(problem.prices(self.y, np.concatenate([self.rows, others])), [m])
        order = np.argsort(-prices)[: 4 * m + 64]
        self.pool, prices = others[order], prices[order]
        new = self.pool[: min(np.count_nonzero(prices > 1), max(4, m // 4))]
        light = problem.task.lam * m * penalty.t < 3 * gap * objective
        light &= (1 - own > 3 * gap**0.5) & (penalty.t < penalty.t.max())
        kept = np.flatnonzero(~light | (self.entries[self.rows] > 1))
        if len(new) or len(kept) < m:
            self.gap = max(self.gap, prices.max(initial=0.0) - 1)
            slopes = problem.matrix[new] @ self.y
            fresh = penalty.centred(np.zeros_like(slopes), slopes, mu, min(self.gap, 0.5))
            self.pairs = self.pairs[0], self.pairs[1].renewed(kept, fresh)
            self.rows = np.concatenate([self.rows[kept], new])
            self.entries[new] += 1
            if len(new) and self.gap > 10 * self.gain[0]:  # that gain was on too few rows
                self.gain = self.gap, self.steps
