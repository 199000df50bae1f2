"""Numeric columns on their way to coordinates: centred, repaired, unskewed and scaled."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from mossart_opt.features.samples import dense_rows, like
from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.selection.damage import Fences, Suspects
from mossart_opt.selection.metrics import each_block
from mossart_opt.selection.scaling import Profile, column_scales

_FARTHEST = 1e12  # in typical widths: squares of this still fit float32


@dataclass(frozen=True, eq=False)
class GrossCells:
    """For each of m rows: its number of gross cells, and the worst one's score and column."""

    counts: Indices
    scores: Floats
    columns: Indices
    #: The distance that repairing the row has moved it.
    shifts: Floats


class NumericColumns:
    """The map of one group of columns: a table's numbers, its dates, or one column of vectors.

    Parameters
    ----------
    values : (n, d) array or sparse matrix
        NaN marks a missing cell.
    rows, sample : arrays of integers
        The distinct rows, and those of them that quantiles are taken from.
    unit_length : bool
        Whether rows are brought to length 1 first.
    scale : {"auto", "none", "columns"}
    robust : bool
        Whether gross cells are moved to their column's median.
    is_whole_row : bool
        Whether the rows have no other features.

    Attributes
    ----------
    median, scales : (d,) arrays
        What is taken from each column, and what it is divided by.
    knees : (d,) array
        Where a skewed column turns logarithmic, or 0.
    spreads : (d,) array
        The standard deviation of each coordinate.
    incomplete : array of integers
        The columns with missing cells. Each adds a coordinate that marks them.
    """

    def __init__(
        self,
        values: Array,
        rows: Indices,
        sample: Indices,
        *,
        unit_length: bool,
        scale: str,
        robust: bool,
        is_whole_row: bool,
    ) -> None:
        n, d = values.shape
        self.unit_length, self.median = unit_length, np.zeros(d)
        cells = as_numpy(self._centred(values, sample))
        profile = Profile.of(cells)
        self.median, cells = profile.median, cells - profile.median
        fences = Fences(profile, cells, is_whole_row) if robust else None

        def inspect(part: slice) -> tuple[Suspects | None, Array]:
            block = self._centred(values, part)
            xp = array_namespace(block)
            gaps = xp.isnan(xp.max(block, axis=0))
            return fences.suspects(block, part.start) if fences else None, as_numpy(gaps)

        found, gaps = zip(*each_block(inspect, values, n, 8 * d), strict=True)
        self.incomplete, self.fences = np.flatnonzero(np.any(gaps, axis=0)), fences
        if fences:
            parts = [
                np.concatenate(field)
                for field in zip(*(vars(part).values() for part in found), strict=True)
            ]
            counted = np.isin(parts[0], rows)
            fences.settle(Suspects(*(field[counted] for field in parts)), len(rows))
            damaged, scores = fences.scores(cells)
            cells[damaged] = np.where(scores > 0, np.nan, cells[damaged])
            profile = Profile.of(cells) if len(damaged) else profile

        self.knees = np.zeros(d) if scale == "none" else profile.knees()
        if self.knees.any():
            profile = Profile.of(cells := self._unskewed(cells))
        always = scale == "columns"
        self.scales = np.ones(d) if scale == "none" else column_scales(profile, always=always)
        self._farthest = _FARTHEST * float(np.max(profile.spans / self.scales) or 1.0)
        cells = np.clip(np.nan_to_num(cells) / self.scales / self._farthest, -1, 1)
        self.spreads = cells.std(axis=0) * self._farthest

    def coordinates(self, values: Array, rows: slice | Indices) -> tuple[Array, GrossCells]:
        """Return the rows' coordinates in float64, on their device, and what was repaired."""
        block = self._centred(values, rows)
        xp, m = array_namespace(block), block.shape[0]
        gross = GrossCells(np.zeros(m, np.intp), np.zeros(m), np.zeros(m, np.intp), np.zeros(m))
        damaged, scores = self.fences.scores(block) if self.fences else ((), ())
        if len(damaged):
            cells, scores = as_numpy(block[damaged]), np.asarray(scores)
            gross.counts[damaged] = np.count_nonzero(scores, axis=1)
            gross.scores[damaged], gross.columns[damaged] = (
                scores.max(axis=1),
                scores.argmax(axis=1),
            )
            gross.shifts[damaged] = np.hypot.reduce(np.where(scores > 0, cells, 0) / self.scales, 1)
            block[damaged] = like(np.where(scores > 0, 0, cells), block)
        missing = xp.isnan(block[:, self.incomplete])
        block = self._unskewed(block)
        if (self.scales != 1).any():
            block /= like(self.scales, block)
        if not -self._farthest <= xp.min(block) <= xp.max(block) <= self._farthest:
            block[xp.isnan(block)] = 0
            block = xp.clip(block, -self._farthest, self._farthest)
        if len(self.incomplete):
            # A missing cell is as far from the median as the column's other cells are.
            marks = xp.astype(missing, xp.float64) * like(self.spreads[self.incomplete], block)
            block = xp.concat([block, marks], axis=1)
        return block, gross

    def _centred(self, values: Array, rows: slice | Indices) -> Array:
        block = dense_rows(values, rows, "float64")
        if self.unit_length:
            xp, tiny = array_namespace(block), float(np.finfo(np.float64).tiny)
            known = xp.where(xp.isnan(block), 0.0, block)
            largest = xp.max(xp.abs(known), axis=1, keepdims=True) + tiny  # so no square overflows
            lengths = xp.linalg.vector_norm(known / largest, axis=1, keepdims=True)
            block = block / largest / (lengths + tiny)
        return block - like(self.median, block)

    def _unskewed(self, block: Array) -> Array:
        """Apply k · asinh(x / k), which keeps the unit near the median and is log x far from it."""
        if len(skewed := np.flatnonzero(self.knees)):
            knees = like(self.knees[skewed], block)
            block[:, skewed] = knees * array_namespace(block).asinh(block[:, skewed] / knees)
        return block
