"""The bound on the picks, held to brute force and to the CVXPY model of DS3."""

import tracemalloc
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from mossart_opt import InputError, MoSSaRT
from mossart_opt.reference import ds3
from mossart_opt.selection import medoids


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def proved(model, distances):
    """Return the bound that the certificates prove, by the manual's formula."""
    total = 0
    for proof in model.certificates_:
        table = distances[np.ix_(proof.rows, proof.rows[proof.eligible])]
        offers = proof.weights @ np.maximum(proof.prices[:, None] - table, 0)
        total += proof.weights @ proof.prices - np.sort(offers)[::-1][: proof.n_free].sum()
    return total / sum(proof.weights.sum() for proof in model.certificates_)


@given(
    st.integers(0, 2**32 - 1),
    st.integers(2, 6),
    st.integers(0, 2),
    st.integers(0, 3),
    st.booleans(),
    st.sampled_from(["auto", "manhattan", "cosine", "precomputed"]),
)
def test_no_picks_beat_the_bound(seed, k, n_kept, n_excluded, stratify, metric):
    generator = np.random.default_rng(seed)
    X, weights = generator.normal(size=(12, 3)), generator.lognormal(size=12)
    if metric == "precomputed":  # neither symmetric nor a metric
        X = generator.exponential(size=(12, 12)) * (1 - np.eye(12))
    y, kept, excluded = np.arange(12) % 2 * stratify, [0, 1][:n_kept], [2, 3, 4][:n_excluded]
    model = MoSSaRT(k, metric=metric, stratify=stratify).fit(X, y, weights, kept, excluded)
    distances = X if metric == "precomputed" else model.pairwise_distances(X)
    own_class = np.where(y[:, None] == y, distances, np.inf)
    best = min(
        np.average(own_class[:, picks].min(axis=1), weights=weights)
        for picks in combinations(sorted(set(range(12)) - set(excluded)), k)
        if set(kept) <= set(picks) and y[[*picks]].sum() == y[model.indices_].sum()
    )
    coverage = model.coverage_
    assert 0.9 * best <= coverage.lower_bound <= best + 1e-6
    assert best - 1e-6 <= coverage.mean_distance
    assert coverage.gap == pytest.approx(1 - coverage.lower_bound / coverage.mean_distance)
    assert coverage.lower_bound == pytest.approx(proved(model, distances), abs=1e-5)
    for proof in model.certificates_:
        to_kept = own_class[np.ix_(proof.rows, np.array(kept, int))].min(axis=1, initial=np.inf)
        assert (proof.prices <= to_kept + 1e-6).all()


@pytest.mark.parametrize(("seed", "d", "k"), [(0, 2, 4), (1, 6, 5), (2, 20, 8)])
def test_the_bound_is_that_of_ds3_under_a_budget(seed, d, k):
    X, weights = normal(30, d, seed), np.random.default_rng(seed).integers(1, 4, 30)
    costs = cdist(X, X) * weights / weights.sum()
    model = MoSSaRT(k, metric="euclidean", scale="none", tol=1e-4).fit(X, sample_weight=weights)
    (shares,) = (unbudgeted := ds3.primal(costs, 1.0)).variables()
    budget = cp.sum(cp.max(shares, axis=1)) <= k
    cost = cp.Minimize(cp.sum(cp.multiply(costs, shares)))
    optimum = cp.Problem(cost, [*unbudgeted.constraints, budget]).solve(cp.CLARABEL)
    # The budget's multiplier is the λ at which DS3 itself has this solution.
    lam = float(budget.dual_value)
    assert ds3.primal(costs, lam).solve(cp.CLARABEL) - lam * k == pytest.approx(optimum, rel=1e-5)
    assert 0.997 * optimum <= model.coverage_.lower_bound <= optimum * (1 + 1e-6)


