"""The built-in losses, written once for every array library. See `mossart_opt.problem.Loss`."""

from array_api_compat import array_namespace

from mossart_opt.problem import Array, Formulation, Loss


class KnownLoss(Loss):
    """A loss, with what the methods may assume of it. By default that is nothing."""

    #: It is the constraint F = ΘᵀF.
    exact = False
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
        return dual[:, :0].sum(axis=1)  # zeros


def _squared_norms(rows: Array) -> Array:
    return array_namespace(rows).einsum("ij,ij->i", rows, rows)


class AbsoluteLoss(KnownLoss):
    """‖x‖₁, whose conjugate is 0 on the box |y| ≤ 1."""

    name, homogeneous, polyhedral, slope = "l1", True, True, 1.0

    def value(self, residual: Array) -> Array:
        return array_namespace(residual).einsum("ij->i", abs(residual))

    def gradient(self, residual: Array) -> Array:
        return array_namespace(residual).sign(residual)

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return point.clip(-1.0, 1.0)


class SquaredLoss(KnownLoss):
    """½‖x‖², its own conjugate."""

    name, quadratic, active_set = "squared", True, True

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

    name, active_set = "huber", True

    def __init__(self, delta: float) -> None:
        self.delta = self.slope = delta

    def value(self, residual: Array) -> Array:
        slope = self.gradient(residual)
        return array_namespace(residual).einsum("ij,ij->i", slope, residual - slope / 2)

    def gradient(self, residual: Array) -> Array:
        return residual.clip(-self.delta, self.delta)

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
        return residual / (norms + (norms == 0))[:, None]

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return point / self.value(point).clip(1.0, None)[:, None]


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
