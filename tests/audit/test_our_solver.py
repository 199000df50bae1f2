"""The audit of every method on every formulation, and a slice of the false-alarm run."""

from functools import partial
from itertools import product

import pytest

from examples.zoo import right
from mossart_opt import Formulation
from mossart_opt.audit import as_model, audit
from mossart_opt.problem import LOSSES, PENALTIES

GRID = [Formulation(*parts) for parts in product(LOSSES, PENALTIES, (False, True))]
FAMILIES = [name for name in as_model(Formulation()).families if name != "long"]
METHODS = {"l12": ["reduced", "dense"], "l11": ["columnwise", "dense"], "l1inf": ["dense"]}
CASES = [(formulation, method) for formulation in GRID for method in METHODS[formulation.penalty]]


def _slice(place):
    """Return options that walk through the families, with and without weights."""
    families = [FAMILIES[(5 * place + 7 * k) % len(FAMILIES)] for k in range(5)]
    return {"families": families, "examples": 1, "seed": place, "weighted": place % 3 == 0}


@pytest.mark.parametrize("penalty", ["l12", "l11"])
def test_the_default_method_on_every_family(penalty):
    formulation = Formulation(penalty=penalty)
    report = audit(partial(right.ours, formulation=formulation), formulation, examples=52)
    assert report.verdict == "pass", report


@pytest.mark.parametrize(("formulation", "method"), CASES, ids=str)
def test_every_method_on_the_grid(formulation, method):
    solver = partial(right.ours, formulation=formulation, method=method)
    report = audit(solver, formulation, large=45, **_slice(CASES.index((formulation, method))))
    assert report.verdict == "pass", report


def test_cvxpy_at_a_tight_tolerance_raises_no_alarm():
    records = []
    for place, formulation in enumerate(GRID):
        solver = partial(right.conic, formulation=formulation)
        report = audit(solver, formulation, skip=["large"], **_slice(place))
        assert not report.failures, report
        records += report.records
    assert sum(record.verdict != "pass" for record in records) < 0.01 * len(records)
