"""The report of ``mossart prove``."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mossart_opt.report.document import Cell, Document, Tone, badge, number

if TYPE_CHECKING:
    from mossart_opt.proofs_numeric import Check, Proof, Result
    from mossart_opt.proofs_numeric.claim import Claim

TITLE = "The papers' claims, checked"
_MARGINS = (
    "A margin is the worst trial's (bound − value) ÷ the larger of the two: negative where a "
    "statement fails, 0 where it is tight, and near 1 where there is much room. "
    "An identity's bound is its tolerance."
)
_FLAWS = (
    "A refuted claim is a slip of the pen if the paper or its authors' code shows what was meant, "
    "and no result changes with that. Otherwise it is an error that matters."
)
#: Each role, with the verdict that its checks need.
_ROLES = {
    "premises": ("premise", "holds"),
    "printed": ("claim", None),
    "repairs": ("repair", "holds"),
    "controls": ("control", "refuted"),
    "remarks": ("remark", None),
}


def list_document(claims: Sequence["Claim"]) -> Document:
    """Return each claim's id, source and statement."""
    document = Document("The papers' claims")
    for paper in dict.fromkeys(claim.paper for claim in claims):
        rows = [(c.id, c.source, c.statement) for c in claims if c.paper == paper]
        document.heading(paper).table(["id", "where", "statement"], rows)
    return document


def proof_document(proof: "Proof", explained: Iterable["Result"]) -> Document:
    """Return a table of all verdicts, and a section on each result in ``explained``."""
    document = Document(TITLE, f"Seed {proof.seed}. {proof.caveat}", proof.outcome, proof.summary)
    for paper in dict.fromkeys(result.claim.paper for result in proof.results):
        rows = [_row(result) for result in proof.results if result.claim.paper == paper]
        document.heading(paper).table(["id", "statement", "verdict", "evidence", "margin"], rows)
    for claim in (result.claim for result in proof.results if result.claim.released_code):
        document.note(f"The authors' released code, on {claim.id}: {claim.released_code}")
    if any(proof.flaws.values()):
        document.note(_FLAWS)
    document.note(_MARGINS)
    for result in explained:
        _explain(document, result)
    return document


def _row(result: "Result") -> tuple[object, ...]:
    found, claim = result.counterexample, result.claim
    evidence = found.method if found else f"{result.trials:,}\N{NO-BREAK SPACE}trials"
    margin = _margin(None if found else result.margin)
    return claim.id, claim.statement, _verdict(result), evidence, margin


def _verdict(result: "Result") -> Cell:
    if result.outcome == "fail":
        return badge(f"{result.verdict} (unexpected)", "bad")
    tones: dict[str, Tone] = {"holds": "good", "refuted": "muted", "inconclusive": "warn"}
    words = f"{result.verdict} ({result.flaw})" if result.flaw else result.verdict
    return badge(words, tones[result.verdict])


def _margin(value: float | None) -> Cell:
    return number(None if value is None else round(value, 4) + 0.0, ".4f")


def _explain(document: Document, result: "Result") -> None:
    claim, evidence = result.claim, result.evidence
    document.heading(f"{claim.id}: {claim.source} of {claim.paper}")
    facts = {"Claim": claim.statement, "Hypotheses": claim.hypotheses, "Verdict": _verdict(result)}
    facts["Repair" if result.expected == "refuted" else "Note"] = claim.repair
    if claim.released_code:
        facts["The authors' code"] = claim.released_code
    document.facts(facts)
    for reason in result.reasons:
        document.text(reason)
    # Each claim's derivation stands in its module, after the first line.
    for paragraph in (sys.modules[claim.check.__module__].__doc__ or "").split("\n\n")[1:]:
        document.text(" ".join(paragraph.split()))
    if (found := result.counterexample) and found.witness:
        document.text(f"Counterexample, verified in {found.method} arithmetic. {found.detail}")
        document.code(_matrices(found.witness))
    for control in evidence.controls:
        if len(control.witness) > 1:
            document.text(f"Control: {control.detail}").code(_matrices(control.witness))
    checks = [(role, check) for role in _ROLES for check in getattr(evidence, role)]
    if checks:
        columns = ["role", "statement", "finding", "verdict", "method", "trials", "margin"]
        alarms = sorted({check.false_alarm for _, check in checks if check.false_alarm})
        rates = " or ".join(f"{alarm:g}" for alarm in alarms)
        caption = (
            alarms and f"A statistical check refutes a truth with probability at most {rates}."
        )
        document.table(columns, [_check_row(*pair) for pair in checks], caption or "")
    for plot in evidence.plots:
        document.figure(plot.draw, plot.caption)


def _check_row(role: str, check: "Check") -> tuple[object, ...]:
    name, needed = _ROLES[role]
    verdict = badge(check.verdict, "good" if check.verdict == "holds" else "muted")
    if needed not in (None, check.verdict):
        verdict = badge(check.verdict, "bad")
    margin = _margin(check.margin)
    return name, check.statement, check.detail, verdict, check.method, check.trials, margin


def _matrices(witness: Mapping[str, Any]) -> str:
    """Lay named matrices out side by side."""
    blocks = []
    for name, value in witness.items():
        cells = np.atleast_2d(np.asarray(value, dtype=object)).astype(str)
        width = max(map(len, cells.flat))
        rows = [" ".join(cell.rjust(width) for cell in row) for row in cells]
        rows = [f"[{row}]" for row in rows] if np.ndim(value) else rows
        lead = f"{name} = "
        blocks.append([(" " * len(lead) if i else lead) + row for i, row in enumerate(rows)])
    return "\n".join(
        "    ".join(
            block[i] if i < len(block) else " " * len(block[0]) for block in blocks
        ).rstrip()
        for i in range(max(map(len, blocks)))
    )
