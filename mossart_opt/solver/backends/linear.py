"""A linear map of samples that is a diagonal plus a low rank, so that none need be r × r."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mossart_opt.core import Saved
from mossart_opt.problem import Array, Floats


@dataclass(frozen=True, eq=False)
class Linear(Saved):
    """The matrix ``left @ right + diag(diagonal)``, from shapes (k, t), (t, m) and (k,).

    ``rows @ linear`` applies it. It is multiplied out only where that makes it cheaper to apply.
    """

    left: Floats
    right: Floats
    diagonal: Floats | None = None

    __array_ufunc__ = None  # so that NumPy leaves ``array @ linear`` to this class

    @classmethod
    def diagonal_of(cls, entries: Floats) -> "Linear":
        """Return diag(entries)."""
        return cls(np.zeros((len(entries), 0)), np.zeros((0, len(entries))), entries)

    @property
    def shape(self) -> tuple[int, int]:
        """(k, m)."""
        return self.left.shape[0], self.right.shape[1]

    @property
    def T(self) -> "Linear":
        """The transpose."""
        return Linear(self.right.T, self.left.T, self.diagonal)

    def times(self, scale: Floats | float, plus: Floats | float = 0.0) -> "Linear":
        """Return ``self @ diag(scale) + diag(plus)``."""
        diagonal = np.zeros(len(self.left)) if self.diagonal is None else self.diagonal * scale
        return Linear(self.left, self.right * scale, diagonal + plus)

    def plus(self, left: Floats, right: Floats) -> "Linear":
        """Return ``self + left @ right``."""
        factors = np.concatenate([self.left, left], axis=1), np.concatenate([self.right, right])
        return Linear(*factors, self.diagonal)

    @cached_property
    def whole(self) -> Floats | None:
        """The matrix, unless the factors are cheaper."""
        (k, m), rank = self.shape, len(self.right)
        if (rank + 16) * (k + m) < 0.9 * k * m:
            return None
        matrix = self.left @ self.right
        if self.diagonal is not None:
            matrix.flat[:: m + 1] += self.diagonal
        return matrix

    def apply(self, rows: Array, place: Callable[[Floats], Array]) -> Array:
        """Return ``rows @ self``, where ``place`` puts a small array beside the rows."""
        if self.whole is not None:
            return rows @ place(self.whole)
        image = rows @ place(self.left) @ place(self.right)
        if self.diagonal is not None:
            image += rows * place(self.diagonal)
        return image

    def __rmatmul__(self, rows: Floats) -> Floats:
        return np.asarray(self.apply(rows, np.asarray))
