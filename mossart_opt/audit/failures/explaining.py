"""Turning a check's failed trials into one small, readable failure, with what it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

import numpy as np

from mossart_opt.audit.failures.hints import find_hint
from mossart_opt.audit.failures.shrinking import complexity, shrink
from mossart_opt.audit.instances.drawing import as_data, digest, draw, explore
from mossart_opt.audit.instances.plans import SHORT, Plan
from mossart_opt.audit.instances.traits import EXTREME, FORMS, TRAITS, Stage
from mossart_opt.audit.judging.checks import fails, soundness
from mossart_opt.audit.judging.trial import Finding, Setup, Trial
from mossart_opt.audit.results import Data, Failure, Instance, Point
from mossart_opt.audit.tasks import Sample
from mossart_opt.problem import InputError

#: The most calls of the solver that shrinking one failure may take. A large instance counts as
#: one call for each `_COST_A_CALL` of its cost.
SHRINK_CALLS = 300
_COST_A_CALL = 8000
#: A trait is taken to be needed if the failure is gone without it on this many seeds.
_SEEDS = 4
_HINT_TRIALS = 12
#: The instances of a user's strategy among which the smallest that fails is looked for.
_FRESH_DRAWS = 100
#: The checks that a slip of convention fails.
_HINTED = {"feasibility", "optimality", "status", "point"}

Run = Callable[[Trial], Finding | None]


@dataclass(frozen=True, eq=False)
class Case:
    """A trial that failed, how it did, and the plan that it was built from, if any."""

    trial: Trial
    finding: Finding
    plan: Plan | None = None


def most_telling(cases: Sequence[Case]) -> Case:
    """Return the case to shrink: on ordinary data if there is one, and then the smallest."""

    def rank(case: Case) -> tuple[object, ...]:
        trial = case.trial
        near_zero = trial.feasible and trial.magnitude(trial.objective) > abs(trial.objective)
        exotic = near_zero or not EXTREME.isdisjoint(trial.instance.traits)
        return exotic, case.plan is None, complexity(trial.instance.data)[0]

    return min(cases, key=rank)


class Explainer:
    """Shrinks failures. Trials are remembered, as one bug often fails several checks."""

    def __init__(self, setup: Setup, sample: Sample | None, in_time: Callable[[], bool]) -> None:
        self.setup, self.sample, self.in_time = setup, sample, in_time
        self.trials: dict[tuple[str, ...], Trial | None] = {}
        self.shrunk: list[tuple[Instance, tuple[str, ...]]] = []
        self.hints: dict[int, str | None] = {}

    def explain(self, name: str, run: Run, case: Case) -> Failure:
        """Return the failure of a check, on the smallest instance that can be found."""
        preface = ""
        if (derived := case.finding.trial) is not None:
            if case.finding.check is None:
                run, preface = soundness, case.finding.message + " "
            case = Case(derived, run(derived) or case.finding)
        shrinker = _Shrinker(self, run, case)
        needs = shrinker.shrink() if self.able() else ()
        trial, finding = shrinker.best.trial, shrinker.best.finding
        self.shrunk.append((trial.instance, needs))

        failure = Failure(name, preface + finding.message, trial.instance, needs=needs)
        sign = trial.judge.sign
        if trial.answer is not None:
            point = {k: v for k, v in trial.answer.point.items() if isinstance(v, np.ndarray)}
            failure = replace(failure, point=point or None, objective=sign * trial.objective)
        if finding.witnessed and (witness := trial.witness()):
            better, objective = _tidy(trial, witness)
            failure = replace(failure, better_point=better, better_objective=sign * objective)
        if name in _HINTED and trial.answer is not None and self.able():
            if id(trial) not in self.hints:
                self.hints[id(trial)] = find_hint(self._typical, trial)
            failure = replace(failure, hint=self.hints[id(trial)])
        return replace(failure, feasible=trial.feasible)

    def able(self) -> bool:
        """Return whether the solver may still be called."""
        return self.sample is not None and self.in_time() and not self.setup.hung

    @cached_property
    def _typical(self) -> list[Trial]:
        model = self.setup.model
        if (generator := model.generator) is not None:
            drawn = (
                generator.draw(Random(f"hint {k}"), "typical", ()) for k in range(_HINT_TRIALS)
            )
            instances = [found[1] for found in drawn if found]
        else:
            strategy = next(iter(model.families.values())).map(as_data)
            instances = [Instance(data, "") for data in draw(strategy, _HINT_TRIALS, 0)]
        return [Trial(self.setup, instance) for instance in instances if self.able()]


class _Shrinker:
    """Simplifies one case while it fails in the same way, on the same kind of problem."""

    def __init__(self, explainer: Explainer, run: Run, case: Case) -> None:
        self.explainer, self.model, self.run, self.best = (
            explainer,
            explainer.setup.model,
            run,
            case,
        )
        self.first, self.calls = case, 0.0
        self.findings: dict[int, Finding | None] = {id(case.trial): case.finding}
        explainer.trials[_key(case.trial.instance)] = case.trial

    def shrink(self) -> tuple[str, ...]:
        """Shrink sizes, traits, forms and entries in turn, and return what the failure needs."""
        first = self.first.trial
        if not fails(self.run(Trial(first.setup, first.instance))):
            return ("earlier calls or chance, since a second try passed",)
        for instance, needs in self.explainer.shrunk:
            if complexity(instance.data) <= complexity(first.instance.data) and self.accepts(
                instance
            ):
                return needs
        self._drop_forms()
        traits = self._shrink_plan()
        self._shrink_data()
        self._drop_forms()
        instance = self.best.trial.instance
        forms = [name for name in instance.traits if name in FORMS]
        sizes = self.model.signature.sizes(instance.data)
        return (
            *(
                f"more than {n - 1:,} {self.model.signature.axis_words(a)}"
                for a, n in sizes.items()
                if n > SHORT
            ),
            *(TRAITS[name].said(len(sizes) == 1) for name in (*traits, *forms)),
        )

    def accepts(self, instance: Instance, plan: Plan | None = None) -> bool:
        """Return whether an instance fails as the first did, and if so make it the best."""
        trials, key = self.explainer.trials, _key(instance)
        if not self.explainer.able() or (key not in trials and self.calls >= SHRINK_CALLS):
            return False
        if key not in trials:
            self.calls += 1
            try:
                trials[key] = Trial(self.explainer.setup, instance)
                if max(instance.shape, default=0) > SHORT:
                    self.calls += min(self.model.cost(instance.data) / _COST_A_CALL, 10)
            except InputError:  # not an instance of the model
                trials[key] = None
        if (trial := trials[key]) is None:
            return False
        if id(trial) not in self.findings:
            self.findings[id(trial)] = self.run(trial)
        finding = self.findings[id(trial)]
        same = finding is not None and fails(finding) and finding.cause == self.first.finding.cause
        if (
            same
            and finding
            and not finding.check
            and trial.judge.outcome == self.first.trial.judge.outcome
        ):
            self.best = Case(trial, finding, plan)
            return True
        return False

    def _drop_forms(self) -> None:
        for name in sorted(FORMS.intersection(self.best.trial.instance.traits)):
            instance, plan = self.best.trial.instance, self.best.plan
            self.accepts(replace(instance, traits=_without(instance.traits, name)), plan)

    def _shrink_plan(self) -> list[str]:
        """Shorten each axis by bisection and drop traits, and return those that had to stay."""
        if (plan := self.best.plan) is None:
            return []
        if plan.unit != 1 and not self._accepts_plan(replace(plan, unit=1.0)):
            return ["other-scale"]
        self._bisect_sizes()
        for name in plan.traits:
            if name not in ("typical", "long") and (now := self.best.plan):
                fewer = replace(now, traits=_without(now.traits, name))
                options = (replace(fewer, seed=now.seed + k) for k in range(_SEEDS))
                any(map(self._accepts_plan, options))
        self._bisect_sizes()
        best, plan = self.best, self.best.plan or plan
        kept = [name for name in plan.traits if TRAITS[name].stage not in (Stage.SHAPE, Stage.FORM)]
        # If the same traits fail on no other seed, the failure is a rare one, and they are chance.
        again = (replace(plan, seed=plan.seed + _SEEDS + k) for k in range(2 * _SEEDS))
        explained = set(kept) - {"typical"} and any(map(self._accepts_plan, again))
        self.best = best
        return [name for name in kept if explained and name != "typical"]

    def _bisect_sizes(self) -> None:
        for letter in sorted(
            (sizes := self.best.plan.sizes if self.best.plan else {}), key=lambda a: -sizes[a]
        ):
            low = 1
            while (plan := self.best.plan) and plan.sizes[letter] > max(low + 1, SHORT // 2):
                high = plan.sizes[letter]
                middle = min(max(round((low * high) ** 0.5), low + 1), high - 1)
                shorter = replace(plan, sizes={**plan.sizes, letter: middle})
                if not any(
                    self._accepts_plan(replace(shorter, seed=plan.seed + k)) for k in range(2)
                ):
                    low = middle

    def _accepts_plan(self, plan: Plan) -> bool:
        assert self.model.generator is not None
        forms = FORMS.intersection(self.best.trial.instance.traits)
        try:
            instance = self.model.generator.build(plan)
        except (InputError, ValueError, IndexError):  # a size that the model's finish cannot take
            return False
        traits = tuple(name for name in plan.traits if name in forms or name not in FORMS)
        return self.accepts(replace(instance, traits=traits), plan)

    def _shrink_data(self) -> None:
        model, start = self.model, self.best.trial.instance

        def still_fails(data: Data) -> bool:
            mended = model.signature.conform(data)
            return mended is not None and self.accepts(replace(start, data=mended))

        def if_simpler(data: Data) -> bool:
            before = self.best
            found = self.accepts(replace(start, data=data))
            if complexity(before.trial.instance.data) < complexity(data):
                self.best = before
            return found

        sample = self.explainer.sample
        if model.axes is not None:
            normalise = model.normalise
            plain = (lambda data: normalise(**data)[0]) if normalise else None
            still_fails(shrink(start.data, model.axes, still_fails, plain, model.optional))
        elif sample is not None and start.family in model.families:
            strategy = model.families[start.family].map(as_data)
            count, seed = sample.own_draws(start.family)
            # Hypothesis seldom shortens an array whose entries matter, so first draw smaller ones.
            for data in sorted(draw(strategy, _FRESH_DRAWS, seed), key=complexity):
                if complexity(data) >= complexity(start.data) or if_simpler(data):
                    break
            explore(strategy, count, seed, if_simpler)


def _without(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)


def _key(instance: Instance) -> tuple[str, ...]:
    return digest(instance.data), *sorted(FORMS.intersection(instance.traits))


def _tidy(trial: Trial, point: Point) -> tuple[Point, float]:
    """Return the witness without the reference solver's noise, if it is as good and as feasible."""
    judge = trial.judge
    objective = judge.objective(point)
    for places in (2, 4, 6, 9):
        rounded = {name: np.round(value, places) + 0.0 for name, value in point.items()}
        tidy = judge.objective(rounded)
        close = abs(tidy - objective) <= 1e-3 * trial.setup.tol * max(
            abs(objective), 1e-6 * judge.typical
        )
        if close and judge.violation(rounded) <= 1e-15:
            return rounded, tidy
    return point, objective
