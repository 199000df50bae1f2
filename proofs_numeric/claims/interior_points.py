"""What Theorem 2 gets right under every penalty: interior points are never selected.

Let φ_j = Φc with ‖c‖₁ < 1. Remove row j of Θ, and add c_i times it to each row i. ΦΘ is
unchanged, and the penalty falls by at least (1 − ‖c‖₁) times the norm of row j.
"""

from collections import defaultdict

import numpy as np

from mossart_opt.problem import LOSSES, PENALTIES, Formulation
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, negligible
from mossart_opt.proofs_numeric.hull_cases import (
    draw_hull_cases,
    hull_premises,
    only_vertices,
)
from mossart_opt.proofs_numeric.optima import ZERO, optima
from mossart_opt.proofs_numeric.proved import AllOptima, vanish
from mossart_opt.solver import lambda_max


def check(run: Run) -> Evidence:
    """Prove it of every optimum under each penalty and several losses, and try every solver."""
    cases = draw_hull_cases(run.rng, run.count(18, least=3))
    proved, largest = [], defaultdict(list)
    for trial, case in enumerate(cases):
        penalty = PENALTIES[trial % 3]
        form = Formulation(str(run.rng.choice(LOSSES)), penalty)
        lam = run.rng.uniform(0.1, 0.6) * lambda_max(case.features, form.unconstrained())
        proved.append((AllOptima(case.features, form, lam), case.hull))
        for solver, theta in optima(case.features, lam, form).items():
            largest[penalty, solver].append(np.abs(theta[case.hull.interior]).max())
    outside = AllOptima(np.array([[1, 0], [0, 1], [0.51, 0.51]]), Formulation("exact", "l11"))
    return Evidence(
        premises=hull_premises(cases),
        printed=[only_vertices("Interior rows are 0 in every optimum", proved)],
        repairs=[
            negligible(f"Interior rows are 0: {penalty}, {solver}", entries, ZERO)
            for (penalty, solver), entries in largest.items()
        ],
        controls=[
            vanish("So is the row of (0.51, 0.51), beside e₁ and e₂", [(outside, outside.rows(2))])
        ],
    )


CLAIM = Claim(
    id="interior-points",
    paper=MOSSART,
    source="Theorem 2",
    statement="A point strictly inside conv(±Φ) is never selected.",
    hypotheses="Any row norm; any loss of ΦΘ, or Φ = ΦΘ enforced; any λ > 0; no affine constraint.",
    repair="It is tight: a point just outside can be selected.",
    check=check,
)
