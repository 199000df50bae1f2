"""One-dimensional total-variation denoising, by dynamic programming in linear time."""

from collections import deque

import numpy as np

from examples.blind.common import as_array, as_positive, check_bug

ABOUT = {
    "unsigned_steps": "Differences are taken before conversion, so unsigned integers wrap.",
    "single_sample": "A signal of one sample reaches a reduction over no differences.",
    "chunk_seam": "The forward pass loses its state between the chunks of a long signal.",
    "monotone_ends": "The shortcut for monotone signals assumes that the ends never merge.",
    "nearly_constant": "A signal that varies little beside its offset is returned unchanged.",
    "run_lengths": "Runs of equal samples are merged but are not weighted by their length.",
    "shared_output": "The result is a reused buffer, which the next call overwrites.",
    "single_precision": "Single-precision signals keep their dtype in the running sum of levels.",
}
CHUNK = 4096
_buffers = {}


def _bounds(values, weights, bug):
    """Return the interval to which each sample clips its successor, for a penalty of one.

    The derivative of the cost so far is piecewise linear. Each knot holds its position and the
    change in slope and offset across it.
    """
    knots, bounds, edge = deque(), [], 0.0
    for start in range(0, len(values), CHUNK):
        if bug == "chunk_seam":
            knots, edge = deque(), 0.0
        chunk = slice(start, start + CHUNK)
        for value, weight in zip(values[chunk].tolist(), weights[chunk].tolist(), strict=True):
            level = 0.0 if len(bounds) == len(values) - 1 else 1.0
            slope, offset = weight, -weight * value - edge
            while knots and slope * knots[0][0] + offset < -level:
                _, more_slope, more_offset = knots.popleft()
                slope, offset = slope + more_slope, offset + more_offset
            low = (-level - offset) / slope
            left = low, slope, offset + 1.0
            slope, offset = weight, -weight * value + edge
            while knots and slope * knots[-1][0] + offset > level:
                _, more_slope, more_offset = knots.pop()
                slope, offset = slope - more_slope, offset - more_offset
            high = (level - offset) / slope
            knots.appendleft(left)
            knots.append((high, -slope, 1.0 - offset))
            bounds.append((low, high))
            edge = 1.0
    return bounds


def _jumps(steps, lam, bug):
    """Return the sign of the solution's jump after each sample but the last."""
    # Equal neighbours stay equal, so each run is one weighted sample.
    moves = np.flatnonzero(steps)
    weights = np.diff(np.concatenate([[-1], moves, [len(steps)]])).astype(float)
    if bug == "run_lengths":
        weights[:] = 1.0

    # A step above 4 lam always survives, so clipping it keeps the numbers small.
    values = np.append(0.0, np.cumsum(np.clip(steps[moves] / lam, -5.0, 5.0)))
    bounds = _bounds(values, weights, bug)
    current, signs = bounds.pop()[0], []
    for low, high in reversed(bounds):
        signs.append((current > high) - (current < low))
        current = min(max(current, low), high)
    jumps = np.zeros(len(steps))
    jumps[moves] = signs[::-1]
    return jumps


def _levels(y, jumps, lam):
    """Return the solution with the given jumps, measuring each piece from its first sample."""
    cuts = np.flatnonzero(jumps)
    starts = np.append(0, cuts + 1)
    lengths = np.diff(np.append(starts, len(y)))
    pull = lam * np.diff(np.concatenate([[0.0], jumps[cuts], [0.0]]))
    if y.dtype == np.float32:
        totals = np.diff(np.cumsum(y)[starts + lengths - 1], prepend=0)
        return np.repeat((totals + pull) / lengths, lengths)
    totals = np.add.reduceat(y - np.repeat(y[starts], lengths), starts)
    return np.repeat(y[starts] + (totals + pull) / lengths, lengths)


def solve(point, lam, *, bug=None):
    """Minimise 0.5 |x - point|^2 + lam * sum(|x[i + 1] - x[i]|)."""
    check_bug(bug, ABOUT)
    point, lam = as_array(point, 1), as_positive(lam)
    y = point.astype(float)
    if len(y) < (1 if bug == "single_sample" else 2):
        return y
    with np.errstate(over="ignore"):
        unsigned = bug == "unsigned_steps" and point.dtype.kind == "u"
        steps = np.diff(point if unsigned else y).astype(float)
        if np.abs(steps).max() == 0 or (bug == "nearly_constant" and np.allclose(y, y[0])):
            return y

        # A strictly monotone signal only moves at its ends, if they stay clear of the rest.
        monotone = np.all(steps > 0) or np.all(steps < 0)
        clear = bug == "monotone_ends" or min(abs(steps[0]), abs(steps[-1])) > 2 * lam
        if np.abs(np.cumsum(y - y[0] - np.mean(y - y[0]))).max() <= lam:
            jumps = np.zeros(len(steps))
        elif monotone and clear:
            jumps = np.sign(steps)
        else:
            jumps = _jumps(steps, lam, bug)

    single = bug == "single_precision" and point.dtype == np.float32
    result = _levels(point if single else y, jumps, lam)
    if bug == "shared_output":
        if bug not in _buffers or _buffers[bug].shape != result.shape:
            _buffers[bug] = np.empty_like(result)
        _buffers[bug][:] = result
        return _buffers[bug]
    return result
