"""Explicit kernel feature maps, which depend on neither the data's unit nor its offset."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from array_api_compat import array_namespace, device
from scipy.stats import ortho_group
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from mossart_opt.features.distances import median_distance, squared_distances
from mossart_opt.features.samples import (
    check_samples,
    dense_rows,
    host_rows,
    like,
    namespace,
    precision,
)
from mossart_opt.problem import (
    Array,
    Floats,
    InputError,
    check_choice,
    check_count,
    check_memory,
    check_positive,
    row_blocks,
)

KERNELS = ("gaussian", "laplacian")
_ROWS_TO_FIT = 1024
#: Wider rows are cut into blocks as if this wide, so that each product still takes 16 of them.
_WIDEST = 2**16


def make_generator(random_state: Any) -> np.random.Generator:
    """Return a generator seeded as scikit-learn's ``random_state`` is."""
    try:
        return np.random.default_rng(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(
            "random_state must be None, a RandomState or a whole number from 0 to 2³² − 1, "
            f"not {random_state!r}."
        ) from None


class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """What the maps share: samples become (x − center_) / scale_, a block at a time.

    Attributes
    ----------
    center_ : (d,) array
        The median of each column, over at most 1,024 random rows.
    scale_ : float
        The kernel's σ in the data's own unit: ``bandwidth`` times the median distance.
    """

    #: The fitted arrays, each with its shape in d columns and r features.
    shapes: ClassVar[dict[str, str]] = {"center": "d", "scale": ""}
    dtype: str | None
    random_state: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to samples of shape (n, d): an array, sparse matrix, data frame or tensor."""
        samples = check_samples(self, X, reset=True)
        check_choice("dtype", self.dtype, (None, "float32", "float64"))
        generator = make_generator(self.random_state)
        n, d = samples.shape
        size = min(n, max(self._rows_needed(), min(_ROWS_TO_FIT, 2**23 // d)))
        check_memory(32.0 * d * max(size, self._rows_needed()), "The map", "Use fewer columns.")
        rows = host_rows(samples, generator.choice(n, size, replace=False))
        self.center_ = np.median(rows, axis=0)
        rows -= self.center_
        # Where the drawn rows are all equal, any other row still gives the data's unit.
        reach = (abs(host_rows(samples, part) - self.center_).max() for part in row_blocks(n, d))
        self.scale_ = self._bandwidth() * float(self._distance(rows) or max(reach) or 1.0)
        self._draw(rows / self.scale_, generator)
        return self

    def transform(self, X: Any) -> Array:
        """Return the features, of shape (n, r), on the samples' device."""
        check_is_fitted(self)
        samples = check_samples(self, X, reset=False)
        xp, (n, d), r = namespace(samples), samples.shape, self._n_features_out
        dtype = getattr(xp, self.dtype or precision(samples))
        place = device(dense_rows(samples, slice(1), "float64"))
        if str(place) == "cpu":
            size = n * r * xp.finfo(dtype).bits / 8
            check_memory(size, f"A table of {n:,} × {r:,} features", "Use fewer rows or features.")
        features = xp.empty((n, r), dtype=dtype, device=place)
        arrays = [like(getattr(self, f"{name}_"), features) for name in list(self.shapes)[2:]]
        center = xp.asarray(self.center_, device=place)
        for rows in row_blocks(n, min(max(d, r), _WIDEST)):
            # Centring in float64 keeps the digits that a large offset would round away.
            block = dense_rows(samples, rows, "float64") - center
            block /= self.scale_
            features[rows] = self._map(xp.astype(block, dtype, copy=False), *arrays)
        return features

    def _rows_needed(self) -> int:
        return 32

    def _bandwidth(self) -> float:
        return 1.0

    def _distance(self, rows: Floats) -> float:
        return median_distance(rows)

    def _draw(self, rows: Floats, generator: np.random.Generator) -> None:
        """Fit the map's own arrays to shuffled, normalised rows."""

    def _map(self, block: Array, *arrays: Array) -> Array:
        return block

    @property
    def _n_features_out(self) -> int:
        return len(getattr(self, "center_" if len(self.shapes) == 2 else f"{[*self.shapes][-1]}_"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class LinearFeatures(FeatureMap):
    """The linear kernel: the samples, centred, in units of their median distance.

    Parameters
    ----------
    dtype : {None, "float32", "float64"}
        The features' type. By default float32 stays and all else becomes float64.
    random_state : int, RandomState or None
        Draws the rows on which the centre and the distance are measured.
    """

    def __init__(self, *, dtype: str | None = None, random_state: Any = 0) -> None:
        self.dtype = dtype
        self.random_state = random_state


class FourierFeatures(FeatureMap):
    """Random Fourier features √(2/r)·sin(ζᵀx + β), as in Sedghi, Georgopoulos and Atia.

    Parameters
    ----------
    n_components : int
        The number of features, r.
    kernel : {"gaussian", "laplacian"}
        exp(−‖x − x′‖₂² / 2σ²) or exp(−‖x − x′‖₁ / σ).
    bandwidth : float
        σ as a multiple of the median distance between samples, in the kernel's own norm.
    dtype : {None, "float32", "float64"}
        The features' type. By default float32 stays and all else becomes float64.
    random_state : int, RandomState or None

    Attributes
    ----------
    frequencies_ : (d, r) array
        ζ, for samples in units of σ.
    phases_ : (r,) array
        β, uniform on [0, π].
    """

    shapes: ClassVar[dict[str, str]] = FeatureMap.shapes | {"frequencies": "dr", "phases": "r"}

    def __init__(
        self,
        n_components: int = 100,
        *,
        kernel: str = "gaussian",
        bandwidth: float = 0.7,
        dtype: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.dtype = dtype
        self.random_state = random_state

    def _bandwidth(self) -> float:
        return check_positive("bandwidth", self.bandwidth)

    def _distance(self, rows: Floats) -> float:
        check_choice("kernel", self.kernel, KERNELS)
        return median_distance(rows, 2 if self.kernel == "gaussian" else 1)

    def _draw(self, rows: Floats, generator: np.random.Generator) -> None:
        d, r = rows.shape[1], check_count("n_components", self.n_components)
        check_memory(16.0 * d * r, f"A map from {d:,} to {r:,} columns", "Lower n_components.")
        draw = generator.standard_normal if self.kernel == "gaussian" else generator.standard_cauchy
        self.frequencies_ = draw((d, r))
        self.phases_ = generator.uniform(0, math.pi, r)

    def _map(self, block: Array, *arrays: Array) -> Array:
        frequencies, phases = arrays
        return math.sqrt(2 / len(phases)) * array_namespace(block).sin(block @ frequencies + phases)


class NystroemFeatures(FeatureMap):
    """Nyström features of the Gaussian kernel, rotated so that the ℓ1 loss sees no special axes.

    Parameters
    ----------
    n_components : int
        The number of landmarks, drawn from the samples. Repeated landmarks add no feature.
    bandwidth : float
        σ as a multiple of the median distance between samples.
    dtype : {None, "float32", "float64"}
        The features' type. By default float32 stays and all else becomes float64.
    random_state : int, RandomState or None

    Attributes
    ----------
    landmarks_ : (m, d) array
        In units of σ.
    mixing_ : (r, m) array
        Turns kernel values at the landmarks into features.
    """

    shapes: ClassVar[dict[str, str]] = FeatureMap.shapes | {"landmarks": "md", "mixing": "rm"}

    def __init__(
        self,
        n_components: int = 100,
        *,
        bandwidth: float = 0.7,
        dtype: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.bandwidth = bandwidth
        self.dtype = dtype
        self.random_state = random_state

    def _rows_needed(self) -> int:
        return max(32, check_count("n_components", self.n_components))

    def _bandwidth(self) -> float:
        return check_positive("bandwidth", self.bandwidth)

    def _draw(self, rows: Floats, generator: np.random.Generator) -> None:
        self.landmarks_ = rows[: self.n_components].copy()
        kernel = np.exp(-0.5 * squared_distances(self.landmarks_, self.landmarks_))
        values, vectors = np.linalg.eigh(kernel)
        kept = values > 1e-6 * values[-1]  # smaller ones would magnify float32's rounding
        whitening = (vectors[:, kept] / np.sqrt(values[kept])).T
        # Rounding decides an eigenvector's sign, and must not decide the features.
        whitening *= np.sign(whitening @ generator.standard_normal(len(kernel)))[:, None]
        self.mixing_ = ortho_group.rvs(len(whitening), random_state=generator) @ whitening

    def _map(self, block: Array, *arrays: Array) -> Array:
        landmarks, mixing = arrays
        return array_namespace(block).exp(-0.5 * squared_distances(block, landmarks)) @ mixing.T
