"""The remark that the regulariser automatically avoids Θ = I.

For Φ = I the entries separate, and each pays less for θ = 1 than for 0 when λ < 1. Under ℓ1,1, let
every column have 1-norm L. The loss of a column is at least L − L‖θ‖₁, so it costs at least
min(λ, L), which e_j or 0 attains. Fourier features have nearly equal 1-norms, and so come close
to this all-or-nothing case.
"""

from fractions import Fraction

import numpy as np

from mossart_opt.problem import Formulation
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, instance, negligible
from mossart_opt.proofs_numeric.fourier_cases import fourier_features
from mossart_opt.proofs_numeric.optima import ZERO, l11_objective, optimum
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.reference import objective_of


def check(run: Run) -> Evidence:
    """Prove I optimal on a small case, and check the all-or-nothing law."""
    phi, lam = rational([[1, 0], [0, 1]]), Fraction(1, 2)
    # H = λI is dual feasible under both penalties. As |H| < 1, every optimum has Φ = ΦΘ.
    dual = lam * phi
    feasible = np.abs(dual).max() < 1 and ((phi.T @ dual) ** 2).sum(axis=1).max() <= lam**2
    optimal = feasible and (dual * phi).sum() == l11_objective(phi, phi, lam)
    misses: dict[str, list[float]] = {"l11": [], "l12": []}
    for trial in range(run.count(20, least=2)):
        features = run.rng.normal(size=(8, 3))
        features /= np.abs(features).sum(axis=1, keepdims=True)
        weight = run.rng.uniform(0.2, 0.9) + trial % 2
        for penalty, errors in misses.items():
            form = Formulation("l1", penalty)
            value = objective_of(features, optimum(features, weight, form), weight, form)
            errors.append(value / (len(features) * min(weight, 1)) - 1)
    fourier = fourier_features(run.rng, 12, 100)[0]
    form = Formulation("l1", "l11")
    theta = optimum(fourier, 0.5 * np.abs(fourier).sum(axis=1).min(), form, "columnwise")
    detail = "Θ = I is the only optimum under both penalties, with the dual point H = λI."
    return Evidence(
        printed=[
            instance("Θ = I is not optimal", not optimal, detail, Φ=phi, λ=lam),
            always(
                "Nor is it on 100 Fourier features, under ℓ1,1 at half the least 1-norm",
                [np.abs(theta - np.eye(12)).max() > ZERO],
            ),
        ],
        repairs=[negligible("The ℓ1,1 optimum is n·min(λ, L)", misses["l11"], 1e-5)],
        controls=[negligible("So is the ℓ1,2 optimum", misses["l12"], 1e-5)],
    )


CLAIM = Claim(
    id="avoids-identity",
    paper=MOSSART,
    source="Section 2",
    statement="The regulariser automatically avoids the trivial solution Θ = I.",
    hypotheses="Eq. 3, with either penalty.",
    repair="Under ℓ1,1 with columns of equal 1-norm L, I is optimal for λ < L, and 0 for λ > L.",
    check=check,
)
