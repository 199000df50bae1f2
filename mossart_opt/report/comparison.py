"""The report of ``mossart compare``."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mossart_opt.problem import Floats, Formulation, Indices, Solution, row_blocks
from mossart_opt.report.document import Document, badge, number
from mossart_opt.report.maps import frame, plane_of
from mossart_opt.solver.losses import loss_of
from mossart_opt.solver.penalties import penalty_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mossart_opt.solver.comparison import Comparison, Point, Track

_ENTRYWISE = Formulation("l1", "l11")
_PIXELS = 150
_PENALTIES = {
    "l11": "ℓ1,1 charges for each entry of Θ, so serving m samples costs m times what serving "
    "one does. Sharing saves nothing, and each sample is settled on its own.",
    "l12": "ℓ1,2 charges for a row's 2-norm, so serving m samples costs only √m. Samples gain by "
    "sharing representatives, and as λ rises the least useful ones give way one at a time.",
    "l1inf": "ℓ1,∞ charges for a row's largest entry, so serving m samples costs no more than "
    "serving one. A row that is paid for is used at its full size wherever it helps.",
}


def comparison_document(
    comparison: "Comparison", subtitle: str, facts: Mapping[str, object]
) -> Document:
    """Return the tables, the paths, the pattern of Θ and the picks."""
    solves, unfinished = sum(len(t.path) for t in comparison.tracks), comparison.uncertified
    summary = f"All {solves} solves are certified to a gap of {comparison.tol:g}."
    if unfinished:
        summary = f"{len(unfinished)} of {solves} solves ended above a gap of {comparison.tol:g}."
    verdict = "inconclusive" if unfinished else None
    document = Document("Formulations side by side", subtitle, verdict, summary).facts(facts)

    document.heading("As λ falls").figure(
        partial(_draw_paths, comparison),
        "Each dot is a solve. λ_max is the least λ at which Θ = 0, and is each formulation's own.",
        (9.9, 3.3),
    )
    document.heading("Why they differ")
    penalties = [track.formulation.penalty for track in comparison.tracks]
    for name in (name for name in _PENALTIES if name in penalties):
        document.text(_PENALTIES[name])
    for track in comparison.tracks:
        _explain(document, comparison, track)

    document.heading("At matching " + ("sizes" if comparison.by_size else "shares of λ_max"))
    _add_table(document, comparison)
    size = (9.9, 0.4 + min(2.4, 9.6 / len(comparison.levels)) * len(comparison.tracks))
    document.heading("The pattern of Θ").figure(
        partial(_draw_patterns, comparison),
        "Row i, column t is sample i's share in sample t, with similar samples side by side. A "
        "horizontal stripe is a representative that serves many. A diagonal means that samples "
        "only copy themselves. Darker is larger, on each panel's own scale.",
        size,
    )
    return document.heading("The picks").figure(
        partial(_draw_picks, comparison),
        "The samples on the features' two principal axes. A pick's area is its row's norm.",
        size,
    )


def comparison_record(comparison: "Comparison", rows: Indices) -> dict[str, Any]:
    """Return the figures for JSON. ``rows`` are the file's numbers of the compared samples."""
    tracks = comparison.tracks
    matched = [[track.matched[i] for track in tracks] for i in range(len(comparison.levels))]
    return {
        "verdict": "inconclusive" if comparison.uncertified else "pass",
        "tol": comparison.tol,
        "matched_by": "support_size" if comparison.by_size else "lam_ratio",
        "rows": rows,
        "results": [
            record | {"support": rows[point.solution.support]}
            for record, point in zip(
                comparison.records(), (p for points in matched for p in points), strict=True
            )
        ],
        "overlaps": [[[a.overlap(b) for b in points] for a in points] for points in matched],
        "paths": [
            {
                "formulation": str(track.formulation),
                "lam_max": track.lam_max,
                "lam_ratio": [point.ratio for point in track.path],
                "support_size": [point.size for point in track.path],
                "gap": [point.solution.gap for point in track.path],
                "error": [point.error for point in track.path],
                "identity_distance": [point.identity_distance for point in track.path],
            }
            for track in tracks
        ],
    }


