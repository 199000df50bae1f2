"""Tell gross, sparse damage from values that are merely rare.

A cell is gross if it lies far beyond its column's tail, with no tail or group of cells to lead up
to it, while most of its row is ordinary. All cells here are measured from their column's median.
"""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from mossart_opt.features.samples import like
from mossart_opt.problem import Array, Floats, Indices, as_numpy
from mossart_opt.selection.scaling import FEW_COLUMNS, Profile

#: Among fewer distinct rows, none can be called damaged.
FEWEST_ROWS = 20
_FIRST_FENCE = 1.5  # in widths: about four standard deviations of a normal column
_LIGHT_TAIL = 2.5  # in widths: the farthest first fence of a column that is not skewed
_RARE_STEPS = 10.0  # the width of a column that seldom moves, in its usual steps
_STREWN = 2.0  # how far past a fence a cell counts as a sign of widespread damage
_MARGIN = 6.0  # how far past a fence a cell is gross, unless damage is widespread
_WHOLE_ROW = 2.0  # the score that most cells of a far row must have for it to be damaged
_GROUP, _HANDFUL, _LARGE_GROUP = 3, 4, 10
_ABSURD = 130.0  # in fences: about 500 standard deviations
_RESIDUE = 1e-9  # a smaller width may be what a subtraction left of 0
_FEWEST_LEVELS = 10  # a column with fewer values may well hold categories


@dataclass(frozen=True, eq=False)
class Suspects:
    """The cells beyond the first fences, each with whether its whole row is far out."""

    rows: Indices
    columns: Indices
    values: Floats
    in_far_row: NDArray[np.bool_]


class Fences:
    """The farthest credible cell on either side of each column's median.

    Parameters
    ----------
    profile : Profile
    sample : (m, d) array
        The rows that the profile was taken from.
    is_whole_row : bool
        Whether the rows have no other features than these.

    Attributes
    ----------
    limits : (2, d) array
        Positive distances, below and above the median. `settle` moves them out.
    """

    def __init__(self, profile: Profile, sample: Floats, is_whole_row: bool) -> None:
        widths, moving = profile.widths, profile.counts.sum(axis=0)
        # A column that is mostly one value, as debts are 0, is measured by its other values.
        rare = np.where(moving >= _FEWEST_LEVELS, _RARE_STEPS * profile.steps, np.inf)
        self.widths = np.where(widths > 0, widths, rare)
        self._floor = np.where(2 * moving < len(sample), rare, 0)
        if len(widths) > FEW_COLUMNS and profile.is_dense and profile.common_width() is not None:
            self.widths = np.maximum(widths, np.quantile(widths[widths > 0], 0.75))
            self._floor = np.minimum(self._floor, _RARE_STEPS * self.widths)
        self.widths = np.where(_is_residue(sample, widths), np.inf, self.widths)
        tails = _tail_ends(profile) * (widths > 0)
        tails = np.where(profile.knees() > 0, tails, np.minimum(tails, _LIGHT_TAIL * self.widths))
        self.limits = np.maximum(_FIRST_FENCE * self.widths, tails)
        self.n_judged = max(1, int(np.isfinite(self.widths).sum()))
        self._sample, self._spare_far_rows = sample, True
        self._fewest_far = max(self.n_judged // 2 + 1, 1 if is_whole_row else 2)

    def suspects(self, block: Array, first_row: int) -> Suspects:
        """Return the cells of a block that lie beyond the limits."""
        rows, cells = self._beyond(block)
        far = self._is_far(cells)
        places, columns = np.nonzero((cells < -self.limits[0]) | (cells > self.limits[1]))
        return Suspects(first_row + rows[places], columns, cells[places, columns], far[places])

    def settle(self, suspects: Suspects, n_rows: int) -> None:
        """Move the limits out to take in tails and groups, given the suspects of all rows."""
        first, sides = self.limits, (suspects.values > 0).astype(np.intp)
        distances, keys = np.abs(suspects.values), 2 * suspects.columns + sides
        order = np.lexsort((distances, keys))
        natural, grouped = first.copy(), first.copy()
        for cells in filter(len, np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)):
            place = sides[cells[0]], suspects.columns[cells[0]]
            has_levels = len(np.unique(self._sample[:, place[1]])) < _FEWEST_LEVELS
            natural[place], grouped[place] = _reach(
                distances[cells], suspects.in_far_row[cells], first[place], n_rows, has_levels
            )
        self.limits, self._sample = _MARGIN * np.maximum(natural, self._floor), np.empty(0)
        # A handful of cells can pass for a tail or a group by chance.
        handful = np.bincount(keys)[keys] <= _HANDFUL
        fences = np.where(handful, first[sides, suspects.columns], natural[sides, suspects.columns])
        far = (distances > _STREWN * fences) & ~suspects.in_far_row
        if self._is_widespread(suspects, far):
            self.limits, self._spare_far_rows = grouped, False

    def _is_widespread(self, suspects: Suspects, far: NDArray[np.bool_]) -> bool:
        """Tell whether far cells are strewn on both sides of many columns, and end no tails.

        Then the nearer ones are likely to be damage too.
        """
        n_columns, n_rows = len(set(suspects.columns[far])), len(set(suspects.rows[far]))
        both_sides = len(np.unique(suspects.values[far] > 0)) == 2
        strewn = n_rows >= _GROUP and n_columns >= 2 and 2 * n_columns >= self.n_judged
        return bool(strewn and both_sides and far.mean() >= 0.25)

    def scores(self, block: Array) -> tuple[Indices, Floats]:
        """Return the rows of a block that have gross cells, and their cells' scores.

        A score is the distance from the median over the limit, or 0 if the cell is not gross.
        """
        rows, cells = self._beyond(block)
        with np.errstate(over="ignore"):
            scores = np.nan_to_num(np.maximum(-cells / self.limits[0], cells / self.limits[1]))
        wild = 2 * np.count_nonzero(scores > _WHOLE_ROW, axis=1) > self.n_judged
        damaged = wild | ~(self._is_far(cells) & self._spare_far_rows)
        return rows[damaged], np.where(scores > 1, scores, 0)[damaged]

    def _beyond(self, block: Array) -> tuple[Indices, Floats]:
        xp = array_namespace(block)
        low, high = like(self.limits, block)
        (rows,) = xp.nonzero(xp.any(block > high, axis=1) | xp.any(block < -low, axis=1))
        return as_numpy(rows), as_numpy(block[rows])

    def _is_far(self, cells: Floats) -> NDArray[np.bool_]:
        """Mark the rows that are far out as a whole, which is no sign of sparse damage."""
        return np.asarray(np.count_nonzero(np.abs(cells) > self.widths, axis=1) >= self._fewest_far)


