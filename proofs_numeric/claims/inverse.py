"""The low-rank inverse in Section 2.1.

(I + K̂)⁻¹ acts as 1/(1 + σ_i) on the range of D₁, and as 1 only on its complement. The printed
formula adds 1 on both, so its error is exactly D₁D₁ᵀ. With it, the ADMM diverges.
"""

from itertools import islice

import numpy as np

from mossart_opt.problem import Floats
from mossart_opt.proofs_numeric.algorithm import Algorithm
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, at_most, instance, negligible
from mossart_opt.proofs_numeric.rationals import inverse, rational


def _inverses(phi: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the printed inverse, the repaired one, and D₁D₁ᵀ."""
    _, values, right = np.linalg.svd(phi, full_matrices=False)
    sigma, identity = values**2, np.eye(phi.shape[1])
    printed = right.T / (1 + sigma) @ right + identity
    return printed, identity - right.T * sigma / (1 + sigma) @ right, right.T @ right


def check(run: Run) -> Evidence:
    """Refute the formula on a scalar, check the repair, and run the ADMM with the printed one."""
    phi = D1 = Sigma = identity = rational([[1]])
    true = inverse(identity + phi.T @ phi)[0, 0]
    printed = (D1 @ inverse(identity + Sigma) @ D1.T + identity)[0, 0]
    repaired, excess = [], []
    for shape in run.rng.integers(1, 12, size=(run.count(200), 2)):
        matrix = run.rng.normal(size=shape)
        wrong, right, projection = _inverses(matrix)
        direct = np.linalg.inv(np.eye(shape[1]) + matrix.T @ matrix)
        repaired.append(np.abs(right - direct).max())
        excess.append(np.abs(wrong - direct - projection).max())
    admm = Algorithm(run.rng.normal(size=(10, 30)), 1.0)
    admm.inverse = _inverses(admm.phi)[0]
    size = np.abs(next(islice(admm, 20, None)).theta).max()
    detail = f"The inverse is {true}, and the formula gives {printed}."
    return Evidence(
        printed=[instance("The formula is the inverse", true == printed, detail, Φ=phi)],
        repairs=[
            negligible("The repaired formula is the inverse", repaired, 1e-12),
            negligible("The printed formula is off by D₁D₁ᵀ", excess, 1e-12),
        ],
        controls=[at_most("With the printed formula, Θ is below 10⁶ after 20 steps", (size, 1e6))],
    )


CLAIM = Claim(
    id="inverse",
    paper=MOSSART,
    source="Section 2.1",
    statement="(I + K̂)⁻¹ = D₁(I + Σ)⁻¹D₁ᵀ + I.",
    hypotheses="K̂ = ΦᵀΦ = D₁ΣD₁ᵀ, with the eigenvalues σ_i in Σ.",
    repair="(I + K̂)⁻¹ = I − D₁ diag(σ_i/(1 + σ_i)) D₁ᵀ.",
    check=check,
    released_code="It solves the linear system directly, and does not use this formula.",
)
