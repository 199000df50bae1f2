"""The barrier of each kind of norm, linearised at a point. Arrays have one column a sample.

A piece has positive ``primal`` variables, which make up a part x of the residual or of Θ, and their
``dual`` slacks, which keep the slope g there inside the dual norm's ball. A Newton step that should
change their products by ``change`` has

    Δx = d Δg + b Δt + h        pivot · Δt = Σ b Δg + h′

where t is the norm of a row of Θ or of a sample's residual, and the sum runs along that.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices


@dataclass(frozen=True, eq=False)
class Pairs(Saved):
    """Primal variables and their dual slacks, or moves of both. The second axis is that of rows."""

    primal: Floats
    dual: Floats

    def moved(self, move: "Pairs", primal_length: Floats, dual_length: Floats) -> "Pairs":
        """Return the pairs after a step, of one length or of one for each sample."""
        return Pairs(self.primal + primal_length * move.primal, self.dual + dual_length * move.dual)

    def reach(self, move: "Pairs") -> Floats:
        """Return 1 over each sample's longest primal and dual steps that stay positive: (2, n)."""
        ratios = move.primal / self.primal, move.dual / self.dual
        return -np.array([ratio.min(axis=(0, 1), initial=0.0) for ratio in ratios])

    def renewed(self, kept: Indices, new: "Pairs") -> "Pairs":
        """Return some of the rows, and new ones after them."""
        primal = np.concatenate([self.primal[:, kept], new.primal], axis=1)
        return Pairs(primal, np.concatenate([self.dual[:, kept], new.dual], axis=1))


class Piece(ABC):
    """A norm times ``radius``, with repeat counts ``weights`` (n,) for the samples.

    On the central path a pair's product is μ times ``share``, for each of the ``spread`` samples
    that it serves.
    """

    share: float
    spread = 1.0
    pairs: Pairs
    x: Floats
    t: Floats
    d: Floats
    b: Floats | None = None
    pivot: Floats

    def __init__(self, radius: float, weights: Floats) -> None:
        self.radius, self.weights = radius, weights

    def slack(self, pairs: Pairs) -> Floats:
        """Return each sample's part of the pairs' products: (n,), or (1,) if all are alike."""
        products = np.einsum("pit,pit->t", pairs.primal, pairs.dual)
        return np.asarray(products / self.spread)

    def degree(self, pairs: Pairs) -> float:
        """Return what `slack` is on the central path at μ = 1."""
        return self.share * len(pairs.primal) * len(pairs.primal[0])

    @abstractmethod
    def centred(self, x: Floats, g: Floats, mu: float, gap: float) -> Pairs:
        """Return pairs near x and g with products near μ, given the relative gap of that point."""

    @abstractmethod
    def at(self, pairs: Pairs, g: Floats) -> Self:
        """Set x, t, d, b and the pivot."""

    @abstractmethod
    def shifts(self, change: Floats) -> tuple[Floats, Floats]:
        """Return h and h′."""

    @abstractmethod
    def moves(self, step: Floats, dt: Floats) -> Pairs:
        """Return the pairs' step after `shifts`, given Δt, and Δx for a row or Δg for a cell."""


class Absolute(Piece):
    """Σ |x| over all cells: x = x₊ − x₋, with slacks radius ∓ g. It has no t."""

    share = 1.0

    def centred(self, x: Floats, g: Floats, mu: float, gap: float) -> Pairs:
        inside = self.radius - mu / np.hypot(x, mu / (self.radius * gap**0.5))
        g[...] = g.clip(-inside, inside)
        dual = np.stack([self.radius - g, self.radius + g])
        return Pairs(np.maximum(np.stack([x, -x]), mu / dual), dual)

    def at(self, pairs: Pairs, g: Floats) -> Self:
        self.pairs, self._ratio = pairs, pairs.primal / pairs.dual
        self.x, self.d = pairs.primal[0] - pairs.primal[1], self._ratio[0] + self._ratio[1]
        return self

    def shifts(self, change: Floats) -> tuple[Floats, Floats]:
        self._own = change / self.pairs.dual
        return self._own[0] - self._own[1], np.zeros(0)

    def moves(self, step: Floats, dt: Floats) -> Pairs:
        dual = np.array([-step, step])
        return Pairs(self._own - self._ratio * dual, dual)


