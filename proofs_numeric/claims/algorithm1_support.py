"""Algorithm 1: reading the representatives off Θ in step 17.

Θ comes from a linear solve, so its rows are small and not 0. The thresholding acts on B.
"""

from fractions import Fraction

import numpy as np

from mossart_opt.problem import Formulation
from mossart_opt.proofs_numeric.algorithm import Algorithm
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, instance
from mossart_opt.proofs_numeric.hull_cases import draw_hull_cases, hull_premises
from mossart_opt.proofs_numeric.optima import optimum
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.solver import lambda_max


def check(run: Run) -> Evidence:
    """Run the algorithm in exact arithmetic, and compare the rows of B with CVXPY's."""
    phi, lam = rational([[2, 1]]), Fraction(1)  # the second point is interior
    count, end = Algorithm(phi, lam).until_printed_stop()
    entry = np.abs(end.theta[1]).max()
    from_B: list[bool] = []
    from_theta: list[bool] = []
    cases = draw_hull_cases(run.rng, run.count(6))
    for case in cases:
        form = Formulation("l1", "l12")
        admm = Algorithm(case.features.T, 0.3 * lambda_max(case.features, form), "l12")
        final = admm.until_certified(1e-5)
        reference = np.abs(optimum(case.features, admm.lam, form)).max(axis=1)
        # A row that is barely selected, or barely not, cannot be settled at a finite gap.
        for found, rows in ((from_B, final.B.any(axis=1)), (from_theta, final.theta.any(axis=1))):
            found.append(rows[reference > 0.05].all() and not rows[case.hull.interior].any())
    detail = (
        f"After {count} iterations, the row of the interior point holds {float(entry):.1e}, "
        f"and its row of B holds {np.abs(end.B[1]).max()}."
    )
    return Evidence(
        premises=hull_premises(cases),
        printed=[instance("An interior point is not selected", entry == 0, detail, Φ=phi, λ=lam)],
        repairs=[always("B keeps CVXPY's rows, and no interior point", from_B)],
        controls=[always("So does Θ", from_theta)],
    )


CLAIM = Claim(
    id="algorithm1-support",
    paper=MOSSART,
    source="Algorithm 1",
    statement="The non-zero rows of the last Θ are the representatives (step 17).",
    hypotheses="Step 6 and the inverse repaired.",
    repair="Read them from B.",
    check=check,
    released_code="It tests no row for 0, but keeps the longest, up to 99% of the summed norms.",
)
