"""One-dimensional total-variation denoising by fusing neighbours as lam grows."""

import heapq

import numpy as np

from examples.blind.common import as_float, as_weight, check_bug

ABOUT = {
    "unfused_ties": "Equal neighbours are not fused at the start and then drift apart.",
    "unsigned_difference": "Differences are taken in the input dtype, where unsigned ones wrap.",
    "single_sample": "A signal of one sample takes the maximum of an empty array.",
    "block_seams": "Long signals are solved in blocks of 1024 that ignore each other.",
    "early_mean": "The mean is returned once lam exceeds a bound that is too low for slow trends.",
    "close_is_equal": "Runs are found with a relative tolerance, which flattens offset signals.",
    "shared_output": "The result is a reused buffer that the next call of that size overwrites.",
}

_BUFFERS = {}


def _fuse(values, sizes, signs, lam):
    """Return the fitted level and length of each piece.

    A jump keeps its sign until it closes, and a piece moves linearly in lam until then.
    """
    count = len(values)
    # A piece's mean is its first value plus extra / size, which survives a large offset.
    extra, stamp = [0.0] * count, [0] * count
    left, right = [0.0, *signs], [*signs, 0.0]
    before, after = list(range(-1, count - 1)), list(range(1, count + 1))
    heap = []

    def schedule(i):
        stamp[i] += 1
        j = after[i]
        if j == count:
            return
        jump = (values[j] - values[i]) + (extra[j] / sizes[j] - extra[i] / sizes[i])
        speed = (right[i] - left[i]) / sizes[i] - (right[j] - left[j]) / sizes[j]
        if speed * right[i] > 0 and jump / speed <= lam:
            heapq.heappush(heap, (jump / speed, i, stamp[i]))

    for i in range(count):
        schedule(i)
    while heap:
        _, i, version = heapq.heappop(heap)
        if version != stamp[i]:
            continue
        j = after[i]
        extra[i] += extra[j] + sizes[j] * (values[j] - values[i])
        sizes[i] += sizes[j]
        right[i], after[i], sizes[j], stamp[j] = right[j], after[j], 0, -1
        if after[i] < count:
            before[after[i]] = i
        schedule(i)
        if before[i] >= 0:
            schedule(before[i])
    alive = [i for i in range(count) if sizes[i]]
    levels = [values[i] + (extra[i] + lam * (right[i] - left[i])) / sizes[i] for i in alive]
    return levels, [sizes[i] for i in alive]


def _denoise(signal, point, lam, bug):
    if lam == 0 or len(signal) == 0 or (len(signal) == 1 and bug != "single_sample"):
        return signal
    mean = signal[0] + (signal - signal[0]).mean()
    lam_max = np.abs(np.cumsum(signal - mean)[:-1]).max()
    if bug == "early_mean":
        lam_max = min(lam_max, np.abs(np.diff(signal)).sum())
    if lam > 2 * lam_max or (bug == "early_mean" and lam > lam_max):
        return np.full(len(signal), mean)

    changes = signal[1:] != signal[:-1]
    if bug == "unfused_ties":
        changes[:] = True
    if bug == "close_is_equal":
        changes = ~np.isclose(signal[1:], signal[:-1], atol=0)
    starts = np.flatnonzero(np.append(True, changes))
    sizes = np.diff(np.append(starts, len(signal)))
    source = np.asarray(point) if bug == "unsigned_difference" else signal
    signs = np.sign(np.diff(source[starts])).astype(float)
    return np.repeat(*_fuse(signal[starts].tolist(), sizes.tolist(), signs.tolist(), lam))


def solve(point, lam, *, bug=None):
    """Minimise 0.5|x - point|^2 + lam sum|x[i+1] - x[i]|."""
    check_bug(bug, ABOUT)
    signal, lam = as_float(point, 1), as_weight(lam)
    if bug == "block_seams":
        blocks = np.split(signal, range(1024, len(signal), 1024))
        return np.concatenate([_denoise(block, block, lam, bug) for block in blocks])
    x = _denoise(signal, point, lam, bug)
    if bug == "shared_output":
        buffer = _BUFFERS.setdefault((bug, len(x)), x)
        buffer[:] = x
        return buffer
    return x
