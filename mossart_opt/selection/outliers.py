"""The rows that are set aside, each with its reason."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray
from scipy.sparse import issparse

from mossart_opt.features.samples import dense_rows
from mossart_opt.problem import Array, as_numpy
from mossart_opt.selection.metrics import each_block
from mossart_opt.selection.numeric import GrossCells
from mossart_opt.selection.tables import Samples


@dataclass(frozen=True)
class Outlier:
    """A row that is set aside, and why.

    Attributes
    ----------
    row : int
    score : float
        How many times farther from its column's median the worst cell is than a credible one.
        It is infinite for a blank row.
    column : str, int or None
        That cell's column, by name or by position. None for a blank row.
    value : float, str or None
        That cell's number or date.
    reason : str
    """

    row: int
    score: float
    column: Any
    value: Any
    reason: str


def blank_rows(samples: Samples, cosine: bool) -> dict[int, str]:
    """Return the rows that have no place among the others, each with the reason."""
    empty, zero = samples.lacks_categories.copy(), np.zeros(len(samples), bool)
    for group in samples.groups:
        values, is_angular = group.values, cosine and group.role == samples.angular_role
        if issparse(values):
            empty[:], zero = False, is_angular & (np.ravel(abs(values).sum(axis=1)) == 0)
            continue
        empty &= as_numpy(values[:, 0] != values[:, 0])
        if empty.any():
            empty &= _rows_where(lambda block: block != block, values)
        if is_angular:
            zero |= _rows_where(lambda block: (block == 0) | (block != block), values)
    reasons = dict.fromkeys(np.flatnonzero(zero).tolist(), "all zeros, so it has no direction")
    return reasons | dict.fromkeys(np.flatnonzero(empty).tolist(), "every feature is missing")


def explain(samples: Samples, gross: GrossCells, blank: dict[int, str]) -> list[Outlier]:
    """Return the blank rows and the damaged ones, in the order of the rows."""
    found, first = {}, 0
    for group in samples.groups:
        places = gross.columns - first
        rows = np.flatnonzero((gross.shifts > 0) & (places >= 0) & (places < len(group.names)))
        values = as_numpy(group.values[rows, places[rows]]).ravel().tolist() if len(rows) else []
        for row, value in zip(rows.tolist(), values, strict=True):
            name, score, more = group.names[places[row]], gross.scores[row], gross.counts[row] - 1
            if group.role == "date":
                value = str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
            reason = f"column {name} holds {value:{'' if group.role == 'date' else '.10g'}}, "
            reason += "far beyond the rest of that column"
            reason += f"; so {'do' if more > 1 else 'does'} {more} more" if more else ""
            found[row] = Outlier(row, float(score), name, value, reason)
        first += len(group.names)
    found |= {row: Outlier(row, math.inf, None, None, reason) for row, reason in blank.items()}
    return [found[row] for row in sorted(found)]


def _rows_where(test: Callable[[Array], Array], values: Array) -> NDArray[np.bool_]:
    """Mark the rows all of whose cells pass a test."""

    def search(rows: slice) -> NDArray[np.bool_]:
        block = dense_rows(values, rows, "float64")
        return as_numpy(array_namespace(block).all(test(block), axis=1))

    return np.concatenate(each_block(search, values, *values.shape))
