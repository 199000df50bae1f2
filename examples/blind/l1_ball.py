"""Projection on the l1 ball: Michelot's filter, then a partial sort of what is left."""

import math

import numpy as np

from ._witness import Problem

_STATE = {}
_PASSES, _TOP = 5, 1024


def _support(sizes, radius, bug):
    """The sizes that stay above the threshold. Gaps to the largest one avoid cancellation."""
    top = sizes.max()
    for _ in range(_PASSES):
        gaps = top - sizes
        keep = gaps <= (radius + gaps.sum()) / len(gaps)
        if keep.all():
            return sizes
        sizes = sizes[keep]
        if len(sizes) <= 32:
            break
    else:
        if bug == "pass_limit":
            return sizes

    count = _TOP
    while True:
        head = np.partition(sizes, -count)[-count:] if count < len(sizes) else sizes
        head = (np.unique(head) if bug == "ties_counted_once" else np.sort(head))[::-1]
        gaps = top - head
        head = head[gaps * np.arange(1, len(gaps) + 1) <= radius + np.cumsum(gaps)]
        if len(head) < count or count >= len(sizes) or bug == "partial_sort":
            return head
        count *= 4


def solve(point, radius, *, bug=None):
    """The nearest x to point with |x|_1 <= radius."""
    state, given, radius = _STATE.setdefault(bug, {}), np.asarray(point), float(radius)
    point = given.astype(float, copy=False)
    sizes = np.abs(given).astype(float) if bug == "integer_minimum" else np.abs(point)
    if bug == "overwrites_positive" and point.min() >= 0:
        sizes = point
    if sizes.sum() <= radius + (1e-8 if bug == "absolute_slack" else 0):
        return point.copy()

    # Near the last point, the last threshold is a filter, unless it cuts off too much.
    candidates, last = sizes, state.get("sizes", ())
    if len(last) == len(sizes) and np.abs(sizes - last).max() <= 0.2 * sizes.max():
        above = sizes[sizes >= state["threshold"]]
        enough = (above - state["threshold"]).sum() >= radius
        if enough or (bug == "stale_threshold" and len(above)):
            candidates = above

    active, top = _support(candidates, radius, bug), sizes.max()
    threshold = max(0.0, math.fsum([-radius, *active.tolist()]) / len(active))
    state.update(sizes=sizes.copy(), threshold=threshold)
    if threshold <= top / 2 or bug == "cancellation":
        sizes -= threshold
    else:
        level = (radius + (top - active).sum()) / len(active)
        sizes -= top
        sizes += level
    return np.copysign(np.maximum(sizes, 0), point)


def objective(x, point, radius):
    if np.abs(x).sum() > radius * (1 + 1e-4):
        return np.inf
    return 0.5 * np.sum((x - point) ** 2)


def bound(x, point, radius):
    dual = point - x
    return dual @ point - 0.5 * dual @ dual - radius * np.abs(dual).max()


PROBLEM = Problem("project-l1-ball", solve, objective, bound, _STATE)


@PROBLEM.bug("The filter's survivors are trusted when it runs out of passes before it settles.")
def pass_limit(rng):
    yield dict(point=rng.randn(20000), radius=1.0)


@PROBLEM.bug("The sort drops repeated sizes, so tied entries are counted once.")
def ties_counted_once(rng):
    yield dict(point=np.array([3.0, -3.0, 2.5, 0.1, 0.2]), radius=2.0)


@PROBLEM.bug("The partial sort is not widened when all of its 1024 entries are in the support.")
def partial_sort(rng):
    yield dict(point=rng.standard_cauchy(50000).clip(-1e3, 1e3), radius=1.2e5)


@PROBLEM.bug("Sizes are taken before the conversion to float, where abs(-128) is -128 in int8.")
def integer_minimum(rng):
    yield dict(point=np.array([-128, 90, 127, -40], np.int8), radius=100.0)


@PROBLEM.bug("A point with no negative entry is not copied before it is shifted in place.")
def overwrites_positive(rng):
    yield dict(point=rng.rand(10), radius=1.0)


@PROBLEM.bug("The test for being inside has an absolute slack, which swamps a tiny radius.")
def absolute_slack(rng):
    yield dict(point=1e-9 * rng.randn(6), radius=1e-9)


@PROBLEM.bug("The last threshold filters a nearby point even when the new threshold is lower.")
def stale_threshold(rng):
    point = rng.randn(20)
    yield dict(point=point, radius=1.0)
    yield dict(point=point, radius=6.0)


@PROBLEM.bug("Subtracting the threshold loses the radius when the entries are far larger than it.")
def cancellation(rng):
    yield dict(point=np.array([1e12, -1e12, 3.0]), radius=4e-4)
