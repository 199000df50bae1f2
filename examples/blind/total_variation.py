"""One-dimensional total-variation denoising by Johnson's linear-time dynamic programme."""

import numpy as np

from ._witness import Problem

_STATE = {}
_WINDOW, _HALO = 4096, 128


def _chain(values, weights, lam):
    """Denoise one weighted piece. Takes and returns lists."""
    n = len(values)
    # The derivative of the cost so far is piecewise linear; its knots form a deque.
    knot, slope, shift = [0.0] * (2 * n), [0.0] * (2 * n), [0.0] * (2 * n)
    low, high = [0.0] * n, [0.0] * n
    left, right, edge = n, n - 1, 0.0
    for i in range(n):
        weight, pull = weights[i], weights[i] * values[i]
        aim = -lam if i < n - 1 else 0.0
        a, b = weight, -edge - pull
        while left <= right and a * knot[left] + b <= aim:
            a, b, left = a + slope[left], b + shift[left], left + 1
        low[i] = (aim - b) / a
        if i == n - 1:
            break
        c, d = weight, edge - pull
        while left <= right and c * knot[right] + d >= lam:
            c, d, right = c - slope[right], d - shift[right], right - 1
        high[i] = (lam - d) / c
        left, right, edge = left - 1, right + 1, lam
        knot[left], slope[left], shift[left] = low[i], a, b + lam
        knot[right], slope[right], shift[right] = high[i], -c, lam - d
    for i in range(n - 2, -1, -1):
        low[i] = min(max(low[i + 1], low[i]), high[i])
    return low


def _piece(values, weights, lam, bug):
    if bug == "window_seams" and len(values) > _WINDOW:
        levels = []
        for start in range(0, len(values), _WINDOW):
            part = slice(max(0, start - _HALO), start + _WINDOW + _HALO)
            levels += _chain(values[part], weights[part], lam)[start - part.start :][:_WINDOW]
        return levels
    return _chain(values, weights, lam)


def _denoise(given, signal, lam, bug):
    n = len(signal)
    if n == 1 and bug != "single_sample":
        return signal
    steps = np.diff(given).astype(float) if bug == "unsigned_steps" else np.diff(signal)
    if np.abs(steps).max() == 0 or (bug == "nearly_flat" and np.allclose(signal, signal[0])):
        return signal

    # A large enough lam flattens everything.
    centred = signal - signal[0]
    sums = np.cumsum(centred - centred.mean())[:-1]
    if lam >= (abs(sums.max()) if bug == "misplaced_abs" else np.abs(sums).max()):
        return np.full(n, signal[0] + centred.mean())

    # Equal neighbours stay equal, so each run becomes one weighted sample.
    starts = np.r_[0, np.flatnonzero(steps) + 1]
    counts, values, steps = np.diff(np.r_[starts, n]), signal[starts], steps[starts[1:] - 1]

    # A step of over 4 lam survives, and splits the problem into pieces.
    cuts = np.flatnonzero(np.abs(steps) > 4 * lam)
    push = np.zeros(len(values))
    push[cuts] += lam * np.sign(steps[cuts])
    push[cuts + 1] -= lam * np.sign(steps[cuts])
    if bug != "run_beside_jump":
        push /= counts
    ends = np.r_[0, cuts + 1, len(values)]
    base = np.repeat(values[ends[:-1]], np.diff(ends))
    levels, weights = (values - base + push).tolist(), counts.astype(float).tolist()
    for start, stop in zip(ends[:-1].tolist(), ends[1:].tolist()):
        if stop - start > 1:
            levels[start:stop] = _piece(levels[start:stop], weights[start:stop], lam, bug)
    return np.repeat(base + levels, counts)


def solve(point, lam, *, bug=None):
    """Minimise 0.5 |x - point|^2 + lam sum |x[i + 1] - x[i]|."""
    state, given = _STATE.setdefault(bug, {}), np.asarray(point)
    signal = given.astype(float)
    if len(state.get("buffer", ())) != len(signal):
        state["buffer"] = np.empty(len(signal))
    out = state["buffer"]
    out[:] = _denoise(given, signal, float(lam), bug)
    if bug == "shared_buffer":
        return out
    return out.astype(given.dtype if bug == "keeps_dtype" else float)


def objective(x, point, lam):
    return 0.5 * np.sum((x - point) ** 2) + lam * np.abs(np.diff(x.astype(float))).sum()


def bound(x, point, lam):
    dual = np.clip(np.cumsum(x - point)[:-1], -lam, lam)
    return dual @ np.diff(point) - 0.5 * np.sum(np.diff(np.r_[0, dual, 0]) ** 2)


PROBLEM = Problem("total-variation", solve, objective, bound, _STATE)


@PROBLEM.bug("Long pieces are solved in overlapping windows, which disagree when lam is large.")
def window_seams(rng):
    yield dict(point=np.linspace(0, 3, 10000) + 0.1 * rng.randn(10000), lam=1000.0)


@PROBLEM.bug("A signal of one sample raises, because it has no steps to take the largest of.")
def single_sample(rng):
    yield dict(point=np.array([2.0]), lam=1.0)


@PROBLEM.bug("Steps are taken before the conversion to float, so unsigned samples wrap around.")
def unsigned_steps(rng):
    yield dict(point=rng.randint(100, 130, 30).astype(np.uint8), lam=8.0)


@PROBLEM.bug("Flat signals are recognised with allclose, which also passes a large baseline.")
def nearly_flat(rng):
    yield dict(point=1e6 + rng.randn(30), lam=1.0)


@PROBLEM.bug("The lam that flattens a signal is computed with abs(max) instead of max(abs).")
def misplaced_abs(rng):
    yield dict(point=np.linspace(0, 1, 20) + 0.05 * rng.randn(20), lam=1.0)


@PROBLEM.bug("The pull of a large step on a run of equal samples is not divided by its length.")
def run_beside_jump(rng):
    yield dict(point=np.repeat([0.0, 5.0], 10), lam=1.0)


@PROBLEM.bug("The result is the reused work buffer, so the next call of that size overwrites it.")
def shared_buffer(rng):
    smooth = yield dict(point=rng.randn(20), lam=0.2)
    yield dict(point=smooth, lam=0.2)


@PROBLEM.bug("The result is cast to the input's type, which truncates it for integer signals.")
def keeps_dtype(rng):
    yield dict(point=rng.randint(0, 5, 20), lam=0.7)
