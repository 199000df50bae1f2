"""What the readers return: tables of cells, their columns' roles, and the samples in a file."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mossart_opt.files.names import abridged, listed, match_names
from mossart_opt.problem import Floats, Indices, InputError

Role: TypeAlias = Literal["number", "vector", "category", "boolean", "date", "left out"]


@dataclass(frozen=True)
class Table:
    """A file's cells, before any column has a role.

    Attributes
    ----------
    cells : pyarrow.Table
    rows : (n,) array of integers or None
        The position that pandas gives each record, if some were skipped.
    notes : tuple of str
        What the reader decided.
    index : tuple of str
        The columns that the file itself declares to be an index.
    separator : str or None
        That of delimited text.
    lines : (n,) array of integers or None
        Each record's line in delimited text.
    """

    cells: Any
    rows: Indices | None = None
    notes: tuple[str, ...] = ()
    index: tuple[str, ...] = ()
    separator: str | None = None
    lines: Indices | None = None

    def take(self, kept: Indices) -> Self:
        """Return the table of the records at these places in ``cells``."""
        rows = kept if self.rows is None else self.rows[kept]
        lines = None if self.lines is None else self.lines[kept]
        return replace(self, cells=self.cells.take(kept), rows=rows, lines=lines)


@dataclass(frozen=True)
class Column:
    """What one column of a table is taken for, and why.

    Attributes
    ----------
    name : str
    role : {"number", "vector", "category", "boolean", "date", "left out"}
    reason : str
    decimal : str
        The decimal mark of numbers that are written as text.
    unit : str
        Their unit, such as "mm"; or "min" for times in which 12:30 is minutes and seconds.
    day_first : bool or None
        The order of dates that are written as text, if it is known.
    """

    name: str
    role: Role
    reason: str = ""
    decimal: str = field(default=".", repr=False)
    unit: str = field(default="", repr=False)
    day_first: bool | None = field(default=None, repr=False)

    @property
    def used(self) -> bool:
        """Whether the column is a feature."""
        return self.role != "left out"


@dataclass(frozen=True, eq=False)
class MixedTable:
    """Features of several kinds, as `mossart_opt.MoSSaRT` takes them.

    Attributes
    ----------
    columns : tuple of Column
        All columns, whether or not they are features.
    values : dict
        For each feature: numbers, or dates in days since 1970, of shape (n,); vectors, of shape
        (n, d); or categories, as an Arrow array of text. A missing cell is NaN or null.
    """

    columns: tuple[Column, ...]
    values: dict[str, Any] = field(repr=False)

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def __getitem__(self, rows: Indices) -> Self:
        taken = {
            name: values[rows] if isinstance(values, np.ndarray) else values.take(rows)
            for name, values in self.values.items()
        }
        return type(self)(self.columns, taken)

    def names(self, *roles: Role) -> list[str]:
        """Return the names of the features that have one of these roles."""
        return [column.name for column in self.columns if column.role in roles]


@dataclass(frozen=True, eq=False)
class Data:
    """What a data file holds.

    Attributes
    ----------
    path : Path
    samples : (n, d) array
        The numeric features, in the file's own type. A .npy file stays on disk, so never write to
        it. They are finite and dense unless the file was read with ``mixed=True``.
    rows : (n,) array of integers
        Each sample's position among the file's records, as pandas counts them.
    columns : tuple of str
        The names of the d columns of ``samples``; their positions where the file has no names.
    others : dict of (n,) arrays
        The columns that are not in ``samples``, as typed.
    roles : tuple of Column
        What each of the file's own columns is taken for.
    image_shape : tuple of int or None
        ``samples[i].reshape(image_shape)`` is an image, if the file says so.
    notes : tuple of str
        What else the reader decided.
    mixed : MixedTable or None
        All features, if they are not all plain numbers and ``mixed=True``.
    table : Table or None
        The samples' cells, less any columns of vectors, if the file is a table.
    decimal : str or None
        The table's decimal mark, if it is known.
    """

    path: Path
    samples: NDArray[Any] = field(repr=False)
    rows: Indices = field(repr=False)
    columns: tuple[str, ...] = field(repr=False)
    others: dict[str, NDArray[Any]] = field(repr=False)
    roles: tuple[Column, ...] = field(repr=False)
    image_shape: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    mixed: MixedTable | None = field(default=None, repr=False)
    table: Table | None = field(default=None, repr=False)
    decimal: str | None = field(default=None, repr=False)

    @property
    def features(self) -> Any:
        """All features, for the estimator: ``mixed``, or else ``samples``."""
        return self.samples if self.mixed is None else self.mixed

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that are not features, each with the reason."""
        return {column.name: column.reason for column in self.roles if not column.used}

    def describe(self) -> list[str]:
        """Return lines that say which columns were used, which were not, and why."""
        n, used = len(self.rows), [column for column in self.roles if column.used]
        names = abridged([column.name for column in used])
        if self.image_shape:
            names = f"images of {' × '.join(map(str, self.image_shape))}"
        read = f"Read {n:,} row{'s' * (n > 1)} from {self.path.name}."
        lines = [f"{read} Features ({len(used):,}): {names}."]
        if self.left_out:
            remedy = "" if self.table is None else " To choose for yourself, pass --columns."
            reasons = [f"{abridged(group)} ({why})" for (_, why), group in self.groups(used=False)]
            lines.append(f"Not features: {', '.join(reasons)}.{remedy}")
        return [*lines, *self.notes]

    def groups(self, *, used: bool) -> list[tuple[tuple[Role, str], list[str]]]:
        """Return the names of the features, or of the other columns, by role and reason."""
        groups: dict[tuple[Role, str], list[str]] = {}
        for column in self.roles:
            if column.used == used:
                groups.setdefault((column.role, column.reason), []).append(column.name)
        return list(groups.items())

    def name(self, name: str) -> str:
        """Return the file's spelling of the name of one column that is not in ``samples``."""
        found = match_names([name], list(self.others), self.path.name)
        if len(found) > 1:
            raise InputError(f"{name!r} fits several columns: {listed(found)}. Name one.")
        return found[0]

    def weights(self, name: str, *, allow_zero: bool = False) -> Floats:
        """Return a column that is not a feature as counts of repeats, of shape (n,)."""
        from mossart_opt.files.numbers import numbers_of

        name = self.name(name)
        values = numbers_of(name, self.others[name], self.decimal)
        valid = np.isfinite(values) & (values >= 0 if allow_zero else values > 0)
        if len(bad := np.flatnonzero(~valid)):
            raise InputError(
                f"{self.locate(bad[0], name)} holds {str(self.others[name][bad[0]])!r}, "
                f"but a weight is a number {'of at least' if allow_zero else 'above'} 0. "
                "Correct that cell or remove its row."
            )
        return values

    def records(self, indices: Indices) -> dict[str, list[Any]]:
        """Return the given samples' cells as typed: a table's own, or those beside an array."""
        if self.table is None:
            return {name: values[indices].tolist() for name, values in self.others.items()}
        return dict(self.table.cells.take(indices).to_pydict())

    def locate(self, index: int, column: str) -> str:
        """Name a sample's cell for a message."""
        row, lines = self.rows[index], self.table.lines if self.table else None
        line = "" if lines is None else f"; line {lines[index]} of the file"
        return f"{self.path.name}: column {column!r}, row {row} (counted from 0{line})"
