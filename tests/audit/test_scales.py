"""Huge bounds, offsets and limits neither hide a wrong answer nor convict a right one."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import strategies as st

from mossart_opt import InputError
from mossart_opt.audit import Model, audit, model_named
from mossart_opt.audit.answers import claim_of

LP = model_named("lp").problem


def verdict(problem, reply, **data):
    model = Model("one", problem, st.just(data))
    checks = ["feasibility", "optimality", "status"]
    return audit(lambda **_: reply, model, examples=1, checks=checks).verdict


@pytest.mark.parametrize("big", [1e3, 1e12, 1e20])
@pytest.mark.parametrize(
    ("x", "expected"), [([1, 0], "pass"), ([0, 1], "fail"), ([2, -1], "fail"), ([0, 0], "fail")]
)
def test_a_slack_bound_hides_nothing(big, x, expected):
    G, h = np.r_[-np.eye(2), np.eye(2)], np.array([0, 0, big, big])
    data = {"q": np.array([1.0, 2]), "G": G, "h": h, "A": np.ones((1, 2)), "b": np.ones(1)}
    assert verdict(LP, np.array(x, dtype=float), **data) == expected


@pytest.mark.parametrize(("slope", "expected"), [(1, "pass"), (0, "fail")])
def test_an_offset_hides_nothing(slope, expected):
    def line(t, y):
        a, b = cp.Variable(name="a"), cp.Variable(name="b")
        return cp.Problem(cp.Minimize(cp.sum_squares(a * t + b - y)))

    t = np.arange(-2.0, 3)
    assert verdict(line, {"a": slope, "b": 1e6 + 0.4}, t=t, y=1e6 + t + abs(t) % 2) == expected


def test_zero_times_log_zero_is_zero():
    def likelihood(counts):
        x = cp.Variable(len(counts))
        return cp.Problem(cp.Maximize(counts @ cp.log(x)), [cp.sum(x) == 1])

    counts = np.array([1.0, 3, 0])
    assert verdict(likelihood, counts / 4, counts=counts) == "pass"
    assert verdict(likelihood, np.array([1.0, 0, 0]), counts=counts) == "fail"


@pytest.mark.parametrize(("dual", "expected"), [([1, 1, 0], "pass"), ([0, 0, 1], "fail")])
def test_a_constraint_that_is_met_far_away_proves_no_infeasibility(dual, expected):
    G, h = np.array([[1.0, 0], [-1, 0], [0, 1]]), np.array([0.0, -1, -1000])
    reply = {"status": "infeasible", "dual": [dual]}
    assert verdict(LP, reply, q=np.ones(2), G=G, h=h, A=np.zeros((0, 2)), b=h[:0]) == expected


@pytest.mark.parametrize(
    ("claim", "statuses"),
    [
        ("optimal", ["SolverStatus.Solved", "HighsModelStatus.kOptimal", "Solve_Succeeded", True]),
        ("unfinished", ["AlmostSolved", "optimal_inaccurate", "not converged", "unsolved", False]),
        ("unbounded", ["DualInfeasible", "unbounded_inaccurate"]),
        ("unread", [0, 1]),
    ],
)
def test_the_statuses_of_real_solvers_are_read(claim, statuses):
    assert {claim_of({"status": status}) for status in statuses} == {claim}


def test_a_model_that_is_never_feasible_passes_nobody():
    def typo(c):
        x = cp.Variable(len(c))
        return cp.Problem(cp.Minimize(c @ x), [x >= 0, cp.sum(x) <= -1])

    report = audit(abs, Model("typo", typo, axes={"c": "n"}), examples=5, families=["typical"])
    assert (report.verdict, "were infeasible" in str(report.notes)) == ("inconclusive", True)


@pytest.mark.parametrize("slip", [{"sparse": ["Z"]}, {"optional": "k"}, {"outcomes": ["empty"]}])
def test_a_name_that_the_model_lacks_is_refused(slip):
    with pytest.raises(InputError, match="Unknown"):
        Model("one", lambda c: None, axes={"c": "n"}, **slip)
