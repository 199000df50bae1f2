import numpy as np
import pandas as pd
import pytest

from mossart_opt.compressed import complete_matrix, recover_low_rank, robust_pca
from mossart_opt.compressed.spectral import Shrinkage
from mossart_opt.problem import ConvergenceWarning, InputError, Status


def low_rank(rng, n, d, rank):
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))


def distance(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("step", [1e-1, 1e-3, 1e-9])
def test_shrinkage_matches_the_svd_however_small_the_threshold(rng, step):
    left, _, right = np.linalg.svd(rng.normal(size=(12, 30)), full_matrices=False)
    sizes = np.logspace(0, -11, 12)
    found = Shrinkage()((left * sizes) @ right, step)
    assert np.linalg.norm(found - (left * np.maximum(sizes - step, 0)) @ right) < 1e-5 * step


def test_shrinkage_notices_that_the_rank_has_outgrown_its_subspace(rng):
    shrink = Shrinkage()
    shrink(low_rank(rng, 60, 70, 2), 1.0)
    shrink(low_rank(rng, 60, 70, 20), 1.0)
    assert len(shrink.singular_values) == 20


@pytest.mark.parametrize("shape", [(80, 120), (120, 80)])
@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_robust_pca_separates_planted_parts_and_proves_it(rng, shape, unit):
    truth, wrong = low_rank(rng, *shape, 3), rng.random(shape) < 0.05
    matrix = truth + wrong * rng.choice([-20, 10], shape)
    parts = robust_pca(matrix * unit, tol=1e-7)
    found = parts.low_rank / unit
    assert (parts.status, parts.rank) == (Status.OPTIMAL, 3)
    assert distance(found, truth) < 1e-5 and np.array_equal(parts.outliers, wrong)
    assert np.allclose(found + parts.sparse / unit, matrix)
    objective = np.linalg.norm(found, "nuc") + parts.lam * np.abs(matrix - found).sum()
    assert parts.objective / unit == pytest.approx(objective, rel=1e-11)
    assert parts.lower_bound / unit == pytest.approx(np.vdot(parts.dual, matrix), rel=1e-11)
    assert max(np.linalg.norm(parts.dual, 2), np.abs(parts.dual).max() / parts.lam) < 1 + 1e-12


@pytest.mark.parametrize("size", [1e3, 1e9, 1e36])
def test_robust_pca_is_not_blinded_by_the_size_of_the_errors(rng, size):
    truth, wrong = low_rank(rng, 60, 60, 2), rng.random((60, 60)) < 0.03
    parts = robust_pca(truth + wrong * size)
    assert parts.rank == 2 and distance(parts.low_rank, truth) < 1e-2


@pytest.mark.parametrize("lam", [1e-9, 1.0, 1e3])
def test_robust_pca_at_the_ends_of_lambda(rng, lam):
    matrix = rng.normal(size=(6, 9))
    assert np.allclose(robust_pca(matrix, lam, tol=1e-6).low_rank, matrix * (lam >= 1), atol=1e-4)


@pytest.mark.parametrize("shape", [(12, 16), (16, 12)])
def test_recovery_needs_enough_measurements(rng, shape):
    truth, operator = low_rank(rng, *shape, 2), rng.normal(size=(140, *shape))
    values = np.tensordot(operator, truth)
    found = recover_low_rank(operator, values, tol=1e-7)
    assert found.rank == 2 and distance(found.matrix, truth) < 1e-5
    assert distance(recover_low_rank(operator[:40], values[:40]).matrix, truth) > 0.3


def test_nearly_equal_measurements_are_still_two():
    operator = [
        [[-0.5109558347612619, 0.9516754020005465]],
        [[-0.5109558338299394, 0.9516754103824496]],
    ]
    only_fit = [[4.864621270180203, -0.5405134744644671]]  # by Cramer's rule, in fractions
    assert np.allclose(recover_low_rank(operator, [-3, -3]).matrix, only_fit, atol=1e-5)


def test_contradictory_measurements_name_the_noise_that_reconciles_them():
    operator, values = np.ones((2, 2, 2)), np.array([3.0, 5.0])
    with pytest.raises(InputError, match=r"noise above 1\.41421"):
        recover_low_rank(operator, values)
    found = recover_low_rank(operator, values, 2.0, tol=1e-8)
    assert np.allclose(found.matrix, 3 / 4)
    assert found.dual @ values - 2 * np.linalg.norm(found.dual) == pytest.approx(1.5)


def test_completion_reads_nan_masks_and_none_alike(rng):
    truth, hidden = low_rank(rng, 60, 40, 2), rng.random((60, 40)) < 0.5
    found = complete_matrix(np.where(hidden, np.nan, truth), tol=1e-6)
    assert found.rank == 2 and distance(found.matrix, truth) < 1e-4
    nones = np.where(hidden, None, truth)
    frame = pd.DataFrame(nones).astype("Float64")
    for other in (np.ma.array(truth + 9 * hidden, mask=hidden), nones, frame):
        assert np.array_equal(complete_matrix(other, tol=1e-6).matrix, found.matrix)


def test_zero_is_the_answer_where_it_fits():
    assert robust_pca(np.zeros((3, 2))).gap == 0
    assert not complete_matrix([[3.0, np.nan], [0.0, 4.0]], noise=5.1).matrix.any()
    assert not recover_low_rank(np.zeros((2, 3, 3)), np.zeros(2)).matrix.any()


def test_limits_warn_and_leave_true_bounds(rng):
    matrix = rng.normal(size=(20, 30))
    best = robust_pca(matrix, tol=1e-7).objective
    for limit, status in (({"max_iter": 3}, "iteration"), ({"time_limit": 1e-9}, "time")):
        with pytest.warns(ConvergenceWarning, match=f"{status}_limit"):
            early = robust_pca(matrix, **limit)
        assert early.lower_bound < best < early.objective
    seen = []
    stopped = robust_pca(matrix, callback=lambda progress: not seen.append(progress.objective))
    assert stopped.status is Status.STOPPED and seen == [stopped.objective]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: robust_pca([[1, np.nan]]), "row 0, column 1"),
        (lambda: robust_pca(np.ones(3)), "Reshape"),
        (lambda: robust_pca(np.eye(2), 0), "lam"),
        (lambda: robust_pca(np.eye(2), tol=-1), "tol"),
        (lambda: complete_matrix([[np.nan]]), "Every cell"),
        (lambda: complete_matrix([[np.inf, np.nan]]), "inf"),
        (lambda: complete_matrix([[1, 2], [np.nan]]), "equal length"),
        (lambda: complete_matrix([["a", "b"]]), "real numbers"),
        (lambda: complete_matrix(np.eye(2), -1), "noise"),
        (lambda: recover_low_rank(np.ones((3, 4)), np.ones(3)), r"\(p, n, d\)"),
        (lambda: recover_low_rank(np.ones((3, 2, 2)), np.ones(2)), r"\(p,\)"),
        (lambda: recover_low_rank(np.broadcast_to(1.0, (9, 10**6, 10**6)), np.ones(9)), "memory"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()
