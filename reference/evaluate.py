"""The objective of a Θ and the bound of a dual point, in blocks, with their rounding against them.

Memory is linear in n. So is time under the ℓ1,2 penalty; the others need all n² products. Each
figure is first enclosed in plain float64. Only if cancellation leaves that enclosure too wide is it
computed again, with more digits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from array_api_compat import is_cupy_array, is_dask_array, is_torch_array
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from mossart_opt import problem
from mossart_opt.problem import (
    Array,
    FactoredTheta,
    Floats,
    Formulation,
    InputError,
    Theta,
    check_matrix,
    check_positive,
    check_weights,
)
from mossart_opt.problem.checks import check_finite, check_shape
from mossart_opt.reference.blocks import Tall, in_blocks, whitener_of, with_column
from mossart_opt.reference.formulas import loss_formulas, penalty_formulas
from mossart_opt.reference.products import canonical, product_norms, residual_of, row_norms_of
from mossart_opt.reference.repair import cost_of_column_sums, cost_of_exact_fit
from mossart_opt.reference.rounding import SAME_ROW, Arithmetic, Ball, gamma

#: By default, digits are added until rounding is at most this share of a figure.
ACCURACY = 1e-7
#: Sums of positive terms are always plain, so no digits would reach a smaller share than this.
_BEST_ACCURACY = 1e-11
#: The last has about twice the digits of float64, which is all that a ball holds.
_ARITHMETICS = tuple(Arithmetic(splits) for splits in range(4))
#: Rounding this small is only the allowance for underflow.
_NEGLIGIBLE = 1e-250


@dataclass(frozen=True, eq=False)
class Bounds(problem.Bounds):
    """A feasible pair: the optimum lies in [lower_bound, objective], whatever a solver said.

    Attributes
    ----------
    theta : (n, n) array
    dual : (n, r) array
    affine_dual : (n,) array or None
        The dual point, in the convention of `Solution`.
    objective, lower_bound : float
        Rounded outwards. The objective includes what exact feasibility would cost.
    solver : str
        Which solvers found the two points.
    """

    theta: Floats = field(repr=False)
    dual: Floats = field(repr=False)
    affine_dual: Floats | None = field(repr=False)
    solver: str


@dataclass(frozen=True, eq=False)
class PrimalValue:
    """What Θ costs as it stands: a number in [objective − rounding, objective].

    Attributes
    ----------
    objective, rounding : float
        Both are infinite if Θ is not finite, or its products overflow.
    violation : float
        Θ misses a constraint by at least this much, relative to the largest feature, or to 1 for
        the affine constraint.
    row_norms : (n,) array
    refined : bool
        Whether plain float64 was too coarse.
    """

    objective: float
    rounding: float
    violation: float
    row_norms: Floats
    refined: bool


@dataclass(frozen=True)
class DualValue:
    """What a dual point proves once it is projected and multiplied by ``scale``.

    In exact arithmetic it would prove a number in [lower_bound, lower_bound + rounding].
    ``refined`` says whether plain float64 was too coarse.
    """

    lower_bound: float
    rounding: float
    scale: float
    refined: bool


class Evaluator:
    """One problem, on which primal and dual points are evaluated."""

    def __init__(
        self, features: Array, lam: float, formulation: Formulation, weights: Floats
    ) -> None:
        self.features = features
        self.lam = lam
        self.formulation = formulation
        self.weights = weights
        self.loss = loss_formulas(formulation)
        self.norm, self.dual_norm = penalty_formulas(formulation, weights)
        self._plain = in_blocks(features)
        # With a last feature of 1, the affine constraint is one more column of F = ΘᵀF.
        self.lifted = with_column(self._plain, np.full(len(weights), float(formulation.affine)))
        self._samples = self.lifted if formulation.affine else self._plain
        self._own_pieces_unchecked = not all(
            isinstance(piece, str) for piece in (formulation.loss, formulation.penalty)
        )

    @classmethod
    def checked(
        cls, features: Array, lam: float, formulation: Formulation, sample_weight: ArrayLike | None
    ) -> Self:
        """Return the evaluator of a caller's input, which is not copied if it is an array."""
        if not isinstance(formulation, Formulation):
            raise InputError(f"formulation must be a Formulation, not {formulation!r}.")
        features = checked_features(features)
        weights = check_weights(sample_weight, features.shape[0])
        return cls(features, check_positive("lam", lam), formulation, weights)

    @cached_property
    def largest(self) -> float:
        """The largest absolute feature."""
        return max(float(abs(block).max()) for _, block in self._plain.blocks())

    @cached_property
    def whitener(self) -> Floats:
        """W such that the constraints say (I − Θᵀ) Q = 0, for an orthonormal Q = lifted @ W."""
        if self.formulation.loss == "exact":
            return whitener_of(self.lifted)
        n, width = self.lifted.shape
        return np.eye(width, int(self.formulation.affine), 1 - width) / math.sqrt(n)

    def primal(self, theta: Theta | Floats, accuracy: float = ACCURACY) -> PrimalValue:
        """Evaluate Θ as it stands, to a relative ``accuracy`` if that can be had."""
        self._check_pieces()
        theta = canonical(theta)
        with np.errstate(all="ignore"):
            for arithmetic in _ARITHMETICS:
                value = self._primal(theta, arithmetic)
                if _accurate(value.objective, value.rounding, accuracy):
                    break
        return value

    def dual(
        self, dual: Array, affine_dual: Array | None = None, accuracy: float = ACCURACY
    ) -> DualValue:
        """Return the lower bound that any dual point proves."""
        self._check_pieces()
        points = in_blocks(dual).map(self.loss.project)
        shift: Floats = np.zeros(len(self.weights))
        if self.formulation.affine and affine_dual is not None:
            shift = in_blocks(affine_dual[:, None]).read(slice(None))[:, 0]
        with np.errstate(all="ignore"):
            for arithmetic in _ARITHMETICS:
                value = self._dual(points, shift, arithmetic)
                if _accurate(value.lower_bound, value.rounding, accuracy):
                    break
        return value

    def lambda_max(self) -> float:
        """Return a λ from which Θ = 0 is optimal, for a formulation without constraints."""
        slopes = self._plain.map(self.loss.gradient).map(Ball)
        with np.errstate(all="ignore"):
            norms = product_norms(self._plain.map(Ball), slopes, self.dual_norm, Arithmetic())
        return float(norms.mid.max())

    def repair(self, theta: Floats) -> Floats:
        """Return the feasible Θ nearest to a dense one."""
        if not self.formulation.constrained:
            return theta
        basis = self.lifted.read(slice(None)) @ self.whitener
        # An ill-conditioned whitener leaves the basis only roughly orthonormal.
        basis = np.linalg.qr(basis)[0]
        return theta + basis @ (basis.T - basis.T @ theta)

    def repair_cost(self, theta: Theta | Floats, enough: float | None = None) -> float:
        """Return a bound on what exact feasibility would add to the objective, without forming Θ.

        Digits are added while they could lower a bound that is above ``enough``. Under the exact
        loss, directions in which the features vary by less than `RANK_THRESHOLD` are not enforced.
        """
        if not self.formulation.constrained:
            return 0.0
        theta, enough = canonical(theta), ACCURACY * self.lam if enough is None else enough
        with np.errstate(all="ignore"):
            for arithmetic in _ARITHMETICS:
                least, cost = self._repair_cost(theta, arithmetic).ends()
                if cost <= enough or least >= cost / 2 > 0:
                    break
        return max(cost, 0.0)

    def bounds(self, theta: Floats, dual: Floats, affine_dual: Floats, solver: str) -> Bounds:
        """Make a dense pair feasible, and evaluate it."""
        theta, value = self.repair(theta), self.dual(dual, affine_dual)
        objective = self.primal(theta).objective
        return Bounds(
            objective=objective + self.repair_cost(theta, _BEST_ACCURACY * objective),
            lower_bound=max(value.lower_bound, 0.0),
            theta=theta,
            dual=value.scale * self.loss.project(dual),
            affine_dual=value.scale * affine_dual if self.formulation.affine else None,
            solver=solver,
        )

    def _check_pieces(self) -> None:
        """Hold a user's own piece to its expression. Only then is CVXPY loaded."""
        if self._own_pieces_unchecked:
            from mossart_opt.reference.pieces import check_pieces

            check_pieces(self.formulation, self.features, self.lam, self.weights)
            self._own_pieces_unchecked = False

    def _primal(self, theta: Theta | Floats, arithmetic: Arithmetic) -> PrimalValue:
        r, losses, violation = self._plain.shape[1], [], 0.0
        for rows, block in residual_of(theta, self._samples, arithmetic).blocks():
            values = self.loss.enclose(block.at(..., slice(r)))
            losses.append(arithmetic.dot(self.weights[rows], values))
            violation = float(np.max([violation, *self._violations(block)]))
        norms = row_norms_of(theta, self.norm, arithmetic)
        penalty = arithmetic.dot(np.full(len(self.weights), self.lam), norms)
        total = arithmetic.sum([penalty, *losses])
        least, objective = total.ends()
        # Where nothing was rounded or underflowed, an objective of 0 is exact.
        own_loss = not isinstance(self.formulation.loss, str)
        if not (total.mid.any() or norms.radius.any()) and (own_loss or not self.largest):
            least = objective = 0.0
        return PrimalValue(
            objective, objective - least, violation, norms.mid, arithmetic.splits > 0
        )

    def _violations(self, residual: Ball) -> Iterator[float]:
        """Yield by how much, at least, a block of the residual misses each constraint."""
        r = self._plain.shape[1]
        if self.formulation.affine:
            sums = residual.at(..., r)
            yield float((abs(sums.mid) - sums.error).max())
        if self.formulation.loss == "exact" and self.largest:
            fit = residual.at(..., slice(r))
            yield float((abs(fit.mid) - fit.error).max()) / self.largest

    def _dual(self, points: Tall[Floats], shift: Floats, arithmetic: Arithmetic) -> DualValue:
        """Enclose Σ c_t (s ⟨y_t, f_t⟩ + s ν_t − loss*(s y_t)) at the largest feasible s ≤ 1."""
        weights, samples = self.weights, self._samples.map(Ball)
        lifted = (with_column(points, shift) if self.formulation.affine else points).map(Ball)
        gain = arithmetic.sum(
            arithmetic.dot(weights[rows], arithmetic.inner(block, samples.read(rows), SAME_ROW))
            for rows, block in lifted.blocks()
        )
        norms = product_norms(samples, lifted, self.dual_norm, arithmetic)
        least_norm, most_norm = (
            float(np.max(norms.mid + side * norms.error, initial=self.lam)) for side in (-1, 1)
        )
        # The margin is for this quotient, and for a projection on a ball that lands just outside.
        margin = gamma(points.shape[1] + 8)
        scale, most_scale = (
            (1 - margin) * self.lam / most_norm,
            (1 + margin) * self.lam / least_norm,
        )
        if not scale > 1e-300:  # the norms overflowed, and the origin is all that is left
            return DualValue(-np.inf if np.isnan(scale) else 0.0, np.inf, 0.0, True)
        conjugates = arithmetic.sum(
            arithmetic.dot(weights[rows], self.loss.enclose_conjugate(block, scale))
            for rows, block in points.blocks()
        )
        scaled_gain = arithmetic.dot(np.array([scale]), gain)
        bound, most = arithmetic.add(scaled_gain, conjugates.negated()).ends()
        # A conjugate grows with the scale, so only the gain can profit from a larger one.
        most += (most_scale - scale) * max(gain.ends()[1], 0.0)
        return DualValue(bound, most - bound, scale, arithmetic.splits > 0)

    def _repair_cost(self, theta: Theta | Floats, arithmetic: Arithmetic) -> Ball:
        samples = self._samples
        residual = residual_of(theta, samples, arithmetic)
        if self.formulation.loss != "exact":
            return cost_of_column_sums(
                samples, residual, self.loss, self.norm, self.lam, arithmetic
            )
        whitener = self.whitener[: samples.shape[1]]
        return cost_of_exact_fit(samples, residual, whitener, self.norm, self.lam, arithmetic)


