"""Algorithm 1: the update of Θ in steps 2 and 6.

Θ and U₁ are n × n, and only U₂ is r × n. The normal equation of the Θ-step is
Θ = (I + K̂)⁻¹(B + U₁ + Φᵀ(Φ − Q − U₂)). The printed bracket puts U₁ under Φᵀ: the shapes then clash
unless r = n, and a fixed point has U₁ = U₂ where optimality needs U₁ = ΦᵀU₂.
"""

from fractions import Fraction
from itertools import islice

import numpy as np

from mossart_opt.problem import PENALTIES, Floats, Formulation
from mossart_opt.proofs_numeric.algorithm import Algorithm, Iterate
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, instance, negligible
from mossart_opt.proofs_numeric.optima import l11_objective
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.reference import solve_reference
from mossart_opt.solver import lambda_max


def _runs_as_printed(phi: Floats) -> bool:
    try:
        next(islice(Algorithm(phi, 1.0, printed_step6=True), 1, None))
    except ValueError:
        return False
    return True


def check(run: Run) -> Evidence:
    """Find a wrong fixed point of the printed step, and hold the repaired one to CVXPY."""
    phi, lam, one = rational([[2]]), Fraction(3, 2), rational([[1]])
    fixed = Iterate(theta=0 * one, B=0 * one, Q=phi, U1=-one, U2=-one)
    after = Algorithm(phi, lam, printed_step6=True).step(fixed)
    stays = all((getattr(after, name) == value).all() for name, value in vars(fixed).items())
    value, best = (l11_objective(phi, theta, lam) for theta in (fixed.theta, one))
    misprinted = Algorithm(phi.astype(float), float(lam), printed_step6=True)
    limit = misprinted.until_certified(1e-3, limit=500)
    ends = []
    for trial in range(run.count(10, least=2)):
        features, penalty = run.rng.normal(size=(8, 3)), PENALTIES[trial % 2]
        form = Formulation("l1", penalty)
        admm = Algorithm(features.T, 0.3 * lambda_max(features, form), penalty)
        bound = solve_reference(features, admm.lam, form).lower_bound
        ends.append(admm.objective(admm.until_certified(5e-4).B) / bound - 1)
    detail = f"Θ = 0 is a fixed point and costs {value}. Θ = 1 costs {best}."
    return Evidence(
        premises=[negligible("From the printed start, it reaches that point", limit.theta, 1e-9)],
        printed=[
            instance("A fixed point is optimal", not stays or value <= best, detail, Φ=phi, λ=lam),
            always("Step 6 can be evaluated for r = 2, n = 3", [_runs_as_printed(np.ones((2, 3)))]),
        ],
        repairs=[negligible("Repaired, it reaches CVXPY's optimum", ends, 1e-3)],
        controls=[
            negligible("So does the printed step", misprinted.objective(limit.B) / best - 1, 1e-3)
        ],
    )


CLAIM = Claim(
    id="algorithm1",
    paper=MOSSART,
    source="Algorithm 1",
    statement="The iteration, with step 6 as printed, solves Eq. 3.",
    hypotheses="The true inverse of I + K̂.",
    repair="Move one bracket: Θ = (I + K̂)⁻¹(B + U₁ + Φᵀ(Φ − Q − U₂)), with Θ and U₁ of size n × n.",
    check=check,
    released_code="It has the bracket in the right place.",
)
