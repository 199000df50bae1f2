import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossart_opt.problem import PENALTIES, Formulation
from mossart_opt.solver.penalties import MaximumPenalty, penalty_of

NORMS = {"l12": 2, "l11": 1, "l1inf": np.inf}
DUAL_NORMS = {"l12": 2, "l11": np.inf, "l1inf": 1}


def draw(seed):
    """Rows with ties, a zero row and very different lengths, and whole weights."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(5, rng.integers(1, 9))) * 10 ** rng.uniform(-2, 2, (5, 1))
    rows[0], rows[1] = 0.0, np.sign(rows[1])
    return rows, rng.integers(1, 4, rows.shape[1]), 10 ** rng.uniform(-3, 2)


@pytest.mark.parametrize("name", PENALTIES)
@given(st.integers(0, 10**6))
def test_weights_are_repeats(name, seed):
    penalty, (rows, counts, step) = penalty_of(Formulation(penalty=name)), draw(seed)
    repeated, weights = np.repeat(rows, counts, axis=1), counts.astype(float)
    assert np.allclose(penalty.value(rows, weights), np.linalg.norm(repeated, NORMS[name], axis=1))
    assert np.allclose(
        penalty.dual_norm(rows, weights), np.linalg.norm(repeated, DUAL_NORMS[name], axis=1)
    )
    assert np.allclose(
        np.repeat(penalty.prox(rows, step, weights), counts, axis=1),
        penalty.prox(repeated, step, np.ones(counts.sum())),
    )


@pytest.mark.parametrize("name", PENALTIES)
def test_prox_matches_cvxpy(name):
    rows = np.random.default_rng(0).normal(size=(4, 6)) * [[0.01], [0.5], [1], [5]]
    x = cp.Variable(rows.shape)
    cost = 0.7 * cp.sum(cp.norm(x, NORMS[name], axis=1)) + cp.sum_squares(x - rows) / 2
    cp.Problem(cp.Minimize(cost)).solve(solver="CLARABEL")
    found = penalty_of(Formulation(penalty=name)).prox(rows, 0.7, np.ones(6))
    assert np.allclose(found, x.value, atol=1e-3)
    assert not found[0].any()


@given(st.integers(0, 10**6), st.floats(-3, 3))
def test_the_cap_does_not_depend_on_the_hint(seed, decades):
    rows, counts, step = draw(seed)
    weights, used, before = counts.astype(float), MaximumPenalty(), rows.copy()
    _, hint = used.warm_prox(rows[::-1] * 10**decades, step, weights, np.zeros(len(rows)))
    found, _ = used.warm_prox(rows, step, weights, hint)
    assert np.allclose(found, MaximumPenalty().prox(rows, step, weights), rtol=1e-12, atol=1e-15)
    assert np.allclose(abs(rows - found) @ weights, np.minimum(abs(rows) @ weights, step))
    assert np.array_equal(rows, before)


@pytest.mark.parametrize("name", PENALTIES)
def test_a_step_of_zero_changes_nothing(name):
    rows, counts, _ = draw(3)
    assert np.allclose(penalty_of(Formulation(penalty=name)).prox(rows, 0.0, counts * 1.0), rows)
