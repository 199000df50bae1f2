"""The audit as a pytest test, with one case a check."""

from collections.abc import Callable
from functools import cache
from typing import Any

from mossart_opt.audit.candidate import Solver
from mossart_opt.audit.model import Model
from mossart_opt.audit.models.catalogue import as_model
from mossart_opt.audit.results import Report, Verdict
from mossart_opt.audit.runner import audit, check_names
from mossart_opt.problem import Formulation


def audit_tests(
    solver: Solver, model: Formulation | Model | str = Formulation(), **options: Any
) -> Callable[[str], None]:
    """Return a parametrised test: ``test_my_solver = audit_tests(my_solver, Formulation())``.

    The audit runs once, when the first case does, with the ``options`` of `audit`. An inconclusive
    check fails, as it proves nothing, and a skipped one says why. With ``known``, a check whose
    failures are all known is a strict xfail: it fails once one of them is fixed.
    """
    import pytest

    model = as_model(model, options.pop("weighted", False))

    @cache
    def run() -> Report:
        return audit(solver, model, **options)

    def test(check: str) -> None:
        report = run()
        result = report.check(check)
        if failures := [str(failure) for failure in report.failures if failure.check == check]:
            pytest.fail("\n\n".join(failures), pytrace=False)
        if result.verdict == Verdict.INCONCLUSIVE:
            message = f"Inconclusive on {result.inconclusive} instances. {result.note}"
            pytest.fail(message, pytrace=False)
        if report.verdict == Verdict.INCONCLUSIVE and not report.complete:
            pytest.fail(" ".join(["Inconclusive.", *report.notes]), pytrace=False)
        known = [entry for entry in report.known if entry.check == check]
        if fixed := [str(entry) for entry in known if entry.fixed]:
            message = "\n".join(["[XPASS(strict)]", *fixed, "Run with accept=True to record that."])
            pytest.fail(message, pytrace=False)
        if result.verdict == Verdict.KNOWN:
            pytest.xfail(" ".join(entry.reason or entry.message for entry in known))
        if result.verdict == Verdict.SKIPPED:
            pytest.skip(result.note)

    return pytest.mark.parametrize("check", list(check_names(model)))(test)
