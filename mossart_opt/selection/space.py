"""From samples to the points that distances are taken between."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.preprocessing import OneHotEncoder, normalize
from sklearn.utils.extmath import randomized_svd

from mossart_opt.features.distances import median_distance
from mossart_opt.problem import Array, Floats, Indices, as_numpy, check_memory
from mossart_opt.selection.damage import FEWEST_ROWS
from mossart_opt.selection.metrics import each_block
from mossart_opt.selection.numeric import GrossCells, NumericColumns
from mossart_opt.selection.tables import Samples

_ROWS_TO_PROFILE, _CELLS_TO_PROFILE = 8192, 2**19
_MOST_LEVELS = 100  # rarer ones share a coordinate
_WIDEST_IN_FLOAT64 = 64  # few columns can hold fine structure far from the centre
WIDEST_SPARSE, _PROJECTED, _ROWS_TO_PROJECT = 2048, 256, 8192


class Space:
    """Turns samples into points that are centred, scaled and about 1 apart.

    A category counts as much as a typical numeric column, and a vector as much as its d columns.

    Parameters
    ----------
    samples : Samples
    rows : (m,) array of integers
        The distinct rows to learn from, shuffled.
    cosine : bool
        Whether each vector, or else each row of numbers, is brought to length 1 first.
    scale : {"auto", "none", "columns"}
    robust : bool
        Whether gross cells are repaired.

    Attributes
    ----------
    groups : list of NumericColumns
    unit : float
        The distance, in scaled columns, between points that are 1 apart.
    """

    def __init__(
        self, samples: Samples, rows: Indices, *, cosine: bool, scale: str, robust: bool
    ) -> None:
        width = sum(matrix.shape[1] for matrix in samples.matrices)
        size = min(_ROWS_TO_PROFILE, max(_CELLS_TO_PROFILE // width, min(1024, 2**23 // width), 64))
        sample, robust = rows[:size], robust and len(rows) >= FEWEST_ROWS
        angular = samples.angular_role if cosine else None
        self.groups = [
            NumericColumns(
                group.values,
                rows,
                sample,
                unit_length=group.role == angular,
                scale=_automatic_scale(samples, group.role, angular) if scale == "auto" else scale,
                robust=robust,
                is_whole_row=len(samples.matrices) == 1,
            )
            for group in samples.groups
        ]
        # The first group keeps its unit, and sets that of the others.
        spreads = [_typical(group.spreads) for group in self.groups]
        self.step = spreads[0] if spreads and scale != "none" else 1.0
        self.factors = [1.0 if scale == "none" else self.step / spread for spread in spreads]
        self.encoder = None
        if samples.codes.size:
            self.encoder = OneHotEncoder(
                sparse_output=False, handle_unknown="ignore", max_categories=_MOST_LEVELS
            )
            self.encoder.set_output(transform="default").fit(samples.codes[rows])
        self.unit = 1.0
        self.unit = median_distance(as_numpy(self.block(samples, sample[:256])[0])) or self.step

    @property
    def scales(self) -> Floats:
        """What each numeric column is divided by: the numbers, then the dates and the vectors."""
        pairs = zip(self.groups, self.factors, strict=True)
        return np.concatenate([[], *(group.scales / factor for group, factor in pairs)])

    def block(self, samples: Samples, rows: slice | Indices) -> tuple[Array, GrossCells]:
        """Return some rows' points, in float64. The columns of gross cells count across groups."""
        m = len(samples.codes[rows])
        counts, columns = np.zeros((2, m), np.intp)
        parts, scores, shifts, offset = [], np.zeros(m), np.zeros(m), 0
        for group, mapped, factor in zip(samples.groups, self.groups, self.factors, strict=True):
            part, gross = mapped.coordinates(group.values, rows)
            part *= factor / self.unit
            parts.append(part)
            columns = np.where(gross.scores > scores, offset + gross.columns, columns)
            counts, scores = counts + gross.counts, np.maximum(scores, gross.scores)
            shifts, offset = np.hypot(shifts, factor * gross.shifts), offset + len(group.names)
        if self.encoder is not None:
            parts.append(self.encoder.transform(samples.codes[rows]) * (self.step / self.unit))
        points = parts[0] if len(parts) == 1 else np.hstack(parts)
        return points, GrossCells(counts, scores, columns, shifts)

    def place(self, samples: Samples, then: Any = None) -> tuple[Array, GrossCells]:
        """Return all points, on the samples' device. ``then`` maps each block of them further."""
        n, first = len(samples), self.block(samples, slice(1))[0]
        xp, place = array_namespace(first), device(first)
        dtype = xp.float64 if first.shape[1] <= _WIDEST_IN_FLOAT64 else xp.float32
        width = (then(first) if then else first).shape[1]
        if str(place) == "cpu":
            size = n * (3 * width * xp.finfo(dtype).bits / 8 + 200)
            job = f"Selecting from {n:,} × {width:,} cells"
            check_memory(size, job, "Use fewer rows, or reduce the columns first, as by PCA.")
        points = xp.empty((n, width), dtype=dtype, device=place)

        def fill(rows: slice) -> list[NDArray[Any]]:
            block, gross = self.block(samples, rows)
            block = xp.astype(block, dtype, copy=False)
            points[rows] = then(block) if then else block
            return [*vars(gross).values()]

        found = each_block(fill, first, n, 4 * max(width, first.shape[1], 256 * bool(then)))
        return points, GrossCells(*map(np.concatenate, zip(*found, strict=True)))


def _automatic_scale(samples: Samples, role: str, angular: str | None) -> str:
    if role == angular:
        return "none"
    is_mixed = role == "number" and samples.codes.size and not samples.is_wide
    return "columns" if role == "date" or is_mixed else "auto"


def _typical(spreads: Floats) -> float:
    """Return the root mean square of the spreads that are not 0."""
    varying = spreads[spreads > 0]
    return float(np.hypot.reduce(varying) / np.sqrt(len(varying))) if len(varying) else 1.0


class Projection:
    """The leading singular directions of wide, sparse rows, in the columns that they use."""

    def __init__(self, sample: Array, *, scale_columns: bool, cosine: bool) -> None:
        sample = csr_array(sample[:_ROWS_TO_PROJECT], dtype=np.float64)
        used = np.unique(sample.indices) if sample.nnz else np.arange(1)
        self.scales, self.cosine = np.ones(sample.shape[1]), cosine
        if scale_columns:
            self.scales[used] = abs(sample[:, used]).max(axis=0).toarray().ravel()
            self.scales[self.scales == 0] = 1
        entries = 1 / self.scales[used], (used, np.arange(len(used)))
        self.narrowing = csr_array(entries, shape=(sample.shape[1], len(used)))
        sample = sample @ self.narrowing
        check_memory(32.0 * _PROJECTED * len(used), "Reducing the columns", "Drop the rarest.")
        sample = normalize(sample) if cosine else sample
        axes = randomized_svd(sample, _PROJECTED, n_iter=2, random_state=0)[2]
        self.axes = np.ascontiguousarray(axes.T)

    def __call__(self, values: Array) -> Samples:
        """Return the rows along these directions."""
        n = values.shape[0]
        check_memory(24.0 * n * _PROJECTED, f"Reducing {n:,} rows", "Use fewer.")
        projected = (csr_array(values) @ self.narrowing) @ self.axes
        if self.cosine:  # a row of rare words only is at right angles to the rest, not amid them
            projected = np.column_stack([projected, ~projected.any(axis=1)])
        return Samples.of(projected)
