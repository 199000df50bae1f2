import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

SOLVERS = """
import json, sys

def right(point, lam):
    return [x - max(-lam, min(lam, x)) for x in point]

def hungry(point, lam):
    return (point[:, None] - point)[0] * 0 + point - point.clip(-lam, lam)

def liar(point, lam):
    return {"x": right(point, lam * (1 + (len(point) > 20))), "status": "optimal"}

if __name__ == "__main__":
    json.dump(right(**json.load(open(sys.argv[1]))), open(sys.argv[2], "w"))
"""
SMALL = "--model", "prox-l1", "--largest", 400, "--draws", 1, "--repeats", 3


@pytest.fixture(autouse=True)
def _solvers(mossart):
    Path("prox.py").write_text(SOLVERS)


def test_solvers_in_any_language_side_by_side(mossart):
    solvers = (
        "prox.py:right",
        "prox.py:hungry",
        "prox.py:liar",
        "--command",
        shlex.join([sys.executable, "prox.py"]),
    )
    outcome = mossart(
        "bench",
        *solvers,
        *SMALL,
        "--json",
        "-",
        "--report",
        "a.html",
        "--markdown",
        "a.md",
        "--max-slowdown",
        1e9,
    )
    right, hungry, liar, command = outcome.record["solvers"]
    assert [one["solved"] for one in (right, hungry, command)] == [1, 1, 1]
    assert (liar["solved"], liar["false_statuses"]) == (3 / 9, 6)
    assert hungry["memory"]["slope"] > 1.5 > right["memory"]["slope"]
    assert command["startup"] > 0
    assert (outcome.status, "It fails 6 instances" in outcome.record["summary"]) == (1, True)
    assert Path("a.html").read_text(encoding="utf-8").count("<img") == 2
    assert "Performance profile" in Path("a.md").read_text(encoding="utf-8")


def test_a_users_own_instances(mossart):
    np.savez("mine.npz", point=[1.0, -3.0], lam=2.0)
    outcome = mossart(
        "bench", "prox.py:right", "--model", "prox-l1", "--instances", "mine.npz", "--json", "-"
    )
    assert (outcome.status, outcome.record["solvers"][0]["solved"]) == (0, 1)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "Name a solver"),
        ("prox.py:right --max-slowdown 2", "a second one"),
        ("prox.py:right --grow k", "Unknown axis"),
        ("prox.py:right --size n", "as in r=50"),
        ("prox.py:right --largest 10000000000000", "memory"),
        ("prox.py:right --json prox.py", "is an input"),
    ],
)
def test_bad_usage_is_refused(mossart, line, reason):
    outcome = mossart("bench", *line.split(), "--model", "prox-l1")
    assert (outcome.status, reason in outcome.err) == (2, True), outcome.err
