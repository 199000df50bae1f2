"""The named checks. Each takes a trial, and returns None if it does not apply to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from mossart_opt.audit.candidate import CandidateRaisedError, ChangedInputError
from mossart_opt.audit.instances.drawing import digest
from mossart_opt.audit.instances.traits import DTYPES, FORMS, HISTORIES, TRAITS
from mossart_opt.audit.judging.claims import judge_denial, judge_dual, judge_objective
from mossart_opt.audit.judging.trial import PASSED, Finding, Trial
from mossart_opt.audit.model import Invariance, Model
from mossart_opt.audit.presentation import earlier_data
from mossart_opt.audit.results import Data, Instance, Point, Verdict
from mossart_opt.problem import InputError

_NOT_SOLVED = "No instance that it was due on had been solved."


class When(Enum):
    """Which instances a check is due on."""

    ALWAYS = auto()
    #: Each family's first instance, and every fourth after it.
    SAMPLED = auto()
    #: These cost more calls of the solver, so they take turns, one an instance.
    IN_TURN = auto()
    #: One instance of the size that the option ``large`` gives.
    LARGE = auto()


@dataclass(frozen=True)
class Check:
    """A check, with the reason to give if it never applied."""

    name: str
    description: str
    run: Callable[[Trial], Finding | None]
    if_skipped: str = "It gave no answer to check."
    when: When = When.ALWAYS
    #: The suite that added it.
    since: int = 1


def _fail(message: str) -> Finding:
    return Finding(Verdict.FAIL, message)


def _if_owed(trial: Trial, finding: Finding | None) -> Finding | None:
    """Return a finding against a missing or wrong point, unless there may be no optimum."""
    if finding is None or finding.verdict == Verdict.PASS:
        return finding
    if trial.excused:
        return None
    if trial.claim not in (None, "optimal"):
        finding = replace(finding, message=f"{finding.message} Its status is {trial.status}.")
    orderly = trial.error is None or isinstance(trial.error, CandidateRaisedError)
    if (
        orderly
        and not trial.feasible
        and trial.claim != "optimal"
        and trial.judge.outcome == "unknown"
    ):
        return Finding(Verdict.INCONCLUSIVE, "The judge could not tell if there is an optimum.")
    return finding


def _runs(trial: Trial) -> Finding | None:
    if (error := trial.error) is None or isinstance(error, ChangedInputError):
        return PASSED
    cause = error.kind if isinstance(error, CandidateRaisedError) else "crash"
    return _if_owed(trial, replace(_fail(str(error)), cause=cause))


def _inputs(trial: Trial) -> Finding | None:
    if isinstance(trial.error, ChangedInputError):
        return _fail(str(trial.error))
    return None if trial.error else PASSED


def _answer(trial: Trial) -> Finding | None:
    if trial.error:
        return None
    return _if_owed(trial, _fail(trial.flaw)) if trial.flaw else PASSED


def _feasibility(trial: Trial) -> Finding | None:
    if trial.answer is None:
        return None
    if trial.feasible:
        return PASSED
    message = (
        f"It misses a constraint by {trial.violation:.3g}, relatively, against a tolerance of "
        f"{trial.setup.feasibility_tol:g}."
    )
    if trial.judge.outcome == "infeasible":
        message = f"It returns a point, but the problem is infeasible. {message}"
    return _if_owed(trial, Finding(Verdict.FAIL, message, witnessed=True, size=trial.violation))


def _optimality(trial: Trial) -> Finding | None:
    return _if_owed(trial, trial.optimality)


_BASIC = {
    "runs": _runs,
    "inputs": _inputs,
    "answer": _answer,
    "feasibility": _feasibility,
    "optimality": _optimality,
}


def soundness(trial: Trial) -> Finding | None:
    """Return the first fault of a trial's point, or else the verdict on its objective."""
    for name, check in _BASIC.items():
        if (finding := check(trial)) and finding.verdict != Verdict.PASS:
            return replace(finding, cause=finding.cause or name)
    return finding


