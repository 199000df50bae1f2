"""Which problem to solve: a loss, a penalty and an optional affine constraint."""

from dataclasses import dataclass, replace

import numpy as np

from mossart_opt.problem.arrays import as_numpy
from mossart_opt.problem.checks import InputError, check_choice, check_matrix, check_positive
from mossart_opt.problem.pieces import Array, Loss, Penalty

LOSSES = ("l1", "squared", "huber", "l21", "exact")
PENALTIES = ("l12", "l11", "l1inf")


@dataclass(frozen=True)
class Formulation:
    """The problem ``minimise loss(F − ΘᵀF) + λ Σ_i penalty(Θ[i, :])``.

    F has one sample a row, and ``Θ[i, t]`` is the share of sample i in reproducing sample t.

    Parameters
    ----------
    loss : {"l1", "squared", "huber", "l21", "exact"} or Loss
        The sum of absolute entries (MoSSaRT), half the sum of squares, Huber's loss, the sum of
        the samples' 2-norms, or the constraint F = ΘᵀF.
    penalty : {"l12", "l11", "l1inf"} or Penalty
        The norm of a row of Θ: the 2-norm, the 1-norm or the largest absolute entry.
    affine : bool
        Whether every column of Θ must sum to 1.
    huber_delta : float
        The d of Huber's loss, which is x²/2 up to d and d(|x| − d/2) beyond. Above all the
        features it gives the squared loss: see `scaled_to`.
    """

    loss: str | Loss = "l1"
    penalty: str | Penalty = "l12"
    affine: bool = False
    huber_delta: float = 1.0

    def __post_init__(self) -> None:
        _check_piece("loss", self.loss, LOSSES, Loss)
        _check_piece("penalty", self.penalty, PENALTIES, Penalty)
        check_choice("affine", self.affine, (False, True))
        check_positive("huber_delta", self.huber_delta)

    @property
    def constrained(self) -> bool:
        """Whether Θ = 0 is infeasible, so that there is no λ_max."""
        return self.affine or self.loss == "exact"

    def unconstrained(self) -> "Formulation":
        """Return the nearest formulation that has a λ_max, which gives λ its scale."""
        loss = "l1" if self.loss == "exact" else self.loss
        return Formulation(loss, self.penalty, huber_delta=self.huber_delta)

    def scaled_to(self, features: Array) -> "Formulation":
        """Return this formulation with Huber's threshold near a typical residual of some features.

        That is half the median size of the non-zero features of 1,000 evenly spaced samples. Other
        losses are left as they are.
        """
        if self.loss != "huber":
            return self
        sizes = abs(check_matrix(as_numpy(features[:: features.shape[0] // 1000 + 1])))
        delta = float(np.median(sizes[sizes > 0])) / 2 if sizes.any() else self.huber_delta
        return replace(self, huber_delta=delta)

    def __str__(self) -> str:
        names = [p if isinstance(p, str) else p.name for p in (self.loss, self.penalty)]
        return "+".join([*names, "affine"] if self.affine else names)


def _check_piece(role: str, piece: object, names: tuple[str, ...], protocol: type) -> None:
    if isinstance(piece, str):
        check_choice(role, piece, names)
        return
    needed = ["name", *(name for name in vars(protocol) if not name.startswith("_"))]
    if missing := [name for name in needed if not hasattr(piece, name)]:
        raise InputError(
            f"The {role} {piece!r} lacks {', '.join(missing)}. "
            f"Pass one of {', '.join(names)}, or an object with {', '.join(needed)}."
        )
    if isinstance(piece, type):
        raise InputError(f"The {role} is a class. Pass an instance: {piece.__name__}().")
