import itertools

import numpy as np
import pytest

from mossart_opt import Formulation, InputError, solve
from mossart_opt.audit import Verdict, as_model, audit
from mossart_opt.audit.session import Session
from mossart_opt.audit.tally import tally
from mossart_opt.reference import objective_of

FAMILIES = [name for name in as_model(Formulation()).families if name != "long"]
QUICK = {"examples": 4, "families": ["typical"], "large": 50}


def drawn(**options):
    calls = []
    audit(lambda features, lam: calls.append(lam), checks=["runs"], **options)
    return calls


def test_every_family_is_tried_however_few_the_examples():
    stages = []
    report = audit(
        solve, examples=1, large=50, families=FAMILIES, callback=lambda *told: stages.append(told)
    )
    assert [record.family for record in report.records] == [*FAMILIES, "planted"]
    assert report.verdict == "pass"
    assert max(record.gap for record in report.records) <= 1e-4
    assert [done for done, _, _ in stages] == list(range(len(FAMILIES) + 2))


def test_the_seed_decides_the_instances_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"examples": 20, "families": ["typical", "ties"]}
    first = drawn(seed=1, **options)
    assert len(first) == 30
    assert first == drawn(seed=1, **options)
    assert len(set(first) & set(drawn(seed=2, **options))) < 3
    assert not list(tmp_path.iterdir())


def test_no_check_is_skipped_silently():
    report = audit(lambda f, lam: solve(f, lam).theta, skip=["large"], **QUICK | {"examples": 5})
    skipped = {check.name: check.note for check in report.checks if check.verdict == "skipped"}
    assert skipped == {
        "point": "No minimiser was provably unique.",
        "status": 'It reports no status, such as "optimal".',
        "objective": "It reports no objective.",
        "dual": "It reports no dual or bound.",
        "large": "Not selected.",
    }


def test_an_audit_in_which_nothing_applied_is_inconclusive():
    assert audit(lambda f, lam: None, checks=["status"], **QUICK).verdict == "inconclusive"


@pytest.mark.parametrize(("calls", "verdict"), [(5, "inconclusive"), (70, "pass")])
def test_a_time_limit_passes_only_once_every_family_was_tried(monkeypatch, calls, verdict):
    clock = itertools.count()
    monkeypatch.setattr(Session, "seconds", lambda self: next(clock))
    report = audit(
        solve, examples=100, families=FAMILIES, checks=["optimality"], time_limit=calls - 0.5
    )
    assert (len(report.records), report.verdict) == (calls, verdict)
    assert "time limit" in report.notes[-1]


@pytest.mark.parametrize(("unsure", "verdict"), [(5, "pass"), (6, "inconclusive")])
def test_a_check_bears_only_a_few_inconclusive_instances(unsure, verdict):
    findings = [(Verdict.INCONCLUSIVE, "")] * unsure + [(Verdict.PASS, "")] * (100 - unsure)
    assert tally("", "", findings, "").verdict == verdict


def test_a_failure_is_tiny_round_and_true():
    report = audit(lambda f, lam: solve(f, lam).theta.toarray().T, checks=["optimality"], **QUICK)
    (failure,) = report.failures
    features, lam = failure.instance.features, failure.instance.lam
    assert features.shape == (2, 1)
    assert all(float(f"{value:.1g}") == value for value in [*features.flat, lam])
    for point, value in [
        (failure.point, failure.objective),
        (failure.better_point, failure.better_objective),
    ]:
        assert objective_of(features, point["theta"], lam) == pytest.approx(value)
    assert failure.better_objective < 0.999 * failure.objective
    assert "Hint: Its answers are right once theta is transposed." in str(report)


@pytest.mark.parametrize(
    ("solver", "hint"),
    [
        (lambda f, lam: solve(f, lam / 2), "for lam / 2 in place of lam"),
        (lambda f, lam: solve(f, lam * len(f)), "for lam × the number of rows of features"),
        (lambda f, lam: solve(f, lam, Formulation(penalty="l11")), 'for penalty="l11"'),
        (lambda f, lam: np.ones((len(f), len(f))), None),
        # On typical data this looks like the number of rows, but it does not on the witness.
        (lambda f, lam: solve(f, lam * np.linalg.norm(f @ f.T, axis=1).max()), None),
    ],
)
def test_a_slip_of_convention_is_named(solver, hint):
    found = audit(solver, checks=["optimality"], fail_fast=True, **QUICK).failures[0].hint
    assert found is None if hint is None else hint in found


@pytest.mark.parametrize(
    "solver",
    [
        lambda phi, weight, counts: solve(phi, weight, sample_weight=counts),
        lambda phi, lam, tol=1e-4, *, sample_weight: solve(phi, lam, sample_weight=sample_weight),
        lambda sample_weight, lam, features: solve(features, lam, sample_weight=sample_weight),
        lambda *data: solve(*data[:2], sample_weight=data[2]),
        lambda **data: solve(**data),
    ],
)
def test_data_go_by_name_or_by_position(solver):
    assert audit(solver, weighted=True, checks=["optimality"], **QUICK).verdict == "pass"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solver": lambda features: None}, r"must take \(features, lam\)"),
        ({"solver": "solve"}, "must be a function"),
        ({"model": "l1+l13"}, "Unknown model"),
        ({"model": 3}, "Formulation, a Model or a name"),
        ({"model": "lasso", "weighted": True}, "weighted"),
        ({"checks": ["optimal"]}, "Unknown check 'optimal'"),
        ({"checks": []}, "No check"),
        ({"families": ["hard"]}, "Unknown family"),
        ({"examples": 0}, "examples"),
        ({"seed": -1}, "seed"),
        ({"tol": 1}, "passes anything"),
        ({"large": 10**12}, "memory"),
    ],
)
def test_bad_usage_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        audit(**{"solver": solve, **QUICK} | arguments)


@pytest.mark.parametrize(("check", "fault"), [("reference", 0.0), ("optimality", np.nan)])
def test_a_wrong_answer_that_no_selected_check_reports_prevents_a_pass(check, fault):
    calls = itertools.count()

    def wrong_once(features, lam):
        return solve(features, lam).theta.toarray() * (1.0 if next(calls) else fault)

    report = audit(wrong_once, checks=[check], families=["typical"], examples=21)
    assert (report.check(check).verdict, report.verdict) == ("pass", "inconclusive")
    assert "not selected would have failed 1 of" in report.notes[-1]
