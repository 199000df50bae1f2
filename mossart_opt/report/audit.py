"""An audit as a document and as a JSON record."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mossart_opt.audit.results import CheckResult, Failure, Record, Report, Verdict
from mossart_opt.report.document import Document, badge, count, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GAP_FLOOR = 1e-12
_MARKS = {
    Verdict.PASS: ("#059669", "o"),
    Verdict.INCONCLUSIVE: ("#d97706", "s"),
    Verdict.FAIL: ("#dc2626", "X"),
    Verdict.KNOWN: ("#64748b", "X"),
}
_COUNTED = {
    "Passed": Verdict.PASS,
    "Failed": Verdict.FAIL,
    "Known": Verdict.KNOWN,
    "Unsure": Verdict.INCONCLUSIVE,
}
_TRAITS_SHOWN = 12
_JUDGED = (Verdict.PASS, Verdict.FAIL, Verdict.KNOWN)
_LABELLED_CELLS = 8  # a matrix with no longer side has its numbers written in


def audit_document(report: Report, command: Sequence[str] = ()) -> Document:
    """Return the audit for people. ``command`` reruns it, once ``--replay FILE`` is added."""
    document = Document(
        f"Audit of {report.solver}",
        f"model {report.model} · tolerance {report.tol:g} · seed {report.seed} · "
        f"{count(len(report.records), 'instance')} in {report.seconds:.1f} s",
        report.verdict,
        summarise(report),
    )
    add_failures(document, report.failures, command)  # what is new comes first
    if report.known:
        document.heading("Known failures")
    for known in sorted(report.known, key=lambda known: not known.fixed):
        document.text(str(known))

    counts = ["Passed", "Failed", *["Known"] * bool(report.known), "Unsure"]
    rows = [
        [
            c.name,
            badge(c.verdict),
            c.passed,
            c.failed,
            *[c.known] * bool(report.known),
            c.inconclusive,
            _about(c),
        ]
        for c in report.checks
    ]
    document.heading("Checks").table(["Check", "Verdict", *counts, "About"], rows)
    _add_traits(document, report, counts)
    if report.gaps_in_coverage:
        document.heading("Not covered")
    for sentence in report.gaps_in_coverage:
        document.text(sentence)
    for note in report.notes:
        document.note(note)
    add_gap_plot(document, report, "Gap by instance family")
    return document


def _add_traits(document: Document, report: Report, counts: Sequence[str]) -> None:
    """Add a table by trait, with the worst first, and the rest of those that passed in one row."""
    by_trait: dict[str, list[Record]] = {}
    for record in report.records:
        for trait in dict.fromkeys([record.family, *record.traits]):
            by_trait.setdefault(trait, []).append(record)

    def badness(trait: str) -> list[float]:
        records = by_trait[trait]
        shares = [np.mean([r.verdict == _COUNTED[name] for r in records]) for name in counts[1:]]
        return [*map(float, shares), max(record.gap or 0.0 for record in records)]

    def row(name: str, records: Sequence[Record]) -> list[object]:
        gap = max((record.gap for record in records if record.gap is not None), default=None)
        return [
            name,
            *(sum(r.verdict == _COUNTED[n] for r in records) for n in counts),
            number(gap, ".1e"),
        ]

    ranked = sorted(by_trait, key=badness, reverse=True)
    rows = [row(trait, by_trait[trait]) for trait in ranked[:_TRAITS_SHOWN]]
    if rest := ranked[_TRAITS_SHOWN:]:
        others = {id(record): record for trait in rest for record in by_trait[trait]}
        rows.append(row(f"{len(rest)} others", list(others.values())))
    if rows:
        caption = "The worst come first. An instance counts under each of its traits."
        document.heading("Instances by trait").table(["Trait", *counts, "Worst gap"], rows, caption)


def summarise(report: Report) -> str:
    """Return the sentence that stands beside the verdict."""
    named = {v: [check.name for check in report.checks if check.verdict == v] for v in Verdict}
    fixed = sum(known.fixed for known in report.known)
    known = f" {count(len(report.known) - fixed, 'known failure')}." * (len(report.known) > fixed)
    known += f" {count(fixed, 'known failure')} fixed: accept again to record that." * bool(fixed)
    if report.verdict == Verdict.FAIL:
        failed = named[Verdict.FAIL]
        hint = next((f" {failure.hint}" for failure in report.failures if failure.hint), "")
        return f"{count(len(failed), 'check')} failed: {', '.join(failed)}.{hint}{known}"
    if report.verdict == Verdict.PASS:
        skipped = f", {len(named[Verdict.SKIPPED])} skipped" if named[Verdict.SKIPPED] else ""
        passed = count(len(named[Verdict.PASS]), "check")
        return f"{passed} passed on {count(len(report.records), 'instance')}{skipped}.{known}"
    if unsure := named[Verdict.INCONCLUSIVE]:
        return f"No fault was found, but the judge could not decide {', '.join(unsure)}.{known}"
    return f"No fault was found, but too little was checked for a pass.{known}"


def add_gap_plot(document: Document, report: Report, heading: str) -> None:
    """Add a section that plots every instance's gap against its family."""
    worst_first = sorted(report.records, key=lambda r: (r.verdict != Verdict.FAIL, -(r.gap or 0)))
    if families := list(dict.fromkeys(record.family for record in worst_first)):
        document.heading(heading).figure(
            partial(_draw_gaps, report.records, families, report.tol),
            "Each mark is an instance: how far the answer's objective lies above the best proved "
            f"bound, relatively. Gaps under {_GAP_FLOOR:g} are drawn there. A failure to the left "
            "of the tolerance broke a check other than optimality.",
            (9.0, 1.2 + 0.24 * len(families)),
        )


