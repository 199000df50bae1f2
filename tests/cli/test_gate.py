"""The example repository, from its first red run to its first fix."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "gate"
KNOWN = Path("known-failures.toml")
FIX = "np.unique(point)", "np.sort(point)"
#: It needs equal entries too, but at the low end, where the first bug does no harm.
SECOND_BUG = (
    "    return np.maximum(point - cuts.max(), 0)",
    "    tied_last = len(point) > 2 and (point == point.min()).sum() > 1\n"
    "    return np.maximum(point - cuts.max(), 0) * (0.5 if tied_last else 1)",
)


@pytest.fixture
def repository(mossart):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    return lambda *words: mossart("audit", "--json", "-", *words)


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def test_red_accepted_green_red_again_and_fixed(repository):
    edit("pyproject.toml", "known =", "# known =")
    red = repository()
    assert (red.status, red.record["failures"][0]["check"]) == (1, "feasibility")
    edit("pyproject.toml", "# known =", "known =")

    assert repository("--accept").status == 0
    edit(KNOWN, 'reason = ""', 'reason = "Ties | *are* counted once."')
    assert len(KNOWN.read_text(encoding="utf-8").splitlines()) < 40

    green = repository("--junit", "a.xml", "--markdown", "a.md", "--jobs", 2)
    assert (green.status, green.record["failures"]) == (0, [])
    xfails = ElementTree.parse("a.xml").findall(".//skipped[@type='pytest.xfail']")
    assert any("counted once" in xfail.text for xfail in xfails)
    assert r"Ties \| \*are\* counted" in Path("a.md").read_text(encoding="utf-8")

    edit("simplex.py", *SECOND_BUG)
    again = repository()
    assert (again.status, again.record["failures"][0]["check"]) == (1, "feasibility")
    assert again.err.index("Counterexample") < again.err.index("Known failures")
    known, new = (
        {
            trait
            for record in again.record["records"]
            if record["verdict"] == verdict
            for trait in record["traits"]
        }
        for verdict in ("known", "fail")
    )
    assert known & new

    edit("simplex.py", *reversed(SECOND_BUG))
    edit("simplex.py", *FIX)
    fixed = repository()
    assert fixed.status == 0
    assert "Fixed: feasibility" in fixed.err


def test_jobs_give_the_same_verdicts(repository):
    Path("pyproject.toml").unlink()
    words = (
        "simplex.py:project",
        "--model",
        "project-simplex",
        "--examples",
        1,
        "--large",
        10,
        "--no-cases",
    )
    one, three = repository(*words).record, repository(*words, "--jobs", 3).record
    assert (one["records"], one["failures"]) == (three["records"], three["failures"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("tolerance = 1", "no setting of audit"),
        ("accept = true", "no setting of audit"),
        ("tol = 2", "between 0 and 1"),
        ("tol = [1, 2]", "one value"),
        ("tol =", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_refused(repository, line, reason):
    edit("pyproject.toml", "large = 25", line)
    outcome = repository()
    assert (outcome.status, reason in outcome.err) == (2, True), outcome.err


def test_what_is_typed_wins_over_a_setting(repository):
    assert repository("--list", "--model", "lasso").record["model"] == "lasso"
    assert "Cannot run the program" in repository("--command", "no-such-program").err
