"""Sums and inner products of float64 arrays, each with a proved bound on its rounding.

Every bound follows from three facts of IEEE arithmetic, where u = 2⁻⁵³.

1. An inner product of length k, summed in any order, is off by at most γ_k |a|ᵀ|b|, with
   γ_k = ku / (1 − ku) [1, Section 3.1]. Underflow adds less than k · 2⁻¹⁰²².
2. The error of a sum of two numbers is itself a float, and six additions find it [2].
3. If each a_l and b_l is an integer below 2^β times a power of two, the product of the two powers
   is the same for every l, and k · 2^(2β) ≤ 2⁵³, then aᵀb is computed with no error [3].

Plain arithmetic uses only the first. Where terms cancel, the third takes the leading bits out of a
product, so that the first applies to a remainder about a million times smaller.

A bound is made of sums and products of numbers that are not negative, so its own relative error is
far below ½. Each source of error is counted twice to pay for that, and `TINY` is added wherever a
product may underflow. Overflow gives a bound that is infinite or NaN, which proves nothing. The
BLAS may reorder and fuse operations, but must not use Strassen's method; the common ones do not.

References
----------
.. [1] N. J. Higham, Accuracy and Stability of Numerical Algorithms, 2nd ed., SIAM, 2002.
.. [2] T. Ogita, S. M. Rump and S. Oishi, "Accurate sum and dot product", SIAM Journal on
   Scientific Computing 26(6), 2005.
.. [3] K. Ozaki, T. Ogita, S. Oishi and S. M. Rump, "Error-free transformations of matrix
   multiplication by using fast routines of matrix multiplication and its applications", Numerical
   Algorithms 59, 2012.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from mossart_opt.problem import Array, Floats, row_blocks

#: Above what underflow can lose in 2⁶² operations, and still a normal number when multiplied by u.
TINY = 2.0**-960
#: Longer inner products are summed in parts, so that their bound does not grow with n.
_LONGEST_SUM = 4096
#: A sparse matrix is split into leading and trailing bits this many rows at a time.
_SPARSE_ROWS = 64
#: Stands for the exponent of 0.
_NO_EXPONENT = -10_000


def gamma(operations: int) -> float:
    """Return 2u times a count of operations: twice Higham's γ, to first order."""
    return operations * 2.0**-52


class Ball(NamedTuple):
    """An array whose true entries lie within ``radius`` of ``mid + low``. None stands for 0.

    ``low`` holds the digits that do not fit in ``mid``.
    """

    mid: Array
    radius: Array = None
    low: Array = None

    @property
    def error(self) -> Array:
        """A bound on the distance of the true entries from ``mid``."""
        radius = np.zeros(self.mid.shape) if self.radius is None else self.radius
        return radius if self.low is None else radius + 2 * abs(self.low)

    def map(self, rearrange: Callable[[Array], Array]) -> "Ball":
        """Return the ball with its entries selected or moved."""
        return Ball(*(None if part is None else rearrange(part) for part in self))

    def at(self, *index: Any) -> "Ball":
        """Return the entries at an index."""
        return self.map(lambda part: part[index])

    def transposed(self) -> "Ball":
        """Return the transpose."""
        return self.map(lambda part: part.T)

    def negated(self) -> "Ball":
        """Return the ball around the opposite entries."""
        return Ball(-self.mid, self.radius, None if self.low is None else -self.low)

    def widened(self, extra: Array) -> "Ball":
        """Return the ball with ``extra`` added to its radius."""
        return self._replace(radius=_plus(self.radius, extra))

    def ends(self) -> tuple[float, float]:
        """Return a lower and an upper bound on the one entry. NaN gives infinite bounds."""
        mid = self.mid.item()
        error = self.error.item() + gamma(1) * abs(mid)
        return (mid - error, mid + error) if error < np.inf else (-np.inf, np.inf)


