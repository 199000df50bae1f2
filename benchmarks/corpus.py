"""The corpus under the ℓ1 loss, beside an earlier checkout. The judge confirms each of our gaps.

    python -m benchmarks.corpus --data FOLDER --against CHECKOUT
    python -m benchmarks.corpus --data FOLDER --against CHECKOUT --penalty l1inf --gaps 1e-4

An earlier solve that is stopped at the cap counts as if it had finished then, and a solve that
neither finishes by then is a tie. What is stopped at one gap is not run again at a tighter one.
Under ℓ1,∞ each set is cut to its first 1,000 rows.
"""

import math
import sys
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks import checkouts
from benchmarks.corpus_sets import HALVES, sets
from benchmarks.harness import parser, table
from mossart_opt import Formulation, lambda_max, solve
from mossart_opt.reference import recheck


def records(options):
    form = Formulation(penalty=options.penalty)
    earlier = options.against and checkouts.Earlier(options.against, options.clock)
    rows = 30 if options.quick else 1000 if options.penalty == "l1inf" else None
    for each in sets():
        wanted = set(options.only) <= {each.name, each.kind, each.half}
        if not wanted or (features := each.make(options.data)) is None:
            continue
        features = np.ascontiguousarray(features[:rows])
        top = lambda_max(features, form)
        for share in each.shares:
            before = now = math.nan, 0, ""
            for gap in sorted(options.gaps, reverse=True):
                job = partial(solve, features, share * top, form, tol=gap)
                if earlier and before[2] != "time_limit":
                    before = earlier.lap(partial(job, time_limit=options.cap), options.cap + 1)
                if now[2] != "time_limit":
                    limited = partial(job, time_limit=options.limit)
                    *now, solution = checkouts.lap(limited, options.clock)
                    verdict = recheck(features, solution, tol=gap).verdict
                    assert verdict == "pass" or (verdict != "fail" and now[2] != "optimal")
                case = each.half, each.kind, each.name, *features.shape, share, gap
                print(*case, *now, *before, sep=",", file=sys.stderr)
                yield *case, *now, *before


def summary(found):
    """Return the figures of some solves at one gap."""
    return [
        len(found),
        f"{(found.status != 'optimal').sum()} ({(found.ended != 'optimal').sum()})",
        f"{found.iterations.median():.0f} ({found.took.median():.0f})",
        int(found.iterations.max()),
        float(np.exp(np.log(found.cost).mean())),
        float(np.exp(np.log(found.ratio).mean())),
        float(found.ratio.min()),
    ]


if __name__ == "__main__":
    arguments = parser(__doc__)
    checkouts.add_arguments(arguments)
    arguments.add_argument("--penalty", default="l12")
    arguments.add_argument("--gaps", type=float, nargs="+", default=[1e-4, 1e-6, 1e-8])
    arguments.add_argument("--only", nargs="+", default=[], help="a half, a kind or a set's name")
    arguments.add_argument("--cap", type=float, default=2.0, help="seconds for an earlier solve")
    arguments.add_argument("--limit", type=float, default=20.0, help="seconds for one of ours")
    options = arguments.parse_args()
    names = "half kind name n r share gap seconds iterations status then took ended"
    found = pd.DataFrame(records(options), columns=names.split())
    found["cost"] = found.seconds / found.groupby(["name", "share"]).seconds.transform("first")
    stopped = found.ended == "time_limit"
    ties = stopped & (found.seconds > options.cap)
    found["ratio"] = (found.then.mask(stopped, options.cap) / found.seconds).mask(ties, 1.0)
    groups = {"tables": found[found.kind == "table"], "all": found}
    header = ["Sets", "Half", "Gap", "Solves", "Unfinished (earlier)"]
    header += [
        "Median iterations (earlier)",
        "Most",
        "Cost / first gap's",
        "Times as fast",
        "Least",
    ]
    rows = (
        [name, half, f"{gap:.0e}", *summary(part)]
        for (name, group), half, gap in product(groups.items(), HALVES, options.gaps)
        if len(part := group[(group.half == half) & (group.gap == gap)])
    )
    table("Geometric means", header, rows)
    kinds = found[found.gap == max(options.gaps)].groupby("kind", sort=False)
    table("By kind, at the first gap", ["Kind", *header[3:]], ([k, *summary(p)] for k, p in kinds))
