"""Theorem 2 under ℓ1,1.

The problem splits into columns. A functional that exposes the vertex φ_j shows that any θ with
Φθ = φ_j has ‖θ‖₁ ≥ 1, with equality only at e_j, so every vertex is selected. Interior points
never are. The paper leaves out general position, which the control shows to be needed.
"""

from collections.abc import Sequence

import numpy as np

from mossart_opt.problem import Floats
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import (
    Check,
    Evidence,
    always,
    instance,
)
from mossart_opt.proofs_numeric.hull_cases import (
    all_optima,
    constrained_optima,
    draw_hull_cases,
    every_vertex,
    hull_premises,
    only_vertices,
)
from mossart_opt.proofs_numeric.optima import selected
from mossart_opt.proofs_numeric.plots import hull_plot
from mossart_opt.proofs_numeric.proved import stay
from mossart_opt.proofs_numeric.rationals import rational


def _point_in_an_edge() -> Check:
    phi, theta = rational([[2, 0, 1], [0, 2, 1]]), rational(np.eye(3, dtype=int))
    dual = rational([["1/2"] * 3] * 2)
    optimal = np.abs(phi.T @ dual).max() <= 1 and (dual * phi).sum() == np.abs(theta).sum()
    in_edge = (2 * phi[:, 2] == phi[:, 0] + phi[:, 1]).all()
    detail = "The third point is the midpoint of an edge, yet H proves that Θ = I is optimal."
    statement = "The same without general position"
    return instance(statement, not (optimal and in_edge), detail, Φ=phi, Θ=theta, H=dual)


def check(run: Run) -> Evidence:
    """Prove what every optimum selects, and compare each solver's selection with that."""
    cases = draw_hull_cases(run.rng, run.count(15))
    proved, solved = all_optima(cases, "l11"), constrained_optima(cases, "l11")

    def matches(thetas: Sequence[Floats]) -> list[bool]:
        pairs = zip(cases, thetas, strict=True)
        return [np.array_equal(selected(theta), case.hull.vertices) for case, theta in pairs]

    first, hull = proved[0]
    panels = {solver: (cases[0].features, thetas[0]) for solver, thetas in solved.items()}
    return Evidence(
        premises=hull_premises(cases),
        printed=[
            every_vertex("Every optimum selects each vertex", proved),
            only_vertices("No optimum selects an interior point", proved),
        ],
        repairs=[
            always(f"{solver} selects exactly the vertices", matches(thetas))
            for solver, thetas in solved.items()
        ],
        controls=[
            _point_in_an_edge(),
            stay("Every optimum selects an interior point", [(first, first.rows(hull.interior))]),
        ],
        plots=[hull_plot("The symmetrised hull, and what each solver selects under ℓ1,1.", panels)],
    )


CLAIM = Claim(
    id="theorem2-l11",
    paper=MOSSART,
    source="Theorem 2",
    statement="With Φ = ΦΘ enforced, ℓ1,1 selects exactly the vertices of conv(±Φ).",
    hypotheses="General position: no two points are equal up to sign, and none lies inside a face.",
    repair="General position must be assumed: a point inside an edge can be selected.",
    check=check,
)
