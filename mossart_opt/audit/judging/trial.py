"""One call of the candidate on one instance, and what can be established about it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mossart_opt.audit.answers import Answer, as_mapping, claim_of, read
from mossart_opt.audit.candidate import (
    Adapter,
    CandidateError,
    CandidateRaisedError,
    CandidateTimeoutError,
    Measures,
    Reply,
)
from mossart_opt.audit.instances.traits import FORMS, HISTORIES, NARROW, TRAITS
from mossart_opt.audit.judging.judge import Evidence, Judge
from mossart_opt.audit.model import Model
from mossart_opt.audit.presentation import Presentation, is_refusal
from mossart_opt.audit.results import Instance, Point, Verdict
from mossart_opt.problem import InputError

#: The judge stops at a gap this far below the tolerance, so that a larger one is the solver's.
RESOLVED_SHARE = 1e-3
#: On float32 input a solver may work in float32, and is given this many times the tolerance.
_SINGLE_FACTOR = 10.0
_SINGLE, _DOUBLE = (float(np.finfo(dtype).eps) for dtype in (np.float32, np.float64))


@dataclass(frozen=True, eq=False)
class Finding:
    """What one check says about one trial.

    Attributes
    ----------
    witnessed : bool
        Whether the judge's feasible point is part of it.
    cause : str
        What tells this failure from others of its check, such as an exception's type.
    trial : Trial, optional
        Where it lies, if that is another trial, which the check derived from the one it was given.
    check : str, optional
        The check that it belongs to, if not the one that came upon it.
    size : float, optional
        How bad a failure is, such as its relative gap.
    """

    verdict: Verdict
    message: str = ""
    witnessed: bool = False
    cause: str = ""
    trial: "Trial | None" = None
    check: str | None = None
    size: float | None = None


PASSED = Finding(Verdict.PASS)


@dataclass(eq=False)
class Setup:
    """A solver, a model and the tolerances to hold the one to the other."""

    solver: Adapter
    model: Model
    tol: float
    feasibility_tol: float
    #: Whether to send integers of 8 and 16 bits even to a solver that computes in its input's type.
    narrow: bool = True
    #: Whether the solver has hung, after which it is not called again.
    hung: bool = field(default=False, init=False)

    def presentation(self, forms: tuple[str, ...] = ()) -> Presentation:
        """Return how the solver gets its arguments in these forms."""
        return Presentation(forms, tuple(self.model.sparse), bool(self.model.optional))

    def sendable(self, traits: Sequence[str]) -> tuple[str, ...]:
        """Return those of an instance's traits that decide how the solver gets it."""
        forms = [name for name in traits if name in FORMS and self.solver.python]
        return tuple(name for name in forms if name not in NARROW or self.narrow or self.converts)

    @cached_property
    def converts(self) -> bool:
        """Whether the solver computes in float64 whatever it gets, so that no type matters."""
        data = {
            name: (0.7 * value).astype(np.float32).astype(np.float64)
            if np.ndim(value) and np.ptp(abs(value)) > 0
            else value
            for name, value in self.model.example.items()
        }
        shapes = self.model.judge(self.model.example).shapes
        try:
            replies = [self.solver.ask(data, self.presentation(f)) for f in ((), ("float32",))]
            double, single = (read(as_mapping(reply.value, shapes), shapes) for reply in replies)
        except CandidateError:
            return False
        return not single.single and all(
            np.allclose(single.point[name], value, rtol=1e-11, atol=0)
            for name, value in double.point.items()
        )


