import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.kernel_approximation import AdditiveChi2Sampler, Nystroem
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import check_estimator

from mossart_opt import Formulation, InputError, MoSSaRT
from mossart_opt.features import FourierFeatures, LinearFeatures
from mossart_opt.reference import recheck
from mossart_opt.selection import corrupt

X, Y = (array[:300] for array in load_digits(return_X_y=True))


@pytest.fixture(scope="module")
def model():
    return MoSSaRT(15).fit(X)


@pytest.fixture(scope="module")
def Z(model):
    return model.embed(X)


def test_passes_scikit_learns_checks():
    check_estimator(MoSSaRT(3, tol=0.1), on_skip=None)


def test_attributes_agree_with_plain_distances(model, Z):
    distances = cdist(Z, Z[model.indices_])
    np.testing.assert_allclose(model.pairwise_distances(X, X[model.indices_]), distances, atol=1e-4)
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-4)
    np.testing.assert_allclose(model.distances_, distances.min(axis=1))
    np.testing.assert_allclose(model.distances_, distances[np.arange(300), model.labels_])
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.weights_, np.bincount(model.labels_))
    assert (np.diff(model.weights_) <= 0).all()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


def test_coverage_stands_beside_random_picks(model, Z):
    draws = (np.random.default_rng(seed).choice(300, 15, replace=False) for seed in range(30))
    random = np.mean([cdist(Z, Z[rows]).min(axis=1).mean() for rows in draws])
    assert model.coverage_.mean_distance == pytest.approx(model.distances_.mean())
    assert model.coverage_.random_mean_distance == pytest.approx(random, rel=0.05)
    assert model.coverage_.gain > 0.1


def test_no_single_swap_gains_a_percent(model, Z):
    distances, cost = cdist(Z, Z), model.distances_.sum()
    for slot in range(15):
        others = distances[np.delete(model.indices_, slot)].min(axis=0)
        assert np.minimum(distances, others).sum(axis=1).min() > 0.99 * cost


def test_one_pick_is_the_medoid():
    assert MoSSaRT(1, metric="euclidean").fit(X).indices_[0] == cdist(X, X).sum(axis=1).argmin()


def test_the_convex_problem_is_certified(model):
    (shortlist,) = model.solutions_
    assert shortlist.solution is model.solution_
    assert recheck(shortlist.features, model.solution_, tol=model.tol).verdict == "pass"
    assert recheck(shortlist.features[::-1], model.solution_, tol=model.tol).verdict != "pass"


def test_theta_tells_subspaces_apart_where_cells_do_not():
    generator, piece = np.random.default_rng(0), np.arange(400) % 8
    bases, shared = generator.normal(size=(8, 2, 60)), 3 * generator.normal(size=(2, 60))
    own = np.einsum("nj,njd->nd", generator.uniform(0.5, 1.5, (400, 2)), bases[piece])
    samples = own + generator.normal(size=(400, 2)) @ shared

    def purity(metric):
        model = MoSSaRT(16, metric=metric, scale="none").fit(samples)
        return np.mean(piece[model.indices_][model.labels_] == piece)

    assert purity("auto") > purity("euclidean") + 0.2


def test_the_papers_picks_come_from_the_support():
    model = MoSSaRT(10, recipe="paper").fit(X)
    support = model.solutions_[0].rows[model.solution_.support]
    assert set(model.indices_) < set(support)
    assert support[0] in model.indices_


@pytest.mark.parametrize(
    "container", [csr_array, pd.DataFrame, pl.DataFrame, np.uint8, np.ndarray.tolist]
)
def test_every_container_gives_the_same_picks(model, container):
    np.testing.assert_array_equal(MoSSaRT(15).fit(container(X)).indices_, model.indices_)


@pytest.mark.parametrize(
    "settings", [{}, {"metric": "cosine"}, {"recipe": "paper"}, {"stratify": True}]
)
def test_tensors_give_the_same_picks_and_stay_tensors(settings):
    torch = pytest.importorskip("torch")
    samples = corrupt(np.random.default_rng(0).normal(size=(300, 40)), 0.1, rows=0.2, reach=20)[0]
    expected = MoSSaRT(12, **settings).fit(samples, Y % 2, keep=[4])
    tensor = torch.tensor(samples, requires_grad=True)
    model = MoSSaRT(12, **settings).fit(tensor, torch.tensor(Y % 2), torch.ones(300), keep=[4])
    np.testing.assert_array_equal(model.indices_, expected.indices_)
    np.testing.assert_array_equal(model.outliers_, expected.outliers_)
    np.testing.assert_array_equal(model.predict(tensor), expected.predict(samples))
    assert torch.is_tensor(model.representatives_)
    assert torch.is_tensor(model.transform(tensor))


