"""Every claim gets its verdict, and the verdicts follow the code that they are about."""

import itertools
import pkgutil
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from mossart_opt import InputError, solve
from mossart_opt.compressed import Rip
from mossart_opt.features import FourierFeatures
from mossart_opt.problem import SparseTheta
from mossart_opt.proofs_numeric import claims, list_claims, meters, prove
from mossart_opt.proofs_numeric.expected import EXPECTED, FLAWS
from mossart_opt.report import to_html, to_json
from mossart_opt.report.claims import proof_document


@pytest.fixture(scope="module")
def proof():
    return prove(quick=True, seed=1)


@pytest.mark.parametrize(("position", "name"), list(enumerate(EXPECTED)), ids=list(EXPECTED))
def test_the_verdict_is_the_expected_one(proof, position, name):
    result = proof.results[position]
    assert (result.claim.id, result.verdict, result.reasons) == (name, EXPECTED[name], [])
    if result.verdict == "holds":
        assert result.trials > 1
        assert result.margin >= -1e-9
    else:
        assert result.evidence.repairs
        # Only a claim about chance or about growth may go without an exact counterexample.
        sampled = name in ("theorem1-union-bound", "runtime-scaling")
        assert sampled or result.counterexample.method in ("exact", "interval")
    checks = [*result.evidence.printed, *result.evidence.repairs, *result.evidence.controls]
    assert all(check.false_alarm for check in checks if check.method == "statistical")


def test_the_report_draws_every_plot(proof):
    page = to_html(proof_document(proof, proof.results))
    assert page.count("<img") == sum(len(result.evidence.plots) for result in proof.results) >= 9
    assert "evidence, not proof" in page
    assert '"3/5"' in to_json(proof.to_dict())


def test_the_modules_the_table_and_the_docs_list_the_same_claims():
    modules = {module.name.replace("_", "-") for module in pkgutil.iter_modules(claims.__path__)}
    assert modules == set(EXPECTED)
    page = (Path(__file__).parents[2] / "docs" / "claims.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z0-9-]+)` \|.*?\| (holds|slip|error) \|", page, re.MULTILINE)
    assert rows == [(name, flaw or "holds") for name, flaw in FLAWS.items()]


def test_slips_are_told_from_errors_and_the_authors_code_is_credited(proof):
    assert "20 “refuted” (8 slips of the pen and 12 errors that matter)" in proof.summary
    record = proof.to_dict()
    assert record["flaws"] == {"slip": 8, "error": 12}
    claims = {claim["id"]: claim for claim in record["claims"]}
    assert [claims[name]["flaw"] for name in ("lemma1", "eq8", "theorem1")] == [
        None,
        "slip",
        "error",
    ]
    table = to_html(proof_document(proof, []))
    for name in ("algorithm1", "inverse"):
        assert claims[name]["flaw"] == "slip" and claims[name]["released_code"] in table


def test_a_result_depends_on_the_seed_and_on_no_other_claim(proof):
    alone, other = (prove("svm-eq11", quick=True, seed=seed).results[0] for seed in (1, 2))
    among = proof.results[list(EXPECTED).index("svm-eq11")]
    assert alone.to_dict() == among.to_dict() != other.to_dict()


def test_one_trial_is_enough_for_every_control():
    assert prove(set(EXPECTED) - {"runtime-scaling"}, trials=1, quick=True).outcome == "pass"


def test_a_biased_feature_map_refutes_lemma_1(monkeypatch):
    draw = FourierFeatures._draw

    def biased(self, rows, generator):
        draw(self, rows, generator)
        self.phases_ *= 0.75

    monkeypatch.setattr(FourierFeatures, "_draw", biased)
    proof = prove("lemma1")
    assert (proof.results[0].verdict, proof.outcome) == ("refuted", "fail")


def test_an_understated_rip_constant_is_noticed(monkeypatch):
    monkeypatch.setattr(Rip, "squared", property(lambda self: (self.highest - 1) / 2))
    results = prove(["svm-lemma41-squared", "svm-eq10", "svm-eq11"], quick=True).results
    assert [result.verdict for result in results] == ["inconclusive", "refuted", "inconclusive"]


def test_an_uncertified_solve_decides_nothing(monkeypatch):
    def identity(features, *arguments, **keywords):
        solution = solve(features, *arguments, **keywords)
        return replace(solution, theta=SparseTheta(csr_array(np.eye(len(features)))))

    monkeypatch.setattr("mossart_opt.proofs_numeric.optima.solve", identity)
    proof = prove("theorem2-l11", quick=True)
    assert proof.outcome == "inconclusive"
    assert "not certified" in proof.results[0].reasons[0]


@pytest.mark.parametrize(("repeats", "verdict"), [((1, 1), "refuted"), ((1, 2), "inconclusive")])
def test_the_clock_decides_only_when_it_is_steady(monkeypatch, repeats, verdict):
    def cost(job):  # n² for Algorithm 1 and n for the reduced method, without solving
        n = job.args[0]
        return n**2 if "dense" in next(settings) else n

    def watched(features, lam, form, **keywords):
        nonlocal settings
        settings = itertools.repeat(keywords.values())
        return solve(features[:16], 1.0, form, **keywords)

    settings, noise = None, itertools.cycle(repeats)
    monkeypatch.setattr("mossart_opt.proofs_numeric.claims.runtime_scaling.solve", watched)
    monkeypatch.setattr(meters, "count_work", lambda job: job() or cost(job))
    monkeypatch.setattr(meters, "peak_memory", cost)
    monkeypatch.setattr(meters, "seconds", lambda job: cost(job) * next(noise))
    assert prove("runtime-scaling", quick=True, clock=True).results[0].verdict == verdict


def test_ids_are_forgiving_and_mistakes_are_named():
    assert [claim.id for claim in list_claims(["Lemma1 ", "lemma1", "eq8"])] == ["lemma1", "eq8"]
    with pytest.raises(InputError, match="theorem2-l11 or theorem2-l12"):
        prove("theorem2")
    with pytest.raises(InputError, match="trials"):
        prove(trials=0)
