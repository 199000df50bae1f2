"""What blocks of samples send back. Each adds up, and none grows with n."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from scipy.linalg.lapack import dgeqrf, dpotrf, dpstrf

from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.problem.arrays import namespace

T = TypeVar("T")


def add_up(parts: Iterable[T]) -> T:
    """Add results in order, tuples entry by entry. Lists are joined, and ``None`` is no result."""

    def add(first: Any, second: Any) -> Any:
        if isinstance(first, tuple):
            return tuple(map(add, first, second))
        return second if first is None else first + second

    return reduce(add, parts)


def triangle_of(rows: Array) -> Floats:
    """Return the R of a QR factorisation, in float64. Only R leaves the rows' device."""
    if not isinstance(rows, np.ndarray):
        xp = namespace(rows)
        return as_numpy(xp.linalg.qr(xp.astype(rows, xp.float64))[1])
    factors: Floats = dgeqrf(rows, lwork=64 * rows.shape[1])[0]
    return np.triu(factors[: rows.shape[1]])


@dataclass(frozen=True)
class Gram:
    """Σ_t c_t a_t a_tᵀ in float64: as it is, or if ``by_qr`` as a root R, of which it is RᵀR.

    The root is the triangle of a QR, which is slower but does not square the condition number. Rows
    that are fewer than their columns are their own root.
    """

    matrix: Floats
    by_qr: bool

    @classmethod
    def of(cls, rows: Array, weights: Array | None, by_qr: bool) -> "Gram":
        """Return the Gram matrix of weighted rows, of shapes (m, k) and (m,)."""
        if weights is not None:
            rows = rows * namespace(rows).astype(weights**0.5, rows.dtype)[:, None]
        if not by_qr:
            return cls(as_numpy(rows.T @ rows).astype(np.float64, copy=False), False)
        few = rows.shape[0] <= rows.shape[1]
        return cls(as_numpy(rows).astype(np.float64) if few else triangle_of(rows), True)

    def __add__(self, other: "Gram") -> "Gram":
        if self.by_qr:
            return Gram.of(np.vstack([self.matrix, other.matrix]), None, True)
        return Gram(self.matrix + other.matrix, False)

    def root(self) -> Floats:
        """Return R, with k columns, such that RᵀR is the Gram matrix."""
        if self.by_qr:
            return self.matrix
        lower, singular = dpotrf(self.matrix.T, lower=True)
        if not singular:
            return np.asarray(lower.T)
        # The rank is decided against the largest pivot, so level the columns, by exact powers of 2.
        units = np.exp2(np.frexp(self.matrix.diagonal())[1] // 2)
        triangle, pivots, rank, _ = dpstrf(self.matrix / units / units[:, None])
        return np.asarray(np.triu(triangle[:rank])[:, np.argsort(pivots)] * units)


@dataclass(frozen=True)
class Largest:
    """Values that add up to their largest, entry by entry."""

    values: Floats

    def __add__(self, other: "Largest") -> "Largest":
        return Largest(np.maximum(self.values, other.values))


@dataclass(frozen=True)
class Rows:
    """Some samples' rows of an array, which add up to the ``limit`` of highest priority."""

    indices: Indices
    values: Floats
    priority: Floats
    limit: int

    def __add__(self, other: "Rows") -> "Rows":
        priority = np.concatenate([self.priority, other.priority])
        best = np.argsort(-priority, kind="stable")[: self.limit]
        indices = np.concatenate([self.indices, other.indices])[best]
        values = np.concatenate([self.values, other.values])[best]
        return Rows(indices, values, priority[best], self.limit)
