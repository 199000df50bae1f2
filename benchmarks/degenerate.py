"""How often `solve` certifies a tight gap on each family of hard instance, by the judge's count.

python -m benchmarks.degenerate --model l1+l12
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import harness
from mossart_opt import ConvergenceWarning, Formulation, Status, solve
from mossart_opt.audit import Verdict, as_model, draw_instance, model_named
from mossart_opt.reference import recheck

FAMILIES = [family for family in as_model(Formulation()).families if family != "long"]


def count(
    family: str, formulation: Formulation, weighted: bool, instances: int, **options: Any
) -> list[Any]:
    """Return one row of the table."""
    certified, false, gaps, iterations, missed = 0, 0, [], [], []
    for seed in range(instances):
        instance = draw_instance(family, seed, formulation, weighted=weighted)
        solution = solve(**instance.data, formulation=formulation, **options)
        # The margin is for a gap that rounds to either side of the tolerance.
        checked = recheck(instance.features, solution, tol=options["tol"] * 1.001)
        passed = checked.verdict == Verdict.PASS
        certified += passed
        false += solution.status == Status.OPTIMAL and not passed
        missed += [] if passed else [seed]
        gaps.append(checked.gap)
        iterations.append(solution.iterations)
    seeds = " ".join(map(str, missed[:5]))
    return [family, certified, false, max(gaps), int(np.median(iterations)), max(iterations), seeds]


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", default="l1+l12", help="such as huber+l11+affine+weighted")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--tol", type=float, default=1e-6)
    parser.add_argument("--instances", type=int, default=300, help="in each family")
    parser.add_argument("--family", action="append", choices=FAMILIES)
    arguments = parser.parse_args(argv)
    formulation = model_named(arguments.model).formulation
    instances = 2 if arguments.quick else arguments.instances
    options = {"tol": arguments.tol, "method": arguments.method}

    def rows() -> Iterator[list[Any]]:
        for family in arguments.family or FAMILIES:
            yield count(family, formulation, "weighted" in arguments.model, instances, **options)

    header = ["Family", "Certified", "Falsely optimal", "Worst gap", "Median iterations", "Most"]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        title = f"{arguments.model} to {arguments.tol:g}, {instances} instances a family"
        harness.table(title, [*header, "First seeds missed"], rows())


if __name__ == "__main__":
    main()
