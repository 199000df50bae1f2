import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from mossart_opt.files import read_archive, write_archive

OWN_LOSS = """
import cvxpy as cp
import numpy as np

class Doubled:
    name = "doubled"
    def expression(self, residual): return 2 * cp.sum(cp.abs(residual), axis=1)
    def value(self, residual): return 2 * abs(residual).sum(axis=1)
    def gradient(self, residual): return 2 * np.sign(residual)
    def conjugate(self, dual): return np.zeros(len(dual))
    def conjugate_prox(self, point, step): return np.clip(point, -2, 2)
"""


def solved(mossart, *options, data="data.npy"):
    outcome = mossart("solve", data, "-o", "answer", "--n-features", 8, "--json", "-", *options)
    assert outcome.status == 0, outcome.err
    return outcome.record["solution"]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--features laplacian --dtype float32 --seed 3",
        "--features linear --loss squared --affine",
        "--features none --penalty l11 --lam 0.5",
        "--features none --dtype float32 --loss huber --huber-delta 0.2 --method dense",
        "--loss exact",
        "--lam-ratio 2",
        "--max-memory 200MB",
    ],
)
def test_what_is_solved_certifies(mossart, options):
    solution = solved(mossart, *options.split())
    outcome = mossart("certify", "answer", "data.npy", "--json", "-")
    assert (outcome.status, outcome.record["verdict"]) == (0, "pass")
    assert outcome.record["recheck"]["objective"] == pytest.approx(solution["objective"], rel=1e-6)


def test_the_options_set_the_problem(mossart):
    features = np.load("data.npy")
    lambda_max = np.linalg.norm(np.sign(features) @ features.T, axis=0).max()
    solution = solved(mossart, "--features", "none", "--lam-ratio", 0.5)
    assert solution["lam"] == pytest.approx(0.5 * lambda_max)
    objectives = [solved(mossart, *options)["objective"] for options in ([], [], ["--seed", 1])]
    assert objectives[0] == objectives[1] != objectives[2]
    assert solved(mossart, "--max-memory", "1GB")["objective"] == pytest.approx(objectives[0], 1e-4)


def test_hubers_threshold_follows_the_features_unless_it_is_given(mossart):
    def objective(*options):
        return solved(mossart, "--lam-ratio", 2, "--loss", *options)["objective"]

    squared = objective("squared")
    assert objective("huber") < 0.8 * squared
    assert objective("huber", "--huber-delta", 1) == pytest.approx(squared)


def test_an_unfinished_solve_is_saved_and_inconclusive(mossart):
    outcome = mossart("solve", "data.npy", "-o", "answer", "--max-iter", 2)
    assert outcome.status == 3
    assert "--max-iter" in outcome.out
    assert mossart("certify", "answer", "data.npy").status == 3
    assert mossart("certify", "answer", "data.npy", "--tol", 0.9).status == 0


def test_a_table_is_reread_as_it_was_and_rows_are_the_files(mossart):
    Path("t.csv").write_text("batch,x,y\n1,,0\n2,1.5,0\n3,0,90.5\n4,0,0.5\n")
    options = "--ignore", "batch", "--missing", "drop", "--features", "none"
    assert solved(mossart, *options, data="t.csv")["support"] == [2]
    assert mossart("certify", "answer", "t.csv", "--json", "-").record["solution"]["support"] == [2]
    np.save("same.npy", [[1.5, 0], [0, 90.5], [0, 0.5]])
    assert mossart("certify", "answer", "same.npy").status == 0


@pytest.mark.parametrize(
    ("name", "factor", "reason"),
    [
        ("objective", 0.999, "The objective of Θ is"),
        ("lower_bound", 1.001, "proves a lower bound of"),
        ("lam", 1.1, "The objective of Θ is"),
        ("theta_left", 0.9, "The objective of Θ is"),
        ("dual", 0.9, "proves a lower bound of"),
        ("dual", np.nan, "not finite"),
        ("map_scale", 1.1, "The objective of Θ is"),
    ],
)
def test_a_forgery_with_a_fresh_checksum_fails(mossart, name, factor, reason):
    solved(mossart)
    archive = read_archive("answer", "answer")
    part = archive.arrays if name in archive.arrays else archive.metadata
    part[name] = part[name] * factor
    write_archive("answer", "answer", archive.arrays, archive.metadata)
    outcome = mossart("certify", "answer", "data.npy", "--json", "-", "--report", "page.html")
    assert outcome.status == 1
    assert reason in " ".join(outcome.record["recheck"]["reasons"])


def test_damaged_and_mismatched_files_are_rejected_with_the_reason(mossart):
    solved(mossart)
    whole = Path("answer").read_bytes()
    Path("cut").write_bytes(whole[:-100])
    Path("edited").write_bytes(whole.replace(b'"tol": 0.0001', b'"tol": 0.9001'))
    np.save("other.npy", np.load("data.npy")[::-1])
    for line, reason in {
        "cut data.npy": "truncated",
        "edited data.npy": "corrupt or was edited",
        "answer other.npy": "not the data that was solved",
        "answer data.npy --penalty l11": "'l12', not 'l11'",
    }.items():
        outcome = mossart("certify", *line.split())
        assert (outcome.status, reason in outcome.err) == (2, True), line


def test_a_loss_of_the_users_own_must_be_named_again(mossart):
    Path("doubled_loss.py").write_text(OWN_LOSS)
    own = "--loss", "doubled_loss.py:Doubled"
    doubled = solved(mossart, *own)["objective"]
    assert "--loss FILE.py:NAME" in mossart("certify", "answer", "data.npy").err
    assert mossart("certify", "answer", "data.npy", *own).status == 0
    assert doubled == pytest.approx(2 * solved(mossart)["objective"], rel=2e-4)


def test_certify_never_loads_the_solver(mossart):
    solved(mossart, "--features", "none")
    script = (
        "import sys; from mossart_opt.cli.app import run\n"
        "assert run(['certify', 'answer', 'data.npy']) == 0\n"
        "assert not {'mossart_opt.solver', 'cvxpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_certify_needs_no_square_array(mossart):
    np.save("data.npy", np.random.default_rng(0).normal(size=(20_000, 4)))
    solved(mossart, "--tol", 0.01)
    tracemalloc.start()
    status = mossart("certify", "answer", "data.npy", "--tol", 0.01).status
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert status == 0
    assert peak < 32e6  # Θ would take 3,200 MB


def test_a_solve_resumes_from_its_checkpoint_and_from_no_other(mossart):
    line = "solve", "data.npy", "-o", "answer", "--checkpoint", "progress", "--max-iter", 3
    runs = [mossart(*line, "--json", "-").record["solution"] for _ in range(2)]
    assert [run["iterations"] for run in runs] == [3, 6]
    assert "checkpoint progress is for another problem" in mossart(*line, "--lam", 1).err


def test_a_cluster_gives_an_answer_that_certifies(mossart):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **local
    ) as cluster:
        solved(mossart, "--scheduler", cluster.scheduler_address, "--tol", 0.01)
    assert mossart("certify", "answer", "data.npy", "--tol", 0.01).status == 0
