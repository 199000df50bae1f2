import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossart_opt import ConvergenceWarning, Formulation, InputError, Status, solve
from mossart_opt.audit import draw_instance
from mossart_opt.problem import LOSSES
from mossart_opt.reference import solve_reference
from mossart_opt.solver import threads
from mossart_opt.solver.columnwise import batch, incumbents
from tests.solver.columns import FAMILIES, Pinball, assert_honest, certified, share, uneven

every_loss = pytest.mark.parametrize(
    "formulation", [Formulation(loss, "l11", huber_delta=0.2) for loss in LOSSES], ids=str
)


@every_loss
def test_matches_cvxpy(formulation):
    features, weights = uneven(14, 4), np.arange(14) % 3 + 1.0
    lam = share(features, formulation, 0.03)
    ours = certified(features, lam, formulation, sample_weight=weights, tol=1e-9)
    truth = solve_reference(features, lam, formulation, sample_weight=weights)
    assert ours.method == "columnwise"
    assert ours.objective == pytest.approx(truth.objective, rel=1e-6)


@every_loss
@pytest.mark.parametrize("family", FAMILIES)
def test_certifies_hard_instances(formulation, family):
    for seed in range(2):
        data = draw_instance(family, seed, formulation, weighted=seed == 1).data
        certified(**data, formulation=formulation, tol=1e-6)


@every_loss
@given(st.sampled_from(FAMILIES), st.integers(0, 10**6), st.floats(-5, 0))
def test_certifies_hard_instances_at_any_lambda(formulation, family, seed, decades):
    features = draw_instance(family, seed).data["features"]
    certified(features, share(features, formulation, 10**decades) or 1.0, formulation, tol=1e-5)


@every_loss
@pytest.mark.parametrize("kind", ["ties", "near-duplicates", "scaled-columns", "low-rank"])
def test_long_degenerate_runs_of_pivots(formulation, kind):
    rng, features = np.random.default_rng(0), uneven(150, 12)
    features = {
        "ties": np.round(features),
        "near-duplicates": features[rng.integers(40, size=150)] + 1e-9 * features,
        "scaled-columns": features * np.logspace(-4, 4, 12),
        "low-rank": features[:, :5] @ rng.normal(size=(5, 12)),
    }[kind]
    solution = certified(features, share(features, formulation, 1e-4), formulation, tol=1e-7)
    assert solution.iterations < 150
    assert np.count_nonzero(solution.theta.toarray(), axis=0).max() <= 12


@every_loss
def test_screening_settles_samples_of_equal_length(formulation):
    features = np.random.default_rng(0).choice([-1.0, 1.0], (300, 60))
    solution = certified(features, share(features, formulation, 0.3), formulation, tol=1e-8)
    assert solution.iterations == 1
    assert np.array_equal(solution.theta.toarray() != 0, np.eye(300))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_affine_optimum_is_the_identity(loss):
    features, weights = uneven(6, 3), np.arange(1.0, 7)
    solution = certified(features, 0.5, Formulation(loss, "l11", True), sample_weight=weights)
    assert np.array_equal(solution.theta.toarray(), np.eye(6))
    assert solution.objective == solution.lower_bound == 10.5


def test_a_sample_inside_the_hull_gets_an_exact_zero_row():
    features = np.array([[1, 0], [0, 1], [0.4, -0.4], [0.51, 0.51], [0, 0]])
    assert set(certified(features, 1.0, Formulation("exact", "l11")).support) == {0, 1, 3}


@every_loss
def test_a_limit_gives_a_true_certificate_that_keeps_the_work_done(formulation):
    features, gaps = uneven(150, 10), []
    for limit in (1, 8):
        with pytest.warns(ConvergenceWarning):
            solution = solve(features, 0.5, formulation, max_iter=limit)
        assert (solution.status, solution.iterations) == (Status.ITERATION_LIMIT, limit)
        assert_honest(features, solution)
        gaps.append(solution.gap)
    assert gaps[1] < gaps[0]
    certified(features, 0.5, formulation, warm_start=solution)


def test_the_time_limit_and_the_callback_stop_it():
    features, formulation = uneven(100, 10), Formulation("exact", "l11")
    with pytest.warns(ConvergenceWarning):
        late = solve(features, 1.0, formulation, time_limit=1e-9)
    stopped = solve(features, 1.0, formulation, callback=lambda progress: progress.iteration > 0)
    assert (late.status, stopped.status) == (Status.TIME_LIMIT, Status.STOPPED)
    assert_honest(features, late)
    assert_honest(features, stopped)


@every_loss
def test_warm_starts_save_most_pivots(formulation):
    features = uneven(120, 15)
    lam = share(features, formulation, 0.003)
    first = solve(features, lam, formulation)
    assert solve(features, lam, formulation, warm_start=first).iterations == 0
    warm = certified(features, 0.9 * lam, formulation, warm_start=first)
    assert warm.iterations < solve(features, 0.9 * lam, formulation).iterations / 2


@every_loss
@pytest.mark.parametrize("other", [Formulation(), Formulation("squared", "l1inf", True)], ids=str)
def test_a_warm_start_from_another_problem_is_only_a_hint(formulation, other):
    features = uneven(20, 4)[np.arange(20) // 2]
    earlier = solve(uneven(20, 4, seed=1), 1.0, other, tol=1e-2)
    certified(features, 0.3, formulation, tol=1e-7, warm_start=earlier)


@every_loss
def test_the_answer_does_not_depend_on_the_cores(formulation, monkeypatch):
    features, answers = uneven(400, 5), []
    for count in (1, 2):
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        answers.append(solve(features, 1.0, formulation))
    assert np.array_equal(answers[0].dual, answers[1].dual)
    assert np.array_equal(answers[0].theta.toarray(), answers[1].theta.toarray())


@every_loss
def test_pricing_from_a_shortlist_ends_at_the_same_optimum(formulation, monkeypatch):
    features = uneven(120, 8)
    full = solve(features, 1.0, formulation, tol=1e-8)
    monkeypatch.setattr(incumbents, "_ATOMS_A_BLOCK", 30)
    monkeypatch.setattr(batch, "_MANY_ATOMS", 1)
    monkeypatch.setattr(batch, "_SHORTLISTED", 1)
    short = certified(features, 1.0, formulation, tol=1e-8)
    assert short.objective == pytest.approx(full.objective, rel=2e-8)


def test_many_samples_need_neither_a_square_array_nor_many_iterations():
    features = uneven(6000, 3)
    tracemalloc.start()
    solution = solve(features, 5.0, Formulation("l1", "l11"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status == Status.OPTIMAL
    assert solution.iterations < 20
    assert peak < 0.15 * 8 * 6000**2


def test_refuses_a_basis_that_will_not_fit_and_screens_without_one():
    wide = uneven(3, 300_000)
    assert solve(wide / abs(wide).sum(axis=1)[:, None], 0.5, Formulation("l1", "l11")).gap < 1e-4
    with pytest.raises(InputError, match="300,000 features"):
        solve(np.vstack([wide, wide.mean(axis=0) / 2]), 1.0, Formulation("l1", "l11"))


@pytest.mark.parametrize("ratio", [0.1, 1e-5])
def test_a_loss_of_the_users(ratio):
    features, formulation = uneven(140, 3), Formulation(Pinball(), "l11")
    solution = certified(features, share(features, formulation, ratio), formulation, tol=1e-3)
    assert solution.method == "columnwise"
