"""Whatever `MoSSaRT` is given, as groups of numeric columns and as codes of categories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array, is_torch_array
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import validate_data

from mossart_opt.features.samples import check_samples, namespace
from mossart_opt.files.data import Column, MixedTable
from mossart_opt.files.names import distinct_names, listed, match_names
from mossart_opt.problem import Array, Indices, InputError, as_numpy
from mossart_opt.selection.scaling import FEW_COLUMNS


@dataclass(frozen=True, eq=False)
class Group:
    """Numeric columns of one kind, of shape (n, d), in which NaN marks a missing cell."""

    role: str
    values: Array
    names: Sequence[Any]


@dataclass(frozen=True, eq=False)
class Samples:
    """n rows as numbers.

    Attributes
    ----------
    groups : list of Group
        The numbers, the dates, and each column of vectors.
    codes : (n, c) array of integers
        Each category's position among those that `fit` saw. A missing cell has one of its own.
    lacks_categories : (n,) array of bool
        The rows in which all of those are missing.
    """

    groups: list[Group]
    codes: Indices
    lacks_categories: NDArray[np.bool_]

    @classmethod
    def of(cls, values: Array) -> "Samples":
        """Return the samples of a plain array."""
        n, d = values.shape
        return cls([Group("number", values, range(d))], np.empty((n, 0), np.intp), np.ones(n, bool))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def matrices(self) -> list[Array]:
        """All cells, as arrays of n rows."""
        return [group.values for group in self.groups] + [self.codes] * bool(self.codes.size)

    @property
    def angular_role(self) -> str:
        """The role of the groups that the cosine metric brings to length 1."""
        return "vector" if any(group.role == "vector" for group in self.groups) else "number"

    @property
    def is_wide(self) -> bool:
        """Whether there are many numeric columns, as in images, spectra and embeddings."""
        return sum(len(group.names) for group in self.groups) > FEW_COLUMNS

    @property
    def is_plain(self) -> bool:
        """Whether all features are in one group of numbers, or in one column of vectors."""
        return len(self.matrices) == 1 and bool(self.groups) and self.groups[0].role != "date"


class Intake:
    """Learns the role of each column of X, and reads later samples in the same way.

    Parameters
    ----------
    chosen : sequence of str, or None
        The features, if they are not left to their names and cells.

    Attributes
    ----------
    columns : tuple of Column, or None
        None for an array.
    levels : dict
        The categories in each column of them.
    """

    def __init__(self, chosen: Sequence[str] | None) -> None:
        chosen = [] if chosen is None else [chosen] if isinstance(chosen, str) else chosen
        self.chosen = [str(name) for name in chosen]
        self.columns: tuple[Column, ...] | None = None
        self.levels: dict[str, Any] = {}

    def read(self, estimator: BaseEstimator, X: Any, *, reset: bool) -> Samples:
        """Return X as samples. With ``reset``, learn its columns; otherwise check them."""
        if isinstance(X, MixedTable):
            self.columns = X.columns
            return self._encode(X, reset)
        if not is_table(X) and (reset or self.columns is None):
            return self._narrow(_check_array(estimator, X, reset))
        cells = _cells_of(estimator, X if is_table(X) else _dense(X), reset)
        if self.columns is None and not reset:  # fitted to an array
            return self._narrow(_check_array(BaseEstimator(), np.asarray(X), True))

        from mossart_opt.files.cells import simplified, values_of
        from mossart_opt.files.columns import Rules, survey

        if reset:
            rules = Rules("X", self.chosen, in_python=True)
            table = survey(cells, rules).features()
            self.columns = table.columns
            return self._encode(table, reset)
        assert self.columns
        names = [column.name for column in self.columns]
        if names != list(cells) and set(names) == set(cells):
            raise InputError(
                f"X must have the columns that fit saw, in their order: {listed(names)}."
            )
        pairs = zip(self.columns, cells.values(), strict=True)
        values = {c.name: values_of(c, simplified(given)) for c, given in pairs if c.used}
        return self._encode(MixedTable(self.columns, values), reset)

    def _narrow(self, values: Array) -> Samples:
        if not self.chosen:
            return Samples.of(values)
        names = match_names(self.chosen, [*map(str, range(values.shape[1]))], "X")
        places = [*map(int, names)]
        return replace(Samples.of(values), groups=[Group("number", values[:, places], places)])

    def _encode(self, table: MixedTable, reset: bool) -> Samples:
        import pyarrow.compute as pc

        groups = [
            Group(role, _finite(np.column_stack([table.values[name] for name in names])), names)
            for role in ("number", "date")
            if (names := table.names(role))
        ]
        for name in table.names("vector"):
            values = _finite(table.values[name])
            groups.append(Group("vector", values, [f"{name}[{i}]" for i in range(values.shape[1])]))
        names = table.names("category", "boolean")
        codes, lacking = np.empty((len(table), len(names)), np.intp), np.ones(len(table), bool)
        for place, name in enumerate(names):
            if reset:
                distinct = pc.unique(table.values[name])
                self.levels[name] = distinct.take(pc.sort_indices(distinct))
            codes[:, place] = pc.fill_null(pc.index_in(table.values[name], self.levels[name]), -1)
            lacking &= np.asarray(table.values[name].is_null())
        return Samples(groups, codes, lacking)


def is_table(X: Any) -> bool:
    """Tell a data frame, or rows with text in them, from an array of numbers."""
    if hasattr(X, "columns") or isinstance(X, MixedTable):
        return not _is_sparse_frame(X)
    if not isinstance(X, list | tuple | np.ndarray):
        return False
    cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    is_text = cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.flat)
    return cells.ndim == 2 and is_text


def is_numeric_frame(X: Any) -> bool:
    """Tell whether all columns of a data frame are of a type of numbers or booleans."""
    kinds = getattr(X, "dtypes", None)
    kinds = getattr(getattr(X, "schema", None), "types", ()) if kinds is None else kinds
    return all(re.match("(?i)u?int\\d|float|double|bool", str(kind)) for kind in kinds)


def rows_of(X: Any, rows: Indices) -> Any:
    """Return rows of X: as an array, unless it is a table with other cells than numbers."""
    if isinstance(X, MixedTable):
        return X[rows]
    if not is_table(X):
        return (X if is_torch_array(X) or is_cupy_array(X) else _as_array(X))[rows]
    taken = _safe_indexing(X, rows)
    return np.asarray(taken) if hasattr(X, "columns") and is_numeric_frame(X) else taken


def _dense(X: Any) -> NDArray[Any]:
    return np.asarray(X.toarray()) if issparse(X) else as_numpy(X)


def _is_sparse_frame(X: Any) -> bool:
    return hasattr(getattr(X, "sparse", None), "to_coo")


def _as_array(X: Any) -> Any:
    X = X.sparse.to_coo() if _is_sparse_frame(X) else X
    return X.tocsr() if issparse(X) else np.asanyarray(X)


def _cells_of(estimator: BaseEstimator, X: Any, reset: bool) -> dict[str, Any]:
    """Return each column in Arrow. Record, or check, the number of columns and their names."""
    import pyarrow as pa

    from mossart_opt.files.cells import from_python

    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    if len(getattr(X, "shape", ())) != 2 or 0 in X.shape:
        raise InputError("X must be a table in memory, with at least one row and one column.")
    try:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    except (TypeError, ValueError) as error:
        wanted = "names of one type" if reset else "the columns that fit saw, in their order"
        raise InputError(f"X must have {wanted}. {error}") from None
    if isinstance(X, np.ndarray):
        names, columns = range(X.shape[1]), [from_python(cells) for cells in X.T]
    elif hasattr(X, "iloc"):
        names, columns = X.columns, [from_python(cells) for _, cells in X.items()]
    else:
        table = pa.table(X)
        names, columns = table.column_names, table.columns
    return dict(zip(distinct_names(map(str, names)), columns, strict=True))


def _check_array(estimator: BaseEstimator, X: Any, reset: bool) -> Array:
    """Do what `check_samples` does, but let NaN and masked cells pass as missing."""
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if is_torch_array(X) or is_cupy_array(X):
        if "sparse" in str(getattr(X, "layout", "")) or not namespace(X).any(X != X):
            return check_samples(estimator, X, reset=reset)
        X = as_numpy(X)
    try:
        return check_samples(estimator, X, reset=reset)
    except InputError:
        if issparse(X) or np.asarray(X, dtype=object).ndim != 2 or np.iscomplexobj(X):
            raise
        values = np.asarray(X)
        values = values.astype(np.float64) if values.dtype == object else values
        if values.dtype.kind != "f" or not np.isnan(values).any():
            raise
    check_samples(estimator, np.where(np.isnan(values), 0, values), reset=reset)
    return values


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    """Return the values with one kind of NaN for every cell that is not finite."""
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return values
    return np.where(finite, values, np.nan)
