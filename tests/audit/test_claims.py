"""Statuses, multipliers and certificates, on the model lp."""

import numpy as np
import pytest
from hypothesis import strategies as st

from mossart_opt.audit import Model, audit, model_named
from mossart_opt.reference import bound_optimum, programs

OUTCOMES = {
    "examples": 12,
    "families": ["typical", "degenerate", "infeasible", "unbounded"],
    "skip": ["large"],
}


def right(q, G, h, A, b):
    """Answer with everything that can be checked."""
    G, h = (np.zeros((0, len(q))), np.zeros(0)) if G is None else (G, h)
    A, b = (np.zeros((0, len(q))), np.zeros(0)) if A is None else (A, b)
    proof = bound_optimum(programs.lp(q, G, h, A, b))
    if proof.status == "unbounded":
        box = np.vstack([G, np.eye(len(q)), -np.eye(len(q))]), np.r_[0 * h, np.ones(2 * len(q))]
        (ray,) = bound_optimum(programs.lp(q, *box, A, 0 * b)).point.values()
        return {"status": "DualInfeasible", "ray": ray}
    (x,) = proof.point.values() if proof.point else [None]
    return {"status": proof.status, "x": x, "dual": proof.multipliers}


def changed(when, **changes):
    def solver(q, G, h, A, b):
        reply = right(q, G, h, A, b)
        if reply["status"] != when:
            return reply
        return reply | {name: change(reply.get(name), q) for name, change in changes.items()}

    return solver


def test_true_statuses_multipliers_and_certificates_pass():
    report = audit(right, "lp", **OUTCOMES)
    assert {record.verdict for record in report.records} == {"pass"}, report
    assert report.check("dual").passed < report.check("status").passed == len(report.records)


def negated(parts, q):
    return parts and [-part for part in parts]


@pytest.mark.parametrize(
    ("solver", "check", "message"),
    [
        (changed("optimal", status=lambda *_: "infeasible"), "status", "has an optimum"),
        (changed("infeasible", status=lambda *_: "unbounded"), "status", "is infeasible"),
        (changed("DualInfeasible", status=lambda *_: "infeasible"), "status", "is unbounded"),
        (
            changed("infeasible", status=lambda *_: "optimal", x=lambda _, q: 0 * q),
            "status",
            "infeasible",
        ),
        (
            changed("infeasible", status=lambda *_: None, x=lambda _, q: 0 * q),
            "feasibility",
            "infeasible",
        ),
        (changed("infeasible", dual=negated), "status", "do not prove"),
        (changed("DualInfeasible", ray=lambda ray, q: -ray), "status", "ray"),
        (changed("optimal", dual=negated), "dual", "sign"),
        (
            changed("optimal", dual=lambda parts, q: [0 * part - 7 for part in parts]),
            "dual",
            "sign",
        ),
        (changed("optimal", dual=lambda parts, q: np.ones(99)), "dual", "size 99"),
    ],
)
def test_a_false_claim_fails(solver, check, message):
    report = audit(solver, "lp", checks=[check], fail_fast=True, **OUTCOMES)
    assert message in report.failures[0].message


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ({"status": "unbounded"}, "pass"),
        ({"status": "unbounded", "x": [np.nan]}, "pass"),
        (None, "pass"),
        ({"status": "optimal", "x": [-5.0]}, "fail"),
        ([-5.0], "fail"),
    ],
)
def test_an_lp_with_no_optimum(reply, verdict):
    data = {"q": [1.0], "G": [[1.0]], "h": [0.0], "A": np.zeros((0, 1)), "b": []}
    report = audit(lambda **_: reply, Model("own", programs.lp, st.just(data)))
    assert report.verdict == verdict
    assert all(failure.better_objective < -5 for failure in report.failures)


def test_absent_constraints_go_as_none():
    seen = set()
    audit(
        lambda P, q, G, h, A, b: seen.add((G is None, h is None)),
        "qp",
        checks=["runs"],
        examples=60,
    )
    assert seen == {(True, True), (False, False)}
    assert list(model_named("qp").example) == ["P", "q", "G", "h", "A", "b"]