def _is_residue(sample: Floats, widths: Floats) -> NDArray[np.bool_]:
    """Mark the columns whose usual cells are rounding residue, beside many real measurements."""
    real = np.abs(sample) > 1e6 * np.where((widths > 0) & (widths < _RESIDUE), widths, np.inf)
    many = real.sum(axis=0) >= max(_FEWEST_LEVELS, len(sample) / 20)
    for column in np.flatnonzero(many):
        many[column] = len(np.unique(sample[real[:, column], column])) >= _FEWEST_LEVELS
    return np.asarray(many)


def _tail_ends(profile: Profile) -> Floats:
    """Return where each tail ends, if its quantiles go on growing as they began: (2, d).

    They are evenly spaced in a normal column. In a lognormal one each step is a fixed multiple of
    the last, and five more steps leave out about three cells in 100,000.
    """
    steps = np.diff(profile.sides[:3], axis=0, prepend=0)
    ratios = np.divide(steps[1:], steps[:-1], out=np.ones_like(steps[1:]), where=steps[:-1] > 0)
    growth = np.minimum(ratios.min(axis=0), 5.0)
    return np.asarray(profile.sides[1] + steps[1] * sum(growth**power for power in range(1, 6)))


def _reach(
    distances: Floats, in_far_row: NDArray[np.bool_], fence: float, n_rows: int, has_levels: bool
) -> tuple[float, float]:
    """Return how far the sorted suspects on one side of a column are natural.

    The second figure counts only large groups, which scattered damage does not form by chance.
    """
    surely = fence
    while len(beyond := distances[distances > fence]):
        in_far_rows = in_far_row[-len(beyond) :].mean() > 0.5
        group = _nearest_group(beyond[beyond > 2 * fence] if beyond[-1] > 3 * fence else beyond)
        # One value that recurs exactly among measurements, as −999 does, is a code for an error.
        is_code = len(group) > 0 and group[0] == group[-1] and not has_levels
        # A few cells that agree at an absurd distance, in ordinary rows, are in another unit.
        is_class = in_far_rows or has_levels or len(group) >= max(_LARGE_GROUP, n_rows / 100)
        thins_out = np.quantile(beyond, 0.5, method="lower") <= 2.5 * fence
        if len(group) and not is_code and (is_class or group[0] <= _ABSURD * fence):
            fence = 1.25 * group[-1]
            surely = fence if len(group) >= _LARGE_GROUP else surely
        elif in_far_rows and len(beyond) > max(2, n_rows / 200) and not is_code:
            fence = float(np.quantile(beyond, 0.9, method="higher"))
        elif thins_out:
            fence *= 2
        else:
            break
    return fence, surely


def _nearest_group(distances: Floats) -> Floats:
    """Return the middle of the sorted cells before the first gap, if they agree; or else none."""
    run = distances[: np.append(distances[1:] > 1.6 * distances[:-1], True).argmax() + 1]
    middle = run[len(run) // 10 : len(run) - len(run) // 10]
    agree = np.ptp(middle) <= 0.6 * np.median(middle)
    return middle if agree and len(run) >= max(_GROUP, len(distances) / 3) else middle[:0]


def damaged_above(counts: Indices) -> float:
    """Return the number of gross cells above which a row is set aside, given each row's number.

    Where most rows have some, that is more than chance gives the typical row. Beside rows with
    many, one with a tenth as many is taken for a natural tail.
    """
    if not counts.any():
        return 0.0
    typical = np.median(counts)
    return float(max(typical + 4 * np.sqrt(typical), np.median(counts[counts > 0]) // 10))
