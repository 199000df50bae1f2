"""Rechecking a solution from its arrays alone, at any size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mossart_opt.problem import (
    Array,
    Bounds,
    FactoredTheta,
    InputError,
    Solution,
    SparseTheta,
    check_positive,
    check_weights,
    relative_gap,
)
from mossart_opt.reference.blocks import in_blocks
from mossart_opt.reference.evaluate import (
    ACCURACY,
    DualValue,
    Evaluator,
    PrimalValue,
    checked_features,
    misfits_of_factors,
    misfits_of_indices,
)
from mossart_opt.reference.verdict import Verdict

#: How far a reported figure may be from the recomputed one, as a share of the objective.
CLAIM_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Recheck:
    """What the arrays of a solution prove: the optimum lies in [lower_bound, objective].

    Attributes
    ----------
    verdict : Verdict
    objective : float
        The objective of Θ, rounded up, with what it would cost to meet any constraints exactly.
    lower_bound : float
        The bound of the dual point, rounded down, or 0 if that is higher.
    gap : float
        (objective − lower_bound) / objective.
    reasons : tuple of str
        Why the verdict is not a pass.
    rounding : float
        At most this much of the gap is the judge's allowance for its own rounding.
    """

    verdict: Verdict
    objective: float
    lower_bound: float
    gap: float
    reasons: tuple[str, ...] = ()
    rounding: float = 0.0


def recheck(features: Array, solution: Solution, *, tol: float = 1e-4) -> Recheck:
    """Recompute a solution's certificate, trusting nothing that it reports.

    Every figure carries a proved bound on its rounding, which counts against the solution. The
    work is in blocks, so sparse, float32 and memory-mapped inputs are never made dense or copied
    whole. Memory is linear in n, and under the ℓ1,2 penalty so is time. Under the exact loss,
    features that are dependent to within 1e-14, with columns of unit length, count as dependent.

    Parameters
    ----------
    features : (n, r) array or SciPy sparse matrix
    solution : Solution
    tol : float
        The largest relative gap that passes.

    Returns
    -------
    Recheck
        "fail" if Θ is infeasible, the bounds cross or a reported figure is not what the arrays
        give; "pass" if the gap is within ``tol``; and "inconclusive" for an honest solution that
        proves less.

    Raises
    ------
    InputError
        If the maps of a user's own loss or penalty disagree with its CVXPY expression.
    """
    check_positive("tol", tol)
    if not isinstance(solution, Solution):
        raise InputError(f"recheck needs the Solution that solve returns, not {solution!r:.80}.")
    features, lam = checked_features(features), check_positive("lam", solution.lam)
    if misfits := tuple(_misfits(solution, *features.shape)):
        return Recheck(Verdict.FAIL, np.nan, np.nan, np.nan, misfits)
    weights = check_weights(solution.sample_weight, features.shape[0])
    evaluator = Evaluator(features, lam, solution.formulation, weights)

    primal = evaluator.primal(solution.theta)
    dual = evaluator.dual(solution.dual, solution.affine_dual)
    if not np.isfinite([primal.objective, primal.rounding, dual.lower_bound]).all():
        return _without_bounds(solution)
    faults = list(_false_claims(solution, primal, dual, tol))

    # If rounding alone keeps the gap above the tolerance, more digits may settle it.
    room = tol - _gap(primal.objective - primal.rounding, dual.lower_bound + dual.rounding)
    if not faults and room > 0 and _gap(primal.objective, dual.lower_bound) > tol:
        primal = evaluator.primal(solution.theta, room / 100)
        dual = evaluator.dual(solution.dual, solution.affine_dual, room / 100)
    stored_gap = _gap(primal.objective, dual.lower_bound)
    share = min(ACCURACY, tol - stored_gap) if stored_gap < tol else ACCURACY
    cost = evaluator.repair_cost(solution.theta, share * primal.objective)

    proved = Bounds(primal.objective + cost, max(dual.lower_bound, 0.0))
    claimed = Bounds(solution.objective, solution.lower_bound)
    if crossed := [bounds for bounds in (proved, claimed) if bounds.crossed]:
        faults.append(
            f"The bounds cross: the objective {crossed[0].objective:.12g} is below the lower bound "
            f"{crossed[0].lower_bound:.12g}."
        )
    gap = proved.gap if cost < np.inf else np.inf
    rounding = (primal.rounding + dual.rounding) / (proved.objective or 1.0)
    doubts = [_doubt(gap, stored_gap, rounding, cost, tol)] if gap > tol else []
    verdict = Verdict.FAIL if faults else Verdict.INCONCLUSIVE if doubts else Verdict.PASS
    reasons = tuple(faults or doubts)
    return Recheck(verdict, proved.objective, proved.lower_bound, gap, reasons, rounding)


def _gap(objective: float, lower_bound: float) -> float:
    """Return the gap of figures that may cross, as those of a slightly infeasible Θ do."""
    return relative_gap(objective, min(objective, max(lower_bound, 0.0)))


def _misfits(solution: Solution, n: int, r: int) -> Iterator[str]:
    """Yield the ways in which the arrays cannot belong to n samples of r features."""
    wanted = {
        "Θ": (solution.theta, (n, n)),
        "the dual point": (solution.dual, (n, r)),
        "the affine dual": (solution.affine_dual, (n,)),
        "the sample weights": (solution.sample_weight, (n,)),
        "the row norms": (solution.row_norms, (len(solution.support),)),
    }
    for name, (array, shape) in wanted.items():
        if array is not None and tuple(array.shape) != shape:
            yield f"The shape of {name} is {tuple(array.shape)}, where these data need {shape}."
    yield from misfits_of_factors(solution.theta, n)
    yield from misfits_of_indices("The support", solution.support, n)


def _without_bounds(solution: Solution) -> Recheck:
    """Return the verdict on a solution whose figures did not come out finite."""
    theta, matrices = solution.theta, [solution.dual]
    if isinstance(theta, FactoredTheta):
        matrices += [theta.left, theta.right]
    else:
        matrices.append(
            theta.matrix.tocsr().data[:, None] if isinstance(theta, SparseTheta) else theta
        )
    if solution.affine_dual is not None:
        matrices.append(solution.affine_dual[:, None])
    verdict, reason = Verdict.FAIL, "Θ or the dual point holds a value that is not finite."
    if all(np.isfinite(block).all() for each in matrices for _, block in in_blocks(each).blocks()):
        verdict = Verdict.INCONCLUSIVE
        reason = "Products of the features, Θ and the dual point overflow. Rescale them."
    return Recheck(verdict, np.inf, -np.inf, np.inf, (reason,), np.inf)


def _false_claims(
    solution: Solution, primal: PrimalValue, dual: DualValue, tol: float
) -> Iterator[str]:
    """Yield what the solution says that its arrays disprove."""
    stored = solution.theta.right if isinstance(solution.theta, FactoredTheta) else solution.dual
    if primal.violation > (1e-4 if "float32" in str(stored.dtype) else 1e-6):
        yield f"Θ is infeasible: it misses a constraint by {primal.violation:.2e}, relatively."

    # A figure that plain float64 cannot give the judge, it cannot give a solver either.
    primal_share, dual_share = (
        max(CLAIM_TOLERANCE, tol) if value.refined else CLAIM_TOLERANCE for value in (primal, dual)
    )
    slack = primal_share * primal.objective
    if not -primal.rounding - slack <= solution.objective - primal.objective <= slack:
        yield f"The objective of Θ is {primal.objective:.10g}, not {solution.objective:.10g}."
    # No objective is negative, so a bound of 0 needs no proof.
    highest = max(dual.lower_bound + dual.rounding, 0.0) + dual_share * primal.objective
    if not solution.lower_bound <= highest:
        yield (
            f"The dual point proves a lower bound of {dual.lower_bound:.10g}, "
            f"not {solution.lower_bound:.10g}."
        )
    reported = np.zeros_like(primal.row_norms)
    reported[solution.support] = solution.row_norms
    slack = primal_share * primal.row_norms.sum() + primal.rounding / solution.lam
    if not abs(reported - primal.row_norms).max() <= slack:
        yield "The support and its row norms are not those of Θ."


def _doubt(gap: float, stored_gap: float, rounding: float, cost: float, tol: float) -> str:
    """Return why a solution that says nothing false does not pass."""
    if stored_gap <= tol:
        return (
            f"Θ nearly meets the constraints, yet meeting them exactly may cost {cost:.3g} more. "
            "The features are close to a lower rank, or far from 0."
        )
    doubt = f"The certificate proves a gap of {gap:.2e}, above the tolerance {tol:g}."
    if stored_gap - rounding <= tol:
        doubt += " The excess may be the judge's own rounding, which counts against the answer."
    return doubt
