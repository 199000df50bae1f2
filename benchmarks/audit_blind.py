"""How many of the bugs in examples/blind the default audit catches, on each of several seeds.

python -m benchmarks.audit_blind

A bug counts as caught only if the same solver without it passes the counterexample.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks import harness
from examples.blind import BUGS, RIGHT
from mossart_opt.audit import Verdict, audit, replay


def caught(name: str, seed: int) -> bool:
    bug = BUGS[name]
    with tempfile.TemporaryDirectory() as folder:
        # Stopping early changes no verdict: the instances are the first of a default run.
        report = audit(bug.solver, bug.problem, seed=seed, fail_fast=True, cases=folder)
        right = (replay(RIGHT[bug.problem], failure.path) for failure in report.failures)
        return any(replayed.verdict != Verdict.FAIL for replayed in right)


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args(argv)
    seeds, names = (range(1), list(BUGS)[:1]) if arguments.quick else (range(arguments.seeds), BUGS)
    header, totals = [f"Seed {seed}" for seed in seeds], Counter[int]()

    def right_rows() -> Iterator[list[Any]]:
        for problem, solver in RIGHT.items():
            yield [problem, *(audit(solver, problem, seed=seed).verdict for seed in seeds)]

    def bug_rows() -> Iterator[list[Any]]:
        for name in names:
            found = [seed for seed in seeds if caught(name, seed)]
            totals.update(found)
            yield [name, *("caught" if seed in found else "missed" for seed in seeds)]
        yield [f"Of {len(names)}", *(totals[seed] for seed in seeds)]

    if not arguments.quick:
        harness.table("The solvers without a bug", ["Model", *header], right_rows())
    harness.table("The bugs", ["Bug", *header], bug_rows())


if __name__ == "__main__":
    main()