class Trial:
    """The candidate's reply to an instance. The judge proves only what a check asks for.

    Attributes
    ----------
    error : CandidateError or None
        Why the call gave no reply.
    flaw : str or None
        Why the reply holds no answer.
    refused : dict
        The solver's words for each form of input that it refused. It was then given plain input.
    """

    def __init__(
        self,
        setup: Setup,
        instance: Instance,
        cover: Sequence[str] | None = None,
        judge: Judge | None = None,
    ) -> None:
        self.setup, self.instance = setup, instance
        self.judge = judge = judge or setup.model.judge(instance.data)
        self.forms = setup.sendable(instance.traits)
        self.refused: dict[str, str] = {}
        self.answer: Answer | None = None
        self.flaw: str | None = None
        outcome = self._ask(self.forms, cover)
        if isinstance(outcome, CandidateRaisedError):
            outcome = self._without_refused_forms(outcome, cover)
        self.error = outcome if isinstance(outcome, CandidateError) else None
        self.call = outcome if isinstance(outcome, Reply) else Reply(None, 0.0)
        self.reply: Mapping[str, Any] = as_mapping(self.call.value, judge.shapes)
        self.claim = claim_of(self.reply)
        if self.error is None:
            try:
                # Reading the declared dual costs a second model, so it waits for a reason.
                extras = set(self.reply) - {*judge.shapes, "status", "objective"}
                duals = judge.dual_shapes if extras else None
                self.answer = read(self.reply, judge.shapes, duals, judge.complex)
            except CandidateError as error:
                self.flaw = str(error)

    def _ask(self, forms: tuple[str, ...], cover: Sequence[str] | None) -> Reply | CandidateError:
        shown = self.setup.presentation(forms)
        try:
            return self.setup.solver.ask(self.instance.data, shown, Measures(cover))
        except CandidateError as error:
            self.setup.hung |= isinstance(error, CandidateTimeoutError)
            return error

    def _without_refused_forms(
        self, error: CandidateRaisedError, cover: Sequence[str] | None
    ) -> Reply | CandidateError:
        refusable = tuple(form for form in self.forms if form not in HISTORIES)
        if refusable and is_refusal(error.kind, error.words, refusable):
            plain = self._ask((), cover)
            if not isinstance(plain, CandidateRaisedError):
                for form in refusable:
                    alone = error if self.forms == (form,) else self._ask((form,), None)
                    if isinstance(alone, CandidateRaisedError):
                        self.refused[TRAITS[form].words] = str(alone)
                if self.refused:
                    self.forms = ()
                    return plain
            elif plain.kind != error.kind:  # the form hid another failure
                self.forms, error = (), plain
        infinite = any(np.isinf(value).any() for value in self.instance.data.values())
        if infinite and re.search(
            r"\b(inf(s|inity)?|(in|is)?finite)\b|1e999", error.words, re.IGNORECASE
        ):
            self.refused[TRAITS["infinite-bounds"].words] = str(error)
        return error

    @property
    def status(self) -> str:
        """The reply's status, in quotes."""
        return f'"{self.reply["status"]!s:.60}"'

    @cached_property
    def excused(self) -> bool:
        """Whether no optimal point is owed: the instance is refused, or is proved to have none.

        Raising, returning nothing and any status but success all say that there is none. A bare
        point does not, but is forgiven where only the generator strayed from the model's domain.
        """
        if self.error is not None and not isinstance(self.error, CandidateRaisedError):
            return False
        if self.error is not None and self.refused:
            return True
        model = self.setup.model
        strayed = model.generator is not None and not model.outcomes
        declined = self.claim != "optimal" and (self.claim or self.answer is None or strayed)
        return bool(declined) and self.judge.outcome in ("infeasible", "unbounded")

    @cached_property
    def epsilon(self) -> float:
        """The spacing of the numbers near 1 in the precision that the solver may have used."""
        single = "float32" in self.forms or (self.answer is not None and self.answer.single)
        return _SINGLE if single else _DOUBLE

    @cached_property
    def point(self) -> Point:
        """The answer, with noise set to 0 if that puts it outside the objective's domain."""
        assert self.answer is not None
        point = self.answer.point
        if math.isfinite(self._raw_objective) or not _is_dense(point):
            return point
        noise = {name: self.setup.feasibility_tol * abs(v).max() for name, v in point.items()}
        point = {name: v * ((v.real > 0) | (abs(v) > noise[name])) for name, v in point.items()}
        if math.isnan(self.judge.objective(point)):  # 0·log 0 is its limit
            return {name: np.where(v == 0, 1e-300, v) for name, v in point.items()}
        return point

    @cached_property
    def _raw_objective(self) -> float:
        assert self.answer is not None
        return self.judge.objective(self.answer.point)

    @cached_property
    def objective(self) -> float:
        """The true objective of the answer."""
        raw = self._raw_objective
        objective = raw if math.isfinite(raw) else self.judge.objective(self.point)
        return math.inf if math.isnan(objective) else objective

    @cached_property
    def violation(self) -> float:
        """By how much, relatively, the answer misses the constraints beyond the data's noise."""
        assert self.answer is not None
        return self.judge.violation(self.answer.point, 16 * _DOUBLE)

    @property
    def feasible(self) -> bool:
        """Whether there is an answer that meets the constraints, as far as its precision allows."""
        if self.answer is None:
            return False
        return self.violation <= max(self.setup.feasibility_tol, 1000 * self.epsilon)

    @cached_property
    def own_bound(self) -> float:
        """What the candidate's dual point proves by itself."""
        return self.judge.proved_by(self.answer.duals) if self.answer else -math.inf

    @cached_property
    def evidence(self) -> Evidence:
        """What the judge finds without the candidate, closely enough to place the answer."""

        def enough(found: Evidence) -> bool:
            nearest = min(found.upper, self.objective)
            return found.lower >= nearest - self.allowed(nearest, RESOLVED_SHARE)

        return self.judge.evidence(enough)

    def witness(self) -> Point | None:
        """Return the judge's feasible point, which on an unbounded instance beats the answer."""
        own = self.objective if self.feasible else 0.0
        found = self.judge.evidence(lambda found: found.upper < math.inf)
        return found.witness(own - abs(own) - self.judge.typical if math.isfinite(own) else 0.0)

    def magnitude(self, objective: float) -> float:
        """Return what a tolerance is a share of: the objective, unless that is about 0."""
        single = "float32" in self.forms
        floor = (1e-3 if single else 1e-6) * self.judge.typical
        if abs(objective) < floor and not single:  # a slack bound or an offset may have raised it
            floor = min(1e-6 * self.judge.typical_near_optimum, self._without_offsets)
        return max(abs(objective), floor)

    @cached_property
    def _without_offsets(self) -> float:
        """Return the objective at the origin once the data are centred, if they have an offset."""
        data = self.instance.data
        centred = {
            name: values - values.mean(axis=0)
            for name, values in data.items()
            if np.size(values) > 2 and np.isfinite(values).all()
            if 0 < 100 * values.std(axis=0).max() < abs(values.mean(axis=0)).max()
        }
        try:
            size = self.setup.model.judge({**data, **centred}).at_origin if centred else 0.0
        except InputError:
            return math.inf
        return size if size > 0 else math.inf

    @property
    def tol(self) -> float:
        """The relative tolerance on this trial."""
        return self.setup.tol * (_SINGLE_FACTOR if "float32" in self.forms else 1.0)

    def allowed(self, objective: float, times: float = 1.0) -> float:
        """Return ``times`` the tolerance, in the objective's units."""
        return times * self.tol * self.magnitude(objective) if math.isfinite(objective) else 0.0

    @cached_property
    def rounding(self) -> float:
        """What the last bits of an answer can cost. A needlessly huge one is allowed no more."""
        witness = self.witness()
        at_optimum = self._noise(witness, self.epsilon) if witness else math.inf
        return min(self._noise(self.point, self.epsilon), 100 * at_optimum)

    def _noise(self, point: Point, epsilon: float, tries: int = 4) -> float:
        """Return how far the objective moves when the point changes by a few ``epsilon``."""
        if not _is_dense(point) or sum(map(np.size, point.values())) > 10**5:
            return 0.0
        rng, moves = np.random.default_rng(0), []
        here = self.objective if point is self.point else self.judge.objective(point)
        for _ in range(tries):
            nudged = {
                n: v * (1 + 4 * epsilon * rng.uniform(-1, 1, v.shape)) for n, v in point.items()
            }
            moves.append(abs(self.judge.objective(nudged) - here))
        return max(filter(math.isfinite, moves), default=0.0)

    def exceeds(self, higher: float, lower: float, times: float = 1.0) -> bool:
        """Return whether one objective is above another by more than ``times`` the tolerance."""
        if not math.isfinite(excess := higher - lower):
            return higher > lower
        allowed = self.allowed(max(abs(higher), abs(lower)), times)
        return excess > allowed and excess > allowed + self.rounding

    def share(self, higher: float, lower: float) -> float:
        """Return the difference of two objectives, on the scale that the tolerance is on."""
        if not math.isfinite(higher - lower):
            return math.inf
        return (higher - lower) / self.magnitude(max(abs(higher), abs(lower)))

    @cached_property
    def basis(self) -> Evidence:
        """What the verdict rests on. The judge is spared a solve if the answer proves itself."""
        if self.objective - self.own_bound <= self.allowed(self.objective):
            return Evidence(self.own_bound)
        return replace(self.evidence, lower=max(self.own_bound, self.evidence.lower))

    @cached_property
    def optimality(self) -> Finding | None:
        """The verdict on a feasible answer."""
        return self.weigh(self.basis) if self.feasible else None

    def weigh(self, evidence: Evidence) -> Finding:
        """Fail a feasible answer on a witness, or pass it on a bound."""
        objective, bound = self.objective, evidence.lower
        if evidence.outcome == "unbounded":
            message = "It returns a point, but the problem is unbounded."
            return Finding(Verdict.FAIL, message, True, cause="unbounded")
        if not math.isfinite(objective):
            return Finding(Verdict.FAIL, "The objective of its point is not finite.", True)
        if self.exceeds(objective, evidence.upper):
            apart = self.share(objective, evidence.upper)
            message = (
                f"Its objective is {self.shown(objective)}, where a feasible point has "
                f"{self.shown(evidence.upper)}: {apart:.3g} apart, "
                f"relatively, against a tolerance of {self.tol:g}."
            )
            return Finding(Verdict.FAIL, message, True, size=apart)
        if self.exceeds(objective, bound):
            doubt = "The judge proved neither a better point nor a close bound."
        elif self.exceeds(bound, objective):
            doubt = "It beats the bound, by a slight violation or on data that are ill-posed."
        elif self.exceeds(objective + self.judge.repair_cost(self.point), bound):
            doubt = "The data are close to a lower rank, so its slight infeasibility may matter."
        elif self.exceeds(objective + self._noise(self.point, _DOUBLE, 1), bound):
            doubt = "Its point is so large that rounding hides its objective."
        else:
            return PASSED
        return Finding(Verdict.INCONCLUSIVE, doubt)

    @property
    def gap(self) -> float | None:
        """The relative distance to the witness if there is one, and else to the best bound."""
        if "basis" not in vars(self):  # no check has weighed the answer
            return None
        beaten = self.exceeds(self.objective, self.basis.upper)
        gap = self.share(self.objective, self.basis.upper if beaten else self.basis.lower)
        return max(gap, 0.0) if math.isfinite(gap) else None

    def shown(self, objective: float) -> str:
        """Return an objective in the model's own sense, as text."""
        return f"{self.judge.sign * objective + 0.0:.7g}"


def _is_dense(point: Point) -> bool:
    return all(isinstance(value, np.ndarray) for value in point.values())
