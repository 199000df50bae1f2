import json
import shlex
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/octave/barrier.m"
FEW = "--family", "typical,wide", "--examples", 4, "--large", 12
octave = pytest.mark.skipif(shutil.which("octave-cli") is None, reason="Octave is not installed")

SOLVERS = """
import os, time
from mossart_opt import Formulation, solve

def right(features, lam):
    return solve(features, lam)

def squared(features, lam):
    return solve(features, lam, Formulation("squared"))

def transposed(features, lam):
    return right(features, lam).theta.toarray().T

def aborts(features, lam):
    os.abort()

def hangs(features, lam):
    time.sleep(600)

def garbage(features, lam):
    return "[/red]<b>\\x1b[2J"
"""

OWN_MODEL = """
import numpy as np

def solver(target):
    return np.maximum(target, 0)

def problem(target):
    import cvxpy as cp
    x = cp.Variable(len(target), name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - target) + 1), [x >= 0])
"""

OWN_MODEL_FILE = """
import numpy as np
from hypothesis import strategies as st
from mossart_opt.audit import Model
from own_projection import problem

targets = st.lists(st.integers(-5, 5), min_size=1, max_size=4)
model = Model("projection", problem, targets.map(lambda t: {"target": np.array(t, float)}))
"""


@pytest.fixture(autouse=True)
def solvers(mossart):
    Path("solvers.py").write_text(SOLVERS)


def failed(record):
    return {failure["check"]: failure for failure in record["failures"]}


def test_a_right_solver_passes_for_its_own_formulation_only(mossart):
    outcome = mossart("audit", "solvers:squared", "--loss", "squared", *FEW, "--junit", "a.xml")
    assert outcome.status == 0, outcome.out
    suite = ElementTree.parse("a.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == ("0", "0")
    assert mossart("audit", "solvers:squared", *FEW, "--check", "runs,large").status == 1


def test_a_wrong_solver_is_shown_saved_and_replayed(mossart):
    files = "--json", "a.json", "--junit", "a.xml", "--report", "a.html"
    outcome = mossart("audit", "solvers.py:transposed", *FEW, *files, "--timeout", 99)
    assert outcome.status == 1
    assert "transposed." in outcome.out

    failure = failed(json.loads(Path("a.json").read_text()))["optimality"]
    assert failure["better_objective"] < failure["objective"]
    assert len(failure["instance"]["data"]["features"]) <= 6
    case = ElementTree.parse("a.xml").find(".//testcase[@name='optimality']/failure")
    assert "features =" in case.text
    assert Path("a.html").read_text(encoding="utf-8").count("<img") >= 2

    (line,) = {line for line in outcome.out.splitlines() if line.endswith(f"y {failure['path']}")}
    _, *again = shlex.split(line)
    assert "--timeout 99" in line
    assert mossart(*again).status == 1
    assert mossart("audit", "solvers.py:right", "--replay", failure["path"]).status == 0


@pytest.mark.parametrize(
    ("name", "check", "finding"),
    [
        ("aborts", "runs", "SIGABRT"),
        ("hangs", "runs", "no answer in 1 s"),
        ("garbage", "answer", "not an array"),
    ],
)
def test_misbehaviour_is_a_finding(mossart, monkeypatch, name, check, finding):
    monkeypatch.setattr("mossart_opt.audit.external.isolated.RESTART_BUDGET", 0)
    options = "--timeout", 1 if name == "hangs" else 60, "--no-cases", "--junit", "a.xml"
    outcome = mossart("audit", f"solvers.py:{name}", *FEW, *options, "--json", "-")
    assert outcome.status == 1
    assert finding in failed(outcome.record)[check]["message"]
    assert ElementTree.parse("a.xml").find(".//failure") is not None
    assert not Path(".mossart").exists()


def test_a_spent_budget_is_never_green(mossart):
    outcome = mossart("audit", "solvers.py:right", *FEW, "--time-limit", 1e-9, "--junit", "a.xml")
    assert outcome.status == 3
    assert ElementTree.parse("a.xml").find(".//error") is not None


def test_a_model_of_the_users_own(mossart):
    Path("own_projection.py").write_text(OWN_MODEL)
    Path("own_model.py").write_text(OWN_MODEL_FILE)
    options = "--model", "own_model.py:model", "--examples", 8
    assert mossart("audit", "own_projection.py:solver", *options).status == 0


def test_checks_and_families_are_listed(mossart):
    record = mossart("audit", "--list", "--model", "Lasso", "--json", "-").record
    assert "optimality" in record["checks"]
    assert "duplicates" in record["families"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "Name one solver"),
        ("solvers.py:right --command python", "Name one solver"),
        ("solvers.py:rihgt", "closest names are right"),
        ("os:getpid --family typical --large 12", "must take"),
        ("solvers.py:right --check optimal", "Unknown check"),
        ("solvers.py:right --model lasso --affine", "one or the other"),
        ("solvers.py:right --model ridge", "Unknown model"),
        ("solvers.py:right --junit solvers.py", "is an input"),
        ("solvers:right --json solvers.py", "is an input"),
        ("--command 'python solvers.py' --report solvers.py", "is an input"),
        ("solvers.py:right --replay data.npy", "not a saved counterexample"),
    ],
)
def test_bad_usage_is_no_finding(mossart, line, reason):
    outcome = mossart(
        "audit", *shlex.split(line.replace("python ", f"{shlex.quote(sys.executable)} "))
    )
    assert (outcome.status, reason in outcome.err) == (2, True), outcome.err
    assert Path("solvers.py").read_text() == SOLVERS


@octave
def test_the_octave_example_passes(mossart):
    command = shlex.join(["octave-cli", "--norc", str(EXAMPLE)])
    options = "--format", "mat", "--examples", 1, "--large", 20, "--json", "-"
    families = "--family", "typical,wide,one-sample,zero-samples,near-duplicates"
    outcome = mossart("audit", "--command", command, *options, *families)
    assert [c["name"] for c in outcome.record["checks"] if c["verdict"] != "pass"] == ["point"]


@octave
def test_the_octave_example_fails_with_a_slip_in_it(mossart):
    Path("slip.m").write_text(EXAMPLE.read_text().replace("dual = Y;", "dual = -Y;"))
    options = "--format", "mat", "--check", "dual", "--family", "one-sample", "--fail-fast"
    outcome = mossart("audit", "--command", "octave-cli --norc slip.m", *options, "--json", "-")
    assert failed(outcome.record).keys() == {"dual"}
