"""From a file's table to its samples."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mossart_opt.files.cells import is_vector, simplified
from mossart_opt.files.columns import Rules, Survey, survey
from mossart_opt.files.data import Column, Data, Table
from mossart_opt.files.names import distinct_names, listed
from mossart_opt.files.numbers import Cells, is_missing, is_text
from mossart_opt.problem import InputError

_PLURALS = {"category": "categories", "boolean": "true and false", "date": "dates"}


def named_columns(table: Table) -> dict[str, Cells]:
    """Return the columns under distinct names, less the empty ones that have no name."""
    typed = table.cells.column_names
    return {
        name: cells
        for name, given, cells in zip(
            distinct_names(typed), typed, table.cells.columns, strict=True
        )
        if given.strip() or not (is_text(cells) and is_missing(cells).all())
    }


def table_data(path: Path, table: Table, rules: Rules, mixed: bool) -> Data:
    """Part a table into features and other columns. A cell without a number becomes NaN."""
    if not len(table.cells):
        raise InputError(f"{path.name} has no rows, or only a header. It needs one sample a row.")
    typed = named_columns(table)
    found = survey(typed, replace(rules, index=table.index, separator=table.separator))
    found = found if mixed else _numbers_only(found, rules)
    features = found.features()
    numeric = {name: features.values[name] for name in features.names("number", "vector")}
    names = [
        name if values.ndim == 1 else f"{name}[{position}]"
        for name, values in numeric.items()
        for position in range(1 if values.ndim == 1 else values.shape[1])
    ]
    n, vectors = len(table.cells), features.names("vector")
    flat = {name: _exportable(cells) for name, cells in typed.items() if name not in vectors}
    flat = {name: cells for name, cells in flat.items() if not is_vector(cells.type)}
    is_plain = len(features.names("number")) == len(features.values)
    data = Data(
        path=path,
        samples=_side_by_side(list(numeric.values()), n),
        rows=np.arange(n) if table.rows is None else table.rows,
        columns=tuple(names),
        others={name: _objects(cells) for name, cells in flat.items() if name not in numeric},
        roles=found.columns,
        notes=table.notes + ("The decimal mark is a comma.",) * (found.decimal == ","),
        mixed=features if mixed and not is_plain else None,
        table=replace(table, cells=pa.table(flat)) if flat else None,
        decimal=found.decimal,
    )
    _check_no_row_of_words(data, {name: typed[name] for name in numeric})
    return data


def _numbers_only(found: Survey, rules: Rules) -> Survey:
    """Leave out all but numbers, or all but the column of vectors if there is one."""
    vectors = [column.name for column in found.columns if column.role == "vector"]
    if len(vectors) > 1 and not rules.columns:
        raise InputError(
            f"{rules.owner} has several columns of vectors: {listed(vectors)}. "
            "Name the features with --columns."
        )

    def narrowed(column: Column) -> Column:
        if rules.columns and column.role == "boolean":
            return replace(column, role="number")
        if rules.columns and column.reason == "declared as categories":
            return replace(column, role="number", reason="numbers")
        if column.role in _PLURALS and rules.columns:
            raise InputError(
                f"Column {column.name!r} of {rules.owner} holds no numbers "
                f"({_PLURALS[column.role]}). Take it out of --columns, or turn it into numbers."
            )
        if column.role in _PLURALS:
            return Column(
                column.name, "left out", f"{_PLURALS[column.role]}, which only select uses"
            )
        if column.role == "number" and vectors and not rules.columns:
            return Column(column.name, "left out", f"beside {vectors[0]}")
        return column

    columns = tuple(map(narrowed, found.columns))
    if not any(column.used for column in columns):
        reasons = listed([f"{column.name} ({column.reason})" for column in columns])
        raise InputError(
            f"{rules.owner} has no column of numbers to use as features: {reasons}. "
            "If some are features, name them with --columns."
        )
    return replace(found, columns=columns)


def _side_by_side(parts: list[NDArray[Any]], n: int) -> NDArray[Any]:
    if len(parts) == 1:
        return parts[0].reshape(n, -1)
    return np.column_stack(parts) if parts else np.empty((n, 0))


def _exportable(cells: Cells) -> Cells:
    """Return cells in a type that Python holds exactly. Its times are coarser than nanoseconds."""
    cells = simplified(cells)
    if getattr(cells.type, "unit", None) == "ns":
        try:
            return cells.cast(
                pa.duration("us") if pa.types.is_duration(cells.type) else pa.string()
            )
        except pa.ArrowInvalid:
            return cells.cast(pa.int64())
    return cells


def _objects(cells: Cells) -> NDArray[Any]:
    """Return the cells as Python objects, one for each distinct value."""
    if not is_text(cells):
        return np.fromiter(cells.to_pylist(), object, len(cells))
    distinct = pc.unique(cells)
    codes = np.asarray(pc.index_in(cells, distinct))
    return np.fromiter(distinct.to_pylist(), object, len(distinct)).take(codes)


def _check_no_row_of_words(data: Data, typed: dict[str, Cells]) -> None:
    """Refuse a row of units or names, which has words where all other rows have numbers."""
    if len(typed) < 2 or len(typed) != len(data.columns) or data.samples.dtype.kind != "f":
        return
    rows = np.flatnonzero(np.isnan(data.samples).all(axis=1))
    texts = {name: cells.take(rows) for name, cells in typed.items() if is_text(cells)}
    words = {name: ~is_missing(pc.fill_null(cells, "")) for name, cells in texts.items()}
    counts = sum(words.values(), np.zeros(len(rows)))
    for place in np.flatnonzero(counts > np.where(rows == 0, 0, max(1, len(typed) // 2))):
        name = next(name for name in words if words[name][place])
        raise InputError(
            f"{data.locate(rows[place], name)} holds {texts[name][place].as_py()!r}, in a row "
            "with words and no numbers. If they are names or units, remove the row."
        )
