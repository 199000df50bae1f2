import dataclasses
import itertools
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

from mossart_opt import ConvergenceWarning, Formulation, InputError, Status, solve
from mossart_opt.audit import draw_instance
from mossart_opt.problem import LOSSES, PENALTIES
from mossart_opt.reference import solve_reference
from mossart_opt.solver.dense import method as dense
from mossart_opt.solver.dense.certificate import Repair, _summing_to_one
from mossart_opt.solver.dense.projection import Projection
from mossart_opt.solver.dictionary import Dictionary
from mossart_opt.solver.task import make_task
from tests.solver.columns import FAMILIES, Pinball, assert_honest, certified, share, uneven

GRID = [Formulation(*c) for c in itertools.product(LOSSES, PENALTIES, (False, True))]
CAPPED = [formulation for formulation in GRID if formulation.penalty == "l1inf"]


class TwiceEuclidean:
    """A penalty of the user's, under which λ does the work of 2λ under ℓ1,2."""

    name = "twice"

    def expression(self, rows, weights):
        return 2 * cp.norm(rows @ np.diag(np.sqrt(weights)), 2, axis=1)

    def value(self, rows, weights):
        return 2 * np.sqrt(rows**2 @ weights)

    def dual_norm(self, rows, weights):
        return self.value(rows, weights) / 4

    def prox(self, rows, step, weights):
        return rows * (1 - step / np.maximum(self.dual_norm(rows, weights), step))[:, None]


