"""The compressed SVM, as a scikit-learn pipeline: code, scale, measure and classify."""

from typing import Any, Self

from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from mossart_opt.compressed.codes import SampleTransformer, typical_length
from mossart_opt.compressed.measurement import gaussian_matrix, measure
from mossart_opt.problem import Floats, check_count, check_positive


class UnitScale(SampleTransformer):
    """Divide all samples by one number, ``length_``, so that their typical length is 1."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the typical length of (n, d) samples."""
        self.length_ = typical_length(self._read(X, reset=True))
        self._n_features_out = self.n_features_in_
        return self

    def transform(self, X: Any) -> Any:
        """Return the scaled samples. Sparse ones stay sparse."""
        return self._read(X, reset=False) / self.length_


class GaussianMeasurement(SampleTransformer):
    """Take each sample x to Ax, for the (n_measurements, d) `gaussian_matrix` A = ``matrix_``."""

    def __init__(self, n_measurements: int = 100, *, random_state: int = 0) -> None:
        self.n_measurements, self.random_state = n_measurements, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the matrix, which depends on nothing in the samples but their width."""
        width = self._read(X, reset=True).shape[1]
        self.matrix_ = gaussian_matrix(self.n_measurements, width, self.random_state)
        self._n_features_out = self.n_measurements
        return self

    def transform(self, X: Any) -> Floats:
        """Return the measurements: (n, d) to (n, n_measurements)."""
        samples = self._read(X, reset=False)
        return measure(self.matrix_, samples)


def compressed_svm(
    n_measurements: int | None = 100, codes: Any = None, *, C: float = 10.0, random_state: int = 0
) -> Pipeline:
    """Return an unfitted pipeline with the steps ``codes``, ``scale``, ``measure`` and ``svm``.

    Parameters
    ----------
    n_measurements : int or None
        ``None`` gives the classifier in the data domain, to compare with.
    codes : transformer, optional
        Such as `BagOfWords` or `SparseCodes`. By default the samples are measured as they are.
    C : float
        That of scikit-learn's ``LinearSVC``, which takes any number of classes. It applies to
        samples of typical length 1. To search for it, its name is ``svm__C``.
    random_state : int
        The seed of the measurement matrix.
    """
    measurement: Any = "passthrough"
    if n_measurements is not None:
        check_count("n_measurements", n_measurements)
        measurement = GaussianMeasurement(n_measurements, random_state=random_state)
    return Pipeline(
        [
            ("codes", "passthrough" if codes is None else codes),
            ("scale", UnitScale()),
            ("measure", measurement),
            ("svm", LinearSVC(C=check_positive("C", C), dual=False)),
        ]
    )