def concatenate(balls: Iterable[Ball]) -> Ball:
    """Join balls along their first axis."""
    balls = list(balls)
    parts = [
        [np.zeros(ball.mid.shape) if part is None else part for part in ball] for ball in balls
    ]
    mid, radius, low = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Ball(mid, radius, low if any(ball.low is not None for ball in balls) else None)


class Pairing(NamedTuple):
    """Which rows of a (m, k) meet which rows of b (p, k).

    ``bound`` is at least ``apply``, for arrays that are not negative, and much cheaper.
    """

    apply: Callable[[Array, Array], Floats]
    bound: Callable[[Array, Array], Floats]


def _all_pairs(a: Array, b: Array) -> Floats:
    return np.asarray(a @ b.T)


def _same_row(a: Array, b: Array) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b))


def _rank_one_bound(a: Array, b: Array) -> Floats:
    """Bound a bᵀ by (a w) qᵀ, where b ≤ q wᵀ.

    This q makes the bound follow any rescaling of the rows or columns of a and b.
    """
    if issparse(a):
        return _all_pairs(a, b) + TINY
    column_sums = np.ones(len(a)) @ a
    q = b @ column_sums + TINY
    w = np.where(column_sums == 0, 0.0, (b / q[:, None]).max(axis=0, initial=0.0) + TINY)
    bound: Floats = (a @ w + TINY)[:, None] * q
    bound += TINY
    return bound


def _cauchy_schwarz_bound(a: Array, b: Array) -> Floats:
    a_lengths, b_lengths = (np.sqrt(_same_row(rows, rows) + TINY) for rows in (a, b))
    return np.asarray(a_lengths[:, None] * b_lengths)


#: a @ b.T, of shape (m, p).
ALL_PAIRS = Pairing(_all_pairs, _rank_one_bound)
#: The same, for a Gram matrix: a and b are alike, and their rows are long.
ALL_PAIRS_ALIKE = Pairing(_all_pairs, _cauchy_schwarz_bound)
#: The same, with one radius for each row, of shape (m, 1).
ALL_PAIRS_BY_ROW = Pairing(_all_pairs, lambda a, b: a @ b.max(axis=0)[:, None] + TINY)
#: The diagonal of a @ b.T, of shape (m,).
SAME_ROW = Pairing(_same_row, lambda a, b: _same_row(a, b) + TINY)


