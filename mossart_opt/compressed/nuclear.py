"""Nuclear-norm minimisation under affine measurements: Eqs. 6 to 8.

See Recht, Fazel and Parrilo (2010), "Guaranteed minimum-rank solutions of linear matrix equations
via nuclear norm minimization", SIAM Review 52.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from mossart_opt.compressed.inputs import shape_of
from mossart_opt.compressed.spectral import left_singular, spectral_norm
from mossart_opt.compressed.splitting import ARRAYS_HELD, NuclearSplitting, State
from mossart_opt.core import Limits, Pair, drive
from mossart_opt.core.driver import LimitKeywords
from mossart_opt.core.linalg import truncated_svd
from mossart_opt.problem import Floats, InputError, Outcome
from mossart_opt.problem.checks import check_matrix, check_memory, check_positive
from mossart_opt.solver.threads import one_blas_thread

#: Dependent measurements may disagree by this share of their length: rounding to float32.
_AGREEMENT = 2e-7


@dataclass(frozen=True, eq=False)
class Recovery(Outcome):
    """The matrix of least nuclear norm that fits the measurements, with a certificate.

    Attributes
    ----------
    matrix : (n, d) array
        It fits under every status. Beyond ``rank``, its singular values are small but not zero.
    rank : int
        How many singular values the solver's threshold kept.
    dual : (p,) array
        y with ‖Σ y_k A_k‖₂ ≤ 1, which proves ``lower_bound`` = ⟨y, values⟩ − noise·‖y‖.
    """

    matrix: Floats = field(repr=False)
    rank: int
    dual: Floats = field(repr=False)


@dataclass(eq=False)
class LeastNuclearNorm(NuclearSplitting[tuple[Floats, int], Floats, Recovery]):
    """g(X) = 0 on the ellipsoid ‖gains · read(X) − target‖ ≤ radius, and infinite outside it.

    ``read`` has orthonormal rows, and ``write`` is its adjoint. They take X laid wide, which is its
    transpose if ``tall``. ``restore`` takes multipliers of these measurements to the caller's.
    """

    read: Callable[[Floats], Floats]
    write: Callable[[Floats], Floats]
    gains: Floats
    target: Floats
    radius: float
    tall: bool
    restore: Callable[[Floats], Floats] = np.asarray

    def __post_init__(self) -> None:
        self.unit = float(np.abs(self.target / self.gains).max(initial=0.0)) or 1.0
        self.target, self.radius = self.target / self.unit, self.radius / self.unit

    def start(self) -> tuple[State, None]:
        nearest = self.prox_move(self.write(np.zeros_like(self.target)), 1.0)
        return State.at(nearest, 0.3 * spectral_norm(nearest) or 1.0), None

    def prox_move(self, point: Floats, step: float) -> Floats:
        return self.write(self._shortest_shift(point))

    def bounds(self, state: State) -> Pair[tuple[Floats, int], Floats]:
        matrix = state.low_rank + self.prox_move(state.low_rank, 1.0)
        objective, rank = float(np.linalg.norm(matrix, "nuc")), len(state.shrink.singular_values)
        dual = self.read(state.prox_move) / (self.gains * (spectral_norm(state.prox_move) or 1.0))
        bound = float(dual @ self.target - self.radius * np.linalg.norm(dual))
        dual *= bound > 0  # or else the origin is a better dual point
        return Pair(self.unit * objective, self.unit * max(bound, 0.0), (matrix, rank), dual)

    def finish(self, state: State, best: Pair[tuple[Floats, int], Floats]) -> Recovery:
        matrix, rank = best.primal
        matrix = self.unit * (matrix.T if self.tall else matrix)
        return Recovery(best.objective, best.lower_bound, matrix, rank, self.restore(best.dual))

    def _shortest_shift(self, point: Floats) -> Floats:
        """Return the coefficients of the shortest move from ``point`` into the ellipsoid."""
        misfit = self.target - self.gains * self.read(point)
        length = float(np.linalg.norm(misfit))
        if self.radius <= 1e-30 * length:  # a point, to within rounding
            return misfit / self.gains
        if (surplus := length / self.radius - 1) <= 0:
            return np.zeros_like(misfit)
        squares = self.gains**2

        def overshoot(log_weight: float) -> float:
            left = misfit / (1 + math.exp(log_weight) * squares)
            return math.log(np.linalg.norm(left) / self.radius)

        # Each end would be the root if all gains were equal.
        low, high = math.log(surplus / squares.max()), math.log(surplus / squares.min())
        if overshoot(low) <= 0:
            high = low
        elif overshoot(high) < 0:
            high = brentq(overshoot, low, high, xtol=1e-14)
        return np.asarray(misfit * self.gains / (math.exp(-high) + squares))


def recover_low_rank(
    operator: ArrayLike, values: ArrayLike, noise: float = 0.0, **keywords: Unpack[LimitKeywords]
) -> Recovery:
    """Minimise ‖X‖_* subject to ‖(⟨A_k, X⟩ − b_k)_k‖ ≤ noise, with a certificate.

    Parameters
    ----------
    operator : (p, n, d) array
        The matrices A_k, which may be dependent. To measure single cells, use `complete_matrix`.
    values : (p,) array
        The measurements b_k.
    noise : float
        0 for the equalities of Eq. 6; above 0 for the convex counterpart of Eq. 7.
    **keywords
        ``tol`` (1e-4), ``max_iter``, ``time_limit`` and ``callback``, as in `mossart_opt.solve`.

    Raises
    ------
    InputError
        If no matrix fits, naming the least ``noise`` at which one does.
    """
    limits = Limits(**keywords)
    noise = _check_noise(noise)
    shape = shape_of(operator, "operator")
    if len(shape) != 3 or shape_of(values, "values") != shape[:1]:
        raise InputError(
            f"operator has shape {shape} and values {np.shape(values)}. "
            "Pass one matrix a measurement: shapes (p, n, d) and (p,)."
        )
    p, n, d = shape
    needed = 8.0 * (n * d * (4 * p + ARRAYS_HELD) + 4 * min(p, n * d) ** 2)
    check_memory(needed, f"Recovery from {p:,} measurements", "Take fewer, or use complete_matrix.")
    flat = check_matrix(np.reshape(operator, (p, n * d)), "operator").astype(np.float64, copy=False)
    given = check_matrix(np.reshape(values, (p, 1)), "values")[:, 0].astype(np.float64)

    # Equalities can be levelled one by one; a noise ball cannot.
    scales = np.abs(flat).max(axis=1)
    scales = np.where((scales > 0) & (noise == 0), scales, scales.max() or 1.0)
    rows, levelled = flat / scales[:, None], given / scales
    with one_blas_thread():
        left, gains, basis = _thin_svd(rows)
        target = left.T @ levelled
        unreachable = levelled - left @ target
        least, ball = math.hypot(*unreachable), noise / scales[0]
        if least > ball + _AGREEMENT * math.hypot(*levelled):
            misfit = given - flat @ np.linalg.lstsq(flat, given)[0]
            raise InputError(
                "The measurements contradict each other, so no matrix fits them. "
                f"Pass a noise above {math.hypot(*misfit):.6g}, the least-squares misfit."
            )
        radius = math.sqrt(max(ball - least, 0.0)) * math.sqrt(ball + least)
        if n > d:
            basis = basis.reshape(-1, n, d).mT.reshape(-1, n * d)

        def restore(dual: Floats) -> Floats:
            # The part of the values that no matrix can reach uses up some of the noise.
            share = np.linalg.norm(dual) / radius if radius and len(gains) < p else 0.0
            return np.asarray((left @ dual + share * unreachable) / scales)

        wide = min(n, d), max(n, d)
        maps = (lambda matrix: basis @ matrix.ravel()), lambda shift: (shift @ basis).reshape(wide)
        return drive(LeastNuclearNorm(*maps, gains, target, radius, n > d, restore), limits)


def complete_matrix(
    matrix: ArrayLike, noise: float = 0.0, **keywords: Unpack[LimitKeywords]
) -> Recovery:
    """Fill in the NaN or masked cells of an (n, d) matrix at the least nuclear norm.

    This is `recover_low_rank` with one measurement a known cell, taken row by row, and with no
    operator to store. A row or column with no known cell is filled with zeros.

    Examples
    --------
    >>> complete_matrix([[4, 2], [2, np.nan]], tol=1e-8).matrix.round(3).tolist()
    [[4.0, 2.0], [2.0, 1.0]]
    """
    limits = Limits(**keywords)
    noise = _check_noise(noise)
    size = math.prod(shape_of(matrix, "matrix"))
    check_memory(8.0 * ARRAYS_HELD * size, f"Completing {size:,} cells", "Pass fewer rows.")
    with suppress(TypeError, ValueError):  # check_matrix says what is wrong
        if not np.iscomplexobj(matrix):
            cells = matrix.astype(np.float64) if hasattr(matrix, "astype") else matrix  # pandas.NA
            cells = np.ma.filled(np.ma.asarray(cells, dtype=np.float64), np.nan)
            missing = np.isnan(cells)
            matrix = np.where(missing, 0.0, cells)
    given = check_matrix(matrix, "matrix")
    n, d = given.shape
    if missing.all():
        raise InputError("Every cell of matrix is missing. Pass at least one known cell.")
    rows, columns = np.nonzero(~missing)
    places = columns * n + rows if n > d else rows * d + columns

    def write(shift: Floats) -> Floats:
        spread = np.zeros(n * d)
        spread[places] = shift
        return spread.reshape(min(n, d), max(n, d))

    known = given[rows, columns].astype(np.float64)
    method = LeastNuclearNorm(lambda x: x.take(places), write, np.ones(1), known, noise, n > d)
    with one_blas_thread():
        return drive(method, limits)


def _check_noise(noise: float) -> float:
    return 0.0 if np.isscalar(noise) and noise == 0 else check_positive("noise, if not 0,", noise)


def _thin_svd(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Return `truncated_svd`, through the Gram matrix where the rows are well conditioned."""
    if len(rows) <= len(rows.T):
        values, left = left_singular(rows)
        if values[-1] > 1e-2 * values[0]:
            return left, values, (left / values).T @ rows
    return truncated_svd(rows)
