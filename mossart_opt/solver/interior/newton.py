"""The direction of one interior-point step.

It is that of Mehrotra (1992), "On the implementation of a primal-dual interior point method", SIAM
J. Optim. 2, with the correctors of Gondzio (1996), "Multiple centrality corrections in a
primal-dual method for linear programming", Comput. Optim. Appl. 6.

Of many samples, a few always block a long step. So a *bold* step lets those fall behind, and gives
each sample a μ in proportion to its own part of the gap. That halves the steps on hard instances.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mossart_opt.problem import Floats
from mossart_opt.solver.interior.pieces import Pairs, Piece
from mossart_opt.solver.interior.problem import Problem
from mossart_opt.solver.interior.system import System

#: The share of the samples that a bold step leaves behind.
_LAGGARDS = 0.02


class Direction(NamedTuple):
    """A step of Y and of both pieces' pairs, and 1 over the longest primal and dual steps."""

    dy: Floats
    moves: tuple[Pairs, Pairs]
    reach: Floats

    def lengths(self, share: float = 1.0) -> Floats:
        """Return the primal and the dual steps that go a share of the way to the boundary."""
        return share / np.maximum(self.reach, share)

    def taken(self, pieces: Sequence[Piece], lengths: Floats) -> tuple[Pairs, Pairs]:
        """Return the pairs after a step."""
        first, second = (
            p.pairs.moved(m, *lengths) for p, m in zip(pieces, self.moves, strict=True)
        )
        return first, second


def barrier_weights(pieces: Sequence[Piece], pairs: Sequence[Pairs]) -> tuple[Floats, float]:
    """Return the μ of each sample (n,), and a sample's part of the gap for each unit of μ."""
    degree = sum(piece.degree(each) for piece, each in zip(pieces, pairs, strict=True))
    return (pieces[0].slack(pairs[0]) + pieces[1].slack(pairs[1])) / degree, degree


class Newton:
    """The optimality conditions, linearised at a point. Raises `numpy.linalg.LinAlgError`."""

    def __init__(
        self,
        problem: Problem,
        atoms: Floats,
        pieces: tuple[Piece, Piece],
        y: Floats,
        ridge: float,
        bold: bool,
    ) -> None:
        self._problem, self._pieces, self._bold = problem, pieces, bold
        (loss, penalty), lossy, normed = pieces, problem.lossy, problem.normed
        self._mu, _ = barrier_weights(pieces, [piece.pairs for piece in pieces])
        self._miss = problem.targets - atoms.T @ penalty.x - problem.residual(loss, y)
        e, z = ridge * (atoms.T**2 @ penalty.d), None
        e[:lossy] += problem.curvature
        e[:normed] += loss.d
        # An exact column gives as little as a cell that is far inside a wide box would.
        e[lossy:] += 1e-3 * self._mu / np.maximum(abs(y[lossy:]), problem.multipliers) ** 2
        if loss.b is not None:
            z = np.zeros_like(e)
            z[:normed] = loss.b / np.sqrt(loss.pivot)
        self._system = System(atoms, penalty, e, z)
        self._correctors = min(3, 1 + min(atoms.shape) // 12)

    def direction(self) -> Direction:
        """Predict, aim at a μ that suits the prediction, and correct."""
        pieces, mean = self._pieces, self._problem.mean
        changes = [-piece.pairs.primal * piece.pairs.dual for piece in pieces]
        best, now = self._solve(changes), mean(self._mu)
        hoped = mean(barrier_weights(pieces, best.taken(pieces, best.lengths()))[0])
        shrink = min(hoped / now, 1.0) ** 3
        mu = max(shrink, 0.1) * self._mu if self._bold else shrink * now
        goals = [mu * piece.share * piece.spread for piece in pieces]
        for change, goal, move in zip(changes, goals, best.moves, strict=True):
            change += goal - move.primal * move.dual
        best = self._solve(changes)
        # A corrector pulls in the products that would stray furthest on a longer step.
        for _ in range(self._correctors):
            if (lengths := best.lengths()).mean() > 0.8:
                break
            longer = best.taken(pieces, np.minimum(1.5 * lengths + 0.2, 1.0))
            for change, goal, pairs in zip(changes, goals, longer, strict=True):
                products = pairs.primal * pairs.dual
                change += np.maximum(products.clip(goal / 10, 10 * goal) - products, -10 * goal)
            if (corrected := self._solve(changes)).lengths().sum() < lengths.sum():
                break
            best = corrected
        return best

    def _solve(self, changes: Sequence[Floats]) -> Direction:
        """Return the step that changes the pairs' products by so much, to the first order."""
        (loss, penalty), normed, wanted = self._pieces, self._problem.normed, self._miss.copy()
        h, h_t = loss.shifts(changes[0])
        wanted[:normed] -= h if loss.b is None else loss.b * (h_t / loss.pivot)
        dy, d_theta, dt = self._system.solve(wanted, *penalty.shifts(changes[1]))
        if loss.b is not None:
            h_t = (h_t + (loss.b * dy[:normed]).sum(axis=0)) / loss.pivot
        moves = loss.moves(dy[:normed], h_t), penalty.moves(d_theta, dt)
        reach = np.maximum(loss.pairs.reach(moves[0]), penalty.pairs.reach(moves[1]))
        if not np.isfinite(reach).all():
            raise np.linalg.LinAlgError("The Newton step is not finite.")
        if not self._bold:
            return Direction(dy, moves, reach.max(axis=1, keepdims=True))
        place = round((1 - _LAGGARDS) * (reach.shape[1] - 1))
        return Direction(dy, moves, np.maximum(reach, np.partition(reach, place)[:, place, None]))
