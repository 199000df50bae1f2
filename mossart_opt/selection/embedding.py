"""What each metric makes of the samples: their points, and the rows that are set aside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import OneHotEncoder, normalize
from sklearn.utils import _safe_indexing

from mossart_opt.features import FeatureMap
from mossart_opt.features.distances import median_distance
from mossart_opt.features.samples import check_samples, namespace
from mossart_opt.problem import Array, Floats, Formulation, Indices, InputError, as_numpy
from mossart_opt.selection.damage import damaged_above
from mossart_opt.selection.geometry import FEWEST_LANDMARKS, LANDMARKS, Geometry, Shortlist
from mossart_opt.selection.metrics import Euclidean, Jaccard, Manhattan, Metric, Precomputed
from mossart_opt.selection.numeric import GrossCells
from mossart_opt.selection.sampling import draw
from mossart_opt.selection.space import WIDEST_SPARSE, Projection, Space
from mossart_opt.selection.tables import Samples


@dataclass(frozen=True)
class Settings:
    """The estimator's settings, checked."""

    metric: str
    scale: str
    robust: bool
    features: Any
    formulation: Formulation
    tol: float


@dataclass(frozen=True, eq=False)
class Placed:
    """n points, with the gross cells of their rows. Only rows with a ``shift`` are damaged."""

    points: Array
    gross: GrossCells

    @classmethod
    def intact(cls, points: Array) -> "Placed":
        """Return points whose rows have no gross cells."""
        counts, scores = np.zeros(points.shape[0], np.intp), np.zeros(points.shape[0])
        return cls(points, GrossCells(counts, scores, counts, scores))


class Embedding:
    """A map from samples to points, and the metric between those.

    Attributes
    ----------
    metric : Metric
    unit : float
        The distance, in the user's terms, between points that are 1 apart.
    scales : array
        What each numeric column is divided by.
    shortlist : Shortlist or None
        The solve that the map was learnt from.
    """

    metric: Metric
    unit: float = 1.0
    scales: Floats
    shortlist: Shortlist | None = None

    def fit(self, samples: Samples, X: Any, rows: Indices, weights: Floats) -> Placed:
        """Learn from the distinct ``rows``, whose weights these are, and place all samples."""
        self.scales = np.ones(sum(len(group.names) for group in samples.groups))
        return self.place(samples, X)

    def place(self, samples: Samples, X: Any) -> Placed:
        """Place samples, which were given as ``X``."""
        raise NotImplementedError

    def forget_samples(self) -> None:
        """Let go of the samples, once the picks are made."""