def fails(finding: Finding | None) -> bool:
    """Return whether there is a finding, and it is a failure."""
    return finding is not None and finding.verdict == Verdict.FAIL


def _solved(trial: Trial) -> bool:
    return trial.optimality == PASSED


def _reference(trial: Trial) -> Finding | None:
    return trial.weigh(trial.evidence) if _solved(trial) else None


def _point(trial: Trial) -> Finding | None:
    """Hold a solved instance's point to the minimiser, where that is provably unique."""
    if not _solved(trial) or (curvature := trial.judge.curvature) is None:
        return None

    def length(point: Point) -> float:
        return math.sqrt(sum(float(np.sum(value**2)) for value in point.values()))

    allowed = trial.tol * curvature.scale(length(trial.point), trial.objective)
    if curvature.radius(trial.basis.lower, trial.objective) <= allowed:
        return PASSED
    found = trial.judge.evidence(lambda f: curvature.radius(f.lower, f.upper) <= allowed / 4)
    if (radius := curvature.radius(found.lower, found.upper)) > allowed:
        return None
    minimiser = found.witness(math.inf) or {}
    distance = length({name: trial.point[name] - value for name, value in minimiser.items()})
    if distance <= allowed + radius:
        return PASSED
    message = (
        f"Its objective is within the tolerance, but its point is {distance:.3g} from the only "
        f"minimiser, where the tolerance allows {allowed:.3g}."
    )
    return Finding(Verdict.FAIL, message, witnessed=True, size=trial.tol * distance / allowed)


def judge_status(trial: Trial) -> Finding | None:
    """Hold a status of success to the point, and one of no optimum to the judge's proof."""
    if trial.claim in (None, "unfinished", "unread"):
        return PASSED if trial.claim == "unfinished" else None
    if trial.claim != "optimal":
        return judge_denial(trial)
    if (finding := soundness(trial)) and fails(finding):
        return replace(finding, message=f"It says {trial.status}. {finding.message}")
    return finding


def _repeatability(trial: Trial) -> Finding | None:
    if not trial.feasible:
        return None
    again = Trial(trial.setup, trial.instance)
    if not again.feasible:
        why = (soundness(again) or PASSED).message
        return _fail(f"It answered once, but not a second time. {why}")
    low, high = sorted([trial.objective, again.objective])
    if trial.exceeds(high, low):
        return _fail(
            f"Two calls on the same data gave objectives of {trial.shown(trial.objective)} and "
            f"{trial.shown(again.objective)}."
        )
    return PASSED


def _sequence(trial: Trial) -> Finding | None:
    """Solve again after related calls, as along a path of weights or a stream of data."""
    if not _solved(trial):
        return None
    setup, instance = trial.setup, trial.instance
    if fails(finding := _at_a_smaller_weight(trial)) or not setup.solver.python:
        return finding
    histories = [name for name in HISTORIES if earlier_data(instance.data, [name])]
    if not histories:
        return finding
    name = histories[int(digest(instance.data), 16) % len(histories)]
    traits = (*(t for t in instance.traits if t not in FORMS - DTYPES), name)
    again = Trial(setup, replace(instance, traits=traits), judge=trial.judge)
    if again.call.overwrote:
        return _fail("A call overwrote the array that the call before had returned. Copy it.")
    if (finding := soundness(again)) and fails(finding):
        return _fail(
            f"It solves this instance, but not after {TRAITS[name].words}. {finding.message}"
        )
    return finding


def _at_a_smaller_weight(trial: Trial) -> Finding | None:
    """Follow a call with one on the same arrays and a smaller λ, as a path does."""
    setup, data = trial.setup, trial.instance.data
    moved = {name: value / 4 for name, value in data.items() if isinstance(value, float)}
    if not moved:
        return None
    Trial(setup, trial.instance)  # other checks may have called the solver since
    try:
        other = Trial(setup, replace(trial.instance, data={**data, **moved}))
        if (finding := soundness(other)) is None or other.judge.outcome != "solvable":
            return None
        if not fails(finding):
            return finding
        # If it also fails on arrays that it has never seen, after other work, no state is to blame.
        Trial(setup, Instance(setup.model.example, "typical"))
        fresh = Trial(setup, replace(other.instance, data=_disguised(other.instance.data)))
    except InputError:
        return None
    if fails(soundness(fresh)):
        name = next(name for name, check in _BASIC.items() if fails(check(other)))
        return replace(_BASIC[name](other) or finding, trial=other, check=name)
    numbers = ", ".join(f"{name} = {value:g}" for name, value in moved.items())
    return _fail(
        f"It solves this instance, but not the same with {numbers} next. {finding.message}"
    )


