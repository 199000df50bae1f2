"""The CVXPY model against values worked out by hand, and the NumPy evaluator against the model."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from mossart_opt.problem import (
    LOSSES,
    PENALTIES,
    FactoredTheta,
    Formulation,
    InputError,
    SparseTheta,
)
from mossart_opt.reference import (
    blocks,
    declare,
    lower_bound_of,
    objective_of,
    solve_reference,
)

formulations = st.builds(
    Formulation,
    st.sampled_from(LOSSES),
    st.sampled_from(PENALTIES),
    st.booleans(),
    st.sampled_from([0.3, 1.0]),
)
generators = st.integers(0, 10**6).map(np.random.default_rng)


@pytest.mark.parametrize(
    ("features", "lam", "formulation", "optimum"),
    [
        ([[3, 4]], 10, Formulation(), 7),
        ([[3, 4]], 2, Formulation(), 2),
        ([[3, 4]], 10, Formulation("l21"), 5),
        ([[3, 4]], 5, Formulation("squared"), 4.5),
        ([[3, 4]], 100, Formulation("huber", huber_delta=2), 10),
        ([[3, 4]], 100, Formulation(affine=True), 100),
        ([[1, 0], [0, 1], [1, 1]], 1, Formulation("exact"), 6**0.5),
        ([[2, 0], [0, 2], [1, 1]], 1.5, Formulation(penalty="l11"), 4.5),
        ([[1], [1], [-1]], 1, Formulation("exact", "l1inf"), 1),
        ([[1, 0], [1, 1e-8]], 1, Formulation("exact"), 2),
        ([[0, 0], [0, 0]], 1, Formulation("exact"), 0),
    ],
)
def test_known_optima(features, lam, formulation, optimum):
    bounds = solve_reference(features, lam, formulation)
    assert (bounds.lower_bound, bounds.objective) == pytest.approx((optimum, optimum), rel=1e-7)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("cells", [1, 2**19])
def test_numpy_equals_cvxpy_for_any_storage_and_block_size(loss, penalty, cells):
    formulation = Formulation(loss, penalty, huber_delta=0.7)

    @given(generators)
    def check(rng):
        n, r, k = rng.integers(1, 8, 3)
        features, weights = rng.normal(size=(n, r)), rng.uniform(0.5, 3, n)
        indices = rng.permutation(n)[: rng.integers(n + 1)]
        theta = FactoredTheta(indices, rng.normal(size=(len(indices), k)), rng.normal(size=(n, k)))
        dense = theta.toarray()
        truth = declare(features, 0.4, formulation, sample_weight=weights).objective_at(dense)
        for stored in (theta, SparseTheta(csr_array(dense)), dense):
            value = objective_of(features, stored, 0.4, formulation, sample_weight=weights)
            assert value == pytest.approx(truth, rel=1e-11)

    with (
        mock.patch.object(blocks, "CELLS_A_BLOCK", cells),
    ):
        check()


@given(formulations, generators)
def test_no_dual_point_beats_the_optimum_and_the_right_one_meets_it(formulation, rng):
    features, weights = rng.normal(size=(6, 3)), rng.uniform(0.5, 3, 6)
    best = solve_reference(features, 1.5, formulation, sample_weight=weights)

    def bound(dual, shift):
        extras = {"affine_dual": shift, "sample_weight": weights}
        return lower_bound_of(features, dual, 1.5, formulation, **extras)

    with mock.patch.object(blocks, "CELLS_A_BLOCK", 8):
        assert bound(best.dual, best.affine_dual) == pytest.approx(best.objective, rel=1e-6)
    shift = np.zeros(6) if best.affine_dual is None else best.affine_dual
    for noise in (1e-3, 1e-1, 10):
        moved = 1.1 * best.dual + noise * rng.normal(size=(6, 3))
        assert bound(moved, 1.1 * shift + noise * rng.normal(size=6)) <= best.objective


@given(formulations, generators)
def test_weights_mean_repeats(formulation, rng):
    features, counts = rng.normal(size=(4, 2)), rng.integers(1, 4, 4)
    weighted = solve_reference(features, 1.3, formulation, sample_weight=counts)
    repeated = solve_reference(features.repeat(counts, axis=0), 1.3, formulation)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-6)


def test_the_multiplier_of_the_squared_loss_is_the_residual():
    features = np.random.default_rng(0).normal(size=(5, 3))
    declared = declare(features, 1.0, Formulation("squared"))
    with pytest.raises(InputError, match="no answer"):
        declared.bounds()
    declared.problem.solve(solver="CLARABEL")
    bounds = declared.bounds()
    np.testing.assert_allclose(bounds.dual, features - bounds.theta.T @ features, atol=1e-4)
    assert bounds.gap < 1e-6


def test_a_model_too_large_for_memory_is_refused_at_once():
    with pytest.raises(InputError, match="subsample"):
        declare(np.ones((300_000, 2)), 1.0)
