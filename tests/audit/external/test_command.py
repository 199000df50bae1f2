import os
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from scipy.io.matlab import MatlabOpaque

from mossart_opt.audit.candidate import CandidateError, CandidateTimeoutError, ChangedInputError
from mossart_opt.audit.external import CommandSolver
from mossart_opt.problem import InputError

DATA = {"features": np.array([[0.1, 2.0, 3.0], [4.0, 5.0, 1e-300]]), "lam": 1 / 3}
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the keeper")

# A grandchild that leaves the process group, as a daemon does, and says who it is.
DAEMON = """
import subprocess
daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
open("pids.part", "w").write(f"{os.getpid()} {daemon.pid}")
os.rename("pids.part", "pids")
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(source):
    return [sys.executable, "-c", f"import json, os, sys, time\n*_, src, dst = sys.argv\n{source}"]


def survivors(folder):
    return [
        pid for pid in map(int, (folder / "pids").read_text().split()) if psutil.pid_exists(pid)
    ]


@pytest.mark.parametrize("format", ["json", "npz", "mat"])
def test_every_format_carries_numbers_exactly(format):
    reply = CommandSolver(program("import shutil; shutil.copy(src, dst)"), format)(**DATA)
    np.testing.assert_array_equal(reply["features"], DATA["features"])
    assert np.ravel(reply["lam"]) == DATA["lam"]


def test_an_answer_as_r_writes_it_is_read():
    text = '\ufeff{"theta": [[1]], "status": ["optimal"], "dual": {}, "objective": []}'
    reply = CommandSolver(program(f"open(dst, 'wb').write({text.encode()!r})"))(**DATA)
    assert reply == {"theta": [[1]], "status": "optimal"}


def test_a_matlab_string_is_refused_with_the_remedy(tmp_path, monkeypatch):
    status = MatlabOpaque(np.zeros(1, dtype=[("s0", object)]))
    monkeypatch.setattr("scipy.io.matlab.loadmat", lambda path: {"theta": 1, "None": status})
    with pytest.raises(CandidateError, match="Write text as char"):
        CommandSolver(program("open(dst, 'w')"), "mat")(**DATA)


def test_an_infinite_bound_goes_as_valid_json():
    source = "h = json.load(open(src), parse_constant=int)['h']\n"
    source += "json.dump(h == [-1e999, 1e999], open(dst, 'w'))"
    assert CommandSolver(program(source))(h=np.array([-np.inf, np.inf])) is True


def test_words_reach_the_program_untouched_by_any_shell():
    words = [*program("json.dump(sys.argv[1:4], open(dst[2:], 'w'))"), "$HOME", "*", "a; b"]
    solver = CommandSolver(shlex.join(words) + " {input} -o{output}")
    assert solver(**DATA) == ["$HOME", "*", "a; b"]


@pytest.mark.parametrize(
    ("source", "kind", "finding"),
    [
        ("sys.exit('no licence')", CandidateError, "(?s)status 1.*no licence"),
        ("import ctypes; ctypes.string_at(0)", CandidateError, "SIGSEGV"),
        ("input()", CandidateError, "EOFError"),
        ("pass", CandidateError, "without writing"),
        ("open(dst, 'w').write('{')", CandidateError, "cannot be read"),
        ("open(dst, 'w').truncate(10**9)", CandidateError, "far more than an answer"),
        ("while True: print('x' * 99999)", CandidateError, "printed over"),
        ("open(src, 'a').write(' ')", ChangedInputError, "input file"),
    ],
)
def test_misbehaviour_is_a_finding(source, kind, finding):
    with pytest.raises(kind, match=finding):
        CommandSolver(program(source))(**DATA)


@linux
def test_a_daemon_neither_delays_the_answer_nor_survives_it(tmp_path):
    assert CommandSolver(program(DAEMON + "open(dst, 'w').write('1')"))(**DATA) == 1
    assert not survivors(tmp_path)


@linux
def test_a_hang_ends_with_all_its_processes(tmp_path):
    with pytest.raises(CandidateTimeoutError, match="no answer in 4 s"):
        CommandSolver(program(DAEMON + "time.sleep(600)"), timeout=4)(**DATA)
    assert not survivors(tmp_path)


@linux
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_nothing_survives_the_audit_itself(tmp_path, how):
    script = (
        "import signal, sys; from mossart_opt.audit.external import CommandSolver\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); CommandSolver(sys.argv[1:])()"
    )
    audit = subprocess.Popen(
        [sys.executable, "-c", script, *program(DAEMON + "time.sleep(600)")],
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    deadline = time.monotonic() + 60
    while not (tmp_path / "pids").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(survivors(tmp_path)) == 2
    audit.send_signal(getattr(signal, how))
    audit.wait(30)
    while survivors(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not survivors(tmp_path)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("", "empty"),
        ("no-such-solver", "Cannot run"),
        ("python 'open", "quotes"),
        ("python a.py | tee log", "without a shell"),
        (shlex.quote(sys.executable) + " {input}", "both"),
    ],
)
def test_a_bad_command_is_refused_before_it_runs(command, reason):
    with pytest.raises(InputError, match=reason):
        CommandSolver(command)
