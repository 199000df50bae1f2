"""Pairs X, V in which each column of V is the same column of X with its entries permuted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from mossart_opt.compressed import SpectralBound, spectral_bound
from mossart_opt.problem import Floats
from mossart_opt.proofs_numeric.evidence import Check, always, instance
from mossart_opt.proofs_numeric.rationals import Rationals, is_at_most, rational, singular_values


@dataclass(frozen=True, eq=False)
class Pair:
    """X and V as fractions, with enclosures of their non-zero singular values."""

    X: Rationals
    V: Rationals
    before: list[arb]
    after: list[arb]

    @classmethod
    def of(cls, X: Any, V: Any) -> "Pair":
        """Enclose the singular values of two small matrices."""
        X, V = rational(X), rational(V)
        return cls(X, V, singular_values(X), singular_values(V))

    @property
    def rank_drop(self) -> int:
        """The rank of X minus that of V."""
        return len(self.before) - len(self.after)

    @property
    def lowers_nuclear_norm(self) -> bool:
        """Whether ‖V‖_* ≤ ‖X‖_*."""
        return is_at_most(sum(self.after), sum(self.before))

    @property
    def raises_spectral_norm(self) -> bool:
        """Whether ‖V‖₂ ≥ ‖X‖₂."""
        return is_at_most(self.before[0], self.after[0])

    @property
    def meets_eq13(self) -> bool:
        """Whether ‖X‖_* − ‖V‖_* ≤ (r − r′)σ₁."""
        return is_at_most(sum(self.before) - sum(self.after), self.before[0] * self.rank_drop)

    def record(self, statement: str, holds: bool) -> Check:
        """Record whether a statement is true of this pair."""
        before, after = (np.array(values, dtype=float) for values in (self.before, self.after))
        detail = (
            f"X and V have ranks {len(before)} and {len(after)}, nuclear norms {before.sum():.4g} "
            f"and {after.sum():.4g}, and spectral norms {before[0]:.4g} and {after[0]:.4g}."
        )
        return instance(statement, holds, detail, "interval", X=self.X, V=self.V)


def alignment_premise(*pairs: Pair) -> Check:
    """Verify that each V permutes the columns' entries of its X, and has a lower rank."""
    aligned = [(np.sort(p.X, axis=0) == np.sort(p.V, axis=0)).all() for p in pairs]
    outcomes = [same and pair.rank_drop > 0 for same, pair in zip(aligned, pairs, strict=True)]
    return always("V permutes the entries of X's columns, and has a lower rank", outcomes, "exact")


def draw_sparse(rng: np.random.Generator) -> Floats:
    """Draw a matrix of 2 to 6 rows and columns, about half zeros, that is not all zero."""
    shape = rng.integers(2, 7, size=2)
    matrix = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    matrix[0, 0] = rng.lognormal()
    return matrix


def draw_spectra(rng: np.random.Generator, count: int) -> list[SpectralBound]:
    """Draw matrices X, and permute their columns' entries at random, or in turn by size."""
    spectra = []
    for trial in range(count):
        X = draw_sparse(rng)
        order = np.argsort(np.abs(X) if trial % 2 else rng.random(X.shape), axis=0)
        spectra.append(spectral_bound(X.T, np.take_along_axis(X, order, axis=0).T))
    return spectra
