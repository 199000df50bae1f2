"""Judging what a reply says besides its point: its status, certificate, objective and dual."""

import math
from dataclasses import replace

import numpy as np

from mossart_opt.audit.answers import flat_numbers, numbers
from mossart_opt.audit.candidate import CandidateError
from mossart_opt.audit.judging.judge import Judge
from mossart_opt.audit.judging.multipliers import flaw_of_ray, least_nearby, pairing
from mossart_opt.audit.judging.trial import PASSED, Finding, Trial
from mossart_opt.audit.results import Verdict

#: A dual point that comes with no figure fails only if it is this many tolerances short.
_WEAK_DUAL = 10

_FACTS = {"solvable": "has an optimum", "infeasible": "is infeasible", "unbounded": "is unbounded"}


def _fail(message: str, witnessed: bool = False) -> Finding:
    return Finding(Verdict.FAIL, message, witnessed)


def judge_denial(trial: Trial) -> Finding:
    """Judge a status that says there is no optimum, and any certificate that comes with it."""
    judge, claim, said = trial.judge, trial.claim, f"It says {trial.status}"
    found = judge.evidence(lambda found: found.outcome != "unknown" and found.well_posed)
    if (outcome := found.outcome) == "unknown" or not found.well_posed:
        return Finding(
            Verdict.INCONCLUSIVE, f"{said}, which the judge can neither prove nor refute."
        )
    # A problem can be infeasible and have a ray of descent too, and then either word is right.
    both = (claim, outcome) == ("unbounded", "infeasible") and not judge.prover.dual_feasible()
    if outcome == "solvable" or not (claim in (outcome, "no optimum") or both):
        message = f"{said} of a problem that {_FACTS[outcome]}."
        return replace(_fail(message, outcome != "infeasible"), cause=f"{claim} for {outcome}")
    try:
        flaw = _flaw_of_certificate(trial) if claim == outcome else None
    except CandidateError as error:
        return replace(_fail(str(error)), cause="certificate")
    return replace(_fail(f"{said}, rightly, but {flaw}."), cause="certificate") if flaw else PASSED


def _flaw_of_certificate(trial: Trial) -> str | None:
    judge, reply = trial.judge, trial.reply
    if trial.claim == "infeasible" and "dual" in reply and judge.dual_shapes is None:
        total, wrong = pairing(judge, flat_numbers("dual", reply["dual"]))
        origin = judge.program.filled(0.0)
        _, least = least_nearby(
            judge, total, origin, lambda low, high: low > 0 or high <= 0, _reach(judge)
        )
        if least <= 0 or wrong > least:
            return "its multipliers do not prove that"
    if trial.claim == "unbounded" and "ray" in reply:
        given = (
            reply["ray"]
            if isinstance(reply["ray"], dict)
            else dict.fromkeys(judge.shapes, reply["ray"])
        )
        ray = {name: numbers("ray", given.get(name), shape) for name, shape in judge.shapes.items()}
        start = judge.evidence(lambda found: True).witness(math.inf)
        return flaw_of_ray(judge, start, ray, trial.setup.feasibility_tol) if start else None
    return None


def _reach(judge: Judge) -> float:
    """Return in how many units a point could meet any one constraint, and ten times more."""
    program, units = judge.prover.program, judge.prover.units
    slopes, unmet = abs(program.A) @ units.variables, -program.b
    unmet[: program.equalities] = abs(unmet[: program.equalities])
    return 10 * float(np.max(unmet[slopes > 0] / slopes[slopes > 0], initial=0.1))


def judge_objective(trial: Trial) -> Finding | None:
    """Hold the reported objective to that of the point."""
    if trial.answer is None or trial.answer.objective is None:
        return None
    claimed, true = trial.judge.sign * trial.answer.objective, trial.objective
    if trial.exceeds(max(claimed, true), min(claimed, true)):
        return _fail(
            f"It reports an objective of {trial.shown(claimed)}, but that of its point is "
            f"{trial.shown(true)}."
        )
    return PASSED


def judge_dual(trial: Trial) -> Finding | None:
    """Hold a reported bound to the dual point, or to the optimum, and a bare dual point to both."""
    answer = trial.answer
    if answer is None or (answer.lower_bound is None and not answer.duals):
        return None
    if answer.lower_bound is not None:
        return _judge_bound(trial, trial.judge.sign * answer.lower_bound)
    # With no figure beside it, a dual point claims to be optimal, unless the status says not.
    if trial.optimality != PASSED or trial.claim not in (None, "optimal"):
        return None
    return _judge_dual_point(trial, trial.objective, _WEAK_DUAL, "Its objective is")


def _judge_bound(trial: Trial, claimed: float) -> Finding:
    assert trial.answer is not None
    said = f"It reports a bound of {trial.shown(claimed)}"
    if not trial.exceeds(claimed, trial.own_bound):
        return PASSED
    found = trial.judge.evidence(
        lambda found: (
            claimed <= found.lower + trial.allowed(claimed)
            or claimed > found.upper + trial.allowed(claimed)
        )
    )
    if trial.exceeds(claimed, found.upper):
        return _fail(f"{said}, but a feasible point has {trial.shown(found.upper)}.", True)
    if trial.answer.duals:
        return _judge_dual_point(trial, claimed, 1, "It reports a bound of")
    if trial.exceeds(claimed, found.lower):
        return Finding(Verdict.INCONCLUSIVE, f"{said}, which the judge could not confirm.")
    return PASSED


def _noise_of_slopes(trial: Trial) -> float:
    """Return what the rounding of the objective's gradient is worth, across the box of a check."""
    judge = trial.judge
    corner = {name: 2 * abs(v) + judge.units[name] for name, v in trial.point.items()}
    size = abs(judge.objective(corner))
    return 100 * trial.epsilon * size if math.isfinite(size) else 0.0


def _judge_dual_point(trial: Trial, target: float, times: float, words: str) -> Finding:
    """Fail a dual point that falls short of ``target`` by ``times`` the tolerance."""
    assert trial.answer is not None
    judge, duals = trial.judge, trial.answer.duals
    if judge.dual_shapes is None:
        # Multipliers are as accurate as the terms that they balance, even if those cancel.
        allowed = times * max(trial.allowed(target), 1e-3 * trial.tol * judge.typical)
        allowed += _noise_of_slopes(trial)
        try:
            total, wrong = pairing(judge, duals["dual"])
        except CandidateError as error:
            return replace(_fail(str(error)), cause="shape")
        lagrangian = judge.sign * judge.program.problem.objective.expr + total
        low, proved = least_nearby(
            judge, lagrangian, trial.point, lambda low, high: not low < target - allowed <= high
        )
        if wrong > allowed and np.isfinite(low) and low >= target - allowed:
            return _fail("Some of its multipliers have the wrong sign.")
        short, unsure = proved < target - allowed, low < target - allowed
    else:
        proved = max(trial.own_bound, judge.dual_value(duals, target - trial.allowed(target)))
        short, unsure = trial.exceeds(target, proved, times), trial.exceeds(target, proved)
    message = (
        f"{words} {trial.shown(target)}, but its dual point proves only {trial.shown(proved)}."
    )
    if short:
        return _fail(message + " Check its sign and scale." * (times > 1))
    return Finding(Verdict.INCONCLUSIVE, message) if unsure else PASSED
