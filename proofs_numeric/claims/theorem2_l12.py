"""Theorem 2 under ℓ1,2, which its statement covers and its proof does not.

An optimal dual point H has ‖Hᵀφ_i‖₂ ≤ 1 for all i, and a row with ‖Hᵀφ_i‖₂ < 1 is 0 in every
optimum. So ℓ1,2 selects the points that touch an ellipsoid around the hull. An ellipsoid is
strictly convex, so these are vertices (or their copies), but it need not touch them all.
"""

from collections.abc import Sequence

import numpy as np

from mossart_opt.problem import Floats, Formulation
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import (
    Check,
    Evidence,
    always,
    instance,
    negligible,
)
from mossart_opt.proofs_numeric.hull_cases import (
    all_optima,
    constrained_optima,
    draw_hull_cases,
    every_vertex,
    exposed,
    hull_premises,
    only_vertices,
)
from mossart_opt.proofs_numeric.optima import ZERO, optima, selected
from mossart_opt.proofs_numeric.plots import hull_plot
from mossart_opt.proofs_numeric.proved import AllOptima, stay, vanish
from mossart_opt.proofs_numeric.rationals import Rationals, rational

FORM = Formulation("exact", "l12")


def _dropped_vertex(phi: Rationals) -> Check:
    """Prove that row 3 is 0 in every optimum, by the dual point H = G/√34."""
    theta = rational([[1, 0, "3/5"], [0, 1, "3/5"], [0, 0, 0]])
    G = theta[:2]
    squares = ((phi.T @ G) ** 2).sum(axis=1) / 34
    cost_squared = 4 * (theta[0] @ theta[0])  # two rows of equal norm
    feasible = (phi @ theta == phi).all() and max(squares) <= 1
    dropped = feasible and (G * phi).sum() ** 2 / 34 == cost_squared and squares[2] < 1
    detail = (
        f"Θ is optimal. Its dual point has ‖Hᵀφ_i‖² = {', '.join(map(str, squares))}, "
        "so no optimum selects the third vertex."
    )
    return instance("Every vertex is selected", not dropped, detail, Φ=phi, Θ=theta)


def check(run: Run) -> Evidence:
    """Prove that a vertex is dropped, watch each solver drop it, and prove the repair."""
    phi = rational([[5, 0, 3], [0, 5, 3]])
    features = phi.T.astype(float)
    small, small_solved = AllOptima(features, FORM), optima(features, 1.0, FORM)
    further = AllOptima(np.array([[5, 0], [0, 5], [3.15, 3.15]]), FORM)
    cases = draw_hull_cases(run.rng, run.count(15))
    proved, solved = all_optima(cases, "l12"), constrained_optima(cases, "l12")

    def interior(thetas: Sequence[Floats]) -> list[float]:
        return [np.abs(t[case.hull.interior]).max() for case, t in zip(cases, thetas, strict=True)]

    panels = {
        "the counterexample": (features, small_solved["CVXPY"]),
        "a random case": (cases[0].features, solved["CVXPY"][0]),
    }
    return Evidence(
        premises=[exposed(phi, [[1, 0], [0, 1], [1, 1]]), *hull_premises(cases)],
        printed=[
            _dropped_vertex(phi),
            stay("Every optimum selects that third vertex", [(small, small.rows(2))]),
            every_vertex("In random cases, every optimum selects each vertex", proved),
        ],
        repairs=[
            only_vertices("No optimum selects an interior point", proved),
            *(
                negligible(f"{solver} selects only vertices", interior(thetas), ZERO)
                for solver, thetas in solved.items()
            ),
            always(
                "Each solver drops the counterexample's third vertex, and only that",
                [selected(theta).tolist() == [0, 1] for theta in small_solved.values()],
            ),
        ],
        controls=[
            vanish("Moved out to (3.15, 3.15), it is still dropped", [(further, further.rows(2))])
        ],
        plots=[hull_plot("Under ℓ1,2 only vertices are selected, but not all need be.", panels)],
    )


CLAIM = Claim(
    id="theorem2-l12",
    paper=MOSSART,
    source="Theorem 2",
    statement="With Φ = ΦΘ enforced, ℓ1,2 selects exactly the vertices of conv(±Φ).",
    hypotheses="General position: no two points are equal up to sign, and none lies inside a face.",
    repair="ℓ1,2 selects a subset of the vertices.",
    check=check,
)
