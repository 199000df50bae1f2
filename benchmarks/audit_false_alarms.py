"""How often the audit fails, or cannot decide on, a correct solver.

python -m benchmarks.audit_false_alarms                  # shipped models, and users' own
python -m benchmarks.audit_false_alarms --solver ours    # every formulation; or --solver conic

A solver that is meant to be right may still be wrong on a hard instance. So each failure gets a
second opinion, from CVXPY's own evaluation of the reply, and is a false alarm unless that agrees.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

from benchmarks import harness
from examples.zoo import active_set, conic, exact, own_models, right, shortest_paths, taut_string
from mossart_opt.audit import Instance, Model, Verdict, as_model, audit
from mossart_opt.audit.answers import as_mapping
from mossart_opt.audit.candidate import FunctionSolver
from mossart_opt.audit.judging.trial import Setup, Trial
from mossart_opt.problem import LOSSES, PENALTIES, Formulation
from mossart_opt.reference import bound_optimum

GRID = [Formulation(*parts) for parts in itertools.product(LOSSES, PENALTIES, (False, True))]
GROUPS = {
    "closed-forms": [(solver, name) for name, solver in exact.SOLVERS.items()],
    "algorithms": [
        (taut_string.solve, "total-variation"),
        (active_set.solve, "nnls"),
        (shortest_paths.solve, "transport"),
    ],
    "programs": [(getattr(conic, name), name) for name in ("lp", "qp", "socp", "sdp")],
    "own-models": list(own_models.PAIRS.values()),
}
VERDICTS = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.FAIL)

#: A row's name, a solver, its model and the audit's options.
Job = tuple[str, Any, Model, dict[str, Any]]


def reply_to(instance: Instance, solver: Any, model: Model | str) -> Any:
    """Return what a solver replies to an instance as the audit sends it, or its error."""
    trial = Trial(Setup(FunctionSolver(solver), as_model(model), 1e-3, 1e-6), instance)
    return trial.error or trial.call.value


def second_opinion(model: Model, data: dict[str, Any], returned: Any) -> str | None:
    """Return what is wrong with a reply, or None if nothing can be shown to be."""
    if isinstance(returned, Exception):
        return str(returned)
    problem = model.problem(**data)
    proof, variables = bound_optimum(problem), problem.variables()
    reply = as_mapping(returned, dict.fromkeys(model.variables, ()))
    if (status := reply.get("status")) in ("infeasible", "unbounded"):
        solvable = proof.rigorous and math.isfinite(proof.upper - proof.lower)
        return f"It says {status}, but exact points bound both sides." if solvable else None
    if proof.status in ("infeasible", "unbounded"):
        return f"It returns a point, but an exact certificate shows the problem {proof.status}."

    def evaluate(values: Iterable[Any]) -> tuple[float, float]:
        for variable, value in zip(variables, values, strict=True):
            variable.save_value(np.reshape(value, variable.shape))
        sizes = [max(np.abs(side.value).max() for side in c.args) for c in problem.constraints]
        misses = [np.max(c.violation()) for c in problem.constraints]
        shares = [miss / (size or 1.0) for miss, size in zip(misses, sizes, strict=True)]
        sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        return sign * problem.objective.value, max(shares, default=0.0)

    objective, violation = evaluate(reply[name] for name in model.variables)
    if violation > 1e-6:
        return f"Its point misses a constraint by {violation:.1e}."
    if proof.point is not None:
        best, _ = evaluate(proof.point[variable] for variable in variables)
        if objective - best > 1e-3 * max(abs(objective), abs(best)):
            return f"Its objective is {objective:.6g}, and an exactly feasible point's {best:.6g}."
    return None


def formulation_jobs(name: str, instances: int, seed: int, quick: bool) -> Iterator[Job]:
    grid = GRID[:1] if quick else GRID
    examples = math.ceil(instances / (3 * len(grid)))  # twice each, and the search adds a half
    # CVXPY takes too long over long instances.
    options = {"examples": examples, "cover": None} | ({"large": 25} if name == "conic" else {})
    for place, (formulation, weighted) in enumerate(itertools.product(grid, (False, True))):
        solver = partial(getattr(right, name), formulation=formulation)
        model = as_model(formulation, weighted)
        yield model.name, solver, model, options | {"seed": 100 * seed + place}


def zoo_jobs(groups: Iterable[str], seed: int) -> Iterator[Job]:
    pairs = [(group, *pair) for group in groups for pair in GROUPS[group]]
    for group, solver, model in pairs:
        yield f"{group}: {as_model(model).name}", solver, as_model(model), {"seed": seed}


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--solver", choices=["ours", "conic"], help="audit the formulations")
    parser.add_argument("--instances", type=int, default=10_000, help="for the formulations")
    parser.add_argument("--group", action="append", choices=GROUPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=Path, help="a folder for the false alarms' data")
    arguments = parser.parse_args(argv)
    quick, seed = arguments.quick, arguments.seed
    if arguments.solver:
        jobs = formulation_jobs(arguments.solver, arguments.instances, seed, quick)
    else:
        jobs = zoo_jobs(arguments.group or GROUPS, seed)
    total, opinions = Counter[str](), []

    def rows() -> Iterator[list[Any]]:
        for name, solver, model, options in itertools.islice(jobs, 1 if quick else None):
            report = audit(solver, model, **options | {"examples": 1} if quick else options)
            counts = Counter[str](record.verdict for record in report.records)
            for place, record in enumerate(report.records):
                if record.instance is not None:
                    data = record.instance.data
                    fault = second_opinion(model, data, reply_to(record.instance, solver, model))
                    counts["false"] += fault is None
                    about = f"{name}, instance {place} ({', '.join(record.traits)})"
                    opinions.append(f"{about}: {fault or 'FALSE ALARM'}")
                    if fault is None and arguments.cases:
                        np.savez(arguments.cases / f"{model.name}-{seed}-{place}.npz", **data)
            total.update(counts)
            yield [name, *(counts[column] for column in (*VERDICTS, "false"))]
        yield ["All", *(total[column] for column in (*VERDICTS, "false"))]

    header = ["Model", *(verdict.title() for verdict in VERDICTS), "False alarms"]
    harness.table(f"Instances by verdict, seed {seed}", header, rows())
    judged = sum(total[verdict] for verdict in VERDICTS)
    share = total[Verdict.INCONCLUSIVE] / judged
    print(f"\n{share:.2%} of {judged:,} instances were inconclusive.", *opinions, sep="\n")


if __name__ == "__main__":
    main()
