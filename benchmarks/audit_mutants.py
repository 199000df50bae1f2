"""The share of machine-made mutants of three right solvers that the default audit kills.

python -m benchmarks.audit_mutants

A mutant counts if a long run tells it from the original with no judge: it raises, hangs, changes
its input, misses a constraint by 1e-6 or has an objective that is 1e-3 higher. The run's instances
come from the audit's generator under another seed, so a bug that no trait exposes is left out.
"""

import signal
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import harness
from benchmarks.mutation import Mutant, mutants
from examples.zoo import active_set, shortest_paths, taut_string
from mossart_opt.audit import CandidateError, Instance, Verdict, audit, model_named
from mossart_opt.audit.candidate import FunctionSolver
from mossart_opt.audit.external.isolated import IsolatedSolver
from mossart_opt.audit.instances.traits import FORMS, HISTORIES
from mossart_opt.audit.presentation import Presentation

#: The seconds after which a call counts as hung. In the long run they are the processor's.
TIMEOUT = 20.0
#: The long run's instances cost this much at most, which allows a few hundred rows or columns.
_BUDGET = 10_000


def _total_variation(x, point, lam):
    return np.sum((x - point) ** 2) / 2 + lam * abs(np.diff(x)).sum(), 0.0


def _nnls(x, features, targets):
    return np.sum((targets - features @ x) ** 2) / 2, -x.min() / (abs(x).max() or 1.0)


def _transport(x, sources, sinks, costs):
    misses = np.r_[x.sum(axis=1) - sources, x.sum(axis=0) - sinks, x.min(initial=0.0)]
    return np.sum(costs * x), abs(misses).max()


@dataclass(frozen=True)
class Subject:
    """A right solver. ``measure(x, **data)`` returns the objective and the relative violation."""

    module: ModuleType
    measure: Callable[..., tuple[float, float]]


SUBJECTS = {
    "total-variation": Subject(taut_string, _total_variation),
    "nnls": Subject(active_set, _nnls),
    "transport": Subject(shortest_paths, _transport),
}


class LongRun:
    """Many instances of a model, with the original's answer to each."""

    def __init__(self, name: str, count: int) -> None:
        self.model, self.subject = model_named(name), SUBJECTS[name]
        generator, random = self.model.generator, Random(f"long run {name}")
        families = generator.traits()
        drawn = (generator.draw(random, f, families, _BUDGET) for f in cycle(families))
        instances = [found[1] for found in islice(filter(None, drawn), count)]
        self.instances = sorted(instances, key=lambda instance: np.prod(instance.shape))
        original = FunctionSolver(self.subject.module.solve)
        self.answers = [self._answer(original, instance) for instance in self.instances]

    def tells_apart(self, mutant: Mutant) -> str | None:
        """Return how the mutant first goes wrong, "silently" or "loudly", if it does."""
        namespace: dict[str, Any] = {}
        exec(mutant.source, namespace)
        solver = FunctionSolver(namespace["solve"])
        for instance, right in zip(self.instances, self.answers, strict=True):
            try:
                with np.errstate(all="ignore"):
                    if self._worse(self._answer(solver, instance), right, instance):
                        return "silently"
            except (CandidateError, TypeError, ValueError):  # the last two: it is no array
                return "loudly"
        return None

    def _answer(self, solver: FunctionSolver, instance: Instance) -> np.ndarray:
        def give_up(*_: object) -> None:
            raise TimeoutError

        forms = tuple(FORMS.intersection(instance.traits) - {*HISTORIES})
        signal.signal(signal.SIGVTALRM, give_up)
        signal.setitimer(signal.ITIMER_VIRTUAL, TIMEOUT / 10, 0.1)  # again, if it is swallowed
        try:
            reply = solver.ask(instance.data, Presentation(forms, tuple(self.model.sparse)))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return np.asarray(reply.value, dtype=float)

    def _worse(self, answer: np.ndarray, right: np.ndarray, instance: Instance) -> bool:
        if answer.squeeze().shape != right.squeeze().shape:
            return True
        (objective, violation), (best, _), (at_zero, _) = (
            self.subject.measure(x.reshape(right.shape), **instance.data)
            for x in (answer, right, 0 * right)
        )
        # An optimum of about 0 gives no scale, and single precision earns a wider tolerance.
        single = "float32" in instance.traits
        typical = at_zero or abs(instance.data.get("costs", 0.0 * right)).max()
        size = max(abs(best), (1e-3 if single else 1e-6) * typical)
        close = objective - best <= (1e-2 if single else 1e-3) * size
        return not (close and violation <= (1e-4 if single else 1e-6))


class _Killed(Exception):
    pass


def is_killed(mutant: Mutant, model: str, seed: int, folder: str) -> bool:
    def before_shrinking(done: int, total: int, stage: str) -> None:
        if stage.startswith("shrinking"):
            raise _Killed

    path = Path(folder, "mutant.py")
    path.write_text(mutant.source, encoding="utf-8")
    with IsolatedSolver(f"{path}:solve", TIMEOUT) as solver:
        try:  # stopping at the first failure changes no verdict
            report = audit(solver, model, seed=seed, fail_fast=True, callback=before_shrinking)
        except _Killed:
            return True
    return report.verdict == Verdict.FAIL


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", action="append", choices=SUBJECTS)
    parser.add_argument("--instances", type=int, default=3000, help="those of the long run")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    total, survivors = Counter[str](), []

    def row(name: str, counts: Counter[str]) -> list[Any]:
        share = counts["killed"] / max(counts["told"], 1)
        silent = f"{counts['silent killed']} of {counts['silent']}"
        return [name, counts["all"], counts["told"], counts["killed"], f"{share:.1%}", silent]

    def rows(folder: str) -> Iterator[list[Any]]:
        for name in arguments.model or SUBJECTS:
            run, counts = LongRun(name, 100 if arguments.quick else arguments.instances), Counter()
            source = Path(SUBJECTS[name].module.__file__).read_text(encoding="utf-8")
            if is_killed(Mutant(0, "", source), name, arguments.seed, folder):
                raise SystemExit(f"The original solver of {name} fails the audit.")
            for mutant in mutants(source)[: 3 if arguments.quick else None]:
                how = run.tells_apart(mutant)
                told, silent = how is not None, how == "silently"
                killed = told and is_killed(mutant, name, arguments.seed, folder)
                counts.update(all=1, told=told, killed=killed, silent=silent)
                counts["silent killed"] += silent and killed
                if told and not killed:
                    survivors.append(f"Survived in {name}, line {mutant.line}: {mutant.change}")
            total.update(counts)
            yield row(name, counts)
        yield row("All", total)

    header = ["Model", "Mutants", "Told from the original", "Killed", "Share", "Silent ones"]
    with TemporaryDirectory() as folder:
        harness.table(
            f"Mutants under the default audit, seed {arguments.seed}", header, rows(folder)
        )
    print("", *survivors, sep="\n")


if __name__ == "__main__":
    main()