def add_failures(
    document: Document, failures: Sequence[Failure], command: Sequence[str] = ()
) -> None:
    """Add a section for each counterexample."""
    listed: dict[str, Failure] = {}
    for failure in failures:
        finding, _, output = failure.message.partition("\n")
        document.heading(f"Counterexample for {failure.check}").text(finding)
        if output:
            document.code(output)
        if failure.needs:
            document.text(f"It needs {' and '.join(failure.needs)}.")
        listing = "\n\n".join(failure.listings())
        first = listed.setdefault(listing, failure)
        if first is not failure and failure.hint in (None, first.hint):
            document.note(f"The instance and the points are those shown for {first.check}.")
            continue
        document.code(listing)
        if len(panels := _panels(failure)) > 1 and any(m.size > 1 for _, m, _ in panels):
            caption = "Blue is positive and red negative. The points share one colour scale."
            document.figure(partial(_draw_matrices, panels), caption, (3.0 * len(panels), 2.6))
        if failure.hint:
            document.text(f"Hint: {failure.hint}")
        if failure.path and command:
            document.text("The instance is saved. To try it again:")
            document.code(shlex.join([*command, "--replay", str(failure.path)]))


def audit_record(report: Report) -> dict[str, Any]:
    """Return the audit for programs: pass it to `to_json`."""
    records = [{k: v for k, v in vars(one).items() if k != "instance"} for one in report.records]
    head = {"verdict": report.verdict, "summary": summarise(report)}
    return head | vars(report) | {"records": records}


def _about(check: CheckResult) -> str:
    """Return what the check asks, or why it was skipped or inconclusive."""
    return check.description if check.verdict in _JUDGED else check.note


def _draw_gaps(
    records: Sequence[Record], families: list[str], tol: float, figure: "Figure"
) -> None:
    axes, unknown = figure.subplots(1, 2, sharey=True, width_ratios=(11, 1))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, (len(records), 2))
    rows = np.array([families.index(record.family) for record in records]) + jitter[:, 0]
    gaps = np.array([record.gap for record in records], dtype=float)
    known = np.isfinite(gaps)
    gaps = np.clip(gaps, _GAP_FLOOR, 1e3)
    for verdict, (colour, marker) in _MARKS.items():
        if (chosen := np.array([record.verdict == verdict for record in records])).any():
            style: dict[str, Any] = {"c": colour, "marker": marker, "s": 26, "alpha": 0.7, "lw": 0}
            axes.scatter(gaps[chosen & known], rows[chosen & known], label=verdict, **style)
            unknown.scatter(jitter[chosen & ~known, 1], rows[chosen & ~known], **style)
    axes.axvline(tol, color="#475569", linestyle="--", linewidth=1, label="tolerance")
    axes.set(xscale="log", xlabel="relative gap", ylim=(len(families) - 0.4, -0.6))
    axes.set_xlim(min(_GAP_FLOOR, tol) / 3, 3 * gaps[known].max(initial=1.0))
    axes.set_yticks(range(len(families)), families)
    unknown.set(xlim=(-0.5, 0.5), xticks=[], xlabel="unknown", visible=not known.all())
    unknown.tick_params(left=False)
    figure.legend(loc="outside upper right", ncols=5)


def _panels(failure: Failure) -> list[tuple[str, Any, float]]:
    """Return the title, the matrix and the colour scale of the largest array of each part."""
    parts = {
        "": failure.instance.data,
        "returned ": failure.point,
        f"{failure.witness_title.lower()} ": failure.better_point,
    }
    largest = {}
    for title, values in parts.items():
        if values:
            name, array = max(values.items(), key=lambda item: np.size(item[1]))
            if np.ndim(array) <= 2 and np.size(array) and np.asarray(array).dtype.kind in "iuf":
                largest[title + name] = np.reshape(array, (len(np.atleast_1d(array)), -1))
    scales = [float(np.abs(m[np.isfinite(m)]).max(initial=0.0)) for m in largest.values()]
    scales[1:] = [max(scales[1:]) for _ in scales[1:]]
    return [(*item, scale or 1.0) for item, scale in zip(largest.items(), scales, strict=True)]


def _draw_matrices(panels: list[tuple[str, Any, float]], figure: "Figure") -> None:
    for axes, (title, matrix, scale) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        small = max(matrix.shape) <= _LABELLED_CELLS
        axes.imshow(
            matrix, cmap="RdBu", vmin=-1.3 * scale, vmax=1.3 * scale, aspect=1 if small else "auto"
        )
        axes.set_title(title)
        axes.grid(visible=False)
        if small:
            _label_cells(axes, matrix, scale)


def _label_cells(axes: "Axes", matrix: Any, scale: float) -> None:
    axes.set(xticks=range(matrix.shape[1]), yticks=range(matrix.shape[0]))
    digits = 3 if matrix.shape[1] <= 4 else 1
    for (i, j), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.7 * scale else "#0f172a"
        label = number(value, f".{digits}g").text
        axes.text(j, i, label, ha="center", va="center", color=colour, fontsize=5 + digits)