def _disguised(data: Data) -> Data:
    """Return the data with the last digits of the largest array changed, which no cache knows."""
    name = max(data, key=lambda name: np.size(data[name]))
    return {**data, name: data[name] * (1 + 2.0**-22)}


def _invariance(invariance: Invariance, trial: Trial) -> Finding | None:
    if not _solved(trial) or "float32" in trial.forms:
        return None
    rng = np.random.default_rng(int(digest(trial.instance.data), 16))
    plain = tuple(name for name in trial.instance.traits if name not in trial.forms)
    data, factor = invariance.transform(trial.instance.data, rng)
    data = {name: np.asarray(value) if np.ndim(value) else value for name, value in data.items()}
    other = Trial(trial.setup, replace(trial.instance, data=data, traits=plain))
    expected = factor * trial.objective
    if other.feasible and not other.exceeds(*sorted([expected, other.objective], reverse=True)):
        return PASSED
    # A difference convicts nobody: the changed instance needs a witness of its own.
    if (finding := soundness(other)) is None:
        return None
    if fails(finding):
        message = f"It solved an instance, but not the same with {invariance.change}."
        return Finding(Verdict.FAIL, message, trial=other)
    apart = abs(expected - other.objective) - factor * trial.rounding
    if finding.verdict == Verdict.PASS and other.exceeds(
        other.objective + apart, other.objective, 3
    ):
        message = "Both answers are optimal, so the model does not have this invariance."
        return Finding(Verdict.INCONCLUSIVE, message)
    return finding


def checks_of(model: Model) -> list[Check]:
    """Return the checks of a solver against a model, in the order in which they run."""
    checks = [
        Check("runs", "It returns, without a crash or a hang", _runs),
        Check("inputs", "It leaves its arguments unchanged", _inputs),
        Check("answer", "Its answer is finite and has the right shape", _answer),
        Check("feasibility", "Its point meets the constraints", _feasibility),
        Check("optimality", "Its objective is near a proved bound", _optimality),
        Check(
            "reference",
            "The judge confirms it without its dual point",
            _reference,
            _NOT_SOLVED,
            When.SAMPLED,
        ),
        Check(
            "point",
            "Its point is the minimiser, where that is unique",
            _point,
            "No minimiser was provably unique.",
        ),
        Check(
            "status", "Its status is true", judge_status, 'It reports no status, such as "optimal".'
        ),
        Check(
            "objective", "Its objective is its point's", judge_objective, "It reports no objective."
        ),
        Check(
            "dual", "Its dual point proves its bound", judge_dual, "It reports no dual or bound."
        ),
        *(
            Check(
                invariance.name,
                f"The optimum follows with {invariance.change}",
                partial(_invariance, invariance),
                _NOT_SOLVED,
                When.IN_TURN,
            )
            for invariance in model.invariances
        ),
        Check("repeatability", "A second call agrees", _repeatability, _NOT_SOLVED, When.IN_TURN),
        Check(
            "sequence",
            "A call spoils neither the next nor the last",
            _sequence,
            _NOT_SOLVED,
            When.IN_TURN,
        ),
        Check(
            "large",
            "It solves a large instance",
            soundness,
            "No large instance was tried."
            if model.planted or model.generator
            else "The model plants no optimum.",
            When.LARGE,
        ),
    ]
    if len({check.name for check in checks}) < len(checks):
        raise InputError("Two of the model's checks share a name. Rename its invariances.")
    return checks