class Coordinates(Embedding):
    """Scaled and repaired columns, followed by the learnt geometry or by a feature map."""

    def __init__(self, settings: Settings, generator: np.random.Generator) -> None:
        self.settings, self.generator = settings, generator
        self.metric = Manhattan() if settings.metric == "manhattan" else Euclidean()
        self.feature_map: Any = None if settings.features is None else clone(settings.features)
        if isinstance(self.feature_map, FeatureMap):
            self.feature_map.set_output(transform="default")
        self.projection: Projection | None = None
        self.geometry: Geometry | None = None

    def fit(self, samples: Samples, X: Any, rows: Indices, weights: Floats) -> Placed:
        """See `Embedding.fit`."""
        settings, given = self.settings, samples
        scale, robust, cosine = settings.scale, settings.robust, settings.metric == "cosine"
        order = draw(weights, len(rows), self.generator)
        if is_wide_sparse(samples):
            values = samples.groups[0].values[rows[order]]
            self.projection = Projection(values, scale_columns=scale == "columns", cosine=cosine)
            samples, scale, robust = self.projection(samples.groups[0].values), "none", False
        self.space = Space(samples, rows[order], cosine=cosine, scale=scale, robust=robust)
        self.unit, self.scales = self.space.unit, (self.projection or self.space).scales
        # In a table of few columns, or of categories, Θ finds no pieces and blurs what is there.
        if settings.metric == "auto" and self.feature_map is None and samples.is_wide:
            self._learn_geometry(samples, rows[order[: LANDMARKS + LANDMARKS // 4]])
        points, gross = self.space.place(samples, self.geometry and self.geometry.coordinates)
        self.most_gross_cells = damaged_above(gross.counts[rows])
        if self.feature_map is not None:
            clean = rows[order][gross.counts[rows[order]] <= self.most_gross_cells]
            points = self._learn_features(self._map_input(given, X, points), clean)
        return self._placed(points, gross)

    def place(self, samples: Samples, X: Any) -> Placed:
        """See `Embedding.place`."""
        reduced = self.projection(samples.groups[0].values) if self.projection else samples
        points, gross = self.space.place(reduced, self.geometry and self.geometry.coordinates)
        if self.feature_map is not None:
            points = self._features(self._map_input(samples, X, points)) / self.unit
        return self._placed(points, gross)

    def _placed(self, points: Array, gross: GrossCells) -> Placed:
        gross.shifts[gross.counts <= self.most_gross_cells] = 0
        return Placed(as_numpy(points) if isinstance(self.metric, Manhattan) else points, gross)

    def _learn_geometry(self, samples: Samples, rows: Indices) -> None:
        points, gross = self.space.block(samples, rows)
        intact = np.flatnonzero(gross.counts <= damaged_above(gross.counts))[:LANDMARKS]
        points = as_numpy(points)[intact]
        # An order of their own, so that their order in X does not matter.
        order = np.argsort(np.sin(1e3 * points @ self.generator.standard_normal(points.shape[1])))
        if len(points) >= FEWEST_LANDMARKS and np.ptp(points, axis=0).any():
            formulation, tol = self.settings.formulation, self.settings.tol
            self.geometry = Geometry(points[order], rows[intact[order]], formulation, tol)
            self.shortlist = self.geometry.shortlist

    def _learn_features(self, source: Any, clean: Indices) -> Array:
        seed_unseeded(self.feature_map, self.generator)
        rows = np.sort(clean)
        self.feature_map.fit(
            _safe_indexing(source, rows) if hasattr(source, "columns") else source[rows]
        )
        features = self._features(source)
        self.unit = median_distance(as_numpy(features[clean[:LANDMARKS]])) or 1.0
        return features / self.unit

    def _map_input(self, samples: Samples, X: Any, points: Array) -> Any:
        """Return what the feature map is given. Only our own are sure to accept centred points."""
        cosine = self.settings.metric == "cosine"
        if isinstance(self.feature_map, FeatureMap) or not samples.is_plain:
            return points
        if hasattr(X, "columns") and not cosine:
            return X
        values = samples.groups[0].values
        values = values if issparse(values) else as_numpy(values)
        return normalize(values) if cosine else values

    def _features(self, source: Any) -> Array:
        features = check_samples(BaseEstimator(), self.feature_map.transform(source), reset=True)
        features = features.toarray() if issparse(features) else features
        xp = namespace(features)
        return features if features.dtype == xp.float32 else xp.astype(features, xp.float64)


class SparseRows(Embedding):
    """Wide, sparse rows as they are, under the Manhattan distance."""

    metric = Manhattan()

    def place(self, samples: Samples, X: Any) -> Placed:
        """See `Embedding.place`."""
        return Placed.intact(csr_array(samples.groups[0].values, dtype=np.float64))


class Sets(Embedding):
    """Each row as the set of its cells that are not zero, and of its categories."""

    metric = Jaccard()

    def fit(self, samples: Samples, X: Any, rows: Indices, weights: Floats) -> Placed:
        """See `Embedding.fit`."""
        for group in samples.groups:
            values = group.values if issparse(group.values) else as_numpy(group.values)
            if not issparse(values):
                measured = (values != 0).all(axis=0) & (values != values[0]).any(axis=0)
                for place in np.flatnonzero((values < 0).any(axis=0) | measured)[:1]:
                    raise InputError(
                        f"The Jaccard distance compares sets, but the column "
                        f"{group.names[place]!r} holds measurements. Leave it out, or use 0 for "
                        "what a row lacks."
                    )
        if samples.codes.size:
            self.encoder = OneHotEncoder(handle_unknown="ignore").set_output(transform="default")
            self.encoder.fit(samples.codes)
        return super().fit(samples, X, rows, weights)

    def place(self, samples: Samples, X: Any) -> Placed:
        """See `Embedding.place`."""
        given = (group.values for group in samples.groups)
        parts = [csr_array(v != 0 if issparse(v) else as_numpy(v > 0)) for v in given]
        parts += [self.encoder.transform(samples.codes)] if samples.codes.size else []
        sets = csr_array(hstack(parts, dtype=np.float32))
        is_dense = sets.shape[1] <= WIDEST_SPARSE
        return Placed.intact(sets.toarray() if is_dense else sets)


class RowNumbers(Embedding):
    """Rows of a matrix of distances, each standing for itself by its number."""

    def fit(self, samples: Samples, X: Any, rows: Indices, weights: Floats) -> Placed:
        """See `Embedding.fit`."""
        matrix = check_distances(samples)
        if matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                f"A precomputed metric needs a square matrix of distances, not {matrix.shape}."
            )
        if matrix.diagonal().max() > 1e-3 * matrix.max():
            raise InputError(
                "A precomputed metric needs distances, which are 0 from a row to itself. If these "
                "are similarities, subtract them from their largest value."
            )
        self.metric = Precomputed(matrix)
        return super().fit(samples, X, rows, weights)

    def place(self, samples: Samples, X: Any) -> Placed:
        """See `Embedding.place`."""
        return Placed.intact(np.arange(len(samples))[:, None])

    def forget_samples(self) -> None:
        """See `Embedding.forget_samples`."""
        del self.metric


def check_distances(samples: Samples) -> Floats:
    """Return precomputed distances as a NumPy array."""
    if not samples.is_plain or issparse(samples.groups[0].values):
        raise InputError(
            "A precomputed metric needs all distances, in a matrix that is not sparse."
        )
    matrix = as_numpy(samples.groups[0].values)
    if not matrix.min() >= 0:
        raise InputError("Negative values in data, or NaN: a distance is a number of at least 0.")
    return matrix


def is_wide_sparse(samples: Samples) -> bool:
    """Tell whether the samples are a sparse matrix that is too wide to write out."""
    return any(issparse(g.values) and len(g.names) > WIDEST_SPARSE for g in samples.groups)


def seed_unseeded(transformer: Any, generator: np.random.Generator) -> None:
    """Seed whatever part of a transformer has no seed, or the picks would not repeat."""
    for name, value in transformer.get_params().items():
        if name.endswith("random_state") and value is None:
            transformer.set_params(**{name: int(generator.integers(2**31))})


def embedding_for(
    samples: Samples, settings: Settings, generator: np.random.Generator
) -> Embedding:
    """Return the unfitted embedding that the metric calls for."""
    if settings.metric == "precomputed":
        return RowNumbers()
    if settings.metric == "jaccard":
        return Sets()
    if settings.metric == "manhattan" and settings.features is None and is_wide_sparse(samples):
        return SparseRows()
    return Coordinates(settings, generator)
