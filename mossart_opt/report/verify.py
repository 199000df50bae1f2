"""The outcome of `verify`, as a document and as a record."""

from typing import TYPE_CHECKING, Any

from mossart_opt.audit import Verdict
from mossart_opt.problem import Indices
from mossart_opt.report.audit import add_failures, add_gap_plot, audit_record
from mossart_opt.report.certificate import (
    add_bounds,
    add_plots,
    add_run,
    describe_problem,
    solution_record,
)
from mossart_opt.report.document import Document, badge, count, number

if TYPE_CHECKING:
    from mossart_opt.verification import Verification


def verify_document(result: "Verification", name: str, rows: Indices | None = None) -> Document:
    """Return the verification for people. ``rows`` are the samples' rows in the data ``name``."""
    document = Document("MoSSaRT verification", verdict=result.verdict, summary=_summary(result))
    table = [
        [s.name, badge(s.verdict), s.evidence, number(s.seconds, ".1f")] for s in result.stages
    ]
    document.table(["Stage", "Verdict", "Evidence", "Seconds"], table)
    if (solution := result.solution) is not None:
        document.heading(f"The certificate for {name}")
        document.text(describe_problem(solution))
        add_bounds(document, solution, result.recheck)
        add_run(document, solution, rows)
        add_plots(document, solution, result.history)
    for report in result.audits:
        if any(record.gap is not None for record in report.records):
            add_gap_plot(document, report, f"Audit of {report.solver} on {report.model}")
        add_failures(document, report.failures)
    return document


def verify_record(result: "Verification", rows: Indices | None = None) -> dict[str, Any]:
    """Return the verification for programs."""
    return {
        "verdict": result.verdict,
        "summary": _summary(result),
        "stages": result.stages,
        "solution": result.solution and solution_record(result.solution, rows),
        "recheck": result.recheck,
        "audits": [audit_record(report) for report in result.audits],
    }


def _summary(result: "Verification") -> str:
    if result.verdict == Verdict.PASS:
        return f"All {count(len(result.stages), 'stage')} passed."
    names = [stage.name for stage in result.stages if stage.verdict == result.verdict]
    return f"{'Failed' if result.verdict == Verdict.FAIL else 'Undecided'}: {'; '.join(names)}."
