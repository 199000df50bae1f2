"""Solving the CVXPY model of MoSSaRT for a pair of points, whose bounds are then recomputed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.problem import Floats, Formulation, Indices, check_positive
from mossart_opt.reference.evaluate import Bounds, Evaluator
from mossart_opt.reference.mossart import declare
from mossart_opt.reference.proof.approximation import approximations
from mossart_opt.reference.proof.program import conic_form
from mossart_opt.reference.proof.scaling import Units


@dataclass(frozen=True, eq=False)
class _Normalised:
    """A problem with the same optimal Θ, and the map of its dual points to the original's."""

    features: Floats
    formulation: Formulation
    restore: Callable[[Floats, Floats], tuple[Floats, Floats]]


def solve_reference(
    features: ArrayLike,
    lam: float,
    formulation: Formulation = Formulation(),
    *,
    sample_weight: ArrayLike | None = None,
    tol: float = 1e-7,
    rows: Indices | None = None,
) -> Bounds:
    """Solve the CVXPY model, and return checked bounds in place of a status.

    Parameters
    ----------
    features : (n, r) array
        Time and memory grow at least as n²r, so this is for a few hundred samples at most.
    lam : float
    formulation : Formulation
    sample_weight : (n,) array, optional
    tol : float
        It is solved again, in better units, only while the gap is above this.
    rows : (s,) array of integers, optional
        A guess at the support. A wrong guess leaves the bounds true, but apart.

    Returns
    -------
    Bounds
        The best feasible point and the best bound. Look at its ``gap``: if the solver gives up,
        the bounds are still true, but far apart.
    """
    evaluator = Evaluator.checked(features, lam, formulation, sample_weight)
    check_positive("tol", tol)
    n, r = evaluator.features.shape
    moved = _normalise(evaluator)
    declared = declare(
        moved.features, lam, moved.formulation, sample_weight=evaluator.weights, rows=rows
    )
    program = conic_form(declared.problem)
    best = evaluator.bounds(np.zeros((n, n)), np.zeros((n, r)), np.zeros(n), "Clarabel")
    for found in approximations(program, Units.of_data(program)):
        if found.claim == "solution":
            declared.problem.unpack(program.unpack(found.x, found.y))
            theta, *duals = declared.answer()
            new = evaluator.bounds(theta, *moved.restore(*duals), "Clarabel")
            primal = new if new.objective <= best.objective else best
            dual = new if new.lower_bound >= best.lower_bound else best
            best = replace(dual, theta=primal.theta, objective=primal.objective)
        if best.gap <= tol:
            break
    return best


def _normalise(evaluator: Evaluator) -> _Normalised:
    """Remove the ill-conditioning that no scaling of rows and columns can."""
    formulation, lifted = evaluator.formulation, evaluator.lifted.read(slice(None))
    if formulation.loss == "exact":
        # Only the range of the features matters, so an orthonormal basis stands in for them.
        whitener = evaluator.whitener if evaluator.whitener.size else np.zeros((len(lifted.T), 1))

        def unwhiten(dual: Floats, _: Floats) -> tuple[Floats, Floats]:
            both = dual @ whitener.T
            return both[:, :-1], both[:, -1]

        return _Normalised(lifted @ whitener, replace(formulation, affine=False), unwhiten)

    # Under the affine constraint, the residual does not depend on the origin.
    centre = np.median(lifted[:, :-1], axis=0) * formulation.affine

    def uncentre(dual: Floats, affine_dual: Floats) -> tuple[Floats, Floats]:
        dual = evaluator.loss.project(dual)
        return dual, affine_dual - dual @ centre

    return _Normalised(lifted[:, :-1] - centre, formulation, uncentre)
