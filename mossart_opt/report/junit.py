"""An audit as JUnit XML, which CI systems show as one test a check."""

from itertools import groupby
from xml.etree import ElementTree

from mossart_opt.audit.results import Report, Verdict
from mossart_opt.report.audit import summarise
from mossart_opt.report.document import printable

# JUnit has no "inconclusive". As an error it stays apart from a failure, and is never green.
_TAGS = {
    Verdict.FAIL: "failure",
    Verdict.INCONCLUSIVE: "error",
    Verdict.SKIPPED: "skipped",
    Verdict.KNOWN: "skipped",
}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(report: Report) -> str:
    """Return one test suite, which is green exactly when the audit passed."""
    root = ElementTree.Element("testsuites")
    suite = _add(root, "testsuite", name=report.solver, time=f"{report.seconds:.3f}")
    properties = _add(suite, "properties")
    for name in ("model", "seed", "tol"):
        _add(properties, "property", name=name, value=str(getattr(report, name)))

    details = {
        check: "\n\n".join(map(str, failures))
        for check, failures in groupby(report.failures, lambda failure: failure.check)
    }
    cases = [(check.name, check.verdict, check.note) for check in report.checks]
    # Each known failure is a case of its own, so that it shows beside a new one of the same check.
    for place, known in enumerate(report.known, 1):
        state = Verdict.PASS if known.fixed else Verdict.KNOWN
        cases.append(
            (f"{known.check} ({'fixed' if known.fixed else 'known'} {place})", state, str(known))
        )
    if report.verdict == Verdict.INCONCLUSIVE and all(v != report.verdict for _, v, _ in cases):
        cases.append(("complete", report.verdict, summarise(report)))
    for name, verdict, note in cases:
        case = _add(suite, "testcase", classname=f"mossart.audit.{report.model}", name=name)
        if verdict in _TAGS:
            outcome = _add(
                case, _TAGS[verdict], details.get(name, note), message=note.partition("\n")[0]
            )
            if verdict == Verdict.KNOWN:
                outcome.set("type", "pytest.xfail")
    _add(
        suite,
        "system-out",
        "\n".join([*report.notes, *report.gaps_in_coverage, *map(str, report.known)]),
    )

    suite.set("tests", str(len(cases)))
    for attribute, tag in _COUNTS.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **attributes: str
) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {k: printable(v) for k, v in attributes.items()})
    element.text = printable(text)
    return element