def test_wide_sparse_rows_are_never_made_dense():
    topic = np.arange(300) % 5
    words = random_array((5, 200_000), density=1e-4, rng=0, format="csr")[topic]
    samples = words + random_array(words.shape, density=2e-5, rng=1, format="csr")
    tracemalloc.start()
    model = MoSSaRT(5, metric="cosine").fit(samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(topic[model.indices_][model.predict(samples)], topic)
    assert peak < 50e6


def test_cosine_ignores_each_rows_length():
    lengths = np.random.default_rng(0).lognormal(0, 3, (300, 1))
    model = MoSSaRT(10, metric="cosine").fit(X * lengths)
    np.testing.assert_array_equal(model.indices_, MoSSaRT(10, metric="cosine").fit(X).indices_)
    expected = cdist(normalize(X), normalize(X[model.indices_])).min(axis=1)
    np.testing.assert_allclose(model.distances_, expected, atol=1e-9)


@pytest.mark.parametrize(
    "features", [AdditiveChi2Sampler(), Nystroem(gamma=1e-3, n_components=30, random_state=0)]
)
def test_distances_are_those_of_the_given_feature_map(features):
    model = MoSSaRT(8, features=features, robust=False).fit(X)
    mapped = features.fit_transform(X)
    expected = cdist(mapped, mapped[model.indices_]).min(axis=1)
    np.testing.assert_allclose(model.distances_, expected, atol=1e-6)


@pytest.mark.parametrize("features", [FourierFeatures(30), LinearFeatures()])
def test_our_own_maps_see_scaled_columns(features):
    table = np.random.default_rng(0).normal(size=(100, 3))
    picks = [MoSSaRT(5, features=features).fit(table * [1, 1, s]).indices_ for s in (1e3, 1e6)]
    np.testing.assert_array_equal(*picks)


def test_an_unseeded_map_is_seeded():
    picks = [MoSSaRT(8, features=Nystroem(n_components=5)).fit(X / 16).indices_ for _ in range(2)]
    np.testing.assert_array_equal(*picks)


def test_a_foreign_map_sees_the_frames_column_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "c"])
    features = make_column_transformer((StandardScaler(), ["a", "c"]))
    assert MoSSaRT(4, features=features).fit(frame).embed(frame).shape == (50, 2)


@pytest.mark.parametrize(
    "formulation",
    [
        Formulation("squared", affine=True),
        Formulation("huber"),
        Formulation("exact"),
        Formulation(penalty="l11"),
        Formulation(penalty="l1inf"),
    ],
    ids=str,
)
def test_any_formulation(formulation):
    model = MoSSaRT(4, formulation=formulation).fit(X[:40])
    assert model.solution_.formulation == formulation
    assert model.solution_.gap <= model.tol
    assert len(set(model.indices_)) == 4


def test_a_thousand_picks_need_no_table_of_all_distances():
    samples = np.random.default_rng(0).normal(size=(10_000, 3))
    tracemalloc.start()
    model = MoSSaRT(1000, tol=0.1).fit(samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 10_000 * 1000
    assert len(set(model.indices_)) == 1000
    assert model.coverage_.gain > 0.1


@pytest.mark.parametrize(
    ("quotas", "expected"), [("proportional", [9, 3]), ("equal", [6, 6]), ({"b": 12}, [0, 12])]
)
def test_quotas(quotas, expected):
    labels = np.repeat(["a", "b"], [225, 75])
    model = MoSSaRT(12, stratify=True, quotas=quotas).fit(X, labels)
    assert [np.sum(labels[model.indices_] == label) for label in "ab"] == expected
    assert model.weights_.sum() == 300


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, pd.DataFrame])
def test_labels_in_any_container(container):
    model = MoSSaRT(10, stratify=True).fit(X[:30], container(Y[:30]))
    assert sorted(Y[model.indices_]) == list(range(10))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"n_representatives": 0.5}, {}, "n_representatives"),
        ({"recipe": "best"}, {}, "coverage, paper"),
        ({"metric": "l1"}, {}, "metric"),
        ({"order": "best"}, {}, "order"),
        ({"max_samples": 0}, {}, "max_samples"),
        ({"metric": "jaccard", "recipe": "paper"}, {}, "has no features"),
        ({}, {"exclude": [-1]}, "exclude holds row -1"),
        ({"scale": True}, {}, "scale"),
        ({"features": "fourier"}, {}, "transformer"),
        ({"features": FourierFeatures}, {}, "transformer"),
        ({"formulation": "l1"}, {}, "Formulation"),
        ({"quotas": "equal"}, {}, "stratify=True"),
        ({"stratify": True}, {}, "y is None"),
        ({"stratify": True}, {"y": Y}, "10 classes"),
        ({"stratify": True}, {"y": Y[1:]}, "one label a row"),
        ({"stratify": True}, {"y": np.where(Y == 3, np.nan, 1)}, "no label in row 3"),
        ({"stratify": True}, {"y": pd.array(["a", None] * 150)}, "no label in row 1"),
        ({"stratify": True, "quotas": {0: 3}}, {"y": Y}, "add up to 3"),
        ({"stratify": True, "quotas": {"0": 8}}, {"y": Y}, "does not hold"),
        ({"stratify": True, "quotas": {0: 8}}, {"y": Y, "keep": [1]}, "1 kept"),
        ({}, {"keep": [300]}, "row 300"),
        ({}, {"keep": [0.5]}, "row numbers"),
        ({}, {"keep": range(9)}, "more than the 8"),
        ({}, {"sample_weight": -np.ones(300)}, "sample_weight"),
        ({}, {"sample_weight": ["x"] * 300}, "sample_weight"),
    ],
)
def test_bad_input_names_its_cause(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        MoSSaRT(**settings).fit(X, **arguments)


def test_predict_breaks_ties_as_the_labels_do():
    ratings = np.random.default_rng(0).integers(1, 6, (500, 3))
    model = MoSSaRT(20).fit(ratings)
    np.testing.assert_array_equal(model.predict(ratings), model.labels_)


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_in_another_order_are_refused(library):
    frame = library.DataFrame({"a": [1, 2, 3], "b": [0, 5, 1], "c": [2, 2, 7]})
    with pytest.raises(InputError, match="columns that fit saw, in their order"):
        MoSSaRT(3).fit(frame).predict(frame[["c", "b", "a"]])
