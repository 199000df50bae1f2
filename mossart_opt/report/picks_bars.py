"""Each column's distribution among all rows and among the picks, as labelled bars."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from mossart_opt.problem import Floats, Indices
from mossart_opt.report.document import Cell, Table, as_cell, number, printable
from mossart_opt.report.picks_tables import Picks

MOST_COLUMNS = 60
_MOST_BARS = 8
_BINS = 6


@dataclass(frozen=True)
class Bars(Table):
    """A table of shares, which a page draws as pairs of bars of these ``lengths``, from 0 to 1."""

    lengths: list[list[float]]


def column_bars(picks: Picks) -> tuple[list[Bars], int]:
    """Return the bars of the first features that are not vectors, and how many there are in all."""
    data, mixed = picks.data, picks.data.mixed
    columns = [column for column in data.roles if column.used and column.role != "vector"]
    if data.image_shape or picks.model.metric == "precomputed":
        return [], 0
    if not isinstance(data.samples, np.ndarray):
        return [], len(columns)
    most, found = MOST_COLUMNS if len(columns) <= 2 * MOST_COLUMNS else _MOST_BARS, []
    for place, column in enumerate(columns[:most]):
        values = data.samples[:, place] if mixed is None else mixed.values[column.name]
        if isinstance(values, np.ndarray):
            labels, codes = _binned(values.astype(np.float64), is_date=column.role == "date")
        else:
            labels, codes = _levels(picks, column.name)
        found.append(bars(picks, column.name, labels, codes))
    return found, len(columns)


def bars(picks: Picks, title: str, labels: list[str], codes: Indices) -> Bars:
    """Return the share of the rows, and of the picks, that has each code."""
    of_rows = np.bincount(codes, picks.weights, len(labels)) / picks.weights.sum()
    of_picks = np.bincount(codes[picks.indices], minlength=len(labels)) / len(picks.indices)
    shares = np.column_stack([of_rows, of_picks])
    shown = np.flatnonzero(shares.any(axis=1))
    rows = [[as_cell(labels[i]), *(_percent(share) for share in shares[i])] for i in shown]
    return Bars(
        [printable(title), "rows", "picks"], rows, "", (shares / shares.max())[shown].tolist()
    )


def _percent(share: float) -> Cell:
    return number(share, ".0%") if share == 0 or share >= 0.01 else as_cell("<1%")


def _levels(picks: Picks, name: str) -> tuple[list[str], Indices]:
    """Return the commonest categories as the file spells them, then the rest and the missing."""
    assert picks.data.mixed
    encoded = picks.data.mixed.values[name].dictionary_encode()
    codes = np.asarray(encoded.indices.fill_null(-1))
    levels, first, counts = np.unique(codes, return_index=True, return_counts=True)
    order = np.argsort(-counts * (levels >= 0), kind="stable")[: np.sum(levels >= 0)]
    common = order[: _MOST_BARS - (len(order) > _MOST_BARS)]
    labels = [str(cell).strip() for cell in picks.data.others[name][first[common]]]
    places = np.where(levels < 0, len(common) + 1, len(common))
    places[common] = np.arange(len(common))
    labels += [f"{len(order) - len(common):,} others", "(missing)"]
    return labels, places[np.searchsorted(levels, codes)]


def _binned(values: Floats, *, is_date: bool) -> tuple[list[str], Indices]:
    """Return a few ranges, or the values themselves if they are few, and each cell's place."""
    present = np.sort(values[np.isfinite(values)])
    if len(distinct := np.unique(present)) <= _MOST_BARS:
        edges, labels = distinct[1:], _spelled(distinct, is_date)
    else:
        edges = _edges(present, is_date)
        ends = _spelled(edges, is_date)
        before, after = ("before", "from") if is_date else ("<", "≥")
        middle = [f"{low} to {high}" for low, high in pairwise(ends)]
        labels = [f"{before} {ends[0]}", *middle, f"{after} {ends[-1]}"]
    codes = np.where(np.isfinite(values), np.searchsorted(edges, values, "right"), len(labels))
    return [*labels, "(missing)"], codes


def _edges(ordered: Floats, is_date: bool) -> Floats:
    """Return round edges: evenly spaced, or at quantiles if one bar would hold most rows."""
    from matplotlib.dates import AutoDateLocator
    from matplotlib.ticker import MaxNLocator

    low, high = np.quantile(ordered, [0.01, 0.99], method="nearest")
    low, high = (low, high) if low < high else ordered[[0, -1]]
    if is_date and 0 < max(abs(low), abs(high)) < 7e5 and high - low > 1e-3:
        ends = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(days) for days in (low, high))
        ticks = AutoDateLocator(UTC, 3, _MOST_BARS).tick_values(*ends)  # type: ignore[no-untyped-call]
    else:
        whole = bool((ordered % 1 == 0).all())
        ticks = MaxNLocator(_BINS, steps=[1, 2, 5], integer=whole).tick_values(low, high)
    edges = np.array([tick for tick in ticks if low < tick <= high])
    if len(edges) and np.bincount(np.searchsorted(edges, ordered)).max() <= 0.6 * len(ordered):
        return np.asarray(edges)
    if np.mean(ordered == ordered[0]) > 0.3:  # a common least value, such as 0, gets its own bar
        edges = np.quantile(ordered[ordered > ordered[0]], [0, 0.3, 0.6, 0.9], method="nearest")
    else:
        edges = np.quantile(ordered, [0.05, 0.25, 0.5, 0.75, 0.95], method="nearest")
    if not is_date:
        digits = 2 + int(max(0, math.log10(max(abs(low), abs(high)) / (high - low))))
        rounded = np.array([float(f"{edge:.{digits}g}") for edge in edges])
        edges = np.where(edges == ordered[ordered > ordered[0]][0], edges, rounded)
    edges = np.unique(edges[edges > ordered[0]])
    return np.asarray(edges if len(edges) else ordered[-1:])


def _spelled(values: Floats, is_date: bool) -> list[str]:
    if not is_date:
        specs = np.where(np.abs(values) >= 1e4, ",.12g", ".7g")  # a year has no comma
        return [
            format(x + 0.0, spec).replace("-", "−") for x, spec in zip(values, specs, strict=True)
        ]
    times = np.round(values * 86_400).astype("datetime64[s]")
    unit: Any = next(u for u in "YMDms" if (times.astype(f"datetime64[{u}]") == times).all())
    times = np.datetime_as_string(times, unit)
    # Times of day and durations count from the first day of 1970.
    return [time.removeprefix("1970-01-01T").replace("T", " ") for time in times.tolist()]
