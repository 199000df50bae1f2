"""Each step against a slow, plain version of itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mossart_opt.selection.coverage import greedy_order
from mossart_opt.selection.metrics import Costs, Euclidean
from mossart_opt.selection.paper import prune
from mossart_opt.selection.sampling import thin
from mossart_opt.selection.scaling import Profile
from mossart_opt.selection.swaps import NearPairs, Swaps

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(2, 8), st.integers(0, 2), st.sampled_from([0.5, 3, np.inf]))
def test_swaps_never_raise_the_true_cost_and_leave_fixed_picks(seed, k, n_fixed, cap):
    generator, n_fixed = np.random.default_rng(seed), min(n_fixed, k)
    points = generator.normal(size=(40, 2)) + 20 * generator.integers(3, size=(40, 1))
    weights, distances = generator.lognormal(size=40), cdist(points, points)
    costs = Costs(Euclidean(), points)
    swaps = Swaps(costs, weights, np.arange(k), n_fixed)
    swaps.run(NearPairs.within(costs, np.arange(40), np.full(40, cap)), sweeps=20)
    picks = swaps.picks
    assert len(set(picks)) == k
    assert picks[:n_fixed].tolist() == list(range(n_fixed))
    assert swaps.total == pytest.approx(weights @ distances[picks].min(axis=0))
    assert swaps.total <= weights @ distances[:k].min(axis=0)
    for slot in range(n_fixed, k) if cap == np.inf else ():
        others = distances[np.delete(picks, slot)].min(axis=0)
        assert (np.minimum(distances, others) @ weights).min() > 0.9999 * swaps.total


@given(seeds, st.integers(1, 19))
def test_pruning_drops_the_smaller_of_the_closest_pair(seed, k):
    generator = np.random.default_rng(seed)
    points, support = generator.normal(size=(30, 3)), generator.permutation(30)[:20]
    left = list(support)
    while len(left) > k:
        distances = cdist(points[left], points[left]) + np.diag(np.full(len(left), np.inf))
        del left[max(np.unravel_index(distances.argmin(), distances.shape))]
    assert (
        prune(points, np.ones(30), k, support[:0], np.ones(30, bool), support, generator).tolist()
        == left
    )


def test_thinning_keeps_weighted_sums_unbiased():
    generator = np.random.default_rng(0)
    points, weights = generator.lognormal(size=(300, 1)), generator.lognormal(size=300)
    draws = [thin(Euclidean(), points, weights, 60, np.array([7]), generator) for _ in range(200)]
    assert all(7 in rows and len(rows) == 60 for rows, _ in draws)
    estimate = np.mean([shares @ points[rows, 0] for rows, shares in draws])
    assert estimate == pytest.approx(weights @ points[:, 0], rel=0.02)


@given(seeds, st.integers(0, 2))
def test_the_lazy_order_is_the_greedy_one(seed, n_fixed):
    generator = np.random.default_rng(seed)
    table, weights, order = generator.random((8, 90)), generator.random(90), [*range(n_fixed)]
    while len(order) < 8:
        rest = [pick for pick in range(8) if pick not in order]
        order.append(min(rest, key=lambda pick: table[[*order, pick]].min(axis=0) @ weights))
    assert greedy_order(table, weights, n_fixed).tolist() == order


@given(seeds)
def test_float32_never_makes_a_distance_too_long(seed):
    generator = np.random.default_rng(seed)
    points = np.float32(generator.normal(size=(30, 200)) + generator.choice([0, 10, 1000]))
    table, exact = Costs(Euclidean(), points)(np.arange(30)), cdist(points, points)
    assert (table <= exact).all()


@given(seeds)
def test_a_profile_holds_each_columns_quantiles(seed):
    generator = np.random.default_rng(seed)
    rows = np.where(generator.random((41, 3)) < 0.1, np.nan, generator.normal(size=(41, 3)))
    profile = Profile.of(rows)
    for column, median, sides in zip(rows.T, profile.median, profile.sides.T, strict=True):
        assert median == np.nanquantile(column, 0.5, method="higher")
        for away, found in zip((median - column, column - median), sides, strict=True):
            expected = np.quantile(away[away > 0], [0.5, 0.8, 0.95, 0.99], method="lower")
            np.testing.assert_array_equal(found, expected)
