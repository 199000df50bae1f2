"""A checkpointed solve takes the steps of an uninterrupted one, and never loses what was saved."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from mossart_opt import Formulation, InputError, solve
from mossart_opt.core import checkpoint
from mossart_opt.problem import LOSSES
from mossart_opt.reference import recheck
from mossart_opt.solver.placement import to_host
from tests.solver.columns import Pinball, share, uneven

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = SAMPLES / "checkpoint-v1.npz"
FEATURES = np.arange(1, 41).reshape(10, 4) ** 3 % 17 - 8.0
LAM, TOL = 15.0, 1e-8
pytestmark = pytest.mark.filterwarnings("ignore::mossart_opt.ConvergenceWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture
def path(tmp_path):
    return shutil.copy(SAMPLE, tmp_path / "run.checkpoint")


def bits(solution):
    solution = to_host(solution)
    arrays = solution.dual.tobytes(), solution.theta.rows(solution.support).tobytes()
    return solution.status, solution.iterations, solution.objective, solution.lower_bound, *arrays


def in_stretches(path, features, lam, form, max_iter, **options):
    """Call again and again, and return the last solution with the number of calls."""
    for calls in range(1, 500):
        solution = solve(features, lam, form, max_iter=max_iter, checkpoint=path, **options)
        if solution.status != "iteration_limit":
            return solution, calls
    pytest.fail("The calls make no progress.")


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
@pytest.mark.parametrize("loss", [*LOSSES, Pinball()], ids=[*LOSSES, "own"])
def test_any_iteration_limit_gives_the_bits_of_one_call(tmp_path, loss, penalty):
    form = Formulation(loss, penalty, penalty != "l11" and loss in ("huber", "l21"), 0.2)
    features = uneven({"l12": 2000, "l11": 140, "l1inf": 30}[penalty], 6)
    options = {"sample_weight": np.arange(len(features)) % 3 + 1, "tol": 1e-3}
    if penalty == "l12" and loss in ("squared", "exact"):  # these take few steps
        features, options["tol"] = np.sin(uneven(2000, 12)), 1e-8
    whole = solve(features, lam := share(features, form, 0.05), form, **options)
    length = max(1, whole.iterations // 5)
    resumed, calls = in_stretches(tmp_path / "run", features, lam, form, length, **options)
    assert whole.status == "optimal" and calls > 1 and bits(resumed) == bits(whole)


def test_many_batches_of_raw_rows_make_progress_in_short_calls(tmp_path):
    features, form = uneven(1200, 12) * np.geomspace(1, 100, 12), Formulation(penalty="l11")
    whole = solve(features, lam := share(features, form, 0.003), form)
    resumed, calls = in_stretches(tmp_path / "run", features, lam, form, 7)
    assert calls == -(-whole.iterations // 7) > 2 and bits(resumed) == bits(whole)


@pytest.mark.parametrize("place", ["float32", "disk", "tensor", "sparse"])
def test_the_state_comes_back_to_where_it_was(tmp_path, monkeypatch, place):
    features = uneven(3000, 8).astype(np.float32)
    lam = share(features, Formulation(), 0.2)
    if place == "tensor":
        features = pytest.importorskip("torch").tensor(features)
    if place == "sparse":
        features = csr_array(features)
    if place == "disk":
        monkeypatch.setattr("mossart_opt.solver.backends.backend._needs_disk", lambda *_: True)
    whole = solve(features, lam)
    resumed, calls = in_stretches(tmp_path / "run", features, lam, None, 9)
    assert calls > 1 and bits(resumed) == bits(whole) and type(resumed.dual) is type(whole.dual)


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
def test_a_callback_a_time_limit_and_a_warm_start_change_no_step(tmp_path, penalty):
    features, form = uneven(60, 5), Formulation(penalty=penalty)
    lam, saved = share(features, form, 0.005), {"checkpoint": tmp_path / "run"}
    warm = solve(features, 20 * lam, form, tol=0.01)
    whole = solve(features, lam, form, warm_start=warm)
    late = solve(features, lam, form, warm_start=warm, time_limit=1e-9, **saved)
    stopped = solve(features, lam, form, callback=lambda at: at.iteration >= 1, **saved)
    assert (late.status, stopped.status) == ("time_limit", "stopped")
    assert recheck(features, stopped).gap == pytest.approx(stopped.gap, abs=1e-6)
    assert bits(solve(features, lam, form, **saved)) == bits(whole)
    assert bits(solve(features, lam, form, **saved)) == bits(whole)


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
@pytest.mark.parametrize("ratio", [0.05, 0.9])
def test_a_finished_solve_carries_on_to_a_tighter_tolerance(tmp_path, penalty, ratio):
    features, form = uneven(40, 5).astype(np.float32), Formulation(penalty=penalty)
    for tol in (0.3, 1e-7):
        solution = solve(
            features, share(features, form, ratio), form, tol=tol, checkpoint=tmp_path / "run"
        )
        assert solution.status == "optimal"
        assert recheck(features, solution, tol=tol).verdict == "pass"


@posix
def test_ctrl_c_saves_the_iteration_that_it_interrupted(tmp_path):
    def press(progress):
        if progress.iteration == 13:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        solve(FEATURES, LAM, tol=TOL, checkpoint=tmp_path / "run", callback=press)
    seen = []
    resumed = solve(FEATURES, LAM, tol=TOL, checkpoint=tmp_path / "run", callback=seen.append)
    assert seen[0].iteration == 13 and bits(resumed) == bits(solve(FEATURES, LAM, tol=TOL))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@posix
def test_a_solve_killed_while_it_saves_resumes_and_leaves_no_draft(tmp_path):
    script = f"""
