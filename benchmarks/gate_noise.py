"""Whether a busy machine can fool ``--max-exponent 1.3``.

python -m benchmarks.gate_noise

Two right projections on the simplex are benched while other processes keep the other cores busy.
The linear one must never fail the gate, and the quadratic one never pass it.
"""

import multiprocessing
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import harness
from mossart_opt.audit import Verdict
from mossart_opt.bench import bench

LIMIT = 1.3
VERDICTS = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.FAIL)


def linear(point, radius):
    """Bisect on the cut, with the same number of passes at any size."""
    low, high, entries = point.max() - radius, point.max(), point.tolist()
    for _ in range(45):
        cut = (low + high) / 2
        total = sum(entry - cut for entry in entries if entry > cut)
        low, high = (cut, high) if total > radius else (low, cut)
    return np.maximum(point - cut, 0)


def quadratic(point, radius):
    """Sum each prefix of the sorted entries afresh, where a running sum would do."""
    entries = sorted(point.tolist(), reverse=True)
    cut = max((sum(entries[:k]) - radius) / k for k in range(1, len(entries) + 1))
    return np.maximum(point - cut, 0)


def churn() -> None:
    """Use a core and the memory's bandwidth, for ever."""
    block = np.random.default_rng(0).normal(size=2_000_000)
    while True:
        np.sort(block)


def main(argv: list[str] | None = None) -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--busy", type=int, default=(os.cpu_count() or 2) - 1, help="processes")
    arguments = parser.parse_args(argv)
    runs, largest = (1, 1000) if arguments.quick else (arguments.runs, None)

    def rows() -> Iterator[list[Any]]:
        for solver in (linear, quadratic):
            options = {"largest": largest, "max_exponent": LIMIT}
            races = [bench([solver], "project-simplex", seed=s, **options) for s in range(runs)]
            counts = Counter(race.verdict for race in races)
            slopes = [law.slope for race in races if (law := race.entrants[0].time)] or [np.nan]
            yield [solver.__name__, *(counts[v] for v in VERDICTS), min(slopes), max(slopes)]

    others = [multiprocessing.Process(target=churn, daemon=True) for _ in range(arguments.busy)]
    for process in others:
        process.start()
    try:
        header = ["Solver", *(v.title() for v in VERDICTS), "Least exponent", "Greatest"]
        harness.table(f"{runs} runs under a limit of {LIMIT}, on a busy machine", header, rows())
    finally:
        for process in others:
            process.kill()


if __name__ == "__main__":
    main()
