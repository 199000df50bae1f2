import numpy as np
import pytest
from scipy.sparse import csr_array

from mossart_opt import InputError, compressed

EYE, RAGGED = np.eye(2), [[1], [1, 2]]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize(
    "call",
    [
        lambda cells: compressed.rip_constant(cells, 1),
        lambda cells: compressed.fit_svm(cells, [0, 1]),
        lambda cells: compressed.spectral_bound(cells, cells),
        lambda cells: compressed.compressed_svm(2).fit(cells, [0, 1]),
        lambda cells: compressed.compressed_svm(2).fit(csr_array(cells), [0, 1]),
        lambda cells: compressed.align_images(np.tile(cells, (2, 4, 4))),
    ],
)
def test_units_whose_squares_leave_float64_are_refused(call, unit):
    with pytest.raises(InputError, match="Rescale"):
        call(EYE * unit)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: compressed.fit_svm(EYE, RAGGED), "labels is ragged"),
        (lambda: compressed.fit_svm(EYE, np.ma.array([0, 1], mask=[0, 1])), "masked"),
        (lambda: compressed.fit_svm(EYE, [0, 1]).decision_function([[1]]), "as in the fit"),
        (lambda: compressed.norm_bound(EYE, EYE, [0, 1], RAGGED), "alphas is ragged"),
        (lambda: compressed.recover_low_rank([EYE, EYE], RAGGED), "values is ragged"),
        (lambda: compressed.complete_matrix(np.broadcast_to(1.0, (10**6, 10**6))), "memory"),
        (lambda: compressed.SparseCodes(10**7).fit(EYE), "fewer atoms"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_one_full_sample_among_sparse_ones_counts_towards_the_work():
    d = 10**5
    samples = csr_array((np.ones(d), (np.zeros(d, int), np.arange(d))), (d, d))
    with pytest.raises(InputError, match="sparser"):
        compressed.rip_on_samples(np.ones((1, d)), samples)


def test_a_noise_far_below_rounding_acts_as_none():
    filled = compressed.complete_matrix([[4, 2], [2, np.nan]], 1e-300, tol=1e-8)
    assert filled.matrix[1, 1] == pytest.approx(1, abs=1e-3)
