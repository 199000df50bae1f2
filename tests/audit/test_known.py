"""Known failures from Python and pytest. tests/cli/test_gate.py tells the whole story."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from examples.zoo.exact import prox_l1
from mossart_opt import InputError
from mossart_opt.audit import audit, audit_tests

SAMPLE = Path(__file__).parent / "samples" / "known-v1.toml"
OPTIONS = {
    "model": "prox-l1",
    "examples": 12,
    "families": ["typical"],
    "checks": ["runs", "optimality"],
}


def off_when_odd(factor=1.2):
    return lambda point, lam: prox_l1(point, lam * (factor if len(point) % 2 else 1))


@pytest.fixture
def known(tmp_path):
    return Path(shutil.copy(SAMPLE, tmp_path / "known.toml"))


def test_the_committed_sample_holds_and_is_written_again_as_it_is(known):
    report = audit(off_when_odd(), known=known, **OPTIONS)
    assert (report.verdict, report.check("optimality").verdict, report.failures) == (
        "pass",
        "known",
        (),
    )
    assert report.known[0].reason == "Odd lengths take the old path."
    audit(off_when_odd(), known=known, accept=True, **OPTIONS)
    assert known.read_text(encoding="utf-8") == SAMPLE.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("solver", "check"),
    [
        (lambda point, lam: prox_l1(point, 1.2 * lam), "optimality"),  # on further instances
        (off_when_odd(3), "optimality"),  # much worse on the same ones
        (lambda point, lam: prox_l1(point, lam) * (1 // (1 - len(point) % 2)), "runs"),
    ],
)
def test_a_new_failure_still_fails(known, solver, check):
    report = audit(solver, known=known, **OPTIONS)
    assert (report.verdict, [failure.check for failure in report.failures]) == ("fail", [check])


def test_a_fixed_failure_is_reported_and_dropped_on_accepting(known):
    report = audit(prox_l1, known=known, **OPTIONS)
    assert (report.verdict, report.known[0].fixed) == ("pass", True)
    assert audit(prox_l1, known=known, accept=True, **OPTIONS).known == ()
    assert audit(off_when_odd(), known=known, **OPTIONS).verdict == "fail"


def test_on_other_instances_no_failure_is_excused(known):
    assert audit(prox_l1, known=known, seed=5, **OPTIONS).verdict == "pass"
    report = audit(off_when_odd(), known=known, seed=5, **OPTIONS)
    assert (report.verdict, "other instances" in str(report.notes)) == ("inconclusive", True)


def test_leaving_a_check_out_keeps_the_gate_exact(known):
    options = OPTIONS | {"checks": ["optimality"], "known": known}
    assert audit(off_when_odd(), **options).verdict == "pass"
    assert audit(lambda point, lam: 2 * prox_l1(point, lam), **options).verdict == "fail"


def test_accepting_on_other_instances_loses_no_entry(known):
    with pytest.raises(InputError, match="never try the known failure"):
        audit(prox_l1, known=known, accept=True, seed=5, **OPTIONS)
    assert known.read_bytes() == SAMPLE.read_bytes()


def test_pytest_gets_a_strict_xfail(known):
    with pytest.raises(pytest.xfail.Exception, match="old path"):
        audit_tests(off_when_odd(), known=known, **OPTIONS)("optimality")
    with pytest.raises(pytest.fail.Exception, match="XPASS"):
        audit_tests(prox_l1, known=known, **OPTIONS)("optimality")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "newer release"),
        ("suite = 1", "suite = 99", "newer release"),
        ("prox-l1", "lasso", "is about lasso"),
        ("mossart-known", "other", "not a file of known"),
        ("[[failure]]", "<<<<<<< HEAD", "cannot be read"),
        ("reason =", "why =", "cannot be read"),
    ],
)
@pytest.mark.parametrize("accept", [False, True])
def test_another_file_is_refused_and_left_alone(known, old, new, message, accept):
    known.write_text(text := known.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        audit(prox_l1, known=known, accept=accept, **OPTIONS)
    assert known.read_text(encoding="utf-8") == text


def test_half_an_audit_is_not_accepted(tmp_path):
    with pytest.raises(InputError, match="Nothing was accepted"):
        audit(np.sign, known=tmp_path / "k.toml", accept=True, time_limit=1e-9, **OPTIONS)
    with pytest.raises(InputError, match="--accept"):
        audit(prox_l1, known=tmp_path / "k.toml", **OPTIONS)
