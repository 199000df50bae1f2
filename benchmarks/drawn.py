"""Drawn solves in every formulation, each put to the judge. Exits 1 unless it bears them all out.

Columns are spread over up to twelve decades and may lie far from 0, λ runs from 0.99 of λ_max down
to 1e-4 of it and now and then to 1e-14, and the gap is 1e-4, 1e-6 or 1e-8. Nothing is timed.

    python -m benchmarks.drawn --solves 10000
"""

import sys
import warnings
from collections import Counter, defaultdict
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from benchmarks import corpus_sets
from benchmarks.harness import parser, table
from mossart_opt import ConvergenceWarning, Formulation, lambda_max, solve
from mossart_opt.problem import LOSSES, PENALTIES
from mossart_opt.reference import recheck

GRID = list(product(LOSSES, PENALTIES, (False, True)))
MOST_SAMPLES = {"l12": 2000, "l11": 200, "l1inf": 120}
KINDS = (
    lambda rng, n, r: rng.normal(size=(n, r)),
    lambda rng, n, r: rng.normal(size=(n, r)) + 10 ** rng.uniform(0, 3) * rng.normal(size=r),
    lambda rng, n, r: rng.integers(0, 3, (n, r)),
    lambda rng, n, r: rng.normal(size=(n // 3 + 1, r))[rng.integers(n // 3 + 1, size=n)],
    lambda rng, n, r: corpus_sets.low_rank(rng, n, r, r // 3 + 1, rng.choice([0, 1e-3])),
    lambda rng, n, r: corpus_sets.scattered(rng, n, r, 0.2),
    lambda rng, n, r: corpus_sets.topics(rng, n, r, 30),
    corpus_sets.cauchy,
    corpus_sets.log_normal,
    corpus_sets.bumps,
)
OUTCOMES = ("Confirmed", "Unconfirmed", "Refuted", "Stalled", "Out of iterations")


def draw(seed):
    """Return the arguments of one solve."""
    rng, (loss, penalty, affine) = np.random.default_rng(seed), GRID[seed % len(GRID)]
    n, r = (int(most ** rng.uniform(0.2, 1)) for most in (MOST_SAMPLES[penalty], 30))
    r *= 10 if n < 20 and rng.random() < 0.2 else 1
    spread = rng.choice([0, 3, 6, 12])
    features = KINDS[rng.integers(len(KINDS))](rng, n, r) * 10 ** (spread * (rng.random(r) - 0.5))
    features = features.astype(np.float32 if rng.random() < 0.15 else np.float64)
    delta = Formulation("huber").scaled_to(features).huber_delta
    form = Formulation(loss, penalty, affine, delta * 10 ** rng.uniform(-2, 1))
    weights = rng.integers(1, 6, n) if rng.random() < 0.25 else None
    share = 0.99 * 10 ** -rng.uniform(0, 14 if rng.random() < 0.15 else 4)
    return {
        "features": csr_array(features) if rng.random() < 0.1 else features,
        "lam": share * (lambda_max(features, form.unconstrained(), sample_weight=weights) or 1.0),
        "formulation": form,
        "sample_weight": weights,
        "tol": float(rng.choice([1e-4, 1e-6, 1e-8])),
    }


def outcome(seed, max_iter):
    """Return the formulation, how the solve ended by the judge's account, and its iterations."""
    arguments = draw(seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solution = solve(**arguments, max_iter=max_iter)
    verdict = recheck(arguments["features"], solution, tol=arguments["tol"]).verdict
    names = {"optimal": "Confirmed" if verdict == "pass" else "Unconfirmed", "stalled": "Stalled"}
    name = "Refuted" if verdict == "fail" else names.get(solution.status, "Out of iterations")
    return str(solution.formulation), name, solution.iterations


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--solves", type=int, default=10_000)
    arguments.add_argument("--first", type=int, default=0, help="the first seed")
    arguments.add_argument("--max-iter", type=int, default=3000)
    options = arguments.parse_args()
    counts, iterations = defaultdict(Counter), defaultdict(list)
    for seed in range(options.first, options.first + (30 if options.quick else options.solves)):
        form, name, taken = outcome(seed, options.max_iter)
        if name != "Confirmed":
            print(f"Seed {seed}, {form}: {name}", file=sys.stderr)
        for key in (form, "All"):
            counts[key][name] += 1
            iterations[key].append(taken)
    rows = (
        [key, *(counts[key][name] for name in OUTCOMES), int(np.median(iterations[key]))]
        for key in sorted(counts, key=lambda key: (key == "All", key))
    )
    table("Solves by outcome", ["Formulation", *OUTCOMES, "Median iterations"], rows)
    sys.exit(bool(counts["All"]["Unconfirmed"] + counts["All"]["Refuted"]))
