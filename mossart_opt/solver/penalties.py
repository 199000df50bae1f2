"""The built-in penalties: norms of one row of Θ. See `mossart_opt.problem.Penalty`."""

import numpy as np

from mossart_opt.problem import Floats, Formulation, Penalty


class KnownPenalty(Penalty):
    """A penalty, with what the methods may assume of it. By default that is nothing."""

    #: It is the 2-norm, so that Θ can be eliminated.
    euclidean = False
    #: It is a sum over the row's entries, so that each column of Θ is a problem of its own.
    separable = False
    #: It is the largest absolute entry, which repeating a sample does not change.
    maximum = False

    def warm_prox(
        self, rows: Floats, step: float, weights: Floats, hint: Floats
    ) -> tuple[Floats, Floats]:
        """Return `prox`, or nearly, and a ``hint`` (m,) that speeds up a call on nearby rows."""
        return self.prox(rows, step, weights), hint


class EuclideanPenalty(KnownPenalty):
    """ℓ1,2: a row costs √(Σ c_t θ_t²), which is its own dual norm."""

    name, euclidean = "l12", True

    def value(self, rows: Floats, weights: Floats) -> Floats:
        return np.sqrt(np.square(rows) @ weights)

    def dual_norm(self, rows: Floats, weights: Floats) -> Floats:
        return self.value(rows, weights)

    def prox(self, rows: Floats, step: float, weights: Floats) -> Floats:
        norms = self.value(rows, weights)
        kept = np.maximum(norms - step, 0.0) / (norms + (norms == 0))
        return np.asarray(rows * kept[:, None])


class AbsolutePenalty(KnownPenalty):
    """ℓ1,1: a row costs Σ c_t |θ_t|, and the dual norm is the largest absolute entry."""

    name, separable = "l11", True

    def value(self, rows: Floats, weights: Floats) -> Floats:
        return np.abs(rows) @ weights

    def dual_norm(self, rows: Floats, weights: Floats) -> Floats:
        return np.asarray(np.abs(rows).max(axis=1))

    def prox(self, rows: Floats, step: float, weights: Floats) -> Floats:
        return np.asarray(rows - rows.clip(-step, step))


class MaximumPenalty(KnownPenalty):
    """ℓ1,∞: a row costs max |θ_t|, and the dual norm is Σ c_t |θ_t|. The prox caps each row."""

    name, maximum = "l1inf", True

    def value(self, rows: Floats, weights: Floats) -> Floats:
        return np.asarray(np.abs(rows).max(axis=1))

    def dual_norm(self, rows: Floats, weights: Floats) -> Floats:
        return np.abs(rows) @ weights

    def prox(self, rows: Floats, step: float, weights: Floats) -> Floats:
        caps = _caps(np.abs(rows), step, weights, np.zeros(len(rows)), 0.0)[:, None]
        return rows.clip(-caps, caps)

    def warm_prox(
        self, rows: Floats, step: float, weights: Floats, hint: Floats
    ) -> tuple[Floats, Floats]:
        caps = _caps(entries := np.abs(rows), step, weights, hint, 0.02)
        return np.copysign(np.minimum(entries, caps[:, None], out=entries), rows, out=entries), caps


def _caps(entries: Floats, excess: float, weights: Floats, guess: Floats, slack: float) -> Floats:
    """Return each row's τ ≥ 0 with Σ c_t max(entry_t − τ, 0) = ``excess``, or 0 if there is none.

    The sum is convex and piecewise linear in τ. So Newton's method lands below the root from
    anywhere, then climbs and ends on it, with no sort: Michelot (1986), "A finite algorithm for
    finding the projection of a point onto the canonical simplex of ℝⁿ", J. Optim. Theory Appl. 50.
    A row is done once a step is under the share ``slack`` of τ, whose square is then the error.
    """
    caps, rows, first = guess.copy(), np.arange(len(entries)), True
    while len(rows):
        before = caps[rows]
        above = (entries >= before[:, None]).astype(entries.dtype)
        mass = above @ weights
        above *= entries
        after = np.maximum(above @ weights - excess, 0.0) / np.where(mass > 0, mass, np.inf)
        caps[rows] = after if first else np.maximum(after, before)
        moving = (abs(after - before) if first else after - before) > slack * after
        rows, entries, first = rows[moving], entries[moving], False
    return caps


class OwnPenalty(KnownPenalty):
    """A user's penalty. Only its maps are used, whatever its name or its other attributes."""

    def __init__(self, piece: Penalty) -> None:
        maps = ("name", "value", "dual_norm", "prox")
        vars(self).update({name: getattr(piece, name) for name in maps})


def penalty_of(formulation: Formulation) -> KnownPenalty:
    """Return the object for a formulation's penalty."""
    if not isinstance(formulation.penalty, str):
        return OwnPenalty(formulation.penalty)  # type: ignore[abstract]
    penalties = EuclideanPenalty(), AbsolutePenalty(), MaximumPenalty()
    return {penalty.name: penalty for penalty in penalties}[formulation.penalty]
