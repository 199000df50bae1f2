"""How often the audit fails, or cannot decide on, a correct solver, over the whole grid.

python -m benchmarks.audit_false_alarms --solver ours
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import harness
from examples.zoo import right
from mossart_opt.audit import Verdict, audit
from mossart_opt.problem import LOSSES, PENALTIES, Formulation

GRID = [Formulation(*parts) for parts in itertools.product(LOSSES, PENALTIES, (False, True))]
VERDICTS = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.FAIL)


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--solver", choices=["ours", "conic"], default="ours")
    parser.add_argument("--instances", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", help="a folder for the counterexamples")
    arguments = parser.parse_args(argv)
    grid = GRID[:1] if arguments.quick else GRID
    examples = 1 if arguments.quick else math.ceil(arguments.instances / (2 * len(grid)))
    # CVXPY takes too long over the large instance, which is what that is for.
    skip = ["large"] if arguments.solver == "conic" or arguments.quick else []
    total, failures = Counter[Verdict](), []

    def rows() -> Iterator[list[Any]]:
        for place, formulation in enumerate(grid):
            solver = partial(getattr(right, arguments.solver), formulation=formulation)
            records = []
            for weighted in (False, True):
                seed = 100 * arguments.seed + 2 * place + weighted
                options = {"seed": seed, "skip": skip, "cases": arguments.cases}
                report = audit(solver, formulation, examples=examples, weighted=weighted, **options)
                records += report.records
                failures.extend(f"{report.model}, seed {seed}: {one}" for one in report.failures)
            counts = Counter(record.verdict for record in records)
            total.update(counts)
            families = sorted({r.family for r in records if r.verdict != Verdict.PASS})
            yield [formulation, *(counts[verdict] for verdict in VERDICTS), " ".join(families)]
        yield ["All", *(total[verdict] for verdict in VERDICTS), ""]

    header = ["Formulation", *(verdict.title() for verdict in VERDICTS), "Families not passed"]
    harness.table(f"Instances by verdict: {arguments.solver}", header, rows())
    print(*failures, sep="\n\n")


if __name__ == "__main__":
    main()
