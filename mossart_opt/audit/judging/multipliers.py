"""Checking multipliers, and certificates of infeasibility or unboundedness, with no declared dual.

Multipliers follow CVXPY's ``dual_value``, constraint by constraint. Rounded ones make the
Lagrangian unbounded below, so it is minimised over a box around the solver's point only. A low
value in that box is a witness all the same, since the whole minimum is lower still.
"""

import math
from collections.abc import Callable

import cvxpy as cp
import numpy as np

from mossart_opt.audit.candidate import CandidateError
from mossart_opt.audit.judging.judge import Judge
from mossart_opt.audit.results import Point
from mossart_opt.problem import Floats
from mossart_opt.reference.proof.bound import Prover

#: A ray is followed for this many times the size of the point that it starts from.
_FAR = 1e3


def pairing(judge: Judge, flat: Floats) -> tuple[cp.Expression, float]:
    """Return Σ ⟨multiplier, constraint⟩, and what the entries of the wrong sign would have added.

    ``flat`` holds every entry of every multiplier in turn.
    """
    kinds, constraints = cp.constraints, judge.program.problem.constraints
    with_sides = kinds.Inequality | kinds.Equality
    parts = [
        (c, side)
        for c in constraints
        for side in ([c.expr] if isinstance(c, with_sides) else c.args)
    ]
    sizes = [side.size for _, side in parts]
    if flat.size != sum(sizes):
        raise CandidateError(
            f"Its dual has size {flat.size}, where the multipliers of the model's "
            f"constraints have size {sum(sizes)}. Return one for each constraint, in "
            "order, or give the model a dual of its own."
        )
    at_units = judge.program.values(judge.units, [side for _, side in parts])
    total, wrong = cp.Constant(0.0), 0.0
    pieces = np.split(flat, np.cumsum(sizes)[:-1])
    for (constraint, side), piece, value in zip(parts, pieces, at_units, strict=False):
        multiplier, finite = piece.reshape(side.shape), ~np.isinf(value)
        kept = multiplier * finite
        if isinstance(constraint, kinds.Inequality | kinds.NonNeg):
            kept = np.maximum(kept, 0.0)
        elif isinstance(constraint, kinds.PSD):
            values, vectors = np.linalg.eigh((multiplier + multiplier.mT) / 2)
            kept = vectors * np.maximum(values, 0.0)[..., None, :] @ vectors.mT
        size = abs(np.nan_to_num(value, posinf=0.0, neginf=0.0)).max(initial=0.0)
        wrong += size * abs(multiplier * finite - kept).sum()
        if np.any(kept):
            term = cp.sum(
                cp.multiply(kept, side) if finite.all() else cp.multiply(kept[finite], side[finite])
            )
            total = total + (term if isinstance(constraint, with_sides | kinds.Zero) else -term)
    return total, wrong


def least_nearby(
    judge: Judge,
    function: cp.Expression,
    centre: Point,
    enough: Callable[[float, float], bool],
    reach: float = 1.0,
) -> tuple[float, float]:
    """Return bounds on a function's minimum within a point's size, and ``reach`` units, of it."""
    box = [
        cp.abs(variable - centre[name]) <= abs(centre[name]) + reach * judge.units[name]
        for name, variable in judge.program.variables.items()
    ]
    prover = Prover(cp.Problem(cp.Minimize(function), box), lenient=True)
    for _ in prover.steps(1e-6):
        if enough(prover.lower, prover.upper):
            break
    return prover.lower, prover.upper


def flaw_of_ray(judge: Judge, start: Point, ray: Point, tol: float) -> str | None:
    """Return why the objective does not fall without end along a ray from a feasible point."""
    length = max(float(abs(value).max(initial=0.0)) for value in ray.values())
    if not length:
        return "its ray is 0"
    reach = max(float((abs(start[name]) + judge.units[name]).max()) for name in start)
    near, far = (
        {name: start[name] + times * reach / length * ray[name] for name in start}
        for times in (_FAR / 2, _FAR)
    )
    if judge.violation(far) > _FAR * tol:
        return "its ray leaves the feasible set"
    falls = judge.objective(far) < judge.objective(near) < judge.objective(start) < math.inf
    return None if falls else "the objective does not keep falling along its ray"
