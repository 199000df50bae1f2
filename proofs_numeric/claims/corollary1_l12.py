"""Corollary 1 under ℓ1,2.

ℓ1,2 rewards a row for spreading out, so vertices help to reproduce each other. In the
counterexample all three points are vertices, so the block form would make Θ = I, which costs 3.
A projection is feasible and costs √6. Only the zero rows of the block form survive.
"""

from collections.abc import Sequence

import numpy as np

from mossart_opt.problem import Floats, Formulation
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, instance, negligible
from mossart_opt.proofs_numeric.hull_cases import (
    all_optima,
    constrained_optima,
    draw_hull_cases,
    exposed,
    hull_premises,
    only_vertices,
)
from mossart_opt.proofs_numeric.optima import ZERO, optima
from mossart_opt.proofs_numeric.plots import block_plot
from mossart_opt.proofs_numeric.proved import vanish
from mossart_opt.proofs_numeric.rationals import is_at_most, rational, sum_of_row_norms


def check(run: Run) -> Evidence:
    """Beat the block form, exactly and by proved bounds, and prove what survives of it."""
    phi = rational([[1, 0, 1], [0, 1, 1]])
    theta = rational([[2, -1, 1], [-1, 2, 1], [1, 1, 2]]) / 3
    cost = sum_of_row_norms(theta)
    beaten = (phi @ theta == phi).all() and not is_at_most(3, cost)
    features = phi.T.astype(float)
    small = optima(features, 1.0, Formulation("exact", "l12"))
    cases = draw_hull_cases(run.rng, run.count(15, least=2))
    proved, solved = all_optima(cases, "l12"), constrained_optima(cases, "l12")

    def lower_blocks(thetas: Sequence[Floats]) -> list[float]:
        return [np.abs(t[case.hull.interior]).max() for case, t in zip(cases, thetas, strict=True)]

    possible = [not each.need(each.beside_diagonal(hull.vertices)) for each, hull in proved]
    detail = (
        f"Θ is feasible and costs {float(cost):.4g}. The block form is Θ = I here, which costs 3."
    )
    first, hull = proved[0]
    panels = {
        "the counterexample": (features, small["CVXPY"]),
        "a random case": (cases[1].features, solved["CVXPY"][1]),
    }
    return Evidence(
        premises=[exposed(phi, [[2, -1], [-1, 2], [1, 1]]), *hull_premises(cases)],
        printed=[
            instance(
                "The optimum has the block form", not beaten, detail, "interval", Φ=phi, Θ=theta
            ),
            always("In random cases, proved bounds leave room for it", possible, "interval"),
        ],
        repairs=[
            only_vertices("The lower blocks are 0 in every optimum", proved),
            *(
                negligible(f"The lower blocks are 0: {solver}", lower_blocks(thetas), ZERO)
                for solver, thetas in solved.items()
            ),
            negligible(
                "Each solver finds the counterexample's Θ",
                [np.abs(found - theta.astype(float)).max() for found in small.values()],
                10 * ZERO,
            ),
        ],
        controls=[vanish("So are the upper blocks", [(first, first.rows(hull.vertices))])],
        plots=[block_plot("The lower blocks are 0, but the top right block is not I.", panels)],
    )


CLAIM = Claim(
    id="corollary1-l12",
    paper=MOSSART,
    source="Corollary 1",
    statement="With Φ = ΦΘ enforced, the ℓ1,2 optimum is [[Θ̃, I], [0, 0]], up to a permutation.",
    hypotheses="General position: no two points are equal up to sign, and none lies inside a face.",
    repair="The zero blocks hold, and the identity block does not.",
    check=check,
)
