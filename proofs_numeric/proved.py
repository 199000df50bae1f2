"""Which entries are 0 in every optimal Θ, decided from proved bounds on optima alone.

A solver shows one point near one optimum. These two arguments cover all optima of an instance.
Let U be a proved upper bound on the optimum.

- **Forbid** some entries. If a proved lower bound on that problem is above U, then no optimum has
  them all at 0.
- **Discount** their part of the penalty by a share d, and let L be a proved lower bound on that
  problem. An optimum whose part is P costs at most U − dλP there, so P ≤ (U − L) / (dλ). If the
  discount draws nothing into those entries, then L meets U and P is tiny.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mossart_opt.problem import Floats, Formulation
from mossart_opt.proofs_numeric.evidence import Check, Undecided, Verdict
from mossart_opt.proofs_numeric.optima import ZERO
from mossart_opt.reference import bound_optimum, declare
from mossart_opt.reference.mossart import loss_expression, penalty_expression

#: An (n, n) mask. Unless the penalty is ℓ1,1, only whole rows can be discounted.
Entries: TypeAlias = NDArray[np.bool_]

#: A power of two, so that the discounted problem is exact in float64.
_DISCOUNT = 2.0**-7
_GAP = 1e-6


@dataclass(frozen=True, eq=False)
class AllOptima:
    """The set of optimal Θ of one problem, with features of shape (n, r)."""

    features: Floats
    form: Formulation
    lam: float = 1.0

    def rows(self, samples: ArrayLike) -> Entries:
        """Return the mask of these samples' rows."""
        n = len(self.features)
        return np.isin(np.indices((n, n))[0], samples)

    def beside_diagonal(self, samples: ArrayLike) -> Entries:
        """Return the mask of these samples' columns, without the diagonal."""
        return self.rows(samples).T & ~np.eye(len(self.features), dtype=bool)

    def need(self, entries: Entries) -> bool:
        """Return whether it is proved that no optimum has all these entries at 0."""
        return self._bounds(forbidden=entries)[0] > self._upper

    def largest(self, entries: Entries) -> float:
        """Return a proved bound on the size of any of these entries, in any optimum."""
        whole_rows = (entries == entries[:, :1]).all()
        assert whole_rows or self.form.penalty == "l11", "the penalty does not split by entries"
        return (self._upper - self._bounds(discounted=entries)[0]) / (_DISCOUNT * self.lam)

    @cached_property
    def _upper(self) -> float:
        return self._bounds()[1]

    def _bounds(
        self, forbidden: Entries | None = None, discounted: Entries | None = None
    ) -> tuple[float, float]:
        declared, ones = declare(self.features, self.lam, self.form), np.ones(len(self.features))
        theta, constraints = declared.theta, declared.problem.constraints
        charged = theta if discounted is None else cp.multiply(1 - _DISCOUNT * discounted, theta)
        cost = cp.sum(loss_expression(self.form, declared.residual))
        cost += self.lam * cp.sum(penalty_expression(self.form, charged, ones))
        if forbidden is not None:
            constraints = [*constraints, theta[forbidden] == 0]
        proof = bound_optimum(cp.Problem(cp.Minimize(cost), constraints), tol=_GAP)
        if not proof.rigorous:
            raise Undecided(f"The optimum of {self.form} was not proved. {' '.join(proof.notes)}")
        return proof.lower, proof.upper


def vanish(statement: str, trials: Sequence[tuple[AllOptima, Entries]]) -> Check:
    """Check that in each trial the entries are at most `ZERO` in every optimum."""
    sizes = np.array([optima.largest(entries) for optima, entries in trials])
    doubtful = [trial for trial, size in zip(trials, sizes, strict=True) if not size <= ZERO]
    if not doubtful:
        detail = f"In every optimum they are at most {sizes.max():.1e}."
        margins = 1 - sizes / ZERO
        check = Check(statement, Verdict.HOLDS, detail, "interval", len(trials))
        return replace(check, margin=float(margins.min()), median_margin=float(np.median(margins)))
    if any(optima.need(entries) for optima, entries in doubtful):
        detail = "Holding them at 0 raises the optimum."
        return Check(statement, Verdict.REFUTED, detail, "interval", len(trials))
    return _undecided(statement, len(doubtful), len(trials))


def stay(statement: str, trials: Sequence[tuple[AllOptima, Entries]]) -> Check:
    """Check that in each trial no optimum has all the entries at 0."""
    doubtful = 0
    for count, (optima, entries) in enumerate(trials, 1):
        if not optima.need(entries):
            if (size := optima.largest(entries)) <= ZERO:
                detail = f"In trial {count} they are at most {size:.1e} in every optimum."
                return Check(statement, Verdict.REFUTED, detail, "interval", count)
            doubtful += 1
    if doubtful:
        return _undecided(statement, doubtful, len(trials))
    detail = "In each trial, holding them at 0 raises the optimum."
    return Check(statement, Verdict.HOLDS, detail, "interval", len(trials))


def _undecided(statement: str, doubtful: int, trials: int) -> Check:
    detail = f"The proved bounds do not settle {doubtful:,} of {trials:,}."
    return Check(statement, Verdict.INCONCLUSIVE, detail, "interval", trials)
