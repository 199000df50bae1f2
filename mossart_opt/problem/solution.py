"""What a solve returns: a feasible Θ, a feasible dual point, and the gap between them."""

from dataclasses import dataclass, field

from mossart_opt.problem.bounds import Outcome
from mossart_opt.problem.formulation import Formulation
from mossart_opt.problem.pieces import Array, Floats, Indices
from mossart_opt.problem.theta import Theta


@dataclass(frozen=True, eq=False)
class Solution(Outcome):
    """An answer with its certificate: the optimum lies in [lower_bound, objective].

    With sample weights c, rows y_t of ``dual`` and ν = ``affine_dual`` (or 0), the certificate is

        lower_bound = Σ_t c_t (⟨y_t, f_t⟩ + ν_t − loss*(y_t)),   ‖Y f_i + ν‖_* ≤ λ for every i,

    where ‖·‖_* is the penalty's dual norm, in which entry t counts c_t times.

    Attributes
    ----------
    objective : float
        The objective of ``theta``.
    lower_bound : float
        The dual objective of ``dual``.
    theta : FactoredTheta or SparseTheta
    dual : (n, r) array
        A feasible dual point, on the features' device or cluster. It is float32 if the whole solve
        could run in float32.
    affine_dual : (n,) array or None
        The multipliers of the affine constraint.
    support : (s,) array of integers
        The non-zero rows of Θ, largest first.
    row_norms : (s,) array
        The penalty's norm of each of those rows.
    lam : float
    formulation : Formulation
    sample_weight : (n,) array or None
    method : str
    rho : array or None
        The reduced method's last step sizes, from which a warm start carries on.
    """

    theta: Theta = field(repr=False)
    dual: Array = field(repr=False)
    affine_dual: Array | None = field(repr=False)
    support: Indices = field(repr=False)
    row_norms: Floats = field(repr=False)
    lam: float
    formulation: Formulation
    sample_weight: Floats | None = field(repr=False)
    method: str
    rho: Floats | None = field(default=None, repr=False)
