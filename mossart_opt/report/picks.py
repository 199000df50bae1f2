"""The report of ``mossart select``: one page that shows whether the picks can be trusted."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from mossart_opt.files.names import abridged
from mossart_opt.problem import Indices
from mossart_opt.report.document import Document, badge, count, number
from mossart_opt.report.picks_bars import column_bars
from mossart_opt.report.picks_figures import PAGE_WIDTH, Sheet, draw_overview, shortened
from mossart_opt.report.picks_tables import Picks

# The most of each that a page shows, so that its size does not grow with the data.
_TILES, _PICKS, _CLASSES, _OUTLIERS, _WORST, _CELLS = 200, 500, 40, 40, 10, 60
_COLUMNS_ON_A_PAGE, _COLUMNS_IN_A_TERMINAL = 30, 5
#: Our own figures for some rows, under each column's heading.
_Measures: TypeAlias = Mapping[str, Sequence[object]]
_MEMBERS = {"nearest": 0.0, "middle": 0.5, "farthest": 1.0}


def picks_summary(picks: Picks, facts: Mapping[str, object], most: int) -> Document:
    """Return what a terminal shows, with at most ``most`` rows in each table."""
    document = _start(picks).heading("How they were picked").facts(facts)
    _add_roles(document.heading("Columns"), picks)
    _add_classes(document, picks, most)
    _add_picks(document.heading("The picks"), picks, most, _COLUMNS_IN_A_TERMINAL)
    _add_outliers(document.heading("Outliers"), picks, min(most, _OUTLIERS))
    return document


def picks_document(picks: Picks, facts: Mapping[str, object]) -> Document:
    """Return the page."""
    document = _start(picks).figure(
        partial(draw_overview, picks),
        "Left: rows that are near each other lie near each other, and a pick's area is the number "
        "of rows that it stands for. An axis on which most rows would crowd together is stretched. "
        "Right: the picks in the order that adds the most coverage, whatever their class; where "
        "the curve is flat, more picks add little.",
        (PAGE_WIDTH, 4.2),
    )
    if picks.data.image_shape:
        shown, k = picks.indices[:_TILES], len(picks.indices)
        some = f"The first {len(shown)} of {k:,} picks" if len(shown) < k else "The picks"
        _add_sheet(document.heading("Contact sheet"), picks, shown, f"{some}, in order")
    document.heading("How they were picked").facts(facts)
    _add_roles(document.heading("Columns"), picks)
    _add_distributions(document, picks)
    _add_classes(document, picks, _CLASSES)
    _add_picks(document.heading("The picks"), picks, _PICKS, _COLUMNS_ON_A_PAGE)
    _add_members(document.heading("What each pick stands for"), picks)
    _add_worst(document.heading("The worst-covered rows"), picks)
    _add_outliers(document.heading("Outliers"), picks, _OUTLIERS)
    return document


def _start(picks: Picks) -> Document:
    coverage, k = picks.model.coverage_, len(picks.indices)
    summary = "Every row that is not an outlier is a pick, or a copy of one."
    if coverage.random_mean_distance > 0:
        gain, size = coverage.gain, coverage.sample_size
        scope = f"On a sample of {size:,} rows, no" if size else "No"
        gap = np.ceil(1000 * coverage.gap - 1e-6) / 1000  # a bound is never rounded down
        better = f"more than {gap:.1%} closer" if gap > 0 else "closer"
        summary = (
            f"On average a row is {abs(gain):.0%} {'closer to' if gain >= 0 else 'farther from'} "
            f"its pick than with random picks: {coverage.mean_distance:,.4g} against "
            f"{coverage.random_mean_distance:,.4g}. {scope} {count(k, 'pick')} could be {better}."
        )
    title = f"{k:,} picked from {count(len(picks.data.rows), 'row')}"
    return Document(title, f"Representatives of {picks.data.path.name}", None, summary)


def _add_roles(document: Document, picks: Picks) -> None:
    groups = [*picks.data.groups(used=True), *picks.data.groups(used=False)]
    rows = [
        [abridged(names), badge(role, "warn" if role == "left out" else "good"), reason]
        for (role, reason), names in groups
    ]
    document.table(["Columns", "Role", "Why"], rows)


def _add_distributions(document: Document, picks: Picks) -> None:
    found, total = column_bars(picks)
    if found:
        some = f" These are the first {len(found)} of {total:,} columns." * (len(found) < total)
        document.heading("Each column, among all rows and among the picks").note(
            "Picks cover the rows, and need not mirror them. To estimate a share from the picks, "
            f"weigh each by what it represents. A range includes its lower end.{some}"
        )
        document.blocks += found


def _add_classes(document: Document, picks: Picks, most: int) -> None:
    if not (classes := picks.classes):
        return
    rows = np.bincount(classes.codes)
    picked = np.bincount(classes.codes[picks.indices], minlength=len(rows))
    shown = np.sort(np.argsort(-rows, kind="stable")[:most])
    caption = f"{np.count_nonzero(picked):,} of {len(rows):,} classes have a pick."
    document.heading(f"Classes of {' and '.join(classes.columns)}").table(
        ["Class", "Rows", "Share of rows", "Picks", "Share of picks"],
        [
            [
                shortened(classes.names[code]) or "(empty)",
                *(rows[code], number(rows[code] / rows.sum(), ".1%")),
                *(picked[code], number(picked[code] / picked.sum(), ".1%")),
            ]
            for code in shown
        ],
        caption + f" The largest {len(shown)} are shown." * (len(shown) < len(rows)),
    )


def _add_picks(document: Document, picks: Picks, most: int, width: int) -> None:
    shown, k = picks.indices[:most], len(picks.indices)
    weights = [int(w) if w % 1 == 0 and w < 1e15 else w for w in picks.model.weights_[:most]]
    caption = f"The first {len(shown):,} of {k:,}. " * (len(shown) < k) + "Rows count from 0."
    _add_rows(document, picks, shown, {"Represents": weights}, caption, width)


def _add_members(document: Document, picks: Picks) -> None:
    """Show the nearest, the middle and the farthest of the rows in each pick's cell."""
    model, others = picks.model, np.setdiff1d(picks.ordinary, picks.indices)
    others = others[np.argsort(model.distances_[others], kind="stable")]
    labels, rows, places = model.labels_[others], [], []
    for slot, pick in enumerate(picks.indices[:_CELLS]):
        cell = others[labels == slot]
        ranks = {round(q * (len(cell) - 1)): name for name, q in [*_MEMBERS.items()][::-1]}
        members = {rank: ranks[rank] for rank in sorted(ranks) if len(cell)}
        rows.append([pick, *cell[list(members)]])
        places += [badge("pick", "good"), *members.values()]
    some = f"The first {len(rows)} picks" if len(rows) < len(picks.indices) else "Each pick"
    caption = (
        f"{some}, then the nearest, the middle and the farthest of the rows that it stands for"
    )
    if picks.data.image_shape:
        tiles = np.concatenate([[*row, *[-1] * (5 - len(row))] for row in rows])
        _add_sheet(document, picks, tiles, caption, picks.indices)
        return
    shown = np.concatenate(rows)
    measures: _Measures = {"": places, "Distance": model.distances_[shown].tolist()}
    _add_rows(document, picks, shown, measures, f"{caption}.")


