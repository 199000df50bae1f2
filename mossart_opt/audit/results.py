"""What an audit returns: plain data, which loads without CVXPY."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mossart_opt.problem import Floats
from mossart_opt.reference.verdict import Verdict as Verdict

#: A problem's data by name, in the order of the solver's arguments: arrays and plain numbers.
Data: TypeAlias = Mapping[str, Any]
#: Values of a model's variables, by name.
Point: TypeAlias = Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Instance:
    """One problem, drawn for a ``family``, with all its ``traits``.

    Its data are attributes too: ``instance.features``, ``instance.lam``.
    """

    data: Data
    family: str
    traits: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("data", ()):
            raise AttributeError(f"This instance has no {name!r}.")
        return self.data[name]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the largest array."""
        return tuple(np.shape(max(self.data.values(), key=np.size)))


@dataclass(frozen=True, eq=False)
class Failure:
    """A violated check, on the smallest instance found.

    Attributes
    ----------
    check : str
    message : str
    instance : Instance
    point, objective : dict of arrays, float, or None
        The candidate's answer and its true objective, where it gave a readable one.
    better_point, better_objective : dict of arrays, float, or None
        The witness: a feasible point, which does better unless the answer is infeasible, or what
        a map should have returned.
    hint : str or None
        The convention under which the wrong answers would be right.
    path : Path or None
        Where the instance is saved.
    needs : tuple of str
        What shrinking could not take away, such as "integer input".
    """

    check: str
    message: str
    instance: Instance
    point: Point | None = None
    objective: float | None = None
    better_point: Point | None = None
    better_objective: float | None = None
    hint: str | None = None
    path: Path | None = None
    needs: tuple[str, ...] = ()
    #: Whether the answer, if there is one, meets the constraints.
    feasible: bool = True

    @property
    def witness_title(self) -> str:
        """What the witness is: better than a feasible answer, or else merely feasible."""
        return "Better" if self.feasible else "Feasible"

    def listings(self) -> list[str]:
        """Return the instance, the answer and the witness as text, as far as there are any."""
        parts = [
            _listing("Instance", self.instance.data),
            _listing("Returned", _without_noise(self.point), self.objective),
            _listing(self.witness_title, _without_noise(self.better_point), self.better_objective),
        ]
        return list(filter(None, parts))

    def __str__(self) -> str:
        parts = [
            f"{self.check}: {self.message}",
            f"It needs {' and '.join(self.needs)}." if self.needs else "",
            *self.listings(),
            f"Hint: {self.hint}" if self.hint else "",
            f"Saved as {self.path}" if self.path else "",
        ]
        return "\n".join(filter(None, parts))


@dataclass(frozen=True)
class CheckResult:
    """One named check, with the number of instances that ended each way.

    ``note`` says why it failed, was inconclusive or was skipped.
    """

    name: str
    description: str
    verdict: Verdict
    passed: int = 0
    failed: int = 0
    inconclusive: int = 0
    note: str = ""
    known: int = 0


@dataclass(frozen=True)
class Record:
    """One instance's worst verdict.

    ``gap`` is the candidate's relative distance from the best checked lower bound, or for a
    failure from the witness. It is None where there is no feasible answer or no bound.
    ``checks`` names those that it failed, and ``instance`` is kept only if there are any.
    """

    family: str
    shape: tuple[int, ...]
    verdict: Verdict
    gap: float | None
    traits: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    instance: Instance | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class KnownFailure:
    """An accepted failure, and on how many of its instances it was met again or was gone."""

    check: str
    message: str
    needs: str
    reason: str
    failing: int
    gone: int

    @property
    def fixed(self) -> bool:
        """Whether none of its instances that were tried fails as it did."""
        return self.gone > 0 and not self.failing

    def __str__(self) -> str:
        state = "Fixed" if self.fixed else "Known" if self.failing else "Known, but not met"
        if self.failing and self.gone:
            state += f", and gone from {self.gone} of its {self.gone + self.failing} instances"
        needs = f" It needs {self.needs}." if self.needs else ""
        reason = f" Reason: {self.reason}" if self.reason else ""
        return f"{state}: {self.check}. {self.message}{needs}{reason}"


@dataclass(frozen=True, eq=False)
class Report:
    """The outcome of an audit, with a new failure for each check and cause.

    ``complete`` is False if the audit ended before it had tried every family, or met a wrong answer
    that no selected check reports. ``notes`` says what a reader must know to weigh the verdict.
    ``refused`` has the solver's words for each form of input that it refused. ``unreached`` has, by
    file, the lines that never ran in functions that did; it is None if that was not measured.
    """

    model: str
    solver: str
    seed: int
    tol: float
    checks: tuple[CheckResult, ...]
    failures: tuple[Failure, ...]
    records: tuple[Record, ...] = field(repr=False)
    notes: tuple[str, ...]
    seconds: float
    complete: bool = True
    known: tuple[KnownFailure, ...] = ()
    refused: Mapping[str, str] = field(default_factory=dict)
    unreached: Mapping[str, tuple[int, ...]] | None = None

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of a check. An audit that proved nothing is inconclusive."""
        verdicts = {check.verdict for check in self.checks}
        if Verdict.FAIL in verdicts:
            return Verdict.FAIL
        judged = not verdicts.isdisjoint({Verdict.PASS, Verdict.KNOWN})
        proved = self.complete and judged and Verdict.INCONCLUSIVE not in verdicts
        return Verdict.PASS if proved else Verdict.INCONCLUSIVE

    def check(self, name: str) -> CheckResult:
        """Return the result of the check of this name."""
        return {check.name: check for check in self.checks}[name]

    @property
    def gaps_in_coverage(self) -> list[str]:
        """Sentences on what the verdict does not cover: refused input, and lines that never ran."""
        return [
            *(f"It refused {form}. {words}" for form, words in self.refused.items()),
            *(
                f"Never reached in {file}: line{'s' * (len(lines) > 1)} {_ranges(lines)}."
                for file, lines in (self.unreached or {}).items()
            ),
        ]

    def __str__(self) -> str:
        title = f"{self.verdict}: {self.solver} on {self.model}, {len(self.records)} instances"
        rows = [
            f"  {check.name:<24}{check.verdict:<14}"
            + (check.note if check.verdict == Verdict.SKIPPED else f"{check.passed} passed")
            + (f", {check.failed} failed" if check.failed else "")
            + (f", {check.known} known" if check.known else "")
            + (f", {check.inconclusive} inconclusive" if check.inconclusive else "")
            for check in self.checks
        ]
        head = "\n".join([title, *rows, *self.notes, *self.gaps_in_coverage])
        return "\n\n".join([head, *map(str, self.failures), *map(str, self.known)])


def _ranges(numbers: Sequence[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def _without_noise(point: Point | None) -> Point | None:
    return point and {
        name: np.where(abs(value) < 1e-10 * abs(value).max(initial=0), 0.0, value)
        for name, value in point.items()
    }


def _listing(title: str, values: Data | None, objective: float | None = None) -> str:
    if values is None:
        return ""
    digits = 17 if objective is None else 6  # an instance must be the same when typed back in
    lines = [f"{title}:" if objective is None else f"{title}, with objective {objective:.7g}:"]
    for name, value in values.items():
        label = f"  {name} = "
        tall = np.ndim(value) > 1 and len(value) > 20
        with np.printoptions(threshold=0 if tall else 150, precision=digits, linewidth=100):
            lines.append(label + np.array2string(np.asarray(value), separator=", ", prefix=label))
    return "\n".join(lines)
