"""Projection onto the simplex, by sorting the largest entries."""

import numpy as np

from examples.blind.common import as_array, as_positive, check_bug

ABOUT = {
    "sum_only": "A point with the right sum is returned even if it has negative entries.",
    "inside_ball": "A non-negative point whose sum is too small is returned unchanged.",
    "head_only": "The partial sort is not widened when the support fills it.",
    "tied_entries": "The sort removes repeated values, so ties are counted once.",
    "large_offset": "Entries are not shifted by their maximum, so a large offset absorbs them.",
    "integer_output": "The result is allocated like the input, which truncates it for integers.",
    "vertex_radius": "The shortcut for one dominant entry returns a vertex of the unit simplex.",
    "negative_support": "Negative entries are screened out although the threshold can be lower.",
}
HEAD = 256


def _threshold(values, bug):
    """Return the level above which the values add up to one."""
    count = HEAD
    while True:
        head = values if count >= len(values) else np.partition(values, -count)[-count:]
        head = (np.unique(head) if bug == "tied_entries" else np.sort(head))[::-1]
        levels = (np.cumsum(head) - 1) / np.arange(1, len(head) + 1)
        support = np.flatnonzero(head > levels)[-1] + 1
        if support < len(head) or count >= len(values) or bug == "head_only":
            return levels[support - 1]
        count *= 4


def solve(point, radius, *, bug=None):
    """Return the nearest x >= 0 with sum(x) = radius."""
    check_bug(bug, ABOUT)
    point, radius = as_array(point, 1), as_positive(radius)
    if not len(point):
        raise ValueError("point must not be empty")
    y = point.astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        total = y.sum()
        tight = abs(total - radius) <= 1e-15 * radius or (bug == "inside_ball" and total < radius)
        if tight and (bug == "sum_only" or y.min() >= 0):
            return y

        # No entry more than one radius below the largest can be in the support.
        near = y - y.max() > -radius
    if bug == "negative_support" and y.max() > 0:
        near &= y >= 0
    x = np.zeros_like(point if bug == "integer_output" else y)
    if near.sum() == 1:
        x[near] = 1.0 if bug == "vertex_radius" else radius
        return x

    if bug == "large_offset":
        values = y[near] / radius
        x[near] = radius * np.maximum(values - _threshold(values, bug), 0)
        return x
    values = (y[near] - y.max()) / radius
    level = _threshold(values, bug)

    # A second pass near the solution removes the rounding error of the first running sum.
    values -= level
    x[near] = radius * np.maximum(values - _threshold(values, bug), 0)
    return x
