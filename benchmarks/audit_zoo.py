"""Whether the audit catches every wrong solver of the zoo on every seed, with a small witness.

python -m benchmarks.audit_zoo
"""

from typing import Any

import numpy as np

from benchmarks import harness
from examples.zoo.wrong import BLIND, ZOO
from mossart_opt.audit import audit


def hunt(name: str, seeds: int) -> list[Any]:
    """Return one row of the table."""
    solver, formulation = ZOO[name]
    # Stopping early changes no verdict: the instances are the first of a default run.
    reports = [audit(solver, formulation, seed=seed, fail_fast=True) for seed in range(seeds)]
    caught = [report for report in reports if report.failures]
    failures = [failure for report in caught for failure in report.failures]
    tried = [len(report.records) for report in reports]
    return [
        name + " (blind)" * (name in BLIND),
        len(caught),
        int(np.median(tried)),
        max(tried),
        max((len(failure.instance.features) for failure in failures), default=0),
        " ".join(sorted({failure.check for failure in failures})),
        sum(any(failure.hint for failure in report.failures) for report in caught),
    ]


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--solver", action="append", choices=ZOO)
    arguments = parser.parse_args(argv)
    seeds = 1 if arguments.quick else arguments.seeds
    names = arguments.solver or (["transposed"] if arguments.quick else ZOO)
    header = ["Solver", "Caught", "Median instances", "Most", "Largest witness", "Checks", "Hints"]
    harness.table(f"The zoo on {seeds} seeds", header, (hunt(name, seeds) for name in names))


if __name__ == "__main__":
    main()
