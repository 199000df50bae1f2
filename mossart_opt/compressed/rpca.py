"""Robust PCA: a matrix as a low-rank part plus sparse errors.

See Candès, Li, Ma and Wright (2011), "Robust principal component analysis?", J. ACM 58.
"""

import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mossart_opt.compressed.spectral import left_singular, spectral_norm
from mossart_opt.compressed.splitting import ARRAYS_HELD, NuclearSplitting, State
from mossart_opt.core import Limits, Pair, drive
from mossart_opt.core.driver import LimitKeywords
from mossart_opt.problem import Floats, Outcome, relative_gap
from mossart_opt.problem.checks import check_matrix, check_memory, check_positive
from mossart_opt.solver.threads import one_blas_thread

#: A cell counts as enormous from this many times the median size of the non-zero cells.
_GROSS = 10.0
#: After this many checks, a solve is slow enough for a projection of the dual to pay.
_PLAIN_CHECKS = 3
#: The low-rank part, its singular values, and the cells that count as outliers.
_Parts: TypeAlias = tuple[Floats, Floats, NDArray[np.bool_]]


@dataclass(frozen=True, eq=False)
class Decomposition(Outcome):
    """``matrix = low_rank + sparse``, with a certificate.

    Attributes
    ----------
    low_rank : (n, d) array
    sparse : (n, d) array
        All the rest, so outside ``outliers`` it is small and not exactly zero.
    outliers : (n, d) array of bool
        The cells that the solver's soft threshold kept.
    singular_values : (rank,) array
        The non-zero ones of ``low_rank``.
    dual : (n, d) array
        Y with ‖Y‖₂ ≤ 1 and every |Y_ij| ≤ λ, which proves ``lower_bound`` = ⟨Y, matrix⟩.
    lam : float
    """

    low_rank: Floats = field(repr=False)
    sparse: Floats = field(repr=False)
    outliers: NDArray[np.bool_] = field(repr=False)
    singular_values: Floats = field(repr=False)
    dual: Floats = field(repr=False)
    lam: float

    @property
    def rank(self) -> int:
        """The rank of ``low_rank``."""
        return len(self.singular_values)


def errors_prox_move(matrix: Floats, point: Floats, threshold: float) -> Floats:
    """Return prox(point) − point for ``threshold``·‖matrix − X‖₁: the residual, clipped."""
    residual = matrix - point
    return residual.clip(-threshold, threshold, out=residual)


class RobustPca(NuclearSplitting[_Parts, Floats, Decomposition]):
    """g(X) = λ‖matrix − X‖₁, with the matrix laid wide and in units of its typical cell."""

    def __init__(self, given: Floats, lam: float) -> None:
        self.given, self.lam = given, lam
        cells = np.abs(given[given != 0])
        # The largest cell must not overflow in that unit.
        self.unit = max(float(np.median(cells)), 1e-100 * float(cells.max())) if len(cells) else 1.0
        self.matrix = np.divide(self._turned(given), self.unit, dtype=np.float64, order="C")

    def _turned(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.T if len(self.given) > len(self.given.T) else array

    def start(self) -> tuple[State, None]:
        threshold = 4 * float(np.minimum(np.abs(self.matrix), _GROSS).mean()) or 1.0
        return State.at(np.zeros_like(self.matrix), threshold), None

    def prox_move(self, point: Floats, step: float) -> Floats:
        return errors_prox_move(self.matrix, point, self.lam * step)

    def bounds(self, state: State) -> Pair[_Parts, Floats]:
        """Return the iterate, with its Y scaled to be feasible.

        A few enormous cells would swamp the objective, and let a poor iterate pass. The optimum
        does not depend on their size, so the gap must also close with them cut short.
        """
        lam, low_rank, values = self.lam, state.low_rank, state.shrink.singular_values
        dual, state.checks = state.prox_move / state.threshold, state.checks + 1
        if state.checks > _PLAIN_CHECKS:
            over, left = left_singular(dual, 1.0)
            over, left = over[over > 1], left[:, over > 1]
            dual = (dual - (left * (1 - 1 / over)) @ (left.T @ dual)).clip(-lam, lam)
        dual /= max(spectral_norm(dual), float(np.abs(dual).max()) / lam) or 1.0

        errors, nuclear = self.matrix - low_rank, float(values.sum())
        shared, cap = float(np.vdot(dual, low_rank)), max(_GROSS, float(np.abs(low_rank).max()))
        cut = errors.clip(-cap, cap)
        (objective, bound), (upper, lower) = (
            (nuclear + lam * float(np.abs(part).sum()), shared + float(np.vdot(dual, part)))
            for part in (errors, cut)
        )
        primal_share = upper - nuclear - float(np.vdot(state.prox_move, cut)) / state.threshold
        lag = (upper - lower) / primal_share - 1 if primal_share > 0 else 1.0
        state.dual_lag = math.sqrt(min(max(lag, 0.01), 100.0))
        parts = low_rank, values, np.abs(state.prox_move) >= lam * state.threshold
        cut_gap = relative_gap(upper, lower)
        return Pair(self.unit * objective, self.unit * bound, parts, dual, stricter_gap=cut_gap)

    def finish(self, state: State, best: Pair[_Parts, Floats]) -> Decomposition:
        low_rank, values, outliers = best.primal
        low_rank, dual = self.unit * self._turned(low_rank), self._turned(best.dual)
        parts = low_rank, self.given - low_rank, self._turned(outliers), self.unit * values
        return Decomposition(best.objective, best.lower_bound, *parts, dual, self.lam)


def choose_lam(lam: float | None, shape: tuple[int, int]) -> float:
    """Return the caller's λ, or else the one for which Candès et al. prove exact recovery."""
    return 1 / math.sqrt(max(shape)) if lam is None else check_positive("lam", lam)


def robust_pca(
    matrix: ArrayLike, lam: float | None = None, **keywords: Unpack[LimitKeywords]
) -> Decomposition:
    """Minimise ‖L‖_* + λ‖matrix − L‖₁, with a certificate.

    Parameters
    ----------
    matrix : (n, d) array
    lam : float, optional
        By default 1/√max(n, d). A larger λ puts less down to errors.
    **keywords
        ``tol`` (1e-4), ``max_iter``, ``time_limit`` and ``callback``, as in `mossart_opt.solve`.

    Examples
    --------
    >>> matrix = np.ones((8, 8))
    >>> matrix[2, 5] = 9
    >>> parts = robust_pca(matrix)
    >>> parts.rank, np.argwhere(parts.outliers).tolist()
    (1, [[2, 5]])
    """
    limits = Limits(**keywords)
    given = check_matrix(matrix, "matrix")
    n, d = given.shape
    lam = choose_lam(lam, (n, d))
    check_memory(8.0 * ARRAYS_HELD * n * d, f"Robust PCA of {n:,} × {d:,}", "Pass fewer rows.")
    with one_blas_thread():
        return drive(RobustPca(given, lam), limits)
