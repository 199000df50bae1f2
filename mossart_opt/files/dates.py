"""Dates, times and durations that are written as text. pandas parses the dates."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mossart_opt.files.numbers import Cells, matches
from mossart_opt.problem import Floats, InputError

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: A time of day, or a duration as pandas, Python and stopwatches write it.
_CLOCK = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<first>\d{1,3}):(?P<second>[0-5]\d(?:\.\d+)?)"
    r"(?::(?P<third>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
)
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?:\d{4}|\d\d)\b"
_DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-(\d\d|Q\d)$|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d$"
    rf"|\d{{8}}T\d{{4}}|\d\d?\.\d\d?\.\d{{4}}|([a-z]+,? )?(\d\d?[a-z.]*[ -]?)?{_MONTH}[ .,-]*\d+)"
)
_YEAR, _MONTH_NUMBER = r"((?:19|20)\d\d)", "(0?[1-9]|1[0-2])"
#: Spellings that pandas misreads or does not read, and those that it does.
_RESPELLINGS = {
    r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?": r"\1-\2-\3 ",
    rf"^{_MONTH_NUMBER}[-/]{_YEAR}$": r"\2-\1-01",
    rf"^{_YEAR}[/M]{_MONTH_NUMBER}$": r"\1-\2-01",
    rf"^{_YEAR} ?Q([1-4])$": r"\1-Q\2",
    rf"^Q([1-4])[- /]?{_YEAR}$": r"\2-Q\1",
    r"^(\d\d?)/([A-Za-z]{3})/(\d{4}|\d\d):?": r"\1 \2 \3 ",
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",  # a period counts from its start
    r"(:\d\d(?: ?[AP]M)?) [A-Z]{2,4}T$": r"\1",  # a zone such as CST could be one of several
}


def looks_like_date(texts: Cells) -> np.typing.NDArray[np.bool_]:
    """Tell which texts begin as a date does, or are a time of day or a duration."""
    return matches(_respelled(texts), _DATE) | matches(texts, _CLOCK)


def _respelled(texts: Cells) -> Cells:
    if matches(texts, "|".join(_RESPELLINGS)).any():
        for pattern, replacement in _RESPELLINGS.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def find_time_unit(texts: Cells) -> str:
    """Return "min" if times such as 12:30 are minutes and seconds, as 52:30 beside them shows."""
    return "min" if matches(texts, r"^(2[5-9]|[3-5]\d):\d\d$|^\d+:\d\d\.\d+$").any() else ""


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


def parse_dates(name: str, texts: Cells, day_first: bool | None, unit: str = "") -> Floats:
    """Return the days since 1970 in each text, or NaN. A time or a duration is in days too."""
    import pandas as pd

    if day_first is None:
        example = texts.filter(matches(texts, _YEAR_LAST))[0].as_py()
        raise InputError(
            f"Column {name!r} holds {example!r}, and no cell shows whether the day or the month "
            "comes first. Pass --day-first or --month-first; in a data frame, convert the column."
        )
    days, texts = _times(texts, unit), _respelled(texts)
    series = pd.Series(texts.to_pylist(), dtype=object)
    dated, year_last = matches(texts, _DATE), matches(texts, _YEAR_LAST)
    # One format for all cells is fast. What it leaves is parsed a cell at a time.
    for spelling in None, "mixed":
        for part, swap in (year_last, day_first), (dated & ~year_last, False):
            if (waiting := part & np.isnan(days)).any():
                with warnings.catch_warnings(action="ignore"):
                    times = pd.to_datetime(
                        series[waiting], errors="coerce", dayfirst=swap, utc=True, format=spelling
                    )
                days[waiting] = days_of(pa.array(times))
    return days


def _times(texts: Cells, unit: str) -> Floats:
    """Return each time of day or duration in days, and NaN for any other text."""
    fields = pc.extract_regex(texts, _CLOCK)
    days, first, second, third = (
        np.asarray(pc.if_else(pc.equal(field, ""), None, field).cast(pa.float64()))
        for field in (pc.struct_field(fields, place) for place in range(4))
    )
    am, pm = (matches(pc.struct_field(fields, "half"), f"(?i){half}") for half in "ap")
    seconds = 3600 * np.where(am | pm, first % 12 + 12 * pm, first) + 60 * second
    seconds = np.where(np.isnan(third), seconds / (60 if unit == "min" else 1), seconds + third)
    return np.asarray(np.nan_to_num(days) + seconds / 86_400)


def days_of(cells: Cells) -> Floats:
    """Return dates, times or durations of one of Arrow's own types in days, with NaN for null."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if pa.types.is_time32(cells.type) else pa.int64())
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
    return np.asarray(np.asarray(ticks, dtype=np.float64) / per_second / 86_400)
