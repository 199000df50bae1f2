"""The reduced method beyond the audit's sizes: many blocks, large supports, tensors and files."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossart_opt import ConvergenceWarning, Formulation, InputError, lambda_max, solve
from mossart_opt.problem import LOSSES
from mossart_opt.reference import recheck
from mossart_opt.solver import threads
from mossart_opt.solver.backends import shard
from mossart_opt.solver.placement import to_device, to_host
from mossart_opt.solver.reduced import newton_step
from tests.solver.columns import peak_bytes

FORMS = [Formulation(loss, affine=affine) for loss in LOSSES for affine in (False, True)]


def waves(n, r, dtype=np.float64):
    rng = np.random.default_rng(0)
    return np.sin(rng.normal(size=(n, 12)) @ rng.normal(size=(12, r)) / 4 + 1).astype(dtype)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(shard, "HOST_CELLS", 1)
    monkeypatch.setattr(shard, "DEVICE_CELLS", 1)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_arrays_and_tensors_certify_the_same_interval(small_blocks, form):
    features, weights = waves(2500, 8, np.float32), np.arange(2500) % 3 + 1
    lam = 0.2 * lambda_max(features, form.unconstrained())
    plain = solve(features, lam, form, sample_weight=weights)
    assert recheck(features, plain, tol=1e-4).verdict == "pass"

    torch = pytest.importorskip("torch")
    tensor = torch.tensor(features, requires_grad=True)
    start = solve(tensor, 2 * lam, form, sample_weight=torch.tensor(weights), tol=0.1)
    other = solve(tensor, lam, form, sample_weight=weights, warm_start=start)
    assert isinstance(other.dual, torch.Tensor) and other.theta.rows([0]).shape == (1, 2500)
    assert recheck(features, to_host(other), tol=1e-4).verdict == "pass"
    assert other.lower_bound <= plain.objective and plain.lower_bound <= other.objective


def test_an_absent_device_is_refused():
    pytest.importorskip("torch")
    for name, message in [("cuda:99", "CUDA devices"), ("gpu", "Choose cpu")]:
        with pytest.raises(InputError, match=message):
            to_device(np.eye(2), name)


def test_the_number_of_cores_changes_nothing(small_blocks, monkeypatch):
    features = waves(5000, 8)
    lam = 0.3 * lambda_max(features)
    threaded = solve(features, lam)
    monkeypatch.setattr(threads, "cores", lambda: 1)
    assert (solve(features, lam).dual == threaded.dual).all()


def test_memory_is_a_small_multiple_of_the_features():
    features = waves(100_000, 32, np.float32)
    lam = 0.5 * lambda_max(features)
    solution, peak = peak_bytes(lambda: solve(features, lam, tol=1e-2))
    assert solution.dual.dtype == np.float32 and 2 < peak / features.nbytes < 5


def test_a_memory_mapped_file_is_solved_under_a_cap(tmp_path, monkeypatch):
    monkeypatch.setattr("mossart_opt.solver.backends.backend.cores", lambda: 1)
    monkeypatch.setattr(threads, "cores", lambda: 1)
    np.save(tmp_path / "features.npy", waves(150_000, 32))
    features, cap = np.load(tmp_path / "features.npy", mmap_mode="r"), 25e6
    lam = 0.5 * lambda_max(features)
    solution, peak = peak_bytes(lambda: solve(features, lam, tol=1e-2, max_memory=cap))
    assert peak < cap < features.nbytes
    assert recheck(features, solution, tol=1e-2).verdict == "pass"
    with pytest.raises(InputError, match="need about"):
        solve(features, lam, max_memory=1e6)


def test_changes_to_a_copy_on_write_map_survive(tmp_path):
    np.save(tmp_path / "features.npy", waves(60_000, 32))
    features = np.load(tmp_path / "features.npy", mmap_mode="c")
    features[5, 3] = 7
    solve(features, 1e9, max_memory=8e7)
    assert features[5, 3] == 7


def test_a_support_too_large_for_a_hessian_is_certified():
    features = np.random.default_rng(0).normal(size=(1500, 40))
    solution = solve(features, 0.3 * lambda_max(features))
    assert len(solution.support) > newton_step.DIRECT_ROWS
    assert recheck(features, solution, tol=1e-4).verdict == "pass"


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("share", [0.4, 1e-4])
def test_far_more_features_than_samples(form, share):
    features = waves(12, 150)
    solution = solve(features, share * lambda_max(features, form.unconstrained()), form)
    assert recheck(features, solution, tol=1e-4).verdict == "pass"


@pytest.mark.filterwarnings("ignore::mossart_opt.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["linear", "affine"])
def test_a_gap_within_rounding_of_tol_is_not_called_optimal(kind):
    with np.load(Path(__file__).parent / "samples" / "near-duplicates.npz") as saved:
        features, lam = saved[kind], float(saved[f"{kind}_lam"])
    solution = solve(features, lam, Formulation("exact", affine=kind == "affine"), tol=1e-6)
    assert recheck(features, solution).gap <= solution.gap < 1e-4


def test_a_few_giant_samples_do_not_stall_the_step_size():
    features = np.random.default_rng(0).standard_cauchy((2500, 10))
    assert solve(features, 0.3 * lambda_max(features), max_iter=500).status == "optimal"


def test_tight_clusters_all_reach_the_pool():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20, 24)).repeat(1500, axis=0) + 0.3 * rng.normal(size=(30_000, 24))
    assert solve(features, 0.3 * lambda_max(features), max_iter=45).status == "optimal"


def test_float32_gives_way_to_float64_when_it_has_had_its_turn(monkeypatch):
    features = waves(500, 8, np.float32)
    lam = 0.2 * lambda_max(features)
    assert solve(features, lam).dual.dtype == np.float32
    monkeypatch.setattr("mossart_opt.solver.reduced.method._FLOAT32_ITERATIONS", 5)
    solution = solve(features, lam)
    assert solution.dual.dtype == np.float64 and recheck(features, solution).verdict == "pass"


def test_a_tolerance_below_rounding_stalls():
    with pytest.warns(ConvergenceWarning, match="Rounding"):
        solution = solve(waves(30, 4), 1.0, Formulation("squared"), tol=1e-18)
    assert solution.status == "stalled" and solution.gap < 1e-12


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_identical_samples(form, value):
    features = np.full((4, 2), value)
    assert recheck(features, solve(features, 0.5, form), tol=1e-4).verdict == "pass"


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 5))
def test_the_newton_step_meets_its_optimality_conditions(seed, rows, width):
    rng = np.random.default_rng(seed)
    p, q = (a / np.linalg.norm(a, axis=1)[:, None] for a in rng.normal(size=(2, rows, width)))
    gradient, w = rng.normal(size=rows), rng.normal(size=rows).clip(0)
    target = newton_step.newton_target(p, q, 1e-3, gradient, w)
    slope = gradient + ((p @ p.T) * (q @ q.T) + 1e-3 * np.eye(rows)) @ (target - w)
    assert np.abs(np.minimum(target, slope)).max() < 1e-8
