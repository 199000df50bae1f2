"""Projection onto the l1 ball by sorting."""

import numpy as np

from examples.blind.common import as_float, as_weight, check_bug

ABOUT = {
    "inside_pushed_out": "There is no test for points inside the ball, which move to its surface.",
    "zero_radius": "A strict comparison leaves no support at radius 0 and indexing fails.",
    "single_precision": "The threshold is found in float32 for float32 input and cancels badly.",
    "partial_sort": "Only the 256 largest magnitudes are considered for the threshold.",
    "ties_collapsed": "Sorting with unique counts equal magnitudes only once.",
    "integer_output": "The result is cast back to the input dtype, which truncates integers.",
    "stale_threshold": "The last threshold for this point filters entries even if the radius grew.",
}

_LAST = {}


def _shrink(sizes, candidates, radius, bug):
    """Return the shrunken magnitudes and the threshold."""
    ordered = (np.unique(candidates) if bug == "ties_collapsed" else np.sort(candidates))[::-1]
    if bug == "partial_sort":
        ordered = ordered[:256]
    # Depths below the largest entry keep a tiny radius from cancelling.
    depths = ordered[0] - ordered
    levels = (radius + np.cumsum(depths)) / np.arange(1, len(ordered) + 1)
    last = np.flatnonzero(depths < levels if bug == "zero_radius" else depths <= levels)[-1]
    threshold = (ordered[: last + 1].sum() - radius) / (last + 1)
    if threshold < levels[last] or sizes.dtype == np.float32:
        return np.maximum(sizes - threshold, 0), threshold
    return np.maximum(levels[last] - (ordered[0] - sizes), 0), threshold


def solve(point, radius, *, bug=None):
    """Return the nearest x with |x|_1 <= radius."""
    check_bug(bug, ABOUT)
    x, radius = as_float(point, 1), as_weight(radius)
    dtype = np.asarray(point).dtype
    sizes = np.abs(x)
    if not sizes.any() or (sizes.sum() <= radius and bug != "inside_pushed_out"):
        return x
    if bug == "single_precision" and dtype == np.float32:
        sizes = sizes.astype(dtype)

    candidates = sizes
    if bug == "stale_threshold" and bug in _LAST and np.array_equal(_LAST[bug][0], sizes):
        candidates = sizes[sizes >= min(_LAST[bug][1], sizes.max())]
    shrunk, threshold = _shrink(sizes, candidates, radius, bug)
    if bug == "stale_threshold":
        _LAST[bug] = sizes, threshold
    x = np.sign(x) * shrunk
    return x.astype(dtype) if bug == "integer_output" else x
