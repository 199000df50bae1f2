"""Instances for Theorem 2 and Corollary 1, with vertices found without solving for Θ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from mossart_opt.problem import Floats, Formulation
from mossart_opt.proofs_numeric.evidence import Check, always
from mossart_opt.proofs_numeric.hull import Hull, symmetric_hull
from mossart_opt.proofs_numeric.optima import SOLVERS, optima
from mossart_opt.proofs_numeric.proved import AllOptima, stay, vanish
from mossart_opt.proofs_numeric.rationals import Rationals, rational

#: No sample is this near the surface of the hull of the others. A small duality gap, or a small
#: discount on the penalty, then cannot change which samples are selected.
CLEARANCE = 0.05


@dataclass(frozen=True, eq=False)
class HullCase:
    """Features of shape (n, r), and their hull."""

    features: Floats
    hull: Hull


def draw_hull_cases(rng: np.random.Generator, count: int) -> list[HullCase]:
    """Draw cases of 2, 3 and 4 features in turn, in general position and with interior samples."""
    cases: list[HullCase] = []
    while len(cases) < count:
        features = rng.normal(size=(12, 2 + len(cases) % 3))
        hull = symmetric_hull(features, tol=CLEARANCE)
        if hull.general_position and len(hull.interior) and len(hull.vertices) > 2:
            cases.append(HullCase(features, hull))
    return cases


def hull_premises(cases: Sequence[HullCase]) -> list[Check]:
    """Verify general position, and hold the linear programs' vertices to Qhull's."""
    agree = [
        set(ConvexHull(np.vstack([c.features, -c.features])).vertices % len(c.features))
        == set(c.hull.vertices)
        for c in cases
    ]
    return [
        always("No sample is a copy or lies in a face", [c.hull.general_position for c in cases]),
        always("Linear programs and Qhull find the same vertices", agree),
    ]


def constrained_optima(cases: Sequence[HullCase], penalty: str) -> dict[str, list[Floats]]:
    """Return each solver's Θ for each case, with Φ = ΦΘ enforced."""
    solved = [optima(case.features, 1.0, Formulation("exact", penalty)) for case in cases]
    return {solver: [thetas[solver] for thetas in solved] for solver in SOLVERS[penalty]}


def all_optima(cases: Sequence[HullCase], penalty: str) -> list[tuple[AllOptima, Hull]]:
    """Return each case's set of optima, with Φ = ΦΘ enforced, and its hull."""
    return [(AllOptima(case.features, Formulation("exact", penalty)), case.hull) for case in cases]


def only_vertices(statement: str, cases: Sequence[tuple[AllOptima, Hull]]) -> Check:
    """Prove that the rows of interior samples vanish in every optimum."""
    return vanish(statement, [(each, each.rows(hull.interior)) for each, hull in cases])


def every_vertex(statement: str, cases: Sequence[tuple[AllOptima, Hull]]) -> Check:
    """Prove that no optimum does without the row of any one vertex."""
    return stay(statement, [(each, each.rows(j)) for each, hull in cases for j in hull.vertices])


def exposed(phi: Rationals, functionals: list[list[int]]) -> Check:
    """Prove that every column of Φ is a vertex, by a functional that is largest on it alone."""
    values = rational(functionals) @ phi
    alone = [(row[j] > np.abs(np.delete(row, j))).all() for j, row in enumerate(values)]
    return always("Each column of the counterexample is a vertex", alone, "exact")
