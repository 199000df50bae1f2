"""The judge's own NumPy formulas for the losses and penalties, with bounds on their rounding.

The solver has these too. They are written twice on purpose, so that one slip cannot vouch for
itself; a test holds these to the CVXPY model. A user's own piece brings its own maps, whose
rounding is taken to be that of a plain sum.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import eye_array, issparse

from mossart_opt.problem import Array, Floats, Formulation
from mossart_opt.reference.blocks import in_blocks
from mossart_opt.reference.rounding import TINY, Ball, gamma

Map = Callable[[Floats], Floats]

#: Bounds what a 2-norm loses when its squares underflow.
_ROOT_OF_TINY = math.sqrt(TINY)
#: No formula spends more operations than this on an entry, besides those of its sum.
_OPERATIONS_AN_ENTRY = 4


@dataclass(frozen=True)
class LossFormulas:
    """Maps of m samples, one a row.

    ``project`` is the projection on the conjugate's domain. ``change(x, error)`` bounds how far the
    value moves when each entry of x moves by at most its error.
    """

    value: Map
    conjugate: Map
    project: Map
    gradient: Map
    change: Callable[[Floats, Floats], Floats]

    def enclose(self, residual: Ball) -> Ball:
        """Return each sample's loss: (m, r) to (m,)."""
        values = _sums(self.value(residual.mid), residual.mid.shape[1])
        return values.widened(self.change(residual.mid, residual.error))

    def enclose_conjugate(self, dual: Floats, scale: float) -> Ball:
        """Return loss*(scale · y) for each row y: (m, r) to (m,)."""
        return _sums(self.conjugate(scale * dual), dual.shape[1])


def loss_formulas(formulation: Formulation) -> LossFormulas:
    """Return the formulas of a formulation's loss."""
    delta = float(formulation.huber_delta)

    def huber(x: Floats) -> Floats:
        size = np.abs(x)
        return _total(np.where(size <= delta, size**2 / 2, delta * (size - delta / 2)))

    def box(radius: float) -> Map:
        return lambda y: np.clip(y, -radius, radius)

    def shorten(least: float) -> Map:
        return lambda y: y / np.maximum(_lengths(y), least)[:, None]

    def slope_up_to(steepest: float) -> Callable[[Floats, Floats], Floats]:
        return lambda x, error: _total(np.minimum(abs(x) + error, steepest) * error)

    match formulation.loss:
        case "l1":
            return LossFormulas(
                lambda x: _total(abs(x)), _zeros, box(1), np.sign, lambda _, error: _total(error)
            )
        case "squared":
            return LossFormulas(
                _half_squares, _half_squares, np.asarray, np.asarray, slope_up_to(np.inf)
            )
        case "huber":
            return LossFormulas(huber, _half_squares, box(delta), box(delta), slope_up_to(delta))
        case "l21":
            return LossFormulas(
                _lengths,
                _zeros,
                shorten(1),
                shorten(1e-300),
                lambda _, error: _total(error) + _ROOT_OF_TINY,
            )
        case "exact":
            return LossFormulas(_zeros, _zeros, np.asarray, np.zeros_like, lambda x, _: _zeros(x))
    own = formulation.loss
    assert not isinstance(own, str)

    def change(x: Floats, error: Floats) -> Floats:
        # A sum of functions of one entry each is steepest at the ends of each entry's interval.
        slopes = np.maximum(abs(own.gradient(x - error)), abs(own.gradient(x + error)))
        return _total(slopes * error)

    return LossFormulas(
        own.value, own.conjugate, lambda y: own.conjugate_prox(y, 0.0), own.gradient, change
    )


@dataclass(frozen=True, eq=False)
class RowNorm:
    """A norm of rows of n entries, in which entry t counts ``weights[t]`` times."""

    formula: Callable[[Array, Floats], Floats]
    weights: Floats

    @property
    def built_in(self) -> bool:
        """Whether it takes sparse rows, and grows with the size of each entry."""
        return self.formula in (_one_norm, _two_norm, _max_norm)

    @property
    def euclidean(self) -> bool:
        """Whether it is the 2-norm."""
        return self.formula is _two_norm

    def enclose(self, rows: Ball) -> Ball:
        """Return each row's norm: (m, n) to (m,). The radius may have the shape (m, 1)."""
        terms = np.diff(rows.mid.indptr).max() if issparse(rows.mid) else len(self.weights)
        norms = _sums(self.formula(rows.mid, self.weights), terms).widened(self._underflow)
        if rows.radius is None:
            return norms
        return norms.widened(rows.error.max(axis=1) * self._largest_on_cube)

    @cached_property
    def _underflow(self) -> float:
        return _ROOT_OF_TINY * (1 + math.sqrt(self.weights.sum()))

    @cached_property
    def _largest_on_cube(self) -> float:
        """A bound on the norm of any row with entries between −1 and 1."""
        n = len(self.weights)
        if self.built_in:
            return float(self.formula(np.ones((1, n)), self.weights)[0]) + self._underflow
        unit_rows = in_blocks(eye_array(n)).blocks()
        return float(sum(self.formula(block, self.weights).sum() for _, block in unit_rows))


def penalty_formulas(formulation: Formulation, weights: Floats) -> tuple[RowNorm, RowNorm]:
    """Return the norm of a row of Θ, and its dual norm."""
    if isinstance(penalty := formulation.penalty, str):
        norm, dual_norm = {
            "l12": (_two_norm, _two_norm),
            "l11": (_one_norm, _max_norm),
            "l1inf": (_max_norm, _one_norm),
        }[penalty]
        return RowNorm(norm, weights), RowNorm(dual_norm, weights)
    return RowNorm(penalty.value, weights), RowNorm(penalty.dual_norm, weights)


def _sums(values: Floats, terms: int) -> Ball:
    """Enclose computed sums of terms that are not negative, whose error is relative."""
    values = np.asarray(values, dtype=np.float64)
    return Ball(values, gamma(terms + _OPERATIONS_AN_ENTRY) * abs(values) + TINY)


def _one_norm(rows: Array, weights: Floats) -> Floats:
    return np.asarray(abs(rows) @ weights)


def _two_norm(rows: Array, weights: Floats) -> Floats:
    return np.asarray(np.sqrt((rows * rows) @ weights))


def _max_norm(rows: Array, weights: Floats) -> Floats:
    largest = abs(rows).max(axis=1)
    return np.ravel(largest.toarray() if issparse(largest) else largest)


def _total(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij->i", rows))


def _half_squares(rows: Floats) -> Floats:
    return _total(rows**2) / 2


def _lengths(rows: Floats) -> Floats:
    return np.sqrt(_total(rows**2))


def _zeros(rows: Floats) -> Floats:
    return np.zeros(len(rows))
