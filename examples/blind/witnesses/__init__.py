"""Run the calls that expose each bug, and judge the answers independently."""

import numpy as np

from examples.blind.witnesses.bounds import MEASURES
from examples.blind.witnesses.calls import CALLS


def run(solver, calls):
    """Return the arguments and the answer of each call, with None for an outright failure.

    Answers are read after the last call, as by a user who collects them in a list.
    """
    records = []
    for args in calls:
        before = [np.array(arg, dtype=float) for arg in args]
        try:
            with np.errstate(all="ignore"):
                answer = solver(*args)
        except Exception:
            answer = None
        if not all(map(np.array_equal, before, args)):
            answer = None
        if isinstance(answer, dict):
            answer = np.append(answer["coef"], answer["intercept"])
        records.append((before, answer))
    return records


def value(problem, args, answer):
    """Return the objective, or infinity for a missing, infeasible or non-finite answer."""
    if answer is None or not np.isfinite(answer).all():
        return np.inf
    return MEASURES[problem][0](np.asarray(answer, dtype=float), *args)


def exposes(problem, name, solver, right):
    """Return whether `right` closes every duality gap and `solver` is once 1% too high."""
    calls, shown = CALLS[problem][name], False
    for (args, good), (_, bad) in zip(run(right, calls()), run(solver, calls()), strict=True):
        best = value(problem, args, good)
        if not np.isfinite(best) or not best - MEASURES[problem][1](good, *args) <= 1e-5 * best:
            return False
        shown |= bool(value(problem, args, bad) > 1.01 * best)
    return shown
