"""One seed for each wrong solver. `benchmarks/audit_zoo.py` runs ten."""

import pytest

from examples.zoo.paper import algorithm_1
from examples.zoo.wrong import ZOO, correct
from mossart_opt.audit import as_model, audit
from mossart_opt.audit.candidate import FunctionSolver
from mossart_opt.audit.failures import explaining
from mossart_opt.audit.judging.checks import soundness
from mossart_opt.audit.judging.trial import Setup, Trial


@pytest.mark.parametrize("name", ZOO)
def test_a_wrong_solver_is_caught_with_a_small_witness(name, monkeypatch):
    monkeypatch.setattr(
        explaining, "find_hint", lambda trials, witness: None
    )  # slow, and tested apart
    monkeypatch.setattr(explaining, "_HINT_TRIALS", 1)
    solver, formulation = ZOO[name]
    report = audit(solver, formulation, seed=list(ZOO).index(name) % 10, fail_fast=True)
    assert report.verdict == "fail"

    # The bug is what was caught: without it, the same code solves the witness.
    def repaired(features, lam):
        paper = getattr(solver, "func", None) is algorithm_1
        return algorithm_1(features, lam) if paper else correct(features, lam, formulation)

    for failure in report.failures:
        assert len(failure.instance.features) <= 6
        setup = Setup(FunctionSolver(repaired), as_model(formulation), 1e-3, 1e-6)
        assert soundness(Trial(setup, failure.instance)).verdict == "pass"
