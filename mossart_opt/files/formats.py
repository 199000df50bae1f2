"""Tables from the formats that have types: Parquet, Feather, JSON, ARFF and spreadsheets."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from mossart_opt.files.cells import from_python
from mossart_opt.files.data import Table
from mossart_opt.files.delimited import parse_delimited
from mossart_opt.files.names import listed
from mossart_opt.files.text import USE_NPY
from mossart_opt.problem import InputError, check_memory

_BYTES_A_CHARACTER = 12.0  # of text that is parsed into Python objects


def read_parquet(path: Path) -> Table:
    """Read a Parquet file."""
    import pyarrow.parquet as pq

    with pa.OSFile(str(path)) as stream:
        file = pq.ParquetFile(stream)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(max(g.total_byte_size, 8 * g.num_rows * g.num_columns) for g in groups)
        check_memory(3.0 * size, f"Reading {path.name}", USE_NPY)
        return arrow_table(file.read())


def read_feather(path: Path) -> Table:
    """Read a Feather file, which is Arrow's own format, or an Arrow stream."""
    check_memory(5.0 * path.stat().st_size, f"Reading {path.name}", USE_NPY)
    with pa.OSFile(str(path)) as stream:
        is_stream = stream.read_at(4, 0) == b"\xff" * 4
        stream.seek(0)
        return arrow_table(
            (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(stream).read_all()
        )


def arrow_table(cells: Any) -> Table:
    """Return an Arrow table with a column for each field of its structs, and its pandas index."""
    cells.validate(full=True)
    index = (cells.schema.pandas_metadata or {}).get("index_columns", ())
    while any(pa.types.is_struct(field.type) for field in cells.schema):
        cells = cells.flatten()
    return Table(cells, index=tuple(name for name in index if isinstance(name, str)))


def parse_json(path: Path, text: str, array: str | None) -> Table:
    """Read JSON or JSON Lines: records, rows or columns, in any layout that pandas writes."""
    check_memory(_BYTES_A_CHARACTER * len(text), f"Reading {path.name}", "Save it as Parquet.")
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise ValueError(f"it is not valid JSON ({error})") from None
        content = [
            _json_line(path, *line) for line in enumerate(text.split("\n"), 1) if line[1].strip()
        ]
    return _json_table(path, content, array)


def _json_line(path: Path, number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name}, line {number}, is not JSON: {error.msg}. Put one whole record on a line."
        ) from None


def _json_table(path: Path, content: Any, array: str | None) -> Table:
    if isinstance(content, list):
        if all(isinstance(row, dict) for row in content):
            names = dict.fromkeys(name for row in content for name in row)
            return _from_columns({name: [row.get(name) for row in content] for name in names})
        return _from_rows([row if isinstance(row, list) else [row] for row in content], None)
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path.name} holds no table. It needs a list of records.")
    if {"columns", "data"} <= content.keys():
        return _from_rows(content["data"], content["columns"])
    lists = [name for name, value in content.items() if isinstance(value, list)]
    records = [name for name in lists if content[name] and isinstance(content[name][0], dict)]
    if array in lists or (array is None and len(records) == 1):
        return _json_table(path, content[array or records[0]], None)
    if array is not None or records:
        raise InputError(f"Pass --array with one of the lists in {path.name}: {listed(lists)}.")
    if len(lists) == len(content):
        return _from_columns(content)
    if not all(isinstance(value, dict) for value in content.values()):
        return _json_table(path, [content], None)
    # pandas writes {column: {index: cell}} by default, and {index: {column: cell}} on request.
    inner = list(dict.fromkeys(key for value in content.values() for key in value))
    by_row = not all(map(str.isdigit, inner)) and (
        all(map(str.isdigit, content)) or len(content) > len(inner)
    )
    if by_row:
        return _json_table(path, [{"index": key} | row for key, row in content.items()], None)
    return _from_columns({name: [*map(cells.get, inner)] for name, cells in content.items()})


def _from_columns(columns: Mapping[str, Sequence[Any]]) -> Table:
    return arrow_table(pa.table({name: from_python(cells) for name, cells in columns.items()}))


def _from_rows(rows: Sequence[Sequence[Any]], names: Sequence[Any] | None) -> Table:
    if len({len(row) for row in rows}) > 1:
        raise ValueError("its rows differ in length")
    columns = [from_python(cells) for cells in zip(*rows, strict=True)]
    names = names if names and rows else range(len(columns))
    return arrow_table(pa.table(columns, [str(name) for name in names]))


def parse_arff(path: Path, text: str) -> Table:
    """Read Weka's format. Its nominal attributes are categories, even if they are digits."""
    import arff

    check_memory(_BYTES_A_CHARACTER * len(text), f"Reading {path.name}", "Save it as Parquet.")
    content = arff.loads(text)
    cells = _from_rows(content["data"], [name for name, _ in content["attributes"]]).cells
    for position, (name, kind) in enumerate(content["attributes"][: cells.num_columns]):
        if isinstance(kind, list):
            cells = cells.set_column(position, name, cells[position].dictionary_encode())
    return Table(cells)


def read_spreadsheet(path: Path, sheet: str | None, header: bool | None) -> Table:
    """Read one sheet, by default the first that holds a table, as if it were saved as CSV."""
    from python_calamine import CalamineWorkbook

    check_memory(60.0 * path.stat().st_size, f"Reading {path.name}", "Save it as CSV.")
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = workbook.sheet_names
        wanted = [name for name in sheets if sheet is None or name.lower() == sheet.lower()]
        if not wanted:
            raise InputError(f"{path.name} has no sheet {sheet!r}. It has: {listed(sheets)}.")
        found = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
        # A sheet of one column beside wider ones is a cover or a page of notes.
        chosen = max(found, key=lambda one: (min(one.height, one.width) > 1, one.height > 1))
        name, rows = chosen.name, chosen.to_python(skip_empty_area=False)
    text = io.StringIO()
    csv.writer(text).writerows([*map(_as_shown, row)] for row in rows)
    table = parse_delimited(path, text.getvalue(), header, separator=",")
    note = f"Read the sheet {name!r}. Pass --sheet for another: {listed(sheets)}."
    return replace(table, notes=(note,) * (len(sheets) > 1) + table.notes)


def _as_shown(cell: object) -> object:
    """Write a whole number without its ".0": a spreadsheet stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell % 1 == 0 and abs(cell) < 2**53 else cell
