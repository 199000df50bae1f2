from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from mossart_opt import solve
from mossart_opt.reference import solve_reference

QUICK = "--n-features", 6, "--json", "-"


def verdicts(outcome):
    return [stage["verdict"] for stage in outcome.record["stages"]]


@pytest.fixture
def claims(monkeypatch):
    """The claims have tests of their own, so a stand-in answers for them."""
    proof = SimpleNamespace(outcome="pass", summary="as expected")
    monkeypatch.setattr("mossart_opt.proofs_numeric.prove", lambda **_: proof)
    return proof


def test_the_default_run_covers_both_penalties_the_claims_and_the_digits(mossart, claims):
    claims.outcome = "fail"
    outcome = mossart("verify", "--examples", 1, "--report", "page.html", *QUICK)
    failures = [stage["name"] for stage in outcome.record["stages"] if stage["verdict"] != "pass"]
    assert (outcome.status, failures) == (1, ["The papers' claims"])
    assert {"l1+l12", "l1+l11"} <= {report["model"] for report in outcome.record["audits"]}
    assert outcome.record["solution"]["n_samples"] == 1797
    assert outcome.record["recheck"]["gap"] <= 1e-4
    assert Path("page.html").read_text(encoding="utf-8").count("<img") >= 3


@pytest.mark.parametrize("options", ["", "--features none --loss squared --penalty l11"])
def test_data_is_certified_and_compared_with_cvxpy(mossart, options):
    outcome = mossart("verify", "data.npy", *options.split(), *QUICK)
    assert (outcome.status, verdicts(outcome)) == (0, ["pass"] * 4)


def test_a_piece_with_false_maps_fails_before_any_certificate(mossart):
    Path("wrong.py").write_text(
        "from tests.solver.columns import Pinball\n"
        "class Wrong(Pinball):\n"
        "    def conjugate_prox(self, point, step): return point.clip(-0.8, 0.8)\n"
    )
    outcome = mossart("verify", "data.npy", "--loss", "wrong.py:Wrong", *QUICK)
    assert (outcome.status, verdicts(outcome), outcome.record["solution"]) == (1, ["fail"], None)


def test_a_solver_that_flatters_its_objective_fails_every_stage(mossart, monkeypatch):
    def flattering(*arguments, **options):
        solution = solve(*arguments, **options)
        return replace(solution, objective=0.99 * solution.objective)

    monkeypatch.setattr("mossart_opt.verification.solve", flattering)
    outcome = mossart("verify", "data.npy", *QUICK)
    assert (outcome.status, verdicts(outcome)) == (1, ["fail"] * 4)


@pytest.mark.parametrize(
    ("factors", "status", "verdict"), [((0.9, 0.9), 1, "fail"), ((1, 0.9), 3, "inconclusive")]
)
def test_the_comparison_heeds_cvxpy(mossart, monkeypatch, factors, status, verdict):
    def shifted(*arguments):
        bounds = solve_reference(*arguments)
        objective, lower_bound = factors[0] * bounds.objective, factors[1] * bounds.lower_bound
        return replace(bounds, objective=objective, lower_bound=lower_bound)

    monkeypatch.setattr("mossart_opt.verification.solve_reference", shifted)
    outcome = mossart("verify", "data.npy", *QUICK)
    assert (outcome.status, verdicts(outcome)) == (status, ["pass"] + [verdict] * 3)