@pytest.mark.parametrize("formulation", GRID, ids=str)
def test_matches_cvxpy(formulation):
    features, weights = uneven(9, 3), np.arange(9) % 3 + 1.0
    lam = share(features, formulation, 0.1)
    ours = certified(features, lam, formulation, method="dense", sample_weight=weights, tol=1e-5)
    truth = solve_reference(features, lam, formulation, sample_weight=weights)
    assert ours.objective == pytest.approx(truth.objective, rel=2e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_certifies_hard_instances(family):
    for seed, formulation in enumerate(CAPPED[len(family) % 3 :: 3]):
        data = draw_instance(family, seed, formulation, weighted=seed == 1).data
        certified(**data, formulation=formulation, tol=1e-3)


@pytest.mark.parametrize("formulation", CAPPED, ids=str)
def test_a_tiny_lambda_takes_few_iterations(formulation):
    features = uneven(10, 4)
    certified(features, share(features, formulation, 1e-5), formulation, max_iter=2000)


def test_the_check_catches_an_infeasible_dual():
    solution = certified(features := uneven(8, 3), 1.0, Formulation("squared", "l1inf"))
    with pytest.raises(AssertionError):
        assert_honest(features, dataclasses.replace(solution, dual=solution.dual * 1.001))


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("shape", [(7, 3), (3, 7)])
def test_the_low_rank_inverse_is_the_projection(shape, affine):
    rng, (s, r), ratio = np.random.default_rng(0), shape, 0.3
    atoms, theta, (targets, residual) = uneven(s, r), uneven(s, 4), rng.normal(size=(2, 4, r))
    projection = Projection(atoms, targets, affine)
    move, fitted = projection(theta, residual, ratio)
    x = cp.Variable(theta.shape)
    cost = ratio * cp.sum_squares(x - theta) + cp.sum_squares(targets - x.T @ atoms - residual)
    cp.Problem(cp.Minimize(cost), [cp.sum(x, axis=0) == 1] * affine).solve(solver="CLARABEL")
    assert np.allclose(theta + projection.as_theta(move), x.value, atol=1e-6)
    assert np.allclose(fitted, targets - x.value.T @ atoms, atol=1e-6)


@pytest.mark.parametrize("formulation", CAPPED, ids=str)
def test_rows_outside_the_working_set_come_in(formulation):
    features = uneven(70, 12) / np.linalg.norm(uneven(70, 12), axis=1, keepdims=True) ** 0.7
    solution = certified(features, share(features, formulation, 0.02), formulation, tol=1e-3)
    assert 16 < len(solution.support) < 70


@pytest.mark.parametrize("formulation", CAPPED, ids=str)
def test_a_limit_still_gives_a_true_certificate(formulation):
    features = uneven(40, 4) + 3
    with pytest.warns(ConvergenceWarning):
        solution = solve(features, share(features, formulation, 0.05), formulation, max_iter=3)
    assert (solution.status, solution.iterations) == (Status.ITERATION_LIMIT, 3)
    assert_honest(features, solution)


def test_a_gap_below_rounding_stalls():
    features, formulation = uneven(4, 2), Formulation("l1", "l1inf")
    with pytest.warns(ConvergenceWarning):
        solution = solve(features, 0.5, formulation, tol=1e-17)
    assert solution.status == Status.STALLED
    assert solution.gap < 1e-12
    assert_honest(features, solution)


def test_affine_iterates_are_repaired_without_raising_their_caps():
    features, formulation = uneven(40, 4), Formulation("squared", "l1inf", affine=True)
    certified(features, share(features, formulation, 0.3), formulation, max_iter=1000)
    theta = np.random.default_rng(0).uniform(-0.2, 0.5, (6, 30))
    repaired = _summing_to_one(theta)
    assert np.allclose(repaired.sum(axis=0), 1)
    assert (abs(repaired).max(axis=1) <= abs(theta).max(axis=1) + 1e-15).all()
    assert np.allclose(_summing_to_one(theta / 100).sum(axis=0), 1)


@pytest.mark.parametrize("loss", ["l1", "l21", "exact"])
def test_units_change_nothing(loss):
    features, formulation = uneven(20, 4), Formulation(loss, "l1inf", affine=True)
    plain = solve(features, 2.0, formulation, tol=1e-3)
    scaled = solve(features * 2.0**30, 2.0**31, formulation, tol=1e-3)
    assert scaled.iterations == plain.iterations
    assert np.allclose(scaled.theta.toarray(), plain.theta.toarray())


@pytest.mark.parametrize("formulation", CAPPED[2:], ids=str)
def test_warm_starts_help(formulation):
    features = uneven(30, 5)
    lam = share(features, formulation, 0.1)
    first = solve(features, lam, formulation)
    assert solve(features, lam, formulation, tol=2e-4, warm_start=first).iterations == 0
    warm = certified(features, 0.99 * lam, formulation, tol=1e-3, warm_start=first)
    assert warm.iterations < solve(features, 0.99 * lam, formulation, tol=1e-3).iterations


def test_a_warm_start_from_another_problem_is_only_a_hint():
    other = solve(uneven(20, 4, seed=1), 3.0)
    certified(uneven(20, 4), 1.0, Formulation("exact", "l1inf", affine=True), warm_start=other)


@pytest.mark.parametrize("ratio", [0.3, 1e-5])
def test_pieces_of_the_users(ratio):
    features, theirs = uneven(25, 3), Formulation(Pinball(), TwiceEuclidean())
    lam = share(features, theirs, ratio)
    found = solve(features, lam, theirs)
    truth = solve_reference(features, 2 * lam, Formulation(Pinball(), "l12"))
    assert found.status == Status.OPTIMAL
    assert found.objective == pytest.approx(truth.objective, rel=2e-4)


def test_refuses_what_will_not_fit():
    with pytest.raises(InputError, match="dense method on 1,000,000 samples"):
        solve(np.ones((10**6, 1)), 1.0, Formulation("exact", "l1inf"))


@pytest.mark.filterwarnings("ignore::mossart_opt.ConvergenceWarning")
@pytest.mark.parametrize("penalty", PENALTIES)
def test_needs_no_more_memory_than_it_asks_for(penalty, monkeypatch):
    asked = []
    monkeypatch.setattr(dense, "check_memory", lambda n_bytes, *_: asked.append(n_bytes))
    features = uneven(200, 10) / np.linalg.norm(uneven(200, 10), axis=1, keepdims=True)
    tracemalloc.start()
    solve(features, 0.01, Formulation("huber", penalty, affine=True), method="dense", max_iter=150)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < asked[0] < 4 * peak


@pytest.mark.parametrize("ratio", [0.03, 1e-5])
def test_copies_of_one_sample_do_not_crowd_out_the_other_rows(ratio):
    rng, formulation = np.random.default_rng(0), Formulation("l1", "l1inf")
    features = rng.normal(size=(10, 10))[np.arange(120) % 10]
    certified(features, share(features, formulation, ratio), formulation, tol=1e-3, max_iter=1000)


@pytest.mark.parametrize("formulation", [CAPPED[3], CAPPED[8]], ids=str)
def test_a_repair_that_rounding_spoils_is_not_kept(formulation):
    features, everyone = uneven(8, 2), np.arange(8)
    repair = Repair(Dictionary(make_task(features, formulation, None)), everyone)
    assert repair._value(everyone, np.eye(8), trusted=False)[0] == pytest.approx(8)
    assert repair._value(everyone, 0.99 * np.eye(8), trusted=False)[0] == np.inf


@pytest.mark.parametrize("formulation", CAPPED[8:], ids=str)
def test_uneven_weights_cost_the_exact_constraint_nothing(formulation):
    features, weights = uneven(30, 4), np.logspace(-6, 6, 30)
    found = certified(features, 1.0, formulation, sample_weight=weights, max_iter=3000)
    assert found.iterations == solve(features, 1.0, formulation).iterations
    again = solve(features, 1.0, formulation, sample_weight=weights, tol=2e-4, warm_start=found)
    assert again.iterations == 0
