"""`solve_path`: certified solutions as λ falls, each started from the last."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.problem import Array, Bounds, FactoredTheta, Formulation, Solution, Status
from mossart_opt.problem.checks import InputError, check_callback, check_count, check_positive
from mossart_opt.solver.api import lambda_max, solve
from mossart_opt.solver.losses import loss_of
from mossart_opt.solver.task import check_formulation


def solve_path(
    features: Array,
    formulation: Formulation | None = None,
    *,
    lams: ArrayLike | None = None,
    n_lams: int = 20,
    min_ratio: float = 0.01,
    max_support: int | None = None,
    sample_weight: ArrayLike | None = None,
    tol: float = 1e-4,
    on_solution: Callable[[Solution], object] | None = None,
    **options: Any,
) -> list[Solution]:
    """Walk λ down with warm starts, and certify every point.

    Parameters
    ----------
    features : (n, r) array
    formulation : Formulation, optional
    lams : array, optional
        The values of λ, which are taken largest first. By default ``n_lams`` values fall
        geometrically from λ_max to ``min_ratio`` · λ_max. Exact and affine formulations use the
        λ_max of their unconstrained form.
    n_lams : int
    min_ratio : float
    max_support : int, optional
        End with the first solution that has at least this many non-zero rows.
    sample_weight : (n,) array, optional
    tol : float
        The relative duality gap of each point.
    on_solution : callable, optional
        Receives each solution as soon as it is certified.
    **options
        Passed to each `solve`: ``method``, ``max_iter``, ``callback`` and so on. A callback
        that stops a solve ends the path.

    Returns
    -------
    list of Solution
        Under ℓ1,2 each holds two arrays the size of the features.
    """
    formulation = check_formulation(formulation)
    check_callback("on_solution", on_solution)
    if lams is None:
        if check_positive("min_ratio", min_ratio) > 1:
            raise InputError(f"min_ratio is a share of λ_max, so at most 1, not {min_ratio}.")
        top = lambda_max(features, formulation.unconstrained(), sample_weight=sample_weight)
        lams = (top or 1.0) * np.geomspace(1, min_ratio, check_count("n_lams", n_lams))
    values = sorted((check_positive("lam", lam) for lam in np.ravel(lams).tolist()), reverse=True)
    enough = np.inf if max_support is None else check_count("max_support", max_support)
    if "checkpoint" in options:
        raise InputError("A checkpoint holds one solve. Call solve for each λ, with its own file.")
    options |= {"sample_weight": sample_weight, "tol": tol}
    path: list[Solution] = []
    solved: Solution | None = None
    for lam in values:
        solution = None if solved is None else _carry_over(solved, lam, tol)
        if solution is None:
            solution = solved = solve(features, lam, formulation, **options)
        path.append(solution)
        options["warm_start"] = path
        if on_solution is not None:
            on_solution(solution)
        if len(solution.support) >= enough or solution.status is Status.STOPPED:
            break
    return path


def _carry_over(solved: Solution, lam: float, tol: float) -> Solution | None:
    """Return the same Θ at a lower λ, if its dual point, shrunk to match, still certifies it.

    Where loss* is 0, shrinking keeps the dual feasible and scales its bound. So the gap is known
    without the features, and it stays closed once the residual is 0.
    """
    share = lam / solved.lam
    if (
        not loss_of(solved.formulation).homogeneous
        or isinstance(solved.theta, FactoredTheta)  # its dual may be float32, or on disk
        or share < 1e-3  # the objective below is a difference
    ):
        return None
    objective = solved.objective - (solved.lam - lam) * float(solved.row_norms.sum())
    bounds, nu = Bounds(objective, share * solved.lower_bound), solved.affine_dual
    if bounds.gap > tol:
        return None
    duals = {"dual": share * solved.dual, "affine_dual": None if nu is None else share * nu}
    moved = replace(solved, lam=lam, **vars(bounds), **duals)
    return replace(moved, status=Status.OPTIMAL, iterations=0, seconds=0.0)
