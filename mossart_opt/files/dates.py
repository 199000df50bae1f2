"""Dates and times that are written as text. pandas parses them."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mossart_opt.files.numbers import Cells, matches
from mossart_opt.problem import Floats, InputError

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"^\d\d?:\d\d(:\d\d(\.\d+)?)? ?([aApP][mM])?$"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?:\d{4}|\d\d)\b"
_DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-(\d\d|Q\d)$|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d$"
    rf"|\d\d?\.\d\d?\.\d{{4}}|([a-z]+,? )?(\d\d?[a-z.]*[ -]?)?{_MONTH}[ .,-]*\d+)|{_CLOCK}"
)


def looks_like_date(texts: Cells) -> np.typing.NDArray[np.bool_]:
    """Tell which texts begin as a date or a time of day does."""
    return matches(texts, _DATE)


def find_day_first(texts: Cells) -> bool | None:
    """Tell whether dates such as 01/02/2024 put the day first; None if no cell shows it."""
    fields = pc.extract_regex(texts, _YEAR_LAST).drop_null()
    if not len(fields):
        return False
    first, second = (np.asarray(pc.struct_field(fields, i).cast(pa.int64())) for i in (0, 1))
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).sum() > (second > 12).sum())
    if (first == second).all() or matches(texts, r"^\d+\.").any():  # no one writes 12.31.2024
        return True
    for day_first, days, months in (True, first, second), (False, second, first):
        if (days == 1).all() and len(set(months)) == 12:  # the first of each month
            return day_first
    return None


def parse_dates(name: str, texts: Cells, day_first: bool | None) -> Floats:
    """Return the days since 1970 in each text, or NaN. A time of day is a fraction of a day."""
    import pandas as pd

    if day_first is None:
        example = texts.filter(matches(texts, _YEAR_LAST))[0].as_py()
        raise InputError(
            f"Column {name!r} holds {example!r}, and no cell shows whether the day or the month "
            "comes first. Pass --day-first or --month-first; in a data frame, convert the column."
        )
    series, days = pd.Series(texts.to_pylist(), dtype=object), np.full(len(texts), np.nan)
    dated, year_last = looks_like_date(texts), matches(texts, _YEAR_LAST)
    # One format for all cells is fast. What it leaves is parsed a cell at a time.
    for spelling in None, "mixed":
        for part, swap in (year_last, day_first), (dated & ~year_last, False):
            if (waiting := part & np.isnan(days)).any():
                with warnings.catch_warnings(action="ignore"):
                    times = pd.to_datetime(
                        series[waiting], errors="coerce", dayfirst=swap, utc=True, format=spelling
                    )
                days[waiting] = days_of(pa.array(times))
    return np.where(matches(texts, _CLOCK), np.round(days % 1 * 86_400) / 86_400, days)


def days_of(cells: Cells) -> Floats:
    """Return dates, times or durations of one of Arrow's own types in days, with NaN for null."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if pa.types.is_time32(cells.type) else pa.int64())
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    return np.asarray(np.asarray(ticks, dtype=np.float64) / per_second / 86_400)