def _explain(document: Document, comparison: "Comparison", track: "Track") -> None:
    """Say what is particular to one formulation, with this data's figures."""
    formulation = track.formulation
    loss, penalty = loss_of(formulation), penalty_of(formulation)
    if formulation.affine and penalty.separable:
        document.note(
            f"{formulation} is trivial: every column of Θ costs at least λ, so Θ = I is optimal."
        )
    elif formulation.constrained:
        scaled = " Under the exact loss, λ only scales the objective." * loss.exact
        document.note(
            f"{formulation} has no λ_max, so its shares are of {formulation.unconstrained()}'s."
            + scaled
        )
    elif loss.polyhedral and penalty.separable:
        prices = np.abs(comparison.features).sum(axis=1) / track.lam_max
        low, high = np.quantile(prices, [0.05, 0.95])
        outcome = (
            "So they change sides together, and Θ is all or nothing."
            if low > 0.7 * high
            else "That is a wide range, so here they come in gradually, the longest first."
        )
        if after := next((point for point in track.path if point.ratio < low), None):
            outcome += f" At {after.ratio:.3g} λ_max the support holds {after.size:,}."
        document.text(
            f"Under {_ENTRYWISE}, a sample that has no close twin faces two choices: copy itself "
            "and pay λ, or be left out and pay its ℓ1 norm. Nine in ten of these samples have a "
            f"norm between {low:.0%} and {high:.0%} of λ_max. {outcome}"
        ).figure(
            partial(_draw_prices, comparison, track, prices),
            f"Left: what it costs to leave each sample out. Right: where {_ENTRYWISE} follows the "
            "dashed line, it does no more than sort the samples by length.",
            (9.9, 3.0),
        )


def _add_table(document: Document, comparison: "Comparison") -> None:
    rows, missed = [], False
    for index, level in enumerate(comparison.levels):
        for track in comparison.tracks:
            point, solution = track.matched[index], track.matched[index].solution
            gap = number(solution.gap, ".0e" if solution.gap else ".0f")
            missed |= comparison.by_size and point.size != level
            rows.append(
                [
                    _level(comparison, level) if track is comparison.tracks[0] else "",
                    str(track.formulation),
                    *([number(point.ratio, ".3g")] if comparison.by_size else []),
                    point.size,
                    number(point.overlap(comparison.tracks[0].matched[index]), ".0%"),
                    number(point.error, ".1%"),
                    number(point.identity_distance, ".2f"),
                    number(solution.objective, ".5g"),
                    gap if solution.gap <= comparison.tol else badge(gap.text, "warn"),
                    number(solution.seconds, ".2f"),
                ]
            )
    columns = ["At", "Formulation", *(["λ/λ_max"] if comparison.by_size else []), "Support"]
    document.table(
        [*columns, "Overlap", "Error", "From I", "Objective", "Gap", "Seconds"],
        rows,
        f"Overlap: picks shared with {comparison.tracks[0].formulation}, of those in either. "
        "Error: ‖F − ΘᵀF‖/‖F‖. From I: ‖Θ − I‖/‖I‖, which is 0 at the identity and 1 at Θ = 0. "
        "Each objective is in its own units, and each solve starts from its neighbour's answer."
        + " Where the search found no λ for a size, the nearest stands."
        * missed,
    )


def _level(comparison: "Comparison", level: float) -> str:
    return f"{level:,} picks" if comparison.by_size else f"{level:g} λ_max"


def _colour(comparison: "Comparison", track: "Track") -> str:
    return f"C{comparison.tracks.index(track) % 8}"


def _plot(axes: "Axes", comparison: "Comparison", track: "Track", measure: str) -> None:
    axes.plot(
        [point.ratio for point in track.path],
        [getattr(point, measure) for point in track.path],
        marker=".",
        color=_colour(comparison, track),
        label=str(track.formulation),
    )
    axes.set_xlabel("λ / λ_max")
    axes.xaxis.set_inverted(True)


