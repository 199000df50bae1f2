"""Replay the calls of a witness with the correct solver and with the buggy one."""

import copy

import numpy as np

from examples.blind.witnesses.calls import CALLS
from examples.blind.witnesses.checks import OBJECTIVE, optimal, violation


def _replay(solver, calls):
    """Return the arguments and result of each call, and whether any input was changed."""
    records, changed = [], False
    for args in calls(np.random.default_rng(0)):
        saved = copy.deepcopy(args)
        records.append((saved, solver(*args)))
        changed |= not all(np.array_equal(a, b) for a, b in zip(args, saved, strict=True))
    return records, changed


def exposes(problem, buggy, right, calls):
    """Return True if the correct solver is verified on the calls and the buggy one fails."""
    expected, changed = _replay(right, calls)
    if changed or not all(optimal(problem, args, result) for args, result in expected):
        return False
    try:
        with np.errstate(all="ignore"):
            found, changed = _replay(buggy, calls)
    except (ArithmeticError, IndexError, ValueError):
        return True
    objective = OBJECTIVE[problem]
    for (args, good), (_, result) in zip(expected, found, strict=True):
        value = objective(result, *args)
        if not np.isfinite(value) or violation(problem, args, result) > 0.01:
            return True
        if value > 1.01 * objective(good, *args):
            return True
    return changed


def holds(problem, buggy, right):
    return exposes(problem, buggy, right, CALLS[f"{problem}/{buggy.keywords['bug']}"])