class Maximum(Piece):
    """Each row's largest |x|: t ∓ x ≥ 0, whose multipliers differ by g and sum to the radius.

    A slight ``pull`` towards the present x keeps d, and with it the system's condition, bounded. It
    leaves the dual point off by about that share.
    """

    share = 0.3

    def __init__(self, radius: float, weights: Floats, pull: float) -> None:
        super().__init__(radius, weights)
        self._pull = pull * radius / weights.sum()

    def centred(self, x: Floats, g: Floats, mu: float, gap: float) -> Pairs:
        room = np.maximum(self.radius - abs(g) @ self.weights, gap * self.radius)[:, None]
        room /= 2 * self.weights.sum()
        dual, peaks = np.maximum(np.stack([g, -g]), 0.0) + room, abs(x).max(axis=1, keepdims=True)
        t = peaks + self.share * mu / room
        x = np.where(peaks > 0, x, t * g / dual.sum(axis=0))
        return Pairs(np.stack([t - x, t + x]).clip(1e-12 * t), dual)

    def at(self, pairs: Pairs, g: Floats) -> Self:
        (below, above), dual, weights = pairs.primal, pairs.dual, self.weights
        self.pairs, self._ratio = pairs, dual / pairs.primal
        # A sample that took a shorter step than the rest has a t of its own, and must catch up.
        self.x, own = (above - below) / 2, (above + below) / 2
        self.t = own @ weights / weights.sum()
        self._lag = self.t[:, None] - own
        both, pull = self._ratio.sum(axis=0), self._pull / self.t[:, None]
        self.d = 1 / (both + pull)
        self.b = (self._ratio[0] - self._ratio[1]) * self.d
        stiffness = (4 * self._ratio[0] * self._ratio[1] + pull * both) * self.d
        self.pivot, self._slope_miss = stiffness @ weights, g - dual[0] + dual[1]
        self._sum_miss = self.radius + (stiffness * self._lag - dual[0] - dual[1]) @ weights
        return self

    def shifts(self, change: Floats) -> tuple[Floats, Floats]:
        self._own = own = change / self.pairs.primal
        slope = own[1] - own[0] + self._slope_miss
        total = (own[0] + own[1] + self.b * slope) @ self.weights
        return self.d * slope + self.b * self._lag, total - self._sum_miss

    def moves(self, step: Floats, dt: Floats) -> Pairs:
        dt = dt[:, None] + self._lag
        primal = np.array([dt - step, dt + step])
        return Pairs(primal, self._own - self._ratio * primal)


class Euclidean(Piece):
    """The 2-norm along an ``axis``: x = t g / radius, with the slack (radius − ‖g‖²/radius) / 2."""

    def __init__(self, radius: float, weights: Floats, axis: int, share: float) -> None:
        super().__init__(radius, weights)
        self._axis, self.share, self.spread = axis, share, float(weights.sum()) if axis else 1.0

    def centred(self, x: Floats, g: Floats, mu: float, gap: float) -> Pairs:
        slack = np.maximum(self._slack(g), gap * self.radius)
        t = self._sum(x * x) ** 0.5 + self.share * self.spread * mu / slack
        return Pairs(*(np.expand_dims(part, self._axis)[None] for part in (t, slack)))

    def at(self, pairs: Pairs, g: Floats) -> Self:
        self.pairs, self.t, slack = pairs, pairs.primal.ravel(), pairs.dual.ravel()
        self.b, self.d = g / self.radius, np.broadcast_to(pairs.primal[0] / self.radius, g.shape)
        self.x, self.pivot, self._miss = self.d * g, slack / self.t, self._slack(g) - slack
        return self

    def shifts(self, change: Floats) -> tuple[Floats, Floats]:
        self._own = change.ravel() / self.t
        return np.zeros((1, 1)), self._own - self._miss

    def moves(self, step: Floats, dt: Floats) -> Pairs:
        shape = self.pairs.primal.shape
        return Pairs(dt.reshape(shape), (self._own - self.pivot * dt).reshape(shape))

    def _sum(self, cells: Floats) -> Floats:
        return np.asarray(cells @ self.weights if self._axis else cells.sum(axis=0))

    def _slack(self, g: Floats) -> Floats:
        return (self.radius - self._sum(g * g) / self.radius) / 2
