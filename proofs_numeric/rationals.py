"""Arrays of fractions, and python-flint's algebra on them: no counterexample rests on rounding."""

from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq, fmpq_mat
from numpy.typing import NDArray

from mossart_opt.proofs_numeric.evidence import Undecided

#: An array of `Fraction`, on which NumPy's sums, products and comparisons are exact.
Rationals: TypeAlias = NDArray[Any]


def rational(values: Any) -> Rationals:
    """Return integers, or strings such as ``"3/5"``, as fractions."""
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(np.asarray(values).astype(object)))


def inverse(matrix: Rationals) -> Rationals:
    """Return the exact inverse."""
    return rational([list(map(str, row)) for row in _to_flint(matrix).inv().tolist()])


def sum_of_row_norms(matrix: Rationals) -> arb:
    """Enclose the sum of the rows' 2-norms."""
    squares = _to_flint((matrix * matrix).sum(axis=1, keepdims=True)).entries()
    return sum((arb(square).sqrt() for square in squares), arb(0))


def singular_values(matrix: Rationals) -> list[arb]:
    """Enclose the non-zero singular values, largest first. Their number is the rank."""
    squares: Any = _to_flint(matrix.T @ matrix).charpoly().complex_roots()
    values = [root.real.sqrt() for root, times in squares if root != 0 for _ in range(times)]
    return sorted(values, key=float, reverse=True)


def is_at_most(value: arb | int, bound: arb | int) -> bool:
    """Return whether value ≤ bound, or raise `Undecided` if their balls overlap."""
    if not (value <= bound or value > bound):
        raise Undecided(f"Ball arithmetic cannot order {value} and {bound}.")
    return bool(value <= bound)


def _to_flint(matrix: Rationals) -> fmpq_mat:
    return fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in matrix])
