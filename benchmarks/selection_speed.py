"""Time to pick 100 MNIST rows: of 20,000 beside FasterPAM, and of all 70,000 beside the rest.

    python -m benchmarks.selection_speed --data FOLDER

The target is ten times FasterPAM's speed, its distance matrix included, at a mean Euclidean
distance within 2%. Our time includes the certificate.
"""

from functools import partial

import numpy as np

from benchmarks import harness
from benchmarks.selection_peers import (
    clara,
    fasterpam,
    kmeans_rows,
    mean_distance,
    ours,
    random_rows,
)

WITHOUT_MATRIX = {"CLARA": clara, "mini-batch k-means": kmeans_rows, "random": random_rows}


def race(samples, k, peers, repeats):
    results = {}
    for name, select in ({"MoSSaRT": ours} | peers).items():
        select(samples[:200], 5, 0)  # imports and thread pools
        runs = [harness.timed(partial(select, samples, k, seed), 1) for seed in range(repeats)]
        seconds = float(np.median([seconds for seconds, _ in runs]))
        distance = np.mean([mean_distance(samples, picks) for _, picks in runs])
        our_seconds, our_distance = results.setdefault("ours", (seconds, distance))
        yield name, seconds, seconds / our_seconds, distance, f"{our_distance / distance - 1:+.1%}"


def main():
    arguments = harness.parser(__doc__).parse_args()
    header = ["selector", "seconds", "time / ours", "mean distance", "ours is farther by"]
    races = [(20_000, 100, {"FasterPAM": fasterpam}), (70_000, 100, {}), (70_000, 1_000, {})]
    for n, k, peers in races:
        n, k, repeats = (n // 50, k // 20, 1) if arguments.quick else (n, k, 3)
        rows = race(harness.mnist(arguments.data, n), k, peers | WITHOUT_MATRIX, repeats)
        harness.table(f"{k:,} of {n:,} rows", header, rows)


if __name__ == "__main__":
    main()
