"""A correct solver of ``total-variation``, by the taut string.

The running sums of the answer are the shortest path that stays within λ of those of the signal.
See Davies and Kovac (2001), "Local extremes, runs, strings and multiresolution", Annals of
Statistics 29(1).
"""

from collections import deque

import numpy as np


def _slope(start, end):
    return (end[1] - start[1]) / (end[0] - start[0])


def _extend(own, other, corner, side, knots):
    """Add a corner to the hull of one wall: the ceiling if ``side`` is 1, and else the floor.

    Both hulls start at the last knot, where the string is known to touch a wall.
    """
    while len(own) > 1 and side * _slope(own[-2], corner) <= side * _slope(own[-2], own[-1]):
        own.pop()
    if len(own) == 1:
        # The corner may lie beyond the other hull, and the string then wraps around that.
        while len(other) > 1 and side * _slope(other[0], corner) < side * _slope(*_edge(other)):
            other.popleft()
            knots.append(other[0])
        own[0] = other[0]
    own.append(corner)


def _edge(hull):
    return hull[0], hull[1]


def solve(point, lam):
    signal = np.asarray(point, dtype=float)
    n, mean = len(signal), signal.mean()
    sums = np.cumsum(signal - mean)
    if lam >= np.abs(sums).max():  # the straight string touches no wall
        return np.full(n, mean)
    start = (0, 0.0)
    ceiling, floor, knots = deque([start]), deque([start]), [start]
    for place, height in enumerate(sums[:-1].tolist(), 1):
        _extend(ceiling, floor, (place, height + lam), 1, knots)
        _extend(floor, ceiling, (place, height - lam), -1, knots)
    _extend(ceiling, floor, (n, 0.0), 1, knots)
    ceiling.popleft()
    knots.extend(ceiling)
    places, heights = np.transpose(knots)
    lengths = np.diff(places).astype(int)
    return mean + np.repeat(np.diff(heights) / lengths, lengths)
