"""The built-in losses, written once for every array library. See `mossart_opt.problem.Loss`."""

from mossart_opt.problem import Array, Formulation, Loss
from mossart_opt.problem.arrays import namespace


class KnownLoss(Loss):
    """A loss, with what the methods may assume of it. By default that is nothing."""

    #: It is the constraint F = ΘᵀF.
    exact = False
    #: It is a sum over the columns, and `conjugate_prox` takes a step for each.
    separable = False
    #: It is ½‖x‖².
    quadratic = False
    #: It is ‖x‖₂.
    euclidean = False
    #: It grows in proportion to |x|, so that loss* is 0 on a symmetric domain.
    homogeneous = False
    #: Under ℓ1,1 it gives a linear program, or one that an active-set method solves.
    polyhedral = active_set = False
    #: Far from 0, each entry costs this much a unit.
    slope: float | None = None

    @property
    def aligned(self) -> bool:
        """Whether, by Hölder's inequality, the largest |⟨∇loss(f_t), f_i⟩| has t = i."""
        return (self.homogeneous or self.quadratic) and not self.exact

    def conjugate(self, dual: Array) -> Array:
        return namespace(dual).zeros(dual.shape[0], dtype=dual.dtype, device=dual.device)


def _squared_norms(rows: Array) -> Array:
    return namespace(rows).vecdot(rows, rows)


def _clip(x: Array, low: float | None, high: float | None) -> Array:
    """Clip by the array's own method where it has one: the array API's wrappers are slow."""
    return x.clip(low, high) if hasattr(x, "clip") else namespace(x).clip(x, low, high)


class AbsoluteLoss(KnownLoss):
    """‖x‖₁, whose conjugate is 0 on the box |y| ≤ 1."""

    name, separable, homogeneous, polyhedral, slope = "l1", True, True, True, 1.0

    def value(self, residual: Array) -> Array:
        return abs(residual) @ namespace(residual).ones_like(residual[0, :])

    def gradient(self, residual: Array) -> Array:
        return namespace(residual).sign(residual)

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return _clip(point, -1.0, 1.0)


class SquaredLoss(KnownLoss):
    """½‖x‖², its own conjugate."""

    name, separable, quadratic, active_set = "squared", True, True, True

    def value(self, residual: Array) -> Array:
        return _squared_norms(residual) / 2

    def gradient(self, residual: Array) -> Array:
        return residual

    def conjugate(self, dual: Array) -> Array:
        return self.value(dual)

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return point / (1 + step)


class HuberLoss(KnownLoss):
    """x²/2 up to ``delta`` and linear beyond; its conjugate is ½‖y‖² on the box |y| ≤ delta."""

    name, separable, active_set = "huber", True, True

    def __init__(self, delta: float) -> None:
        self.delta = self.slope = delta

    def value(self, residual: Array) -> Array:
        slope = self.gradient(residual)
        return namespace(residual).vecdot(slope, residual - slope / 2)

    def gradient(self, residual: Array) -> Array:
        return _clip(residual, -self.delta, self.delta)

    def conjugate(self, dual: Array) -> Array:
        return _squared_norms(dual) / 2

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return self.gradient(point / (1 + step))


class EuclideanLoss(KnownLoss):
    """‖x‖₂, whose conjugate is 0 on the unit ball."""

    name, euclidean, homogeneous, active_set = "l21", True, True, True

    def value(self, residual: Array) -> Array:
        return _squared_norms(residual) ** 0.5

    def gradient(self, residual: Array) -> Array:
        norms = self.value(residual)
        return residual / namespace(norms).where(norms > 0, norms, norms + 1)[:, None]

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return point / _clip(self.value(point), 1.0, None)[:, None]


class ExactConstraint(KnownLoss):
    """The constraint x = 0, whose conjugate is 0 everywhere.

    Its value is 0, so a method must make Θ feasible before it counts the objective.
    """

    name, exact, homogeneous, polyhedral = "exact", True, True, True

    def value(self, residual: Array) -> Array:
        return self.conjugate(residual)

    def gradient(self, residual: Array) -> Array:
        return residual * 0

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return point


class OwnLoss(KnownLoss):
    """A user's loss. Only its maps are used, whatever its name or its other attributes."""

    def __init__(self, piece: Loss) -> None:
        maps = ("name", "value", "gradient", "conjugate", "conjugate_prox")
        vars(self).update({name: getattr(piece, name) for name in maps})


def loss_of(formulation: Formulation) -> KnownLoss:
    """Return the object for a formulation's loss."""
    if not isinstance(formulation.loss, str):
        return OwnLoss(formulation.loss)  # type: ignore[abstract]
    huber = HuberLoss(float(formulation.huber_delta))
    losses = AbsoluteLoss(), SquaredLoss(), huber, EuclideanLoss(), ExactConstraint()
    return {loss.name: loss for loss in losses}[formulation.loss]
