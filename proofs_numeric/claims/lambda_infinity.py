"""The remark that λ = ∞ gives the constrained problem.

λ weighs the penalty, so the limit is the other one. By the subgradient condition at 0, Θ = 0 is
optimal exactly when λ ≥ λ_max. And adding Φ⁺R to Θ removes a residual R at a cost of at most
λ‖Φ⁺‖₁‖R‖₁, so below λ = 1/‖Φ⁺‖₁ every optimum has Φ = ΦΘ. Here ‖Φ⁺‖₁ is the largest column sum.
"""

from fractions import Fraction

import numpy as np

from mossart_opt.problem import PENALTIES, Formulation
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, instance, negligible
from mossart_opt.proofs_numeric.optima import (
    ZERO,
    l11_objective,
    optimum,
)
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.solver import lambda_max


def check(run: Run) -> Evidence:
    """Refute the remark on one sample, and check both thresholds under both penalties."""
    phi, lam = rational([[1]]), Fraction(10**6)
    at_zero, constrained = (l11_objective(phi, theta, lam) for theta in (0 * phi, phi))
    above, below, residuals, loose = [], [], [], []
    for trial in range(run.count(20, least=2)):
        features, form = run.rng.normal(size=(8, 3)), Formulation("l1", PENALTIES[trial % 2])
        top = lambda_max(features, form)
        small = 0.99 / np.abs(np.linalg.pinv(features.T)).sum(axis=0).max()
        zero, near, exact = (optimum(features, x, form) for x in (1.01 * top, 0.99 * top, small))
        above.append(np.abs(zero).max())
        below.append(np.abs(near).max())
        residuals.append(np.abs(features - exact.T @ features).max())
        loose.append(np.abs(features - near.T @ features).max())
    detail = f"Θ = 0 costs {at_zero} at every λ. The only Θ with Φ = ΦΘ costs λ."
    return Evidence(
        printed=[
            instance("A large λ enforces Φ = ΦΘ", constrained <= at_zero, detail, Φ=phi, λ=lam)
        ],
        repairs=[
            negligible("Θ = 0 at 1.01 λ_max", above, ZERO),
            always("Θ ≠ 0 at 0.99 λ_max", [entry > 1e-5 for entry in below]),
            negligible("Φ = ΦΘ at λ = 0.99/‖Φ⁺‖₁", residuals, 1e-5),
        ],
        controls=[
            negligible("Θ = 0 at 0.99 λ_max", below, ZERO),
            negligible("Φ = ΦΘ at 0.99 λ_max", loose, 1e-5),
        ],
    )


CLAIM = Claim(
    id="lambda-infinity",
    paper=MOSSART,
    source="Section 3",
    statement="λ = ∞ gives the constrained problem.",
    hypotheses="Eq. 3, with either penalty.",
    repair="Every small enough λ does. From λ_max on, Θ = 0.",
    check=check,
)
