"""Finding the columns that an answer was solved on, if it was saved before roles were fixed.

Such an answer holds the shape and the hash of its samples, but not the columns' names, and its
reader left out whichever whole numbers looked like ids, dates or labels.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mossart_opt.files.answer import Source
from mossart_opt.files.cells import is_vector, numbers_in, simplified, vectors_in
from mossart_opt.files.data import Table
from mossart_opt.files.missing import with_medians
from mossart_opt.files.names import match_names, role_in_name
from mossart_opt.files.reader import open_file
from mossart_opt.files.tabular import named_columns
from mossart_opt.problem import InputError

_MOST_TRIES, _CELLS_TO_TRY = 20_000, 2**29
_Columns = dict[str, NDArray[Any]]


def find_solved(
    path: Path, source: Source, options: Mapping[str, Any]
) -> tuple[NDArray[Any], list[str]] | None:
    """Return the samples that match the source, and their columns; None if no choice does.

    ``options`` are the keywords of `read_data`.
    """
    n, d = source.shape
    tries = int(np.clip(_CELLS_TO_TRY // (n * d), 16, _MOST_TRIES))
    for numeric in _readings(path, options, n):
        for names in islice(_choices(numeric, d), tries):
            samples = np.column_stack([numeric[name] for name in names])
            if options["missing"] == "drop":
                samples = samples[np.isfinite(samples).all(axis=1)]
            elif options["missing"] == "median":
                samples = with_medians(samples)
            if samples.shape == (n, d) and Source.of(samples, path.name).sha256 == source.sha256:
                return samples, names
    return None


def _readings(path: Path, options: Mapping[str, Any], n: int) -> Iterator[_Columns]:
    """Yield the columns that hold numbers, under each header and decimal mark that may apply."""
    headers = (None, True) if options["header"] is None else (options["header"],)
    for header, mark in product(headers, options["decimal"] or ".,"):
        try:
            table = open_file(
                path, options["array"], header, options["decimal"], options["encoding"]
            )
            if not isinstance(table, Table) or len(table.cells) < n:
                continue
            if len(table.cells) == n or options["missing"] == "drop":
                yield _numeric_columns(table, mark, options, path.name)
        except InputError:
            continue


def _numeric_columns(table: Table, mark: str, options: Mapping[str, Any], owner: str) -> _Columns:
    typed = named_columns(table)
    chosen = match_names(options["columns"], list(typed), owner) or list(typed)
    ignored, numeric = match_names(options["ignore"], list(typed), owner), {}
    for name in [name for name in chosen if name not in ignored]:
        cells = simplified(typed[name])
        if not pa.types.is_temporal(cells.type):
            values = vectors_in(name, cells) if is_vector(cells.type) else numbers_in(cells, mark)
            finite = np.isfinite(values)
            if finite.all() or (finite.any() and options["missing"] in ("drop", "median")):
                numeric[name] = values
    return numeric


def _choices(numeric: _Columns, width: int) -> Iterator[list[str]]:
    """Yield the sets of columns of this total width, the likeliest first."""
    if any(values.ndim == 2 for values in numeric.values()):
        yield from ([name] for name, values in numeric.items() if values.shape[1:] == (width,))
        yield list(numeric)
        return
    surplus, names = len(numeric) - width, list(numeric)
    if surplus <= 0:
        yield from [names] * (surplus == 0)
        return

    def rank(place: int) -> tuple[bool, bool, bool, int]:
        name, values = names[place], numeric[names[place]]
        values = values[np.isfinite(values)]
        whole = bool((values % 1 == 0).all())
        is_named = bool(role_in_name(name, names)) or name == "unnamed_0" or "date" in name.lower()
        is_serial = whole and (values.min() > 1e4 or len(np.unique(values)) == len(values))
        return not is_named, not is_serial, not whole, min(place, len(names) - 1 - place)

    order = [names[place] for place in sorted(range(len(names)), key=rank)]
    # Every way to leave out only the first few of these comes before any that takes a later one.
    for last in range(surplus - 1, len(order)):
        for others in combinations(order[:last], surplus - 1):
            left_out = {*others, order[last]}
            yield [name for name in names if name not in left_out]