def checked_features(features: Array) -> Array:
    """Return finite real features. A dense or sparse array stays where it is, in its own type."""
    in_place = type(features) in (np.ndarray, np.memmap) or issparse(features)
    if in_place and features.dtype.kind in "biuf":
        check_shape(tuple(features.shape))
        features = csr_array(features) if issparse(features) else features
    elif is_torch_array(features) or is_cupy_array(features) or is_dask_array(features):
        check_shape(tuple(features.shape))
    else:
        return check_matrix(features)
    for rows, block in in_blocks(features).blocks():
        check_finite(block, rows.start)
    return features


def objective_of(
    features: Array,
    theta: Theta | Floats,
    lam: float,
    formulation: Formulation = Formulation(),
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the objective of a dense, factored or sparse Θ, rounded up.

    Constraints are not checked.
    """
    evaluator = Evaluator.checked(features, lam, formulation, sample_weight)
    n = len(evaluator.weights)
    _check_fit("theta", theta, (n, n))
    if fault := next(misfits_of_factors(theta, n), None):
        raise InputError(fault)
    return evaluator.primal(theta).objective


def lower_bound_of(
    features: Array,
    dual: Array,
    lam: float,
    formulation: Formulation = Formulation(),
    *,
    affine_dual: Array | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the bound that any (n, r) array proves once projected and scaled, rounded down."""
    evaluator = Evaluator.checked(features, lam, formulation, sample_weight)
    _check_fit("dual", dual, tuple(evaluator.features.shape))
    if affine_dual is not None:
        _check_fit("affine_dual", affine_dual, evaluator.weights.shape)
    return evaluator.dual(dual, affine_dual).lower_bound


def misfits_of_factors(theta: Theta | Floats, n: int) -> Iterator[str]:
    """Yield the ways in which the parts of a factored Θ do not make one matrix."""
    if isinstance(theta, FactoredTheta):
        shape = len(theta.indices), theta.right.shape[1]
        if (found := tuple(theta.left.shape)) != shape:
            yield f"The shape of Θ's left factor is {found}, where these data need {shape}."
        yield from misfits_of_indices("Θ's row list", theta.indices, n)


def misfits_of_indices(name: str, indices: Array, n: int) -> Iterator[str]:
    """Yield a sentence if the indices are not those of distinct samples."""
    if len(np.unique(indices)) < len(indices) or ((indices < 0) | (indices >= n)).any():
        yield f"{name} repeats a sample, or names one outside 0 to {n - 1}."


def _check_fit(name: str, array: Array, shape: tuple[int, ...]) -> None:
    if (found := getattr(array, "shape", None)) is None or tuple(found) != shape:
        raise InputError(f"{name} must be an array of shape {shape} to fit these features.")


def _accurate(figure: float, rounding: float, accuracy: float) -> bool:
    """Return whether more digits are needless, or cannot help a figure that is not finite."""
    allowed = max(accuracy, _BEST_ACCURACY) * abs(figure) + _NEGLIGIBLE
    return not rounding > allowed
