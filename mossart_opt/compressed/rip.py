"""Restricted isometry constants, computed exactly from eigenvalues."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.compressed.inputs import check_measurement, check_samples
from mossart_opt.problem import Floats, Indices, InputError, row_blocks
from mossart_opt.problem.checks import check_count, check_magnitude, check_matrix, check_memory

#: The most arithmetic that a constant may take, in operations.
MAX_WORK = 2e13
_CELLS_A_BATCH = 2**21


@dataclass(frozen=True, eq=False)
class Rip:
    """The range of ‖Ax‖² / ‖x‖² over all x on the supports examined.

    Attributes
    ----------
    lowest, highest : float
    shrunk, stretched : (d,) arrays
        Unit vectors that attain them.
    n_supports : int
    """

    lowest: float
    highest: float
    shrunk: Floats
    stretched: Floats
    n_supports: int

    @property
    def squared(self) -> float:
        """The least ε with |‖Ax‖² − ‖x‖²| ≤ ε‖x‖²: the usual definition."""
        return max(1 - self.lowest, self.highest - 1)

    @property
    def unsquared(self) -> float:
        """The least ε with |‖Ax‖ − ‖x‖| ≤ ε‖x‖: Definition 4.1 of the paper."""
        return max(1 - math.sqrt(self.lowest), math.sqrt(self.highest) - 1)


def rip_constant(matrix: ArrayLike, order: int) -> Rip:
    """Return the constant over all vectors with ``order`` non-zeros (the paper's 2k).

    Every support is enumerated, so this is for small cases. Random probes would give only a
    lower bound. For large cases use `rip_on_samples`.

    Parameters
    ----------
    matrix : (m, d) array
    order : int
    """
    checked = check_matrix(matrix, "matrix").astype(np.float64, copy=False)
    m, d = checked.shape
    size = min(check_count("order", order), d)
    remedy = "Use rip_on_samples, which needs only the supports that occur in your data."
    _check_work(min(math.comb(d, size), 10**18), size, size, m, remedy)
    supports, step = combinations(range(d), size), _batch(size, m)
    return _extremes(checked, map(np.array, iter(lambda: list(islice(supports, step)), [])))


def rip_on_samples(matrix: ArrayLike, samples: ArrayLike) -> Rip:
    """Return the constant over the unions of two samples' supports.

    Lemma 4.1, Theorem 4.2 and Eqs. 9 to 12 use the property on no other vectors, so this constant
    is valid for them at any d. It takes one small eigenproblem a pair of distinct supports.

    Parameters
    ----------
    matrix : (m, d) array
    samples : (n, d) array, dense or sparse
    """
    rows = check_samples(samples)
    checked = check_measurement(matrix, rows.shape[1])
    if not rows.nnz:
        raise InputError("Every sample is zero, so there is no support to examine.")
    m, d = checked.shape
    distinct = sorted({tuple(part.tolist()) for part in np.split(rows.indices, rows.indptr[1:-1])})
    distinct = [support for support in distinct if support]
    lengths, used = np.array([len(each) for each in distinct]), len(np.unique(rows.indices))
    typical = 2 * float(np.cbrt(np.mean(lengths**3.0)))  # the work is cubic in a support's size
    size, largest = min(typical, used), min(2 * int(lengths.max()), used)
    remedy = "Pass fewer samples, or make them sparser."
    _check_work(math.comb(len(distinct) + 1, 2), size, largest, m, remedy)
    padded = np.full((len(distinct), lengths.max()), d)
    for row, support in zip(padded, distinct, strict=True):
        row[: len(support)] = support
    return _extremes(checked, _unions(padded, d, m))


def _unions(padded: Indices, blank: int, m: int) -> Iterator[Indices]:
    """Yield the union of each pair of rows, in batches of one size. ``blank`` is the padding."""
    count, step = len(padded), _batch(2 * padded.shape[1], m)
    starts = np.cumsum(np.arange(count))  # pair (i, j ≤ i) has the number starts[i] + j
    for block in row_blocks(count * (count + 1) // 2, 1, step):
        pairs = np.arange(block.start, block.stop)
        i = np.searchsorted(starts, pairs, side="right") - 1
        merged = np.sort(np.hstack([padded[i], padded[pairs - starts[i]]]), axis=1)
        merged[:, 1:][merged[:, 1:] == merged[:, :-1]] = blank
        merged.sort(axis=1)
        sizes = (merged < blank).sum(axis=1)
        for size in np.unique(sizes):
            yield merged[sizes == size, :size]


def _extremes(matrix: Floats, batches: Iterable[Indices]) -> Rip:
    check_magnitude(matrix, "matrix")
    columns = np.ascontiguousarray(matrix.T)
    lowest, highest, count = math.inf, -math.inf, 0
    for supports in batches:
        chosen = columns[supports]
        values = np.linalg.eigvalsh(chosen @ chosen.mT)
        count += len(supports)
        if values[:, 0].min() < lowest:
            lowest, low_support = values[:, 0].min(), supports[values[:, 0].argmin()]
        if values[:, -1].max() > highest:
            highest, high_support = values[:, -1].max(), supports[values[:, -1].argmax()]
    shrunk, stretched = np.zeros((2, len(columns)))
    for vector, support, end in ((shrunk, low_support, 0), (stretched, high_support, -1)):
        vector[support] = np.linalg.eigh(columns[support] @ columns[support].T)[1][:, end]
    return Rip(max(float(lowest), 0.0), float(highest), shrunk, stretched, count)


def _batch(size: int, m: int) -> int:
    return max(1, _CELLS_A_BATCH // (size * max(size, m)))


def _check_work(n_supports: int, size: float, largest: int, m: int, remedy: str) -> None:
    if n_supports * (2e4 + size**2 * (2 * m + 4 * size)) > MAX_WORK:
        raise InputError(
            f"An exact constant needs about {n_supports:.2g} eigenproblems of size {size:.0f}, "
            f"past the limit of {MAX_WORK:.0e} operations. {remedy}"
        )
    check_memory(8.0 * largest * (4 * largest + m), f"A support of {largest:,} columns", remedy)
