"""The columns that steer ``mossart select``, and the rows that it is told to keep or exclude."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from mossart_opt.cli.console import say
from mossart_opt.cli.options import option
from mossart_opt.files import Data
from mossart_opt.files.data import Table
from mossart_opt.files.reader import open_file
from mossart_opt.files.text import read_text
from mossart_opt.problem import Indices, InputError
from mossart_opt.report.picks_tables import Classes

_ROLES = "Columns with a role"
_TEXT = (".csv", ".tsv", ".txt")
_TABLES = (*_TEXT, ".parquet", ".pq", ".xlsx", ".feather")


@dataclass(frozen=True)
class Roles:
    """The columns that are not features but steer the selection."""

    id_column: Annotated[
        str | None, option(_ROLES, "--id-column", "The column that names each row.", "NAME")
    ] = None
    by: Annotated[
        list[str] | None,
        option(_ROLES, "--by", "Pick within each class of this column. Repeatable.", "NAME"),
    ] = None
    weights: Annotated[
        str | None, option(_ROLES, "--weights", "A column that counts each row's repeats.", "NAME")
    ] = None

    @property
    def names(self) -> list[str]:
        """All the columns that are named."""
        named = (self.id_column, *(self.by or ()), self.weights)
        return [name for name in named if name is not None]

    def spelled(self, data: Data) -> "Roles":
        """Return the names as the file spells them."""
        by = [
            data.name(name)
            for item in self.by or ()
            for name in ([item] if item in data.others else filter(None, item.split(",")))
        ]
        id_column, weights = (name and data.name(name) for name in (self.id_column, self.weights))
        return Roles(id_column, list(dict.fromkeys(by)), weights)

    def reasons(self) -> dict[str, str]:
        """Return why each of these columns is not a feature."""
        by = dict.fromkeys(self.by or (), "the classes")
        return {self.id_column or "": "the ids", self.weights or "": "the weights"} | by


def _text(value: object) -> str:
    """Return a label or an id without the differences that nobody can see."""
    return "" if value is None else " ".join(unicodedata.normalize("NFC", str(value)).split())


def _whole(text: str) -> str:
    """Return a whole number as a spreadsheet or pandas leaves it: 007 and 7.0 are 7."""
    return re.sub(r"^0*(\d+?)(\.0*)?$", r"\1", text)


def _encode(data: Data, column: str) -> Classes:
    cells = data.others[column].tolist()
    texts = {cell: _text(cell) for cell in set(cells)}
    names = sorted({*texts.values()}, key=lambda x: (len(x) if x.isdigit() else math.inf, x))
    positions = {name: position for position, name in enumerate(names)}
    return Classes([column], names, np.array([positions[texts[cell]] for cell in cells]))


def classes_in(data: Data, columns: list[str]) -> Classes:
    """Return the combinations of the labels that ``--by`` names, and warn of likely slips."""
    parts = [_encode(data, column) for column in columns]
    for column, part in zip(columns, parts, strict=True):
        spellings: dict[str, str] = {}
        for name in part.names:
            key = unicodedata.normalize("NFKC", name).casefold().removesuffix(".0").rstrip(".")
            if (first := spellings.setdefault(key, name)) != name:
                say(f"Warning: {column} has both {first!r} and {name!r}, as two classes.", "yellow")
                break
        if "" in part.names:
            say(f"Warning: rows with an empty {column} form a class of their own.", "yellow")
    stacked = np.column_stack([part.codes for part in parts])
    found, codes = np.unique(stacked, axis=0, return_inverse=True)
    names = [
        " · ".join(part.names[code] or "(empty)" for part, code in zip(parts, row, strict=True))
        for row in found
    ]
    return Classes(columns, names, codes.ravel())


def guess_classes(data: Data) -> Classes | None:
    """Return a column that is named like labels. It only colours the report."""
    for name, reason in data.left_out.items():
        is_label = name.lower() in ("y", "gnd", "target") or "label" in reason + name.lower()
        if is_label and name in data.others:
            classes = _encode(data, name)
            if 1 < len(classes.names) <= min(100, len(data.rows) // 2):
                return classes
    return None


def files_among(items: list[str]) -> list[Path]:
    """Return those values of ``--keep`` and ``--exclude`` that are tables on disk."""
    return [Path(item) for item in items if _is_table_name(item) and Path(item).exists()]


def _is_table_name(item: str) -> bool:
    return item.lower().endswith(_TABLES) and len(Path(item).name) < 255


def find_rows(data: Data, id_column: str | None, flag: str, items: list[str]) -> Indices:
    """Return the samples that the values of an option name, each once and in the order given."""
    if not items:
        return np.arange(0)
    finder = _RowFinder(data, id_column, flag)
    found = [index for item in items for index in finder.find(item)]
    return np.array(list(dict.fromkeys(found)), np.intp)


class _RowFinder:
    """Finds samples by id, by row number, or from a table of earlier picks."""

    def __init__(self, data: Data, id_column: str | None, flag: str) -> None:
        self.data, self.id_column, self.flag = data, id_column, flag
        self.by_row = {str(row): [index] for index, row in enumerate(data.rows.tolist())}
        self.by_id: dict[str, list[int]] = {}
        for index, key in enumerate(data.others[id_column] if id_column else ()):
            self.by_id.setdefault(_text(key), []).append(index)
        self.spellings: dict[str, list[str]] = {}
        for text in self.by_id:
            self.spellings.setdefault(_whole(text), []).append(text)

    def find(self, item: str) -> list[int]:
        if _text(item) in self.by_id:
            return [self._one(item, by_id=True)]
        if _is_table_name(item) and _text(item.split(",")[0]) not in self.by_id:
            return self._in_file(Path(item))
        return [self._one(key, bool(self.id_column)) for key in item.split(",")]

    def _hits(self, text: str, by_id: bool) -> list[int]:
        index = self.by_id if by_id else self.by_row
        # A table of ours has an apostrophe before an id that looks like a formula.
        return index.get(text) or index.get(text.removeprefix("'")) or []

    def _one(self, key: object, by_id: bool) -> int:
        if len(hits := self._hits(text := _text(key), by_id)) != 1:
            meaning = f"{self.id_column} {text!r}" if by_id else f"the number {text!r}"
            raise InputError(
                f"{self.flag}: {len(hits) or 'no'} rows have {meaning}. It takes a file of earlier "
                "picks, ids that occur once if --id-column is given, and otherwise row numbers, "
                "counted from 0."
            )
        return hits[0]

    def _restored(self, key: object) -> str:
        """Return an id or a row number from a file as the data spells it, if only one fits."""
        text = _text(key)
        if not self.id_column:
            return _whole(text)
        fitting = self.spellings.get(_whole(text), [])
        return fitting[0] if len(fitting) == 1 else text

    def _in_file(self, path: Path) -> list[int]:
        by_id = bool(self.id_column)
        if path.suffix.lower() in _TEXT and path.is_file():
            lines = read_text(path, "utf-8").splitlines()
            keys = [key for line in lines if (key := _text(line).strip('"'))]
            if keys and self._hits(self._restored(keys[0]), by_id):  # a list with no header
                return [self._one(self._restored(key), by_id) for key in keys]
        table = open_file(path, header=True)
        if not isinstance(table, Table):
            raise InputError(f"{self.flag}: {path.name} is no table. Pass a file that -o wrote.")
        cells = {name.strip(): column for name, column in table.cells.to_pydict().items()}
        ids = self.id_column and (cells.get(f"{self.id_column}_input") or cells.get(self.id_column))
        if ids and ("row" not in cells or all(len(x) == 1 for x in self.by_id.values())):
            return [self._one(self._restored(key), by_id=True) for key in ids]
        if "row" in cells:
            found = [self._one(_whole(_text(key)), by_id=False) for key in cells["row"]]
            self._check_same_rows(path, cells, found)
            return found
        first, rest = next(iter(cells.items()))
        if len(cells) == 1 and self._hits(self._restored(first), by_id):  # such a list in a sheet
            return [self._one(self._restored(key), by_id) for key in (first, *rest)]
        raise InputError(
            f"{self.flag}: {path.name} has no column 'row', nor one that --id-column names. "
            "Pass a file that -o wrote."
        )

    def _check_same_rows(self, path: Path, cells: dict[str, list[Any]], found: list[int]) -> None:
        """Refuse row numbers from another version of the data. A few columns may be edited."""
        ours = self.data.records(np.array(found, np.intp))
        shared = [name for name in ours if name in cells and name not in ("row", "represents")]
        changed = [
            name
            for name in shared
            if np.mean([*map(_alike, cells[name], ours[name])] or [True]) < 0.9
        ]
        if 2 * len(changed) > len(shared) > 1:
            raise InputError(
                f"{self.flag}: the rows in {path.name} are not those with the same numbers in "
                f"{self.data.path.name}: column {changed[0]!r} differs. If the data was sorted or "
                "filtered since, pass --id-column to find them by id."
            )


def _alike(first: object, second: object) -> bool:
    """Tell whether two cells are equal, but for what a spreadsheet does to them."""
    texts = [_text(cell).removeprefix("'").casefold() for cell in (first, second)]
    texts = ["" if text in ("na", "nan", "n/a", "null", "none") else text for text in texts]
    try:
        return math.isclose(*(float(text.replace(",", ".")) for text in texts), rel_tol=1e-6)
    except ValueError:
        return texts[0] == texts[1]