import os, mossart_opt
def watch(progress):
    if progress.iteration == 12:
        os.fsync = lambda _: os.kill(os.getpid(), 9)
mossart_opt.solve({FEATURES.tolist()}, {LAM}, tol={TOL}, callback=watch, checkpoint="run")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert len(list(tmp_path.iterdir())) == 2
    seen = []
    resumed = solve(FEATURES, LAM, tol=TOL, checkpoint=tmp_path / "run", callback=seen.append)
    assert seen[0].iteration == 10 and bits(resumed) == bits(solve(FEATURES, LAM, tol=TOL))
    assert [file.name for file in tmp_path.iterdir()] == ["run"]


def test_version_1_is_a_warm_start(path):
    seen = []
    solution = solve(FEATURES, LAM, tol=TOL, checkpoint=path, callback=seen.append)
    assert seen[0].iteration == 10 and seen[0].gap < 0.05 and solution.status == "optimal"
    assert checkpoint.read_archive(path, "checkpoint", version=2).version == 2


@pytest.mark.parametrize("later_release", [False, True])
@pytest.mark.parametrize(
    ("method", "penalty", "lam", "done"),
    [("reduced", "l12", LAM, 13), ("columnwise", "l11", 3.0, 2), ("dense", "l1inf", LAM, 15)],
)
def test_version_2_resumes(tmp_path, monkeypatch, method, penalty, lam, done, later_release):
    """If this fails after a change to a state, raise the version and add samples of it."""
    monkeypatch.setattr(checkpoint, "VERSION", checkpoint.VERSION + later_release)
    path = shutil.copy(SAMPLES / f"checkpoint-v2-{method}.npz", tmp_path / "run")
    form, seen = Formulation(penalty=penalty), []
    solution = solve(FEATURES, lam, form, tol=TOL, checkpoint=path, callback=seen.append)
    assert seen[0].iteration == done and recheck(FEATURES, solution, tol=TOL).verdict == "pass"
    assert set(np.load(path)["support"]) == set(solution.support)


@pytest.mark.parametrize("sample", ["v1", "v2-reduced"])
def test_a_lambda_that_differs_by_rounding_is_the_same_problem(tmp_path, sample):
    path, seen = shutil.copy(SAMPLES / f"checkpoint-{sample}.npz", tmp_path / "run"), []
    solution = solve(FEATURES, LAM * (1 + 1e-13), checkpoint=path, callback=seen.append)
    assert seen[0].iteration >= 10 and recheck(FEATURES, solution).verdict == "pass"


def test_another_method_starts_from_the_saved_solution(tmp_path):
    first = solve(FEATURES, LAM, tol=1e-6, method="dense", checkpoint=tmp_path / "run")
    second = solve(FEATURES, LAM, checkpoint=tmp_path / "run")
    assert (second.method, second.status) == ("reduced", "optimal")
    assert second.iterations > first.iterations


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lam": 2 * LAM}, "differs in lam"),
        ({"features": FEATURES[::-1]}, "differs in features"),
        ({"sample_weight": [2] * 10}, "differs in sample_weight"),
        ({"formulation": Formulation("l21")}, "differs in formulation"),
    ],
)
def test_another_problems_checkpoint_is_refused_and_kept(path, change, message):
    with pytest.raises(InputError, match=message):
        solve(**{"features": FEATURES, "lam": LAM} | change, checkpoint=path)
    assert path.read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize("content", [SAMPLE.read_bytes()[:-40], b"my notes"], ids=["cut", "text"])
def test_a_corrupt_or_foreign_file_is_refused_and_kept(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"truncated|not a saved checkpoint"):
        solve(FEATURES, LAM, checkpoint=path)
    assert path.read_bytes() == content


def test_a_full_disk_costs_neither_the_checkpoint_nor_the_solve(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(RuntimeWarning, match="No space left"):
        assert solve(FEATURES, LAM, tol=TOL, checkpoint=path).status == "optimal"
    assert path.read_bytes() == SAMPLE.read_bytes() and list(path.parent.iterdir()) == [path]
