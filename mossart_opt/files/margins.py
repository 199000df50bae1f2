"""What stands around the rows of a text table: titles, a header, totals and footnotes."""

import re
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from mossart_opt.files.dates import looks_like_date
from mossart_opt.files.numbers import Cells, is_missing, is_number, matches, parse_numbers
from mossart_opt.problem import Floats, InputError

REMARK = re.compile(r"\s*(#.|```|sep=)")
_TOTAL = r"(?i)^(grand )?(totals?|totale|totaal|sum|summe|gesamt|合计|合計|итого):?$"
_SUBTOTAL = r"(?i)^(sub[- ]?total|zwischensumme|.+ total):?$"
_MEAN = r"(?i)^(average|mean|avg):?$"


def settings_end(head: list[tuple[int, list[str]]]) -> int:
    """Count the rows, such as "Year,2024", that an empty line parts from a header below them.

    ``head`` holds the first rows that are not empty, each with its line number.
    """
    for index in range(1, len(head) - 1):
        (previous, above), (line, row), (_, below) = head[index - 1 : index + 2]
        if any(above[2:]):
            break
        # Above a table of two columns, only a colon tells a setting from a sample.
        is_setting = len(row) > 2 or above[0].endswith(":")
        if line > previous + 1 and is_setting and len(row) == len(below) > 1 and all(row[1:]):
            cells = pa.array(row)
            if not (is_number(cells) | is_missing(cells))[1:].any() and _has_number(below):
                return index
    return 0


def strip_footnotes(text: str, separator: str) -> tuple[str, bool]:
    """Cut off the sentences below a table's last empty row, and tell if there were any."""
    lines = text[-10_000:].splitlines(keepends=True)
    start, notes = len(lines), 0
    for index in range(len(lines) - 1, 0, -1):
        line = lines[index].rstrip(separator + " \t\r\n")
        if not line:
            start = index if notes else start
        elif _is_sentence(line, separator):
            notes += 1
        else:
            break
    cut = sum(map(len, lines[start:]))
    return text[: len(text) - cut], cut > 0


def _is_sentence(line: str, separator: str) -> bool:
    is_one_cell = re.fullmatch(rf'"[^"]*"|[^"{separator}]*', line)
    return bool(is_one_cell and re.search(r"[^\W\d]{2}", line) and " " in line)


def _has_number(row: list[str]) -> bool:
    return bool(is_number(pa.array(row, pa.string())).any())


def find_top(
    path: Path, rows: list[list[str]], width: int, header: bool | None
) -> tuple[int, list[str] | None]:
    """Return the position of the table's first row and, if that is a header, its names."""
    flat = pa.array([cell for row in rows for cell in row], pa.string())
    ends = np.cumsum([len(row) for row in rows])[:-1]
    number = np.split(is_number(flat), ends)
    word = np.split(~is_number(flat) & ~is_missing(flat), ends)
    full = [index for index, row in enumerate(rows) if len(row) == width]
    numeric = np.sum([number[i] for i in full], 0) >= np.sum([word[i] for i in full[1:]], 0)
    numeric &= np.any([number[i] for i in full], 0)

    # Titles and remarks end at the first row that has numbers where the table has them.
    start = next((i for i in full if (number[i] & numeric).any()), None)
    if start is None:
        start = next((i for i in full if 2 * sum(map(bool, rows[i])) > width), full[0])
        if header is None:
            header = _words_are_names(path, rows[start], [rows[i] for i in full if i > start])
        return start, rows[start] if header else None
    fitted = {i: _fit(rows[i], rows[full[-1]]) for i in range(start)}
    names = {i: row for i, row in fitted.items() if row and 2 * sum(map(bool, row)) >= width}
    # A row such as "x,NA,NA" has words, but is a sample without its numbers.
    gaps = {i for i in full if not word[i][numeric].any() and all(np.array(rows[i])[numeric])}
    if (~numeric).sum() > 1:  # and so is "x,red,,", which no title is
        gaps |= {i for i in full if not word[i][numeric].any() and word[i][~numeric].all()}
    names = {i: row for i, row in names.items() if word[i].any() and i not in gaps}
    if names and header is not False:
        # Of a header's rows, the one with the names has more to say than groups or units do.
        top = max(names, key=lambda i: (len(set(names[i]) - {""}), i if width == 1 else -i))
        return top, names[top]

    below = [rows[i] for i in full if i > start]
    gaps |= {i for i in full if not word[i].any() or (header is False and all(rows[i]))}
    start = min(start, *gaps) if gaps else start
    if header is None:
        header = _numbers_are_names(path, rows[start], word[start] & numeric, below)
    if start and not header:
        last = rows[start - 1]
        if not REMARK.match(" ".join(last)) and (
            sum(map(bool, last)) > 1 or number[start - 1].any()
        ):
            raise InputError(
                f"{path.name} has a row of {len(last)} cells above rows of {width}: {last[:6]}. "
                "Give every row the same cells, and put numbers with commas in double quotes."
            )
    return start, rows[start] if header else None


