"""What a sample of rows says about each numeric column: its unit, its tails and its skew."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mossart_opt.problem import Floats

#: Past this many columns, those of one unit are taken to be of one kind too, as pixels are.
FEW_COLUMNS = 32
_ONE_UNIT = 5.0  # columns of one unit differ in width by less than this factor
_WIDER, _WIDER_STEP = 3.0, 30.0  # in common widths: past this, a column is damped
_LEAST_VARYING = 0.2
_SIDE_QUANTILES = (0.5, 0.8, 0.95, 0.99)
_FEWEST_ON_A_SIDE = 10
_KNEE = 2.0  # in median distances from the median, on the side of the tail


@dataclass(frozen=True, eq=False)
class Profile:
    """Quantiles of d columns, which gross cells hardly move.

    Attributes
    ----------
    median : (d,) array
    widths : (d,) array
        From the first decile to the last.
    counts : (2, d) array
        The number of cells below the median, and above it.
    sides : (4, 2, d) array
        On each side, how far from the median 50%, 80%, 95% and 99% of those cells reach.
    """

    median: Floats
    widths: Floats
    counts: NDArray[np.intp]
    sides: Floats

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """Measure rows of shape (m, d). NaN is skipped."""
        ordered = np.sort(np.ascontiguousarray(rows.T), axis=1)
        present = np.count_nonzero(~np.isnan(ordered), axis=1)

        def at(places: NDArray[np.generic]) -> Floats:
            inside = np.clip(places.astype(np.intp), 0, len(rows) - 1)
            return np.nan_to_num(ordered[np.arange(len(ordered)), inside])

        median = at(present // 2)
        widths = at(present - 1 - present // 10) - at(present // 10)
        below, above = (
            np.count_nonzero(f(ordered.T, median), axis=0) for f in (np.less, np.greater)
        )
        sides = np.array(
            [
                [
                    (median - at(below - 1 - np.floor(q * (below - 1)))) * (below > 0),
                    (at(present - above + np.floor(q * (above - 1))) - median) * (above > 0),
                ]
                for q in _SIDE_QUANTILES
            ]
        )
        return cls(median, widths, np.array([below, above]), sides)

    @property
    def steps(self) -> Floats:
        """The usual distance from the median, of the cells that are not equal to it."""
        below, above = self.sides[0]
        return np.asarray(np.where(self.counts[1] >= self.counts[0], above, below))

    @property
    def spans(self) -> Floats:
        """The width or, in a column that seldom moves, the usual step."""
        return np.where(self.widths > 0, self.widths, self.steps)

    @property
    def is_dense(self) -> bool:
        """Whether a fair share of the columns varies in most rows, unlike counts of words."""
        return bool(np.mean(self.widths > 0) >= _LEAST_VARYING)

    def common_width(self) -> float | None:
        """Return the width of the wider columns if all share a unit, or else None."""
        if len(self.spans) <= FEW_COLUMNS:
            varying, quantiles = self.spans, [0.0, 1.0]
        else:
            varying, quantiles = self.widths if self.is_dense else self.spans, [0.25, 0.9]
        if not varying.any():
            return 1.0
        narrow, wide = np.quantile(varying[varying > 0], quantiles, method="nearest")
        return float(wide) if wide <= _ONE_UNIT * narrow else None

    def knees(self) -> Floats:
        """Return where each skewed column turns logarithmic, as a distance from its median.

        A column is skewed if a tail of it is heavier than an exponential one, or if it seldom moves
        and then at times very far. The others get 0.
        """
        half, most, nearly_all, end = self.sides
        heavy = (most > 2 * half) & (nearly_all > 2 * most) & (self.counts >= _FEWEST_ON_A_SIDE)
        heavy &= (end > 1.25 * nearly_all) | (self.counts < 50)  # a far group is no tail
        heavy |= (self.widths == 0) & (end > 2 * _KNEE * half)
        skewed = heavy.any(axis=0)
        if len(skewed) > FEW_COLUMNS and self.common_width() is not None:
            # A pixel that is seldom lit has such a tail, and is of the same kind as the others.
            skewed &= np.mean(skewed & (self.counts > 0).all(axis=0)) > 0.5
        return np.where(skewed, _KNEE * np.where(heavy, half, 0).max(axis=0), 0.0)


def column_scales(profile: Profile, *, always: bool) -> Floats:
    """Return a divisor for each column.

    Columns of about equal width, such as pixels and embeddings, share a unit and keep it: only a
    few far wider ones are damped. Otherwise, or ``always``, each is divided by its own width.
    """
    spans, common = profile.spans, profile.common_width()
    if spans.any() and (always or common is None):
        return np.where(spans > 0, spans, np.median(spans[spans > 0]))
    common = common or 1.0
    # Among counts of words, a column that seldom moves may well move far when it does.
    factors = np.where(profile.is_dense | (profile.widths > 0), _WIDER, _WIDER_STEP)
    return np.where(spans > factors * common, spans / common, 1.0)
