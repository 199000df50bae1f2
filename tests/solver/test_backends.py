"""Where the tall arrays lie, and what happens when that place fails."""

import os
import subprocess
import sys
import weakref

import numpy as np
import pytest

from mossart_opt import Formulation, InputError, solve
from mossart_opt.reference import recheck
from mossart_opt.solver.backends.backend import LocalBackend

FEATURES = np.random.default_rng(0).normal(size=(300, 5)) + 1


def test_an_array_is_freed_with_its_name():
    backend = LocalBackend(FEATURES, None, on_disk=False)
    kept, dropped = backend.empty(2, "float64"), backend.empty(2, "float64")
    arrays = [weakref.ref(backend.export(tall)) for tall in (kept, dropped)]
    del dropped
    backend.empty(1, "float32")
    assert [array() is None for array in arrays] == [False, True]


@pytest.fixture
def mapped(tmp_path):
    np.save(tmp_path / "features.npy", np.tile(FEATURES, (5, 1)))
    return np.load(tmp_path / "features.npy", mmap_mode="r")


def test_a_file_rewritten_between_iterations_is_an_error_and_not_a_crash(mapped):
    with pytest.raises(InputError, match=r"features\.npy was written to during the solve"):
        solve(mapped, 50.0, callback=lambda _: np.save(mapped.filename, np.ones((1, 1))))


def test_a_file_that_is_replaced_or_was_copied_does_no_harm(mapped, tmp_path):
    def replace(_):
        np.save(tmp_path / "other.npy", np.ones((1, 1)))
        (tmp_path / "other.npy").replace(mapped.filename)

    assert solve(mapped, 50.0, callback=replace).status == "optimal"
    np.save(mapped.filename, FEATURES)
    again, form = np.load(mapped.filename, mmap_mode="r"), Formulation(penalty="l11")
    solution = solve(again, 1.0, form, callback=lambda _: np.save(mapped.filename, 0))
    assert recheck(FEATURES, solution).verdict == "pass"


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("features", ["none", "linear"])
def test_scratch_files_over_a_size_limit_name_their_folder(tmp_path, features):
    np.save(tmp_path / "data.npy", np.tile(FEATURES, (700, 4)))
    script = f"""
import resource, sys
from mossart_opt.cli.app import run
from mossart_opt.solver.backends import backend
backend.cores = lambda: 1
resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))
sys.exit(run("solve data.npy -o a.npz --features {features} --max-memory 40MB".split()))
"""
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and f"{scratch}: File too large" in done.stderr
    assert "TMPDIR" in done.stderr and not list(scratch.iterdir())
