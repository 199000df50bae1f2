"""Corollary 1 under ℓ1,1.

By the proof of Theorem 2, the column of each vertex is e_j and every other row is 0. The block form
follows once the rows are permuted as well as the columns. Antipodal points can share their work.
"""

from collections.abc import Sequence

import numpy as np

from mossart_opt.problem import Floats
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import (
    Check,
    Evidence,
    instance,
    negligible,
)
from mossart_opt.proofs_numeric.hull import block_form
from mossart_opt.proofs_numeric.hull_cases import (
    all_optima,
    constrained_optima,
    draw_hull_cases,
    hull_premises,
)
from mossart_opt.proofs_numeric.optima import ZERO
from mossart_opt.proofs_numeric.plots import block_plot
from mossart_opt.proofs_numeric.proved import vanish
from mossart_opt.proofs_numeric.rationals import rational


def _antipodes() -> Check:
    phi, theta = rational([[1, -1]]), rational([["1/2", "-1/2"], ["-1/2", "1/2"]])
    # H = Φ is a feasible dual point, as no entry of ΦᵀΦ exceeds 1.
    feasible = (phi @ theta == phi).all() and np.abs(phi.T @ phi).max() <= 1
    optimal = feasible and np.abs(theta).sum() == (phi * phi).sum()
    holds = not optimal or block_form(theta.astype(float), phi.T.astype(float)).holds
    detail = "Θ is optimal, with the dual point H = Φ, and has no identity block."
    return instance("The same with antipodal points", holds, detail, Φ=phi, Θ=theta)


def check(run: Run) -> Evidence:
    """Prove the form of every optimum, and recover the permutation from each solver's Θ."""
    cases = draw_hull_cases(run.rng, run.count(15, least=2))
    proved, solved = all_optima(cases, "l11"), constrained_optima(cases, "l11")
    # Where the rest of a vertex's column is 0, the constraint makes its diagonal entry 1.
    zeros = [
        (each, each.rows(hull.interior) | each.beside_diagonal(hull.vertices))
        for each, hull in proved
    ]

    def defects(thetas: Sequence[Floats]) -> list[float]:
        return [block_form(t, case.features).defect for case, t in zip(cases, thetas, strict=True)]

    first, hull = proved[0]
    panels = {solver: (cases[1].features, thetas[1]) for solver, thetas in solved.items()}
    return Evidence(
        premises=hull_premises(cases),
        printed=[vanish("Every optimum has the zeros of the block form", zeros)],
        repairs=[
            negligible(f"The Θ of {solver} has the block form", defects(thetas), ZERO)
            for solver, thetas in solved.items()
        ],
        controls=[
            _antipodes(),
            vanish(
                "An interior point's column is that of I too",
                [(first, first.beside_diagonal(hull.interior))],
            ),
        ],
        plots=[
            block_plot("Each solver's Θ, permuted to put I at the top right and 0 below.", panels)
        ],
    )


CLAIM = Claim(
    id="corollary1-l11",
    paper=MOSSART,
    source="Corollary 1",
    statement="With Φ = ΦΘ enforced, the ℓ1,1 optimum is [[Θ̃, I], [0, 0]], up to a permutation.",
    hypotheses="General position: no two points are equal up to sign, and none lies inside a face.",
    repair="General position must be assumed: antipodal points can break the identity block.",
    check=check,
)
