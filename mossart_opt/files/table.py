"""Writing a table whose cells came from the user, so that their text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mossart_opt.files.atomic import PathLike, atomic_write, write_text
from mossart_opt.problem import InputError

_NOT_WRITTEN = (
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".arff", ".html"),
    *(".npy", ".npz", ".mat", ".gz", ".zip"),
)
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r]")
# A signed number, or a sign and one word (a handle, a video id): it calls and links to nothing.
_INERT = re.compile(r"\s*([-+@][\w-]*|[-+][$€£¥₹]?[\d.,'’\s]+([eE][-+]?\d+)?[%$€£¥₹]?)\s*")


def check_table_path(path: PathLike) -> None:
    """Refuse a name that promises a format which ``write_table`` does not write."""
    suffix = Path(path).suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise InputError(f"Cannot write a table as {suffix}. Name a .csv, .tsv or .parquet file.")


def write_table(path: PathLike, columns: Mapping[str, Sequence[Any]]) -> int:
    """Write CSV, TSV or Parquet atomically, by the extension of ``path``.

    Cells are written as they are, with one exception: in CSV and TSV, a text that a spreadsheet
    would run as a formula gets a leading apostrophe. Returns the number of such cells.
    """
    check_table_path(path)
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".pq"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        def typed(cells: Sequence[Any]) -> Any:
            is_hash = any(isinstance(cell, int) and cell >= 2**63 for cell in cells)
            return pa.array(cells, pa.uint64() if is_hash else None)

        with atomic_write(path) as stream:
            pq.write_table(pa.table({name: typed(c) for name, c in columns.items()}), stream)
        return 0

    text, guarded = delimited_text(columns, "\t" if suffix == ".tsv" else ",")
    write_text(path, text)
    return guarded


def delimited_text(columns: Mapping[str, Sequence[Any]], separator: str = ",") -> tuple[str, int]:
    """Return a table as text, and the number of formulas that got an apostrophe."""
    text, guarded = io.StringIO(), 0
    for row in (list(columns), *zip(*columns.values(), strict=True)):
        cells = [f"'{cell}" if _is_formula(cell) else cell for cell in row]
        guarded += sum(map(_is_formula, row))
        # In much of Europe a spreadsheet also splits at ";", unless the cell is in quotes.
        splits = any(isinstance(cell, str) and re.search("[;\t]", cell) for cell in cells)
        quoting: Any = csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL
        csv.writer(text, delimiter=separator, quoting=quoting).writerow(cells)
    return text.getvalue(), guarded


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _INERT.fullmatch(cell)
