"""What ``--missing`` does about the cells of numeric features that hold no finite number."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mossart_opt.files.data import Data
from mossart_opt.files.names import listed
from mossart_opt.problem import Indices, InputError, check_memory, row_blocks

POLICIES = ("error", "drop", "median", "keep")


def settle_missing(data: Data, policy: str) -> Data:
    """Refuse such cells, drop their rows, fill them with medians, or keep them as NaN."""
    samples = data.samples
    if samples.dtype.kind != "f" or not isinstance(samples, np.ndarray):
        return data
    blocks = row_blocks(*samples.shape)
    complete = np.concatenate([np.isfinite(samples[rows]).all(axis=1) for rows in blocks])
    incomplete = np.flatnonzero(~complete)
    if not len(incomplete):
        return data
    if policy == "error":
        raise InputError(_first_missing(data, incomplete))
    check_memory(2.0 * samples.nbytes, "Handling missing cells", "Clean the file in parts first.")
    if policy == "drop":
        return _dropped(data, complete)

    absent = ~np.isfinite(samples)
    cells = f"{absent.sum():,} in {len(incomplete):,} of the rows"
    if policy == "keep":
        samples, note = np.where(absent, np.nan, samples), f"Numbers that are missing: {cells}."
        return replace(data, samples=samples, notes=(*data.notes, note))
    for position in np.flatnonzero(absent.all(axis=0)):
        name = data.columns[position]
        raise InputError(f"Column {name!r} holds no number. Pass --ignore {name!r}.")
    mixed = data.mixed
    if mixed is not None:
        filled = {
            name: with_medians(mixed.values[name]) for name in mixed.names("number", "vector")
        }
        mixed = replace(mixed, values=mixed.values | filled)
    note = f"Cells filled with their columns' medians: {cells}."
    return replace(data, samples=with_medians(samples), mixed=mixed, notes=(*data.notes, note))


def with_medians(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of one column or several, with medians for the cells that are not finite."""
    filled = np.array(values)
    for column in filled.reshape(len(filled), -1).T:
        absent = ~np.isfinite(column)
        if absent.any() and not absent.all():
            column[absent] = np.median(column[~absent])
    return filled


def _dropped(data: Data, complete: NDArray[np.bool_]) -> Data:
    kept = np.flatnonzero(complete)
    if not len(kept):
        raise InputError(
            f"Every row of {data.path.name} lacks a number. Pass --missing median, "
            "or leave out the sparsest columns with --ignore."
        )
    gone = [str(row) for row in data.rows[~complete]]
    note = f"Dropped {len(gone):,} of the rows, for lack of a number: {listed(gone)}."
    return replace(
        data,
        samples=data.samples[kept],
        rows=data.rows[kept],
        others={name: values[kept] for name, values in data.others.items()},
        notes=(*data.notes, note),
        mixed=None if data.mixed is None else data.mixed[kept],
        table=data.table and data.table.take(kept),
    )


def _first_missing(data: Data, incomplete: Indices) -> str:
    row = incomplete[0]
    position = int(np.argmin(np.isfinite(data.samples[row])))
    name, cell = data.columns[position], data.samples[row, position]
    if data.table and name in data.table.cells.column_names:
        cell = data.table.cells[name][row].as_py()
    elif name.endswith("]"):  # a place in a column of vectors
        name = name.rpartition("[")[0]
    text = "" if cell is None else str(cell).strip()
    problem = f"holds {text[:40]!r}, which is not a finite number" if text else "is empty"
    more = f" {len(incomplete):,} rows have such a cell." if len(incomplete) > 1 else ""
    return (
        f"{data.locate(row, name)} {problem}.{more} Pass --missing drop to leave such rows out, "
        f"--missing median to fill the cells, or --ignore {name!r} if it is not a feature."
    )