def _draw_paths(comparison: "Comparison", figure: "Figure") -> None:
    titles = {
        "size": f"Samples in the support, of {len(comparison.rows):,}",
        "error": "Reconstruction error",
        "identity_distance": "Distance of Θ from the identity",
    }
    for axes, (measure, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for track in comparison.tracks:
            _plot(axes, comparison, track, measure)
        axes.set_title(title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)


def _draw_prices(
    comparison: "Comparison", track: "Track", prices: Floats, figure: "Figure"
) -> None:
    left, right = figure.subplots(1, 2, sharex=True)
    left.hist(np.minimum(prices, 1), np.linspace(0, 1, 81), color=_colour(comparison, track))
    left.set(xlabel="a sample's ℓ1 norm / λ_max", ylabel="samples")
    for other in comparison.tracks:
        if other is track or other.formulation == Formulation():
            _plot(right, comparison, other, "size")
    ratios = np.linspace(0, 1, 400)
    longer = len(prices) - np.searchsorted(np.sort(prices), ratios)
    right.plot(ratios, longer, "k--", linewidth=1, label="samples with a norm above λ")
    right.set(ylabel="samples in the support", xlim=(1.02, 0))
    figure.legend(loc="outside upper right", ncols=3)


def _panels(comparison: "Comparison", figure: "Figure") -> Iterator[tuple["Axes", "Point", str]]:
    """Lay out a panel for each formulation and level."""
    grid = figure.subplots(len(comparison.tracks), len(comparison.levels), squeeze=False)
    for axes, level in zip(grid[0], comparison.levels, strict=True):
        axes.set_title(_level(comparison, level))
    for row, track in zip(grid, comparison.tracks, strict=True):
        colour = _colour(comparison, track)
        row[0].set_ylabel(str(track.formulation), color=colour, fontweight="bold")
        for axes, point in zip(row, track.matched, strict=True):
            frame(axes)
            axes.set_xlabel(f"support {point.size:,}", color="#475569", fontsize=8.5, labelpad=2)
            yield axes, point, colour


def _draw_patterns(comparison: "Comparison", figure: "Figure") -> None:
    from matplotlib.colors import LinearSegmentedColormap

    places = plane_of(comparison.features)(comparison.features)
    order = np.argsort(np.arctan2(*places.T))
    for axes, point, colour in _panels(comparison, figure):
        shades = LinearSegmentedColormap.from_list("", ["white", colour, "#0f172a"])
        pattern = np.sqrt(_pattern(point.solution, order))
        axes.imshow(pattern, shades, vmin=0, vmax=pattern.max() or 1, interpolation="none")


def _pattern(solution: Solution, order: Indices) -> Floats:
    """Return |Θ| in the given order, shrunk so that a pixel shows its largest entry."""
    n, side = len(order), min(len(order), _PIXELS)
    pixel = np.arange(n) * side // n
    starts, pixel_of = np.searchsorted(pixel, np.arange(side)), pixel[np.argsort(order)]
    pattern = np.zeros((side, side))
    for block in (solution.support[part] for part in row_blocks(len(solution.support), n, 2**22)):
        rows = np.abs(solution.theta.rows(block))[:, order]
        np.maximum.at(pattern, pixel_of[block], np.maximum.reduceat(rows, starts, axis=1))
    return pattern


def _draw_picks(comparison: "Comparison", figure: "Figure") -> None:
    x, y = plane_of(comparison.features)(comparison.features).T
    for axes, point, colour in _panels(comparison, figure):
        axes.scatter(x, y, s=5, color="#cbd5e1", linewidths=0, rasterized=True)
        if point.size:
            norms = point.solution.row_norms
            areas = 3 + np.clip(300 / point.size**0.6, 8, 70) * norms / norms.max()
            picks = point.solution.support
            axes.scatter(
                x[picks], y[picks], areas, colour, linewidths=0, alpha=0.85, rasterized=True
            )
