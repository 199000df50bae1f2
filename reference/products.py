"""The residual of Θ, and the norms of the rows of a product, enclosed a block at a time.

No array here is larger than a block or than the caller's own: an r × r matrix is formed only where
r < n, and an n × n one never.
"""

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.problem import FactoredTheta, Floats, Indices, SparseTheta, Theta
from mossart_opt.reference.blocks import Tall, in_blocks, spans
from mossart_opt.reference.formulas import RowNorm
from mossart_opt.reference.rounding import (
    ALL_PAIRS_ALIKE,
    ALL_PAIRS_BY_ROW,
    SAME_ROW,
    TINY,
    Arithmetic,
    Ball,
    concatenate,
    gamma,
)

#: Rows of n entries are formed this many blocks at a time, as each lot reads all n samples again.
_BLOCKS_OF_WHOLE_ROWS = 32


def canonical(theta: Theta | Floats) -> Theta | Floats:
    """Return Θ with a sparse matrix of any kind as a ``csr_array`` that holds each entry once."""
    matrix = theta.matrix if isinstance(theta, SparseTheta) else theta
    if not hasattr(matrix, "tocsr"):
        return matrix
    matrix = csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return SparseTheta(matrix)


def residual_of(theta: Theta | Floats, samples: Tall[Floats], arithmetic: Arithmetic) -> Tall[Ball]:
    """Return F − ΘᵀF, for a `canonical` Θ."""
    n, width = samples.shape

    def combine(shares: Ball, indices: Indices) -> Ball:
        """Return shares @ F[indices]."""
        return arithmetic.sum(
            arithmetic.inner(shares.at(slice(None), part), Ball(samples.read(indices[part]).T))
            for part in spans(len(indices), width, _worth(shares.mid.shape[0]))
        )

    least_rows = 1
    if isinstance(theta, SparseTheta):
        by_target = csr_array(theta.matrix.T)

        def fit(rows: slice) -> Ball:
            shares = by_target[rows]
            used = np.unique(shares.indices)
            return combine(Ball(shares[:, used]), used)

    elif isinstance(theta, FactoredTheta):
        left, right = Ball(in_blocks(theta.left).read(slice(None))), in_blocks(theta.right)
        # With more factors than samples, Θ itself is smaller than leftᵀF.
        atoms = None if right.shape[1] > n else combine(left.transposed(), theta.indices)
        least_rows = _worth(right.shape[1])

        def fit(rows: slice) -> Ball:
            codes = Ball(right.read(rows))
            if atoms is None:
                return combine(arithmetic.inner(codes, left), theta.indices)
            return arithmetic.inner(codes, atoms.transposed())

    else:
        columns = in_blocks(theta.T)

        def fit(rows: slice) -> Ball:
            return combine(Ball(columns.read(rows)), np.arange(n))

    def read(rows: slice) -> Ball:
        return arithmetic.add(Ball(samples.read(rows)), fit(rows).negated())

    return Tall(samples.shape, read, least_rows)


def row_norms_of(theta: Theta | Floats, norm: RowNorm, arithmetic: Arithmetic) -> Ball:
    """Return the norm of each row of a `canonical` Θ. Rows that are not stored are exactly 0."""
    if isinstance(theta, FactoredTheta):
        stored = theta.indices
        left, right = (in_blocks(factor).map(Ball) for factor in (theta.left, theta.right))
        norms = product_norms(left, right, norm, arithmetic)
    elif isinstance(theta, SparseTheta) and norm.built_in:
        stored = np.flatnonzero(np.diff(theta.matrix.indptr))
        norms = norm.enclose(Ball(theta.matrix)).at(stored)
    else:
        blocks = in_blocks(theta.matrix if isinstance(theta, SparseTheta) else theta).blocks()
        found = [(norm.enclose(Ball(block)), block.any(axis=1)) for _, block in blocks]
        stored = np.flatnonzero(np.concatenate([non_zero for _, non_zero in found]))
        norms = concatenate(ball for ball, _ in found).at(stored)
    mid, radius = np.zeros((2, theta.shape[0]))
    mid[stored], radius[stored] = norms.mid, norms.error
    return Ball(mid, radius)


def product_norms(
    left: Tall[Ball], right: Tall[Ball], norm: RowNorm, arithmetic: Arithmetic
) -> Ball:
    """Return the norm of each row of left @ rightᵀ, for left (m, k) and right (n, k).

    The time is in proportion to m + n for the 2-norm, and to m · n for any other.
    """
    n, k = right.shape
    if not (norm.euclidean and k < n):
        return concatenate(
            norm.enclose(_whole_rows(left.read(rows), right, arithmetic))
            for rows in spans(left.shape[0], 1 + max(n, k) // _BLOCKS_OF_WHOLE_ROWS)
        )
    gram = arithmetic.sum(
        gram_matrix(block, arithmetic.scale_rows(block, norm.weights[rows]), arithmetic)
        for rows, block in right.blocks(_worth(k))
    )
    return concatenate(
        _square_root(arithmetic.inner(block, arithmetic.inner(block, gram), SAME_ROW))
        for _, block in left.blocks(_worth(k))
    )


def gram_matrix(block: Ball, weighted: Ball, arithmetic: Arithmetic) -> Ball:
    """Return blockᵀ @ weighted, where the second is the first with its rows rescaled."""
    return arithmetic.inner(block.transposed(), weighted.transposed(), ALL_PAIRS_ALIKE)


def _whole_rows(left: Ball, right: Tall[Ball], arithmetic: Arithmetic) -> Ball:
    """Return left @ rightᵀ, with one radius for each row."""
    m = len(left.mid)
    mid, radius = np.empty((m, right.shape[0])), np.zeros((m, 1))
    for columns, block in right.blocks():
        part = arithmetic.inner(left, block, ALL_PAIRS_BY_ROW)
        mid[:, columns] = part.mid
        radius = np.maximum(radius, part.error.max(axis=1, keepdims=True))
    return Ball(mid, radius)


def _square_root(squares: Ball) -> Ball:
    """Enclose the roots of numbers that are known not to be negative."""
    # |√x − √y| is at most |x − y| / √y, and at most √|x − y|.
    roots, error = np.sqrt(np.maximum(squares.mid, 0.0)), squares.error + TINY
    return Ball(roots, error / np.maximum(roots, np.sqrt(error) / 2) + gamma(1) * roots)


def _worth(rows_held: int) -> int:
    """Return how many rows a block needs to outweigh a pass over a matrix that it meets."""
    return min(rows_held, 512)
