"""What `solve` promises for every method: clear errors, honest limits and no side effects."""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_info

from mossart_opt import ConvergenceWarning, Formulation, InputError, lambda_max, solve, solve_path
from mossart_opt.reference import recheck, solve_reference
from mossart_opt.solver.columnwise.screen import Screen
from mossart_opt.solver.placement import to_host
from tests.solver.columns import Pinball

L11, L12 = Formulation(penalty="l11"), Formulation()
every_method = pytest.mark.parametrize(
    ("method", "form"), [("reduced", L12), ("columnwise", L11), ("dense", L12)], ids=str
)


@pytest.fixture
def features():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(60, 8)) * rng.lognormal(size=(60, 1))
    samples.flags.writeable = False
    return samples


def overlap(first, second):
    return max(first.lower_bound, second.lower_bound) <= min(first.objective, second.objective) * (
        1 + 1e-12
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": [[1, 2], [3, np.nan]]}, "nan in row 1, column 1"),
        ({"features": [[np.inf, 2]]}, "inf in row 0, column 0"),
        ({"features": np.zeros((0, 3))}, "empty"),
        ({"features": [[1, 2], [3]]}, "equal length"),
        ({"features": [1, 2]}, "Reshape"),
        ({"features": [[1j]]}, "real numbers"),
        ({"features": [["a"]]}, "real numbers"),
        ({"features": csr_array(1j * np.eye(2))}, "real numbers"),
        ({"features": csr_array([[0, 0], [0, np.nan]])}, "nan in row 1, column 1"),
        ({"features": np.ma.masked_equal([[1, 2]], 2)}, "masked"),
        ({"features": [[1e200]]}, "Rescale"),
        ({"lam": 0}, "above 0"),
        ({"lam": 1e-100}, "30 decades"),
        ({"lam": 1e300, "formulation": Formulation(penalty="l11", affine=True)}, "30 decades"),
        ({"lam": np.nan}, "above 0"),
        ({"tol": -1}, "tol"),
        ({"max_iter": 0.5}, "whole number"),
        ({"time_limit": 0}, "time_limit"),
        ({"method": "fast"}, "Choose from auto, reduced"),
        ({"checkpoint": True}, "path of a file"),
        ({"callback": True}, "callback must be a function"),
        ({"method": "columnwise"}, "Use the method reduced or dense"),
        ({"formulation": "l11"}, "must be a Formulation"),
        ({"sample_weight": [1, 0]}, r"sample_weight\[1\]"),
        ({"sample_weight": [1]}, "one number a sample"),
        ({"warm_start": np.eye(2)}, "must be a Solution"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        solve(**{"features": np.eye(2), "lam": 0.5} | arguments)


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
def test_false_maps_are_refused_and_could_not_pass_as_optimal_anyway(penalty, monkeypatch):
    class TooGenerous(Pinball):
        def conjugate(self, dual):
            return -np.abs(dual).sum(axis=1)

    features, form = (
        np.random.default_rng(0).normal(size=(15, 4)),
        Formulation(TooGenerous(), penalty),
    )
    with pytest.raises(InputError, match="No certificate can rest"):
        solve(features, 2.0, form)
    monkeypatch.setattr("mossart_opt.reference.pieces.check_pieces", lambda *_: None)
    with pytest.warns(ConvergenceWarning, match="audit_maps"):
        solution = solve(features, 2.0, form)
    assert solution.status == "stalled" and solution.lower_bound > solution.objective


def test_a_frame_with_a_column_named_filename_is_no_file(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"filename": [1.0, 2.0], "size": [3.0, 1.0]})
    assert solve(frame, 1.0, checkpoint=tmp_path / "run").status == "optimal"


def test_unknown_or_incomplete_pieces_are_refused():
    with pytest.raises(InputError, match="Choose from l12, l11, l1inf"):
        Formulation(penalty="l21")
    with pytest.raises(InputError, match="lacks name, value, gradient"):
        Formulation(loss=object())


@every_method
@pytest.mark.parametrize(
    ("limit", "status"),
    [({"max_iter": 1}, "iteration_limit"), ({"time_limit": 1e-9}, "time_limit")],
)
def test_a_limit_warns_and_returns_a_point_with_its_own_gap(features, method, form, limit, status):
    with pytest.warns(ConvergenceWarning, match=status):
        solution = solve(features, 0.02 * lambda_max(features, form), form, method=method, **limit)
    judged = recheck(features, solution, tol=1e-4)
    assert solution.status == status and judged.verdict == "inconclusive"
    assert solution.gap == pytest.approx(judged.gap, abs=1e-9)


@pytest.mark.parametrize("form", [Formulation("exact"), Formulation(affine=True)], ids=str)
def test_a_constrained_answer_is_feasible_at_any_limit(form):
    features = np.random.default_rng(1).normal(size=(700, 30))
    features[1:, 0] = 0  # only the first sample reaches this direction
    with pytest.warns(ConvergenceWarning):
        solution = solve(features[::-1], 1.0, form, time_limit=1e-9, tol=1e-9)
    assert recheck(features[::-1], solution, tol=1e-9).verdict == "inconclusive"


@every_method
def test_above_lambda_max_one_iteration_is_enough(features, method, form):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        above = solve(features, 1.01 * lambda_max(features, form), form, method=method, max_iter=1)
    below = solve(features, 0.9 * lambda_max(features, form), form, method=method, tol=1e-7)
    assert above.status == "optimal" and not above.theta.toarray().any()
    assert len(above.support) == 0 < len(below.support)


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
@pytest.mark.parametrize("loss", ["l1", "squared", "huber", "l21"])
def test_lambda_max_is_where_zero_becomes_optimal(features, loss, penalty):
    form, few, weights = Formulation(loss, penalty), features[:6, :3], [1, 2, 1, 3, 1, 1]
    top = lambda_max(few, form, sample_weight=weights)
    above, at, below = (
        solve_reference(few, share * top, form, sample_weight=weights) for share in (2, 1, 0.97)
    )
    assert at.objective == pytest.approx(above.objective, rel=1e-7)
    assert below.objective < above.lower_bound * (1 - 1e-6)


def test_constrained_forms_have_no_lambda_max():
    with pytest.raises(InputError, match="unconstrained"):
        lambda_max(np.eye(2), Formulation("exact"))


@every_method
def test_the_callback_sees_true_bounds_and_can_stop(features, method, form):
    lam, seen = 0.02 * lambda_max(features, form), []
    solution = solve(features, lam, form, method=method, callback=seen.append)
    assert seen and all(overlap(progress, solution) for progress in seen)
    assert solve(features, lam, form, method=method, callback=lambda _: True).status == "stopped"


@every_method
def test_warm_starts_down_and_up_reach_the_cold_interval(features, method, form):
    top, warm = lambda_max(features, form), None
    for share in (0.3, 0.05, 0.6):
        before = None if warm is None else (warm, warm.dual.copy(), warm.theta.toarray())
        warm = solve(features, share * top, form, method=method, warm_start=warm)
        assert overlap(warm, solve(features, share * top, form, method=method))
        if before:
            assert (before[0].dual == before[1]).all()
            assert (before[0].theta.toarray() == before[2]).all()
    with pytest.raises(InputError, match=r"shape \(60, 8\)"):
        solve(features[:9], 1.0, form, method=method, warm_start=warm)


def test_a_restart_from_the_optimum_is_immediate(features):
    lam = 0.2 * lambda_max(features)
    tight = solve(features, lam, tol=1e-7)
    assert solve(features, lam, warm_start=tight).iterations == 0 < solve(features, lam).iterations


@pytest.mark.parametrize("start", [L11, Formulation("exact"), Formulation(affine=True)], ids=str)
@pytest.mark.parametrize("form", [L12, Formulation("huber", affine=True)], ids=str)
def test_a_warm_start_may_come_from_another_formulation(features, start, form):
    solution = solve(features, 5.0, form, warm_start=solve(features, 5.0, start))
    assert recheck(features, solution, tol=1e-4).verdict == "pass"


@every_method
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_change_neither_gap_nor_support(features, method, form, unit):
    lam = 0.2 * lambda_max(features, form)
    plain, scaled = (solve(s * features, s * lam, form, method=method) for s in (1, unit))
    assert scaled.gap == pytest.approx(plain.gap, abs=1e-7)
    assert set(scaled.support) == set(plain.support)


@every_method
@pytest.mark.parametrize("tol", [1e-4, 1e-7])
def test_a_float32_certificate_holds_in_float64(features, method, form, tol):
    single = features.astype(np.float32)
    solution = solve(single, 0.1 * lambda_max(single, form), form, method=method, tol=tol)
    assert solution.status == "optimal" and recheck(single, solution, tol=tol).verdict == "pass"


@every_method
def test_every_run_gives_the_same_answer_under_load(method, form):
    features = np.random.default_rng(0).normal(size=(60 if method == "dense" else 300, 6))
    lam, answers = 0.3 * lambda_max(features, form), []
    blas = [library["num_threads"] for library in threadpool_info()]

    def run():
        solution = solve(features, lam, form, method=method)
        answers.append((solution.iterations, solution.dual.tobytes(), solution.support.tobytes()))

    run()
    threads = [threading.Thread(target=run) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(answers) == 4 and len(set(answers)) == 1
    assert [library["num_threads"] for library in threadpool_info()][: len(blas)] == blas


@pytest.mark.parametrize("n", range(40, 71, 3))
def test_gross_outliers_are_certified_at_every_n(n):
    rng = np.random.default_rng(n)
    features = rng.normal(size=(n, 6))
    features.flat[rng.choice(features.size, 4)] *= 200
    solution = solve(features, 0.05 * lambda_max(features))
    assert recheck(features, solution, tol=1e-4).verdict == "pass"


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_solve_and_a_solve_loads_no_cvxpy():
    script = """
import sys, numpy as np, mossart_opt
features = np.random.default_rng(0).normal(size=(20000, 30))
try:
    mossart_opt.solve(features, 100, tol=1e-15, callback=lambda at: print(flush=True))
except KeyboardInterrupt:
    sys.exit(7 + len({"cvxpy", "sklearn"} & sys.modules.keys()))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 7


@pytest.mark.parametrize("form", [L12, L11, Formulation("squared", affine=True)], ids=str)
def test_a_path_certifies_every_point(features, form):
    seen = []
    path = solve_path(features, form, n_lams=6, on_solution=seen.append)
    assert seen == path and [s.lam for s in path] == sorted((s.lam for s in path), reverse=True)
    assert path[0].lam == pytest.approx(lambda_max(features, form.unconstrained()))
    assert all(recheck(features, s, tol=1e-4).verdict == "pass" for s in path)


def test_a_path_stops_at_a_support_size_and_beats_cold_starts(features):
    path = solve_path(features, max_support=10)
    assert len(path[-2].support) < 10 <= len(path[-1].support)
    assert sum(s.iterations for s in path) < sum(solve(features, s.lam).iterations for s in path)


@every_method
def test_weights_count_however_they_are_laid_out(features, method, form):
    for weights in (np.broadcast_to(3.0, 60), np.linspace(1, 5, 60)[::-1]):
        lam = 0.3 * lambda_max(features, form, sample_weight=weights)
        solution = solve(features, lam, form, method=method, sample_weight=weights)
        assert np.array_equal(solution.sample_weight, weights)
        assert recheck(features, solution, tol=1e-4).verdict == "pass"


@pytest.mark.parametrize("form", [L12, L11], ids=str)
def test_tensors_of_any_real_type_are_solved(features, form):
    torch = pytest.importorskip("torch")
    tensor, weights = torch.tensor(features), np.linspace(1, 5, 60)[::-1]
    for given, repeats in [
        (tensor.bfloat16(), None),
        (tensor > 0, weights),
        (features, torch.tensor(weights.copy(), requires_grad=True)),
    ]:
        solution = to_host(solve(given, 3.0, form, sample_weight=repeats))
        plain = features if given is features else given.double().numpy()
        assert recheck(plain, solution, tol=1e-4).verdict == "pass"
    with pytest.raises(InputError, match="to_dense"):
        solve(tensor.to_sparse(), 1.0, form)


def test_a_file_of_booleans_is_solved_like_the_array(features, tmp_path):
    np.save(tmp_path / "marks.npy", features > 0)
    mapped = np.load(tmp_path / "marks.npy", mmap_mode="r")
    assert overlap(solve(mapped, 3.0), solve(features > 0, 3.0))


@pytest.mark.parametrize("call", [lambda_max, solve_path, lambda f, form: solve(f, 1e9, form)])
def test_too_many_samples_for_the_dense_method_are_refused_before_quadratic_work(call):
    with pytest.raises(InputError, match="dense method on 1,000,000 samples"):
        call(np.ones((10**6, 1)), Formulation(penalty="l1inf"))


@pytest.mark.parametrize(("loss", "passes"), [("huber", 1), ("l1", 0)])
def test_above_lambda_max_l11_needs_no_product_unless_the_loss_is_unaligned(loss, passes):
    solution = solve(np.ones((2000, 1)), 2.0, Formulation(loss, "l11"))
    assert (solution.iterations, len(solution.support)) == (passes, 0)


def test_quadratic_screening_keeps_to_the_time_limit(monkeypatch):
    monkeypatch.setattr(Screen, "__call__", lambda *_: time.sleep(0.01))
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        solution = solve(np.ones((50_000, 1)), 2.0, Formulation("huber", "l11"), time_limit=0.1)
    assert solution.iterations == 0


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
def test_lambda_max_refuses_features_that_would_overflow(penalty):
    with pytest.raises(InputError, match="Rescale"):
        lambda_max([[1e200]], Formulation("squared", penalty))


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("penalty", ["l11", "l1inf"])
@pytest.mark.parametrize("loss", ["l1", "exact"])
def test_a_path_needs_no_more_solves_once_the_residual_is_zero(
    features, loss, penalty, affine, monkeypatch
):
    few, solves = features[:12, :3], []
    monkeypatch.setattr(
        "mossart_opt.solver.path.solve", lambda *a, **k: solves.append(1) or solve(*a, **k)
    )
    lams, weights = [3, 0.02, 0.01, 0.005], np.arange(12) % 3 + 1
    path = solve_path(few, Formulation(loss, penalty, affine), lams=lams, sample_weight=weights)
    assert [solution.lam for solution in path] == lams and len(solves) <= 2
    assert all(recheck(few, solution, tol=1e-4).verdict == "pass" for solution in path)
