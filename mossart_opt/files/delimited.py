"""Delimited text as a table of cells, exactly as typed.

CleverCSV finds the separator, and Arrow splits the cells.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mossart_opt.files.data import Table
from mossart_opt.files.margins import (
    REMARK,
    ends_in_summary,
    find_top,
    settings_end,
    strip_footnotes,
)
from mossart_opt.files.numbers import is_number, matches
from mossart_opt.files.text import USE_NPY
from mossart_opt.problem import Indices, InputError, check_memory

_HEAD_ROWS = 60


def parse_delimited(
    path: Path,
    text: str,
    header: bool | None,
    decimal: str | None = None,
    separator: str | None = None,
) -> Table:
    """Split CSV, TSV and the like. Every cell is text."""
    lines = list(islice(_lines(text), 1000))
    filled = [line for line in lines if line.strip()]
    if not filled:
        raise InputError(f"{path.name} is empty. It needs one sample a row.")
    body = ([line for line in filled if not REMARK.match(line)] or filled)[:_HEAD_ROWS]
    separator = separator or _find_separator(path, body, header, decimal)
    if separator == " " and '"' not in text:  # columns aligned with runs of spaces
        lines = [" ".join(line.split()) + "\n" for line in text.splitlines()]
        text = "".join(lines)

    records = ((line, [cell.strip() for cell in row]) for line, row in _records(text, separator))
    head = list(islice((record for record in records if any(record[1])), _HEAD_ROWS))
    if not head:
        raise InputError(f"{path.name} holds only separators. It needs one sample a row.")
    first = settings_end(head)
    rows = [row for _, row in head[first:]]
    widths = Counter(len(row) for row in reversed(rows) if not REMARK.match(" ".join(row)))
    width = widths.most_common(1)[0][0] if widths else len(rows[-1])
    top, names = find_top(path, rows, width, header)
    top += first
    text, has_footnotes = strip_footnotes(text, separator) if width > 1 else (text, False)

    above = top + (names is not None)
    skipped = head[above - 1][0] if above else 0
    # pandas counts a remark as a record, unless remarks above the table make the user skip them.
    remarks_count = not any(line.startswith("#") for line in lines[:skipped])
    text = text[sum(map(len, lines[:skipped])) :]
    cells, positions, line_numbers = _split(path, text, skipped, separator, width, remarks_count)
    notes = [f"Skipped what stands above the table, to line {head[top - 1][0]}."] if top else []
    if names is None:
        notes.append("There is no header, so columns go by position from 0 (see --header).")
    if has_footnotes:
        notes.append("Skipped the notes below the table.")

    empty = _rows_equal_to(cells, [""] * width)
    repeats = _rows_equal_to(cells, names) if names and width > 1 else empty[:0]
    if len(repeats):
        notes.append(f"Skipped {len(repeats):,} of the rows, which repeat the header.")
    if len(empty) or len(repeats):
        kept = np.delete(np.arange(len(cells)), np.append(empty, repeats))
        cells, positions, line_numbers = cells.take(kept), positions[kept], line_numbers[kept]
    if len(cells) and ends_in_summary(cells, f"{path.name}, line {line_numbers[-1]},"):
        notes.append(f"Skipped line {line_numbers[-1]}, which sums up the rows above it.")
        cells, positions, line_numbers = cells[:-1], positions[:-1], line_numbers[:-1]
    if names is None:  # a separator at the end of every row adds no column
        names = [*map(str, range(width))]
        names[-1] *= not matches(cells[-1], "^$").all()
    return Table(cells.rename_columns(names), positions, tuple(notes), (), separator, line_numbers)


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record, with the number of its last line."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(_lines(text), delimiter=separator)
    return ((reader.line_num, row) for row in reader)


def _find_separator(path: Path, body: list[str], header: bool | None, decimal: str | None) -> str:
    from clevercsv import Detector

    if all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in body[1:]) and "," in body[-1]:
        if decimal == ",":
            return ";"  # one column
        if "," not in body[0] and header is not False:
            raise InputError(
                f"{path.name} has rows such as {body[-1].strip()!r}. Pass --decimal , if each is "
                "one number, or --no-header if it is two."
            )
    # Where one of the usual separators gives every record the same cells, no search is needed.
    sample = "".join(body[: max(6, 20_000 // len(body[-1]))])
    for separator in "\t;,":
        widths = [len(row) for _, row in _records(sample, separator)]
        if len(widths) > 2 and min(widths[:-1]) == max(widths) > 1:
            return separator
    # Spaces part columns only among numbers and, in a .csv, if the first line has them too.
    spaced = " " in body[0].strip() or path.suffix.lower() != ".csv"
    spaced = spaced and bool(is_number(pa.array(sample.split())).any())
    dialect = Detector().detect(sample, delimiters=[*",;\t|", *" " * spaced])
    return (dialect and dialect.delimiter) or ","


def _split(
    path: Path, text: str, skipped: int, separator: str, width: int, remarks_count: bool
) -> tuple[Any, Indices, Indices]:
    """Return the records that are not remarks, their positions in pandas, and their lines."""
    n_lines = max(text.count("\n"), text.count("\r")) + (text[-1:] not in "\r\n")
    check_memory(2.0 * len(text) + 20.0 * n_lines * width, f"Reading {path.name}", USE_NPY)
    if not re.search(r"\S", text):
        raise InputError(f"{path.name} has a header but no rows.")
    misfits = []

    def skip_remark(row: Any) -> str:
        misfits.append(row)
        return "skip" if _is_remark(row.text, separator) else "error"

    names = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            # Rows are numbered only when one thread reads them.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_remark,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not misfits or _is_remark(misfits[-1].text, separator):
            raise
        row = misfits[-1]
        line = _first_lines(path, text, skipped, separator, row.number)[0][-1]
        raise InputError(
            f"{path.name}, line {line}, has {row.actual_columns} cells where the "
            f"table has {width}: {row.text[:80]!r}. Complete or remove that line, and put a cell "
            f"that holds {separator!r} in double quotes."
        ) from None

    n_records, remarks = len(cells) + len(misfits), [row.number - 1 for row in misfits]
    lines, counted = skipped + 1 + np.arange(n_records), np.ones(n_records, bool)
    # Arrow's table shows neither a record of several lines, nor whether an empty one was blank.
    if n_records < n_lines or misfits or len(_rows_equal_to(cells, [""] * width)):
        lines, counted = _first_lines(path, text, skipped, separator, n_records)
    counted[[row.number - 1 for row in misfits if "#" in row.text]] = remarks_count
    return cells, np.delete(np.cumsum(counted) - 1, remarks), np.delete(lines, remarks)


def _first_lines(
    path: Path, text: str, skipped: int, separator: str, count: int
) -> tuple[Indices, np.typing.NDArray[np.bool_]]:
    """Return the first line of each of ``count`` records, and whether it is more than blank.

    Refuse a stray quote, which Arrow lets swallow the rows after it.
    """
    lines = io.StringIO(text, newline="").readlines()
    starts, blanks = [0], " \r\n" + "\t" * (separator != "\t")
    while len(starts) <= count and (start := starts[-1]) < len(lines):
        if '"' not in lines[start]:
            starts.append(start + 1)
            continue
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True)
        try:
            next(reader)
        except csv.Error as error:
            if reader.line_num > 1 or "end of data" in str(error):
                raise InputError(
                    f"{path.name}, line {skipped + start + 1}, opens a quote that does not close "
                    "at the end of its cell. Put that cell in double quotes, and write a quote "
                    'inside it as "".'
                ) from None
        starts.append(start + reader.line_num)
    filled = np.array([bool(lines[start].strip(blanks)) for start in starts[:-1]])
    return skipped + 1 + np.array(starts[:-1]), filled


def _rows_equal_to(cells: Any, texts: list[str]) -> Indices:
    """Return the rows that hold just these texts, but for spaces around them."""
    rows = np.arange(len(cells))
    for column, text in zip(cells.itercolumns(), texts, strict=True):
        if len(rows):
            part = column if len(rows) == len(cells) else column.take(rows)
            rows = rows[np.asarray(pc.equal(pc.utf8_trim_whitespace(part), text))]
    return rows


def _is_remark(line: str, separator: str) -> bool:
    return not line.replace(separator, "").strip(" \t\x1a") or bool(
        REMARK.match(line) and separator not in line.replace(separator + " ", "")
    )
