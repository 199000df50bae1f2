import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

from mossart_opt.compressed import BagOfWords, GaussianMeasurement, SparseCodes, compressed_svm
from mossart_opt.compressed.pipeline import UnitScale
from mossart_opt.problem import InputError

X, Y = (part[:500] for part in load_digits(return_X_y=True))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "step", [BagOfWords(2), SparseCodes(2), GaussianMeasurement(2), UnitScale()], ids=repr
)
def test_steps_are_scikit_learn_transformers(step):
    check_estimator(step)


def test_a_bag_of_words_marks_the_nearest_word():
    bag = BagOfWords(20).fit(X[:300])
    nearest = cdist(X, bag.components_).argmin(axis=1)
    assert np.array_equal(bag.transform(X).toarray(), np.eye(20)[nearest])


def test_a_large_offset_changes_no_word():
    plain, shifted = (BagOfWords(5).fit_transform(X + offset).indices for offset in (0, 1e10))
    assert np.array_equal(plain, shifted)


@pytest.mark.parametrize("codes", [None, BagOfWords(10)], ids=repr)
def test_sparse_samples_may_have_64_bit_indices(codes):
    samples = csr_array((X[X != 0], np.nonzero(X)), shape=X.shape)
    assert compressed_svm(None, codes).fit(samples, Y).score(samples, Y) > 0.6
    assert samples.indices.dtype == np.int64


def test_sparse_codes_are_optimal_and_follow_the_units():
    coder = SparseCodes(20).fit(X[:100])
    codes = coder.transform(X).toarray()
    slopes = (X - codes @ coder.components_) @ coder.components_.T / coder.lam_
    assert 1 < np.count_nonzero(codes) / len(X) < 10
    assert np.abs(slopes).max() < 1 + 1e-5
    assert np.allclose(slopes[codes != 0], np.sign(codes[codes != 0]), atol=1e-5)
    tiny = SparseCodes(20).fit(X[:100] / 2**30).transform(X / 2**30).toarray()
    assert np.allclose(tiny * 2**30, codes, atol=1e-3)


@pytest.mark.parametrize("codes", [None, BagOfWords(40), SparseCodes(40)], ids=repr)
def test_the_pipeline_learns_from_enough_measurements(codes):
    def score(m):
        return compressed_svm(m, codes).fit(X[::2], Y[::2]).score(X[1::2], Y[1::2])

    assert score(30) > 0.8 and score(1) < 0.4


def test_the_pipeline_ignores_units_and_takes_named_classes():
    names = np.array(list("abcdefghij"))[Y]
    converged = compressed_svm(20).set_params(svm__tol=1e-9)
    scores = [converged.fit(X * k, names).decision_function(X * k) for k in (1, 1e6)]
    assert np.allclose(*scores, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: BagOfWords(9).fit(X[:5]), "fewer words"),
        (lambda: SparseCodes(lam=0).fit(X), "lam"),
        (lambda: compressed_svm(0), "n_measurements"),
        (lambda: compressed_svm().fit(np.full((4, 2), np.nan), [0, 1, 0, 1]), "NaN"),
        (lambda: GaussianMeasurement().fit(X).transform(X[:, 1:]), "63 features"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()