@dataclass(frozen=True)
class Arithmetic:
    """Operations on balls. Each of the ``splits`` adds about 20 bits, and doubles the work."""

    splits: int = 0

    def add(self, a: Ball, b: Ball) -> Ball:
        """Return a + b."""
        radius = _plus(a.radius, b.radius)
        if not self.splits:
            total = a.mid + b.mid
            return Ball(total, _plus(radius, gamma(1) * abs(total)))
        total, lost = _two_sum(a.mid, b.mid)
        lows = [low for low in (lost, a.low, b.low) if low is not None]
        total, low = _two_sum(total, sum(lows))
        return Ball(total, _plus(radius, gamma(2) * sum(map(abs, lows)) + TINY), low)

    def sum(self, terms: Iterable[Ball]) -> Ball:
        """Return the sum of one or more balls."""
        return reduce(self.add, terms)

    def inner(self, a: Ball, b: Ball, pairing: Pairing = ALL_PAIRS) -> Ball:
        """Return inner products of the rows of a (m, k) and b (p, k). An exact a may be sparse."""
        if issparse(a.mid):
            return self._sparse_inner(a.mid, b)
        return self.sum(
            self._short_inner(a.at(..., part), b.at(..., part), pairing)
            for part in _parts(a.mid.shape[1], _LONGEST_SUM)
        )

    def dot(self, weights: Floats, values: Ball) -> Ball:
        """Return the inner product of two vectors, of shape (1,)."""
        return self.inner(Ball(weights[None]), values.at(None), SAME_ROW)

    def scale_rows(self, a: Ball, factors: Floats) -> Ball:
        """Return a (m, k) with each row multiplied by its factor."""
        if (factors == 1).all():
            return a
        shape = a.mid.shape
        repeated = Ball(np.repeat(factors, shape[1])[:, None])
        entries = self.inner(repeated, a.map(lambda part: part.reshape(-1, 1)), SAME_ROW)
        return entries.map(lambda part: part.reshape(shape))

    def _short_inner(self, a: Ball, b: Ball, pairing: Pairing) -> Ball:
        if self.splits:
            product = self._split_inner(a.mid, b.mid, pairing, self.splits)
            for x, y in ((a.mid, b.low), (a.low, b.mid)):
                if x is not None and y is not None:
                    product = self.add(product, _plain_inner(x, Ball(y), pairing))
            if b.radius is not None:
                product = product.widened(pairing.bound(abs(a.mid), b.radius))
        else:
            product = _plain_inner(a.mid, b, pairing)
        if a.radius is not None:
            product = product.widened(pairing.bound(a.radius, abs(b.mid)))
            if b.radius is not None:
                product = product.widened(pairing.bound(a.error, b.error))
        return product

    def _split_inner(self, a: Floats, b: Floats, pairing: Pairing, splits: int) -> Ball:
        """Return a₁b₁ + a₁b₂ + a₂b, where a₁ and b₁ have so few bits that a₁b₁ is exact."""
        if not (splits and a.any() and b.any()):
            return _plain_inner(a, Ball(b), pairing)
        bits = (53 - (a.shape[1] - 1).bit_length()) // 2
        # Dividing a's columns and multiplying b's by the same powers of two changes no product.
        levels = _top(a, _top(a, 0, axis=1), axis=0)
        a_leading, b_leading = _leading(a, levels, bits), _leading(b, -levels, bits)
        rest = self.add(
            self._split_inner(a_leading, b - b_leading, pairing, splits - 1),
            self._split_inner(a - a_leading, b, pairing, splits - 1),
        )
        return self.add(Ball(pairing.apply(a_leading, b_leading), TINY), rest)

    def _sparse_inner(self, a: Array, b: Ball) -> Ball:
        if not self.splits:
            return _plain_inner(a, b, ALL_PAIRS, int(np.diff(a.indptr).max()))

        def dense_inner(rows: Array) -> Ball:
            used = np.unique(rows.indices)
            return self.sum(
                self.inner(Ball(rows[:, used[part]].toarray()), b.at(..., used[part]))
                for part in _parts(len(used), _LONGEST_SUM)
            )

        return concatenate(dense_inner(a[rows]) for rows in _parts(a.shape[0], _SPARSE_ROWS))


def _plain_inner(a: Array, b: Ball, pairing: Pairing, length: int | None = None) -> Ball:
    """Return the float64 product with the bound of fact 1, for sums of ``length`` terms."""
    relative = gamma(a.shape[1] if length is None else length)
    if b.radius is None:
        radius = pairing.bound(abs(a), abs(b.mid))
        radius *= relative
    else:
        radius = pairing.bound(abs(a), relative * abs(b.mid) + b.radius + TINY)
    return Ball(pairing.apply(a, b.mid), radius)


def _leading(a: Floats, levels: Array, bits: int) -> Floats:
    """Cut off each entry of a / 2^levels at ``bits`` binary places below the top of its row."""
    units = _top(a, levels, axis=1) + levels - bits
    return np.asarray(np.ldexp(np.trunc(np.ldexp(a, -units)), units))


def _top(a: Floats, levels: Array, axis: int) -> Array:
    """Return the least e along an axis with every |a| / 2^levels below 2^e."""
    return np.where(a == 0, _NO_EXPONENT, np.frexp(a)[1] - levels).max(axis=axis, keepdims=True)


def _two_sum(a: Array, b: Array) -> tuple[Floats, Floats]:
    """Return the rounded sum, and exactly what the rounding lost."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _plus(a: Array, b: Array) -> Array:
    return a if b is None else b if a is None else a + b


def _parts(count: int, step: int) -> list[slice]:
    return row_blocks(count, cells=step) or [slice(0)]
