"""Sparse representations, as scikit-learn transformers: bag of words and sparse coding."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.cluster.vq import vq
from scipy.sparse import csr_array, issparse, safely_cast_index_arrays, vstack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted, validate_data

from mossart_opt.problem import Floats, InputError, row_blocks
from mossart_opt.problem.checks import check_count, check_magnitude, check_memory, check_positive

_ROWS_A_BLOCK = 2048


class SampleTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer of dense or sparse samples, which it reads in float64."""

    def _read(self, X: Any, *, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        try:
            samples = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        except ValueError as error:
            raise InputError(f"X must be a table of numbers, one sample a row. {error}") from None
        if reset:
            check_magnitude(samples, "X")
        # k-means and LIBLINEAR take only 32-bit indices.
        if issparse(samples) and samples.indices.dtype != np.int32:
            indices = safely_cast_index_arrays(samples, np.int32)
            return type(samples)((samples.data, *indices), shape=samples.shape, copy=True)
        return samples

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class BagOfWords(SampleTransformer):
    """Eq. 14: code each sample by its nearest word, as a row with a single 1.

    For a histogram of an image, transform its patches and sum their rows.

    Parameters
    ----------
    n_words : int
        The size of the codebook, which k-means learns.
    random_state : int or None

    Attributes
    ----------
    components_ : (n_words, d) array
    """

    def __init__(self, n_words: int = 100, *, random_state: int | None = 0) -> None:
        self.n_words, self.random_state = n_words, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the codebook from (n, d) samples."""
        samples = self._read(X, reset=True)
        if check_count("n_words", self.n_words) > (n := samples.shape[0]):
            raise InputError(
                f"n_words = {self.n_words} is more than n_samples = {n}. Ask for fewer words."
            )
        clusters = KMeans(self.n_words, n_init=1, random_state=self.random_state).fit(samples)
        self.components_, self._n_features_out = clusters.cluster_centers_, self.n_words
        return self

    def transform(self, X: Any) -> csr_array:
        """Return the codes: (n, d) to (n, n_words), sparse."""
        samples, codebook = self._read(X, reset=False), self.components_
        if issparse(samples):
            words = pairwise_distances_argmin(samples, codebook)
        else:  # distances come from squares, which a large offset would swamp
            centre = codebook.mean(axis=0)
            words, _ = vq(samples - centre, codebook - centre, check_finite=False)
        n = len(words)
        # LIBLINEAR takes only 32-bit indices.
        parts = np.ones(n), words.astype(np.int32), np.arange(n + 1, dtype=np.int32)
        return csr_array(parts, shape=(n, len(self.components_)))


class SparseCodes(SampleTransformer):
    """Eq. 15: code each sample x by the b that minimises ½‖x − Dᵀb‖² + λ‖b‖₁.

    The paper prints the first norm unsquared. For each sample that traces the same codes as λ
    varies, and the squared form is the one for which dictionaries are learned.

    Parameters
    ----------
    n_atoms : int
        The size of the dictionary D, whose atoms have length at most 1.
    lam : float
        λ as a share of the training samples' typical length, so that units do not matter.
    random_state : int or None

    Attributes
    ----------
    components_ : (n_atoms, d) array
    lam_ : float
        λ in the samples' units.
    """

    def __init__(
        self, n_atoms: int = 100, *, lam: float = 0.1, random_state: int | None = 0
    ) -> None:
        self.n_atoms, self.lam, self.random_state = n_atoms, lam, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the dictionary from (n, d) samples."""
        given, atoms = self._read(X, reset=True), check_count("n_atoms", self.n_atoms)
        n, d = given.shape
        job = f"Learning {atoms:,} atoms from {n:,} × {d:,} samples"
        check_memory(24.0 * (n * d + atoms * (atoms + d)), job, "Use fewer atoms or samples.")
        samples = _dense(given)
        length = typical_length(samples)
        learner = MiniBatchDictionaryLearning(
            atoms,
            alpha=check_positive("lam", self.lam),
            max_iter=10,
            fit_algorithm="cd",
            random_state=self.random_state,
        )
        # Learning needs only rough codes. Those of `transform` converge, or warn.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.components_ = learner.fit(samples / length).components_
        self.lam_, self._n_features_out = self.lam * length, self.n_atoms
        return self

    def transform(self, X: Any) -> csr_array:
        """Return the codes: (n, d) to (n, n_atoms), sparse."""
        samples = self._read(X, reset=False)
        atoms = self.components_
        # The tolerance of `sparse_encode` depends on the version of scikit-learn.
        lasso = Lasso(self.lam_ / atoms.shape[1], fit_intercept=False, tol=1e-8, max_iter=100_000)
        lasso.set_params(precompute=atoms @ atoms.T)
        blocks = (_dense(samples[rows]) for rows in row_blocks(samples.shape[0], 1, _ROWS_A_BLOCK))
        codes = (lasso.fit(atoms.T, block.T).coef_.reshape(len(block), -1) for block in blocks)
        return vstack([csr_array(part) for part in codes])


def typical_length(samples: Any) -> float:
    """Return the root mean square of the rows' lengths, or 1 if all are 0."""
    return float(np.sqrt(row_norms(samples, squared=True).mean())) or 1.0


def _dense(samples: Any) -> Floats:
    return np.asarray(samples.toarray() if issparse(samples) else samples)