def _fit(names: list[str], data: list[str]) -> list[str] | None:
    """Return a would-be header at the width of the data, if it can have it."""
    if names[0] == "#" and len(names) == len(data) + 1:  # NumPy's savetxt, with spaces
        return names[1:]
    if REMARK.match(names[0]):
        is_header = names[0].startswith("#") and len(names) == len(data) > 1
        return [names[0].lstrip("# "), *names[1:]] if is_header else None
    if len(names) == len(data) - 1 > 1:  # R names no row names; some programs end rows with ","
        return ["", *names] if data[-1] else [*names, ""]
    return names[: len(data)] if len(names) >= len(data) and not any(names[len(data) :]) else None


def _words_are_names(path: Path, first: list[str], below: list[list[str]]) -> bool:
    """Tell whether the first row of a table of words is a header: names do not recur as cells."""
    others = [row for row in below if row != first]
    recurs = np.mean([any(row[j] == x for row in others) for j, x in enumerate(first) if x])
    if recurs < 0.25 and not looks_like_date(pa.array(first)).any():
        return True
    if recurs < 0.5 and len(set(first)) == len(first):
        _ask_about_header(path, first)
    return False


def _numbers_are_names(path: Path, first: list[str], words: Any, below: list[list[str]]) -> bool:
    """Tell whether a first row with numbers is a header, like 0, 1, 2 or years or wavelengths.

    ``words`` marks its cells that are words above numbers. A row that could be either is asked
    about, since a record must never be lost as a header.
    """
    values = _values([first, *below])
    numeric = np.isfinite(values[0])
    values, count = values[:, numeric], int(numeric.sum())
    if words.sum() >= count:
        return bool(words.any())

    def only_first(holds: Any) -> bool:
        return bool(holds[0] and len(below) and holds[1:].mean() < 0.5)

    steps = np.diff(values)
    ordered: Any = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    even = only_first(ordered & np.isclose(steps, steps[:, :1]).all(axis=1))
    bare = all(first[i].isdigit() for i in np.flatnonzero(numeric))
    whole = bare and ordered[0] and only_first((values % 1 == 0).all(axis=1))
    positions = np.array_equal(values[0], np.arange(count))  # as pandas writes them
    years = bare and ordered[0] and only_first(((values >= 1900) & (values <= 2100)).all(axis=1))
    apart = len(below) > 0 and bool(np.all(values[0] > 2 * np.nanmax(abs(values[1:]), initial=0)))
    if (
        (count >= 12 and only_first(ordered))
        or (even and (words.any() or (count >= 5 and apart)))
        or (positions and (whole or (even and count >= 5) or (count > 1 and not first[0])))
        or (years and (count > 1 or apart))
    ):
        return True
    if words.any() or (count >= 3 and even and (bare or count >= 5)) or (count >= 4 and whole):
        _ask_about_header(path, first)
    return False


def _ask_about_header(path: Path, first: list[str]) -> NoReturn:
    raise InputError(
        f"The first row of {path.name} could be names or a sample: {first[:8]}. "
        "Pass --header if it holds names, or --no-header."
    )


def _values(rows: list[list[str]]) -> Floats:
    flat = pa.array([cell for row in rows for cell in row], pa.string())
    mark = max(".,", key=lambda mark: int(is_number(flat, mark).sum()))
    values = parse_numbers(flat, mark).reshape(len(rows), -1)
    return np.where(np.abs(values) < 1e300, values, np.nan)


def ends_in_summary(cells: Any, place: str) -> bool:
    """Tell whether the last row, at ``place``, holds the sums or means of those above."""
    last = pa.array([column[-1].as_py() for column in cells.itercolumns()], pa.string())
    filled, numeric = np.flatnonzero(~matches(last, "^$")), np.flatnonzero(is_number(last))
    if len(cells) < 3 or not len(numeric):
        return False
    label, first = last.take(filled[:1]), cells[int(filled[0])]
    if matches(label, _TOTAL)[0] and matches(first, _TOTAL).sum() == 1:
        subtotals = matches(first[:-1], _SUBTOTAL).any()
        if subtotals or not any(_sums_up(cells[int(j)], 1) for j in numeric):
            raise InputError(
                f"{place} is labelled {label[0].as_py()!r}, but does not hold the sums of the rows "
                "above. Remove it and any subtotals or, if it is a sample, move it up."
            )
        return True
    if matches(label, _MEAN)[0] and matches(first, _MEAN).sum() == 1:
        return all(_sums_up(cells[int(j)], len(cells) - 1) for j in numeric)
    # Without a label, it leaves empty the first cell, which every other row fills.
    unnamed = filled[0] > 0 and len(cells) > 3 and matches(cells[0], "^$").sum() == 1
    return bool(unnamed and all(_sums_up(cells[int(j)], 1) for j in numeric))


def _sums_up(column: Cells, divisor: int) -> bool:
    """Tell whether the last cell is the sum of the others over ``divisor``, but for rounding."""
    for mark in ".,":
        values = np.nan_to_num(parse_numbers(column, mark))
        above = values[:-1] / divisor
        if np.abs(above).sum() and abs(above.sum() - values[-1]) <= 0.01 * np.abs(above).sum():
            return True
    return False
