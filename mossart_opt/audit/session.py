"""One audit under way: trying instances, keeping what they show, and summing up."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mossart_opt.audit.failures.explaining import Case, Explainer, most_telling
from mossart_opt.audit.failures.known import Entry, Known, Sighting
from mossart_opt.audit.jobs import Jobs
from mossart_opt.audit.judging.checks import Check, checks_of, fails, soundness
from mossart_opt.audit.judging.trial import Finding, Setup, Trial
from mossart_opt.audit.lines import Arc, unreached
from mossart_opt.audit.results import CheckResult, Failure, Record, Report, Verdict
from mossart_opt.audit.search import Search
from mossart_opt.audit.tally import tally, worst_of
from mossart_opt.audit.tasks import Sample, Task
from mossart_opt.problem import InputError

Callback = Callable[[int, int, str], object]

#: Once something has failed, the rest of a time limit after this share goes to shrinking.
_SEARCH_SHARE = 0.5
#: A check shows a failure for each cause, such as each type of exception, up to this many.
_MOST_CAUSES = 3
#: Once a call takes this many seconds more than the fastest, no larger instance is tried.
SLOW_CALL = 1.5


@dataclass(frozen=True, eq=False)
class _Outcome:
    """What the checks found on one instance, by the check that each finding belongs to."""

    task: Task
    trial: Trial
    findings: list[tuple[str, Finding]]
    gap: float | None
    #: A fault that left the objective unjudged, and that only an unselected check would report.
    hidden: str | None


@dataclass(eq=False)
class Session:
    """The state of one audit. Without a ``sample``, nothing is shrunk."""

    setup: Setup
    chosen: set[str]
    known: Known
    sample: Sample | None = None
    name: str | None = None
    limit: float = math.inf
    fail_fast: bool = False
    callback: Callback | None = None
    cover: Sequence[str] | None = None
    search: Search | None = None
    same_sample: bool = True
    total: int = 0
    complete: bool = True
    stopped: bool = False
    notes: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.records: list[Record] = []
        self.sightings: list[Sighting] = []
        #: The new failure to shrink, by check and cause.
        self.cases: dict[tuple[str, str], Case] = {}
        self._findings: dict[str, list[tuple[Verdict, str]]] = defaultdict(list)
        self._tried: dict[str, set[str]] = defaultdict(set)
        self._hidden: list[str] = []
        self._refused: dict[str, str] = {}
        self._arcs: set[Arc] = set()
        self._counts = Counter[str]()
        #: The cost and the length of an axis past which instances are left out.
        self._affordable, self._fastest = (math.inf, math.inf), math.inf
        self._explainer = Explainer(self.setup, self.sample, lambda: self.seconds() < self.limit)

    def seconds(self) -> float:
        """Return the time since the audit began."""
        return time.monotonic() - self.started

    def run(self, tasks: Sequence[Task], jobs: Jobs) -> bool:
        """Try the tasks, and return False if there was a reason to stop."""
        with closing(jobs.map(self._examine, tasks)) as outcomes:  # type: ignore[type-var]
            for place, task in enumerate(tasks):
                if reason := self._reason_to_stop():
                    self.notes.append(
                        f"Stopped after {len(self.records)} of {self.total} instances: {reason}."
                    )
                    self.complete = not (self.setup.hung or any(t.needed for t in tasks[place:]))
                    self.stopped = True
                    return False
                self.tell(task.instance.family)
                if outcome := next(outcomes):
                    self._keep(outcome)
                else:
                    self._counts["too slow"] += 1
        return True

    def tell(self, stage: str) -> None:
        """Report progress."""
        if self.callback is not None:
            done = len(self.records)
            self.callback(done, done if stage == "done" else max(done, self.total), stage)

    def accept(self) -> Known:
        """Return the known failures as they are now, with the new ones shrunk and added."""
        matched: dict[Entry, list[Sighting]] = {entry: [] for entry in self.known.entries}
        states = dict(
            zip(self.known.entries, self.known.states(self.sightings, self._tried), strict=True)
        )
        for old, state in states.items():
            met = any(self.known.match(s, self.same_sample) is old for s in self.sightings)
            if old.check in self.chosen and not (met or state.gone or self.same_sample):
                raise InputError(
                    f"Nothing was accepted, as these options never try the known failure of "
                    f"{old.check}. Accept with the options that found it, or delete its entry."
                )
        new = defaultdict(list)
        for sighting in self.sightings:
            entry = self.known.match(sighting, self.same_sample)
            if entry is not None and not states[entry].fixed:
                matched[entry].append(sighting)
            else:
                new[sighting.check, sighting.cause].append(sighting)
        for (check, cause), sightings in new.items():
            if case := self.cases.get((check, cause)):
                failure = self._explain(check, case)
                message, needs = failure.message.partition("\n")[0], " and ".join(failure.needs)
                matched[Entry(check, cause, message, needs)] = sightings
            else:  # what is left of an entry that no longer fails as it did
                matched[next(e for e in matched if (e.check, e.cause) == (check, cause))] = (
                    sightings
                )
        self.known, self.cases = self.known.updated(matched, self.chosen), {}
        self._counts["unlisted"] = self._counts["unlisted in search"] = 0
        accepted = {Verdict.FAIL: Verdict.KNOWN}
        self.records = [
            replace(r, verdict=accepted.get(r.verdict, r.verdict)) for r in self.records
        ]
        for findings in self._findings.values():
            findings[:] = [(accepted.get(verdict, verdict), words) for verdict, words in findings]
        return self.known

    def report(self, maps: Sequence[Report] = ()) -> Report:
        """Shrink the new failures and sum up. ``maps`` are the audits of a user's own pieces."""
        results, failures = [], []
        for check in checks_of(self.setup.model):
            result = self._result(check)
            cases = [case for (name, _), case in self.cases.items() if name == check.name]
            if found := [self._explain(check.name, case) for case in cases[:_MOST_CAUSES]]:
                failures += found
                result = replace(result, note=found[0].message)
            results.append(result)
        for audited in maps:
            results += audited.checks
            failures += [failure for failure in audited.failures if failure.check in self.chosen]
        results = [
            result
            if result.name in self.chosen
            else tally(result.name, result.description, [], "Not selected.")
            for result in results
        ]
        self.tell("done")
        return Report(
            self.setup.model.name,
            self.name or self.setup.solver.name,
            self.sample.seed if self.sample else 0,
            self.setup.tol,
            tuple(results),
            tuple(failures),
            tuple(self.records),
            (*self.notes, *self._closing_notes()),
            self.seconds(),
            self.complete
            and not (self._hidden or self._counts["unlisted"] or self._said_nothing()),
            tuple(self.known.states(self.sightings, self._tried)),
            self._refused,
            {_relative(file): lines for file, lines in unreached(self._arcs).items()}
            if self._arcs
            else None,
        )

    def _reason_to_stop(self) -> str | None:
        if self.setup.hung and (self.cases or self.sightings):
            return "the solver hung, or kept crashing"
        if self.fail_fast and self.cases:
            return "one had failed"
        if self.seconds() > self.limit * (_SEARCH_SHARE if self.cases else 1):
            return "the time limit was near" if self.cases else "the time limit was reached"
        return None

    def _examine(self, task: Task) -> _Outcome | None:
        """Run the checks on one instance. Several threads may, so this keeps nothing."""
        cost, length = self._affordable
        if task.cost and (task.cost > cost or max(task.instance.shape) > length):
            return None
        with np.errstate(all="ignore"):
            trial = Trial(self.setup, task.instance, self.cover)
            found = [(check.name, check.run(trial)) for check in task.checks]
            findings = [(finding.check or name, finding) for name, finding in found if finding]
            judged = any(check.name in ("optimality", "reference") for check in task.checks)
            fault = soundness(trial) if judged else None
            unreported = fault and fails(fault) and not any(fails(f) for _, f in findings)
            hidden = [f.message for name, f in findings if name not in self.chosen]
            hidden += [fault.message] if fault and unreported else []
            selected = [(name, finding) for name, finding in findings if name in self.chosen]
            return _Outcome(task, trial, selected, trial.gap, next(iter(hidden), None))

    def _keep(self, outcome: _Outcome) -> None:
        task, trial, verdicts = outcome.task, outcome.trial, []
        for name, finding in outcome.findings:
            verdict = self._sight(outcome, name, finding) if fails(finding) else finding.verdict
            self._findings[name].append((verdict, finding.message))
            verdicts.append(verdict)
        for check in task.checks:
            self._tried[check.name].add(task.key)
        instance, verdict = task.instance, worst_of(verdicts)
        failed = tuple(name for name, finding in outcome.findings if fails(finding))
        self.records.append(
            Record(
                instance.family,
                instance.shape,
                verdict,
                outcome.gap,
                instance.traits,
                failed,
                instance if failed else None,
            )
        )
        self._hidden += [outcome.hidden] if outcome.hidden else []
        self._refused = trial.refused | self._refused
        self._arcs |= trial.call.arcs
        self._counts["no optimum"] += vars(trial).get("excused", False) and not trial.refused
        self._counts["float64"] += outcome.gap is not None and not trial.basis.rigorous
        self._fastest = min(self._fastest, trial.call.seconds or math.inf)
        if task.cost and trial.call.seconds > self._fastest + SLOW_CALL:
            self._affordable = task.cost, max(instance.shape)
        if self.search is not None:
            self.search.observe(task, outcome.gap, trial.call.arcs, verdict == Verdict.PASS)

    def _sight(self, outcome: _Outcome, check: str, finding: Finding) -> Verdict:
        """Take note of a failure, and return whether it is new or known."""
        task = outcome.task
        sighting = Sighting(
            check, finding.cause, task.key, finding.size, task.origin in ("sample", "given")
        )
        self.sightings.append(sighting)
        if entry := self.known.match(sighting, self.same_sample):
            if not entry.covers(sighting):
                self._counts["unlisted" if sighting.fixed_sample else "unlisted in search"] += 1
            return Verdict.KNOWN
        case = Case(outcome.trial, finding, task.plan)
        self.cases[check, finding.cause] = most_telling(
            [self.cases.get((check, finding.cause), case), case]
        )
        return Verdict.FAIL

    def _result(self, check: Check) -> CheckResult:
        reason = check.if_skipped if self.records else "No instance was tried."
        return tally(check.name, check.description, self._findings[check.name], reason)

    def _explain(self, name: str, case: Case) -> Failure:
        self.tell(f"shrinking: {name}")
        check = next(check for check in checks_of(self.setup.model) if check.name == name)
        with np.errstate(all="ignore"):
            return self._explainer.explain(name, check.run, case)

    def _said_nothing(self) -> bool:
        """Return whether every instance lacked an optimum, and the solver was held to no status."""
        judged = self._findings["optimality"] or self._findings["status"]
        return "optimality" in self.chosen and self._strayed() and not judged

    def _strayed(self) -> bool:
        model = self.setup.model
        many = self._counts["no optimum"] > len(self.records) / 4
        return many and model.generator is not None and not model.outcomes

    def _closing_notes(self) -> Iterable[str]:
        if vars(self.setup).get("converts") is False:
            yield (
                "It does not seem to convert its input to float64, so it was sent no integers of 8 "
                "or 16 bits. The families short-integers and unsigned send them."
            )
        if self._strayed():
            yield (
                f"{self._counts['no optimum']} of the instances were infeasible or unbounded. "
                "Check the model's constraints, or make its data agree with kinds or finish."
            )
        if count := self._counts["unlisted"]:
            yield (
                f"The known failures were accepted on other instances, so {count} failures cannot "
                "be told from new ones. Use the same options, or accept again."
            )
        if count := self._counts["unlisted in search"]:
            yield f"The search found {count} more failures of a known check and cause."
        if self._hidden:
            yield (
                f"Checks that were not selected would have failed {len(self._hidden)} of the "
                f"instances. On the first: {self._hidden[0]}"
            )
        if count := self._counts["too slow"]:
            yield f"A call took over {SLOW_CALL:g} s, so {count} larger instances were left out."
        if count := self._counts["float64"]:
            yield (
                f"On {count} of the instances a bound is in float64, as they are large or within "
                "rounding of a lower rank."
            )


def _relative(file: str) -> str:
    path = Path(file)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