def test_the_bound_is_in_the_learnt_distance():
    X = normal(20, 40)
    model = MoSSaRT(3).fit(X)
    distances = cdist(*[model.embed(X)] * 2)
    best = min(distances[:, picks].min(axis=1).mean() for picks in combinations(range(20), 3))
    assert 0.99 * best <= model.coverage_.lower_bound <= best * (1 + 1e-9)
    assert (distances > 1.1 * cdist(X, X))[0, 1:].all()


def test_picks_leave_a_local_optimum_that_the_bound_exposes(monkeypatch):
    def worst_gap():  # on a line the relaxation is exact
        return max(MoSSaRT(6).fit(normal(60, 1, seed)).coverage_.gap for seed in range(20))

    assert worst_gap() <= 0.01
    monkeypatch.setattr(medoids, "_RESTARTS", 0)
    assert worst_gap() > 0.02


def test_poor_picks_have_a_wide_gap_and_the_same_bound():
    X = normal(200, 6)
    good = MoSSaRT(8, metric="euclidean").fit(X)
    poor = MoSSaRT(8, recipe="paper").fit(X)
    assert good.coverage_.gap < 0.02 < poor.coverage_.gap
    assert poor.coverage_.lower_bound == pytest.approx(
        proved(poor, poor.pairwise_distances(X)), 1e-4
    )
    good.certificates_[0].prices[:] *= 1.2
    assert proved(good, cdist(X, X)) < 0.95 * good.coverage_.lower_bound


@pytest.mark.parametrize("k", [1, 3])
def test_the_bound_covers_candidates_whose_pairs_are_not_held(monkeypatch, k):
    monkeypatch.setattr(medoids, "_FEWEST_PAIRS", 1)
    X = np.float32(normal(700, 80) * np.geomspace(1, 0.05, 80))
    model = MoSSaRT(k, metric="euclidean", scale="none").fit(X)
    assert model.coverage_.gap < 0.01
    assert 0.999 < model.coverage_.lower_bound / proved(model, cdist(X, X)) <= 1 + 1e-9


def test_a_bound_from_a_sample_says_so():
    X = normal(600, 3)
    assert MoSSaRT(6).fit(X).coverage_.sample_size is None
    model = MoSSaRT(6, max_samples=200).fit(X, keep=[5], exclude=range(20, 600))
    assert 200 <= model.coverage_.sample_size == len(model.certificates_[0].rows) < 250
    assert model.coverage_.lower_bound <= model.coverage_.mean_distance
    assert model.indices_[0] == 5
    assert model.indices_.max() < 20


def test_two_picks_need_no_table_of_all_distances():
    X = normal(6000, 3)
    tracemalloc.start()
    model = MoSSaRT(2, tol=0.1).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.coverage_.sample_size is None
    assert peak < 3 * 6000**2


@pytest.mark.parametrize("width", [30, 3000])
@pytest.mark.parametrize(("metric", "name"), [("manhattan", "cityblock"), ("jaccard", "jaccard")])
def test_other_metrics_are_scipys(metric, name, width):
    X = (np.random.default_rng(0).random((80, width)) < 6 / width) * 1.0
    X[:2] = 0
    distances = cdist(X, X, name)
    model = MoSSaRT(6, metric=metric).fit(csr_array(X))
    np.testing.assert_allclose(model.transform(csr_array(X)), distances[:, model.indices_])
    np.testing.assert_allclose(model.distances_, distances[:, model.indices_].min(axis=1))
    given = MoSSaRT(6, metric="precomputed").fit(distances)
    assert given.coverage_.mean_distance == pytest.approx(model.coverage_.mean_distance, rel=0.02)
    np.testing.assert_array_equal(given.transform(distances[:9]), distances[:9, given.indices_])
    np.testing.assert_array_equal(given.predict(distances), given.labels_)


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("precomputed", np.ones((4, 3)), "square"),
        ("precomputed", np.eye(4), "similarities"),
        ("precomputed", np.eye(4) - 1, "at least 0"),
        ("jaccard", normal(9, 3), "holds measurements"),
    ],
)
def test_what_a_metric_cannot_take(metric, X, message):
    with pytest.raises(InputError, match=message):
        MoSSaRT(2, metric=metric).fit(X)
