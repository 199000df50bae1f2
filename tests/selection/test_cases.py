"""Inputs that break other selection tools."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from scipy.sparse import csr_array

from mossart_opt import InputError, MoSSaRT


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def test_copies_are_one_row_with_their_number_as_its_weight():
    X = np.tile(normal(3, 4), (10, 1))
    model = MoSSaRT(3).fit(X)
    assert sorted(model.indices_ % 3) == [0, 1, 2]
    assert model.weights_.tolist() == [10, 10, 10]
    with pytest.raises(InputError, match="only 3 distinct rows"):
        MoSSaRT(5).fit(X)


def test_zeros_of_either_sign_are_copies_but_neighbouring_floats_are_not():
    with pytest.raises(InputError, match="only 1 distinct"):
        MoSSaRT(2).fit([[0.0, 1.0], [-0.0, 1.0]])
    assert sorted(MoSSaRT(2).fit([[1.0], [np.nextafter(1, 2)]]).indices_) == [0, 1]


@pytest.mark.parametrize(("k", "seeds"), [(10, 20), (1, 3), (12, 3)])
def test_picks_are_distinct_and_represent_themselves(k, seeds):
    for seed in range(seeds):
        model = MoSSaRT(k, random_state=seed).fit(normal(12, 3, seed))
        assert len(set(model.indices_)) == k
        assert model.labels_[model.indices_].tolist() == list(range(k))
        assert model.weights_.min() >= 1
        assert model.weights_.sum() == 12


def test_more_picks_than_rows_are_refused_with_both_numbers():
    with pytest.raises(InputError, match="13 representatives from 12 samples"):
        MoSSaRT(13).fit(normal(12, 3))


@pytest.mark.parametrize("recipe", ["coverage", "paper"])
@pytest.mark.parametrize("k", [1, 5, 23])
def test_symmetric_data_gives_exactly_k(recipe, k):
    angles = np.arange(24) * np.pi / 12
    for X in np.c_[np.cos(angles), np.sin(angles)], np.eye(24):
        assert len(set(MoSSaRT(k, recipe=recipe).fit(X).indices_)) == k


def test_every_class_has_a_pick():
    y = np.random.default_rng(0).permutation(["many"] * 50 + ["few"] * 7 + ["one"])
    model = MoSSaRT(10, stratify=True).fit(normal(58, 3), y)
    assert sorted(y[model.indices_]) == ["few"] + ["many"] * 8 + ["one"]
    np.testing.assert_array_equal(y[model.indices_][model.labels_], y)


def test_indices_refer_to_the_input_after_rows_are_merged_and_dropped():
    X = np.vstack([np.full((1, 4), 1e3), np.repeat(normal(60, 4), 2, axis=0)])
    weights = np.r_[1, np.zeros(20), np.ones(100)]
    model = MoSSaRT(6).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.representatives_, X[model.indices_])
    assert 0 in model.outliers_
    assert model.indices_.min() > 20
    distances = np.linalg.norm(X[:, None] - X[model.indices_], axis=2)
    np.testing.assert_allclose(model.distances_[1:], distances.min(axis=1)[1:])


def test_integer_weights_equal_repeated_rows():
    X, weights = normal(20, 3), np.random.default_rng(1).integers(1, 9, 20)
    weighted = MoSSaRT(5).fit(X, sample_weight=weights)
    repeated = MoSSaRT(5).fit(np.repeat(X, weights, axis=0))
    np.testing.assert_array_equal(weighted.representatives_, repeated.representatives_)
    np.testing.assert_array_equal(weighted.weights_, repeated.weights_)
    assert weighted.weights_.sum() == weights.sum()
    assert set(weighted.indices_) != set(MoSSaRT(5).fit(X).indices_)


@pytest.mark.parametrize("recipe", ["coverage", "paper"])
def test_kept_rows_count_towards_k_even_as_outliers_and_copies(recipe):
    X = normal(100, 3)
    X[97], X[40] = 1e3, X[3]
    model = MoSSaRT(10, recipe=recipe).fit(X, keep=[97, 3, 40, 12])
    assert model.indices_[:4].tolist() == [97, 3, 40, 12]
    assert len(set(model.indices_)) == 10
    assert 97 not in model.outliers_


@pytest.mark.parametrize("d", [2, 5, 100])
@pytest.mark.parametrize("along_one_axis", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_small_groups_have_a_pick(d, along_one_axis, seed):
    blob = np.repeat([0, 1, 2], [200, 20, 5])
    direction = np.eye(d)[0] * d**0.5 if along_one_axis else np.ones(d)
    X = normal(225, d, seed) + np.outer(np.array([0, 12, -30])[blob], direction)
    model = MoSSaRT(10, random_state=seed).fit(X)
    assert set(blob[model.indices_]) == {0, 1, 2}
    assert model.coverage_.mean_distance < model.coverage_.random_mean_distance


def test_many_rows_fit_in_little_memory_and_a_tiny_far_group_survives_sampling():
    X = normal(200_000, 8)
    X[:20] += 2000
    tracemalloc.start()
    model = MoSSaRT(50, max_samples=3000).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert model.indices_.min() < 20
    assert model.weights_.sum() == 200_000


def test_too_little_memory_is_refused_with_an_estimate(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e5))
    with pytest.raises(InputError, match=r"needs about .* GB.*fewer rows"):
        MoSSaRT(5).fit(normal(2000, 8))


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e6, 0), (1e200, 0), (1, 1e6)])
@pytest.mark.parametrize(("d", "rtol"), [(4, 1e-6), (40, 1e-4)])  # Θ is solved in float32
def test_unit_and_offset_change_nothing(unit, offset, d, rtol):
    X = normal(200, d)
    plain, moved = (MoSSaRT(7).fit(x) for x in (X, unit * X + offset))
    np.testing.assert_array_equal(moved.indices_, plain.indices_)
    np.testing.assert_allclose(moved.distances_, unit * plain.distances_, rtol=rtol)


def test_an_infinite_cell_is_named():
    X = normal(30, 4)
    X[17, 2], X[3, 0] = np.inf, np.nan
    with pytest.raises(InputError, match="row 17, column 2"):
        MoSSaRT(3).fit(X)


def test_runs_agree_and_leave_the_input_alone():
    X = normal(100, 40)
    X[5, 1] = 1e4
    X.flags.writeable = False
    runs = [MoSSaRT(5).fit(X) for _ in range(6)]
    assert len({(*run.indices_, run.solution_.iterations) for run in runs}) == 1


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize("robust", [True, False])
def test_under_cosine_a_row_of_zeros_is_set_aside(container, robust):
    X = np.c_[normal(300, 64), np.zeros((300, 0 if container is np.asarray else 3000))]
    X[7] = 0
    model = MoSSaRT(10, metric="cosine", robust=robust).fit(container(X))
    (outlier,) = model.outlier_reasons_
    assert (outlier.row, "zeros" in outlier.reason) == (7, True)
    assert 7 not in model.indices_
    assert model.weights_.max() < 60


@pytest.mark.parametrize(("d", "noise"), [(2, 1e-3), (8, 1e-8), (8, 0.05), (100, 1e-4)])
def test_varied_rows_beside_near_copies_get_at_least_their_share(d, noise):
    model = MoSSaRT(50, tol=0.05).fit(np.r_[1 + noise * normal(850, d), normal(150, d, 1)])
    assert np.sum(model.indices_ >= 850) >= 8
    assert not len(model.outliers_)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_an_amount_that_is_mostly_zero_does_not_take_over_a_wide_table(is_sparse):
    generator, blobs = np.random.default_rng(3), np.arange(200) % 4
    centres = np.repeat(np.eye(4), 16, axis=1)[blobs]
    noise = generator.random((200, 64))
    X = np.c_[centres, generator.random((200, 400)) < 0.002] if is_sparse else centres + noise / 2
    refunds = (generator.random(200) < 0.07) * generator.uniform(500, 900, 200)
    model = MoSSaRT(4).fit(np.c_[X, refunds])
    np.testing.assert_array_equal(blobs[model.indices_][model.labels_], blobs)
