import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mossart_opt.audit import audit
from mossart_opt.problem import ConvergenceWarning, InputError
from mossart_opt.selection.baselines import solve_ds3

POINTS = np.random.default_rng(0).random((200, 2))
COSTS = cdist(POINTS, POINTS)


def solver_for(penalty, lam_factor=1.0):
    def solver(costs, lam):
        answer = solve_ds3(costs, lam * lam_factor, penalty=penalty, tol=1e-6)
        return {**vars(answer), "shares": answer.shares.toarray()}

    return solver


@pytest.mark.parametrize(("name", "penalty"), [("ds3", "l1inf"), ("ds3-l12", "l12")])
def test_the_solver_passes_the_audit(name, penalty):
    report = audit(solver_for(penalty), name, examples=40, tol=1e-5, large=25, cover=None)
    assert report.verdict == "pass", str(report)


@pytest.mark.parametrize("wrong", [solver_for("l12"), solver_for("l1inf", 2.0)])
def test_the_audit_catches_another_penalty_or_lam(wrong):
    report = audit(wrong, "ds3", examples=20, large=25, checks=["optimality"], fail_fast=True)
    assert report.verdict == "fail"


@pytest.mark.parametrize(("penalty", "p", "q"), [("l1inf", np.inf, 1), ("l12", 2, 2)])
@pytest.mark.parametrize("lam", [1e-3, 0.3, 3.0, 1e4])
def test_the_certificate_holds_where_most_entries_are_screened_out(penalty, p, q, lam):
    answer = solve_ds3(COSTS, lam, penalty=penalty)
    shares = answer.shares.toarray()
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=0), 1)
    objective = np.vdot(COSTS, shares) + lam * np.linalg.norm(shares, p, axis=1).sum()
    assert np.linalg.norm(np.maximum(answer.dual - COSTS, 0), q, axis=1).max() <= lam * (1 + 1e-9)
    assert (answer.objective, answer.lower_bound) == pytest.approx((objective, answer.dual.sum()))
    assert answer.status == "optimal"
    assert answer.gap <= 1e-4


def test_an_unfinished_solve_warns_and_is_still_feasible():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        answer = solve_ds3(COSTS, 1.0, max_iter=1)
    assert (answer.status, answer.iterations) == ("iteration_limit", 1)
    np.testing.assert_allclose(answer.shares.sum(axis=0), 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": -COSTS}, "below 0"),
        ({"costs": [[np.nan]]}, "nan"),
        ({"lam": 0}, "lam"),
        ({"penalty": "l11"}, "Unknown penalty"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        solve_ds3(**{"costs": COSTS, "lam": 1.0} | change)


@pytest.mark.parametrize(("penalty", "opening"), [("l1inf", 1), ("l12", 3**0.5)])
@pytest.mark.parametrize("sources", [75, 3000])
def test_many_equal_sources_for_few_targets(penalty, opening, sources):
    answer = solve_ds3(np.r_[np.ones((3, 3)), np.zeros((sources, 3))], 0.2, penalty=penalty)
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(0.2 * opening, rel=1e-4))
    np.testing.assert_allclose(answer.shares.sum(axis=0), 1)