def _add_worst(document: Document, picks: Picks) -> None:
    model, rows = picks.model, picks.ordinary
    worst = rows[np.argsort(-model.distances_[rows], kind="stable")[:_WORST]]
    if not len(worst := worst[model.distances_[worst] > 0]):
        document.text("Every row is a pick, or a copy of one.")
        return
    chosen = picks.indices[model.labels_[worst]]
    if picks.data.image_shape:
        pairs = np.column_stack([worst, chosen]).ravel()
        _add_sheet(document, picks, pairs, "Each row, then its pick", picks.indices)
    measures: _Measures = {
        "Distance": model.distances_[worst].tolist(),
        "Its pick": [number(row, "d") for row in picks.data.rows[chosen]],
    }
    caption = "The rows farthest from their pick, outliers aside. To pick one, pass it to --keep."
    _add_rows(document, picks, worst, measures, caption)


def _add_outliers(document: Document, picks: Picks, most: int) -> None:
    outliers = sorted(picks.outliers(), key=lambda outlier: -outlier.score)
    if not outliers:
        document.text("No row was set aside.")
        return
    shown, total = outliers[:most], len(outliers)
    rows = np.array([outlier.row for outlier in shown])
    document.text(f"Set aside, and so not picked: {count(total, 'row')}.")
    if picks.data.image_shape:
        _add_sheet(document, picks, rows, "The worst first")
    scores = [outlier.score if outlier.column is not None else None for outlier in shown]
    caption = f"The worst {len(shown)} of {total:,}; --json has all. " * (len(shown) < total)
    caption += "A score says how many times farther out a cell is than a credible one."
    measures: _Measures = {"Score": scores, "Why": [outlier.reason for outlier in shown]}
    _add_rows(document, picks, rows, measures, caption, width=0)


def _add_rows(
    document: Document,
    picks: Picks,
    indices: Indices,
    measures: _Measures,
    caption: str,
    width: int = _COLUMNS_ON_A_PAGE,
) -> None:
    """Add a table of samples: our figures, then their id, class and other cells to ``width``."""
    data, cells = picks.data, picks.data.records(indices)
    if data.table is None and isinstance(data.samples, np.ndarray) and len(data.columns) <= width:
        cells |= dict(zip(data.columns, data.samples[indices].T.tolist(), strict=True))
    first = [*filter(None, [picks.id_column]), *(picks.classes.columns if picks.classes else ())]
    wide = len(cells) > 2 * _COLUMNS_ON_A_PAGE  # of many numbers, a few say nothing
    rest = [name for name in (*data.left_out, *(data.others if wide else cells)) if name in cells]
    names = list(dict.fromkeys([*first, *rest]))[: max(width, len(first))]
    rows = [
        [
            number(data.rows[index], "d"),
            *(values[place] for values in measures.values()),
            *(shortened(cells[name][place], 60) for name in names),
        ]
        for place, index in enumerate(indices)
    ]
    document.table(["Row", *measures, *map(shortened, names)], rows, caption)


def _add_sheet(
    document: Document, picks: Picks, indices: Indices, caption: str, framed: Indices | None = None
) -> None:
    across = 12 if len(indices) <= 36 and framed is None else 20
    sheet = Sheet(picks.data, indices, across, indices[:0] if framed is None else framed)
    frames = "" if framed is None else " Picks are framed."
    document.figure(sheet.draw, f"{caption}, each above its row number.{frames}", sheet.size)
