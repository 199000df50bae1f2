"""A column's cells as the values of its role: numbers, vectors, days or categories."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mossart_opt.files.data import Column
from mossart_opt.files.dates import days_of, parse_dates
from mossart_opt.files.numbers import (
    Cells,
    is_missing,
    is_text,
    matches,
    parse_numbers,
    plain_numbers,
)
from mossart_opt.problem import InputError

#: A number, and the unit after it.
QUANTITY = r"^(?P<number>[-+−]?[\d.,'’ ]*\d)\s*(?P<unit>[\pL\p{Sc}°][\pL\p{Sc}°/ .]{0,11}[23²³]?)$"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|Rs\.?|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|ZAR"
_FLOAT = r"([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|null|none))"
_ENTRIES = rf"\s*{_FLOAT}([\s,;]+{_FLOAT})*[\s,]*"
#: Numbers in brackets, as JSON, NumPy, Python and PostgreSQL write them. "(0, 10]" is a category.
VECTOR = rf"^(\[{_ENTRIES}\]|\({_FLOAT},{_ENTRIES}\)|\{{{_ENTRIES}\}})$"
_YEAR_9000 = 2_567_655  # in days since 1970
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def from_python(values: Any) -> Cells:
    """Return a sequence as one Arrow array: of its own type, or of text if it has several."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        def spell(cell: Any) -> str | None:
            cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
            return None if pd.api.types.is_scalar(cell) and pd.isna(cell) else str(cell)

        return pa.array([spell(cell) for cell in values], pa.string())


def simplified(cells: Cells) -> Cells:
    """Return cells in one of the few types that the rest of this package handles.

    These are numbers, booleans, times, text, and flat lists of numbers. Any other becomes text.
    """
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        if not is_vector(kind.storage_type):
            return pa.array([None if x is None else str(x) for x in cells.to_pylist()], pa.string())
        return simplified(cells.cast(kind.storage_type))
    if pa.types.is_dictionary(kind):
        whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        return simplified(whole.dictionary).take(whole.indices)
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return cells.cast(pa.large_string())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if is_text(cells) or is_numeric(kind) or is_vector(kind) or pa.types.is_boolean(kind):
        return cells
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return cells
    return pa.array([_spelled(cell) for cell in cells.to_pylist()], pa.large_string())


def _spelled(cell: object) -> str | None:
    if isinstance(cell, list):
        return f"[{', '.join(map(str, cell))}]"
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def is_numeric(kind: Any) -> bool:
    """Tell whether an Arrow type is one of numbers."""
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_vector(kind: Any) -> bool:
    """Tell whether an Arrow type is one of lists of numbers, or of lists of such lists."""
    return isinstance(kind, _LISTS) and (is_numeric(kind.value_type) or is_vector(kind.value_type))


def values_of(column: Column, cells: Cells) -> Any:
    """Return simplified cells as `MixedTable` holds those of a feature with this role."""
    if column.role == "number":
        return numbers_in(cells, column.decimal, column.unit)
    if column.role == "vector":
        return vectors_in(column.name, cells)
    if column.role == "date" and pa.types.is_temporal(cells.type):
        return _known(days_of(cells))
    if pa.types.is_floating(cells.type):  # 3.0 must be the category that 3 is, however large
        cells = pa.array([f"{x:.17g}" for x in np.asarray(cells)], pa.string())
    # Each distinct text is looked at once.
    texts = pc.utf8_trim_whitespace(pc.fill_null(cells.cast(pa.large_string()), ""))
    distinct = pc.unique(texts)
    codes = np.asarray(pc.index_in(texts, distinct))
    if column.role == "date":
        return _known(parse_dates(column.name, distinct, column.day_first, column.unit))[codes]
    # A full stop or letter case is a slip in a word, but not in a code of one letter.
    levels = pc.replace_substring_regex(pc.utf8_normalize(distinct, "NFKC"), r"\s+", " ")
    levels = pc.replace_substring_regex(levels, r"(\pL\pL)\.$", r"\1")
    levels = pc.if_else(pc.greater(pc.utf8_length(levels), 1), pc.utf8_lower(levels), levels)
    return pc.if_else(is_missing(distinct), None, levels).take(codes)


def _known(days: NDArray[Any]) -> NDArray[Any]:
    """Take dates such as 9999-12-31, by which databases mean "none yet", for missing."""
    return np.where(days < _YEAR_9000, days, np.nan)


def numbers_in(cells: Cells, decimal: str = ".", unit: str = "") -> NDArray[Any]:
    """Return each cell's number, or NaN. True and false are 1 and 0."""
    if is_numeric(cells.type):
        exact = not pa.types.is_decimal(cells.type)
        return np.asarray(cells if exact else cells.cast(pa.float64()))
    if pa.types.is_boolean(cells.type):
        return np.asarray(cells.cast(pa.float64()))
    texts = cells.cast(pa.large_string())
    if decimal == "." and (plain := plain_numbers(texts)) is not None:
        return plain
    distinct = pc.unique(texts)
    bare = without_unit(distinct, unit) if unit else distinct
    values = np.where(matches(bare, "(?i)^false$"), 0.0, parse_numbers(bare, decimal))
    values[matches(bare, "(?i)^true$")] = 1.0
    return values.take(np.asarray(pc.index_in(texts, distinct)))


def with_unit_last(texts: Cells) -> Cells:
    """Move a currency behind its amount: "R$ 12" becomes "12 R$", and "$5K" becomes "5 $K"."""
    amount = rf"^\s*([-+−]?)({_CURRENCY})[\s\pZ]*([-+−]?[\d.,'’ ]*\d) ?(\pL{{0,3}})\s*$"
    return pc.replace_substring_regex(texts, amount, r"\1\3 \2\4")


def without_unit(texts: Cells, unit: str) -> Cells:
    """Take a unit, in any letter case and in the plural too, off texts."""
    texts = with_unit_last(texts) if unit else texts
    return pc.replace_substring_regex(texts, rf"(?i)\s*\Q{unit}\Es?\s*$", "")


def vectors_in(name: str, cells: Cells) -> NDArray[Any]:
    """Return lists of numbers, or texts that spell them, as (n, d). A missing one is all NaN."""
    if not is_vector(cells.type):
        texts = cells.cast(pa.large_string())
        texts = pc.if_else(matches(texts, VECTOR), pc.utf8_trim(texts, "[](){}, \t\r\n"), None)
        cells = pc.split_pattern_regex(texts, r"[\s,;]+")
    lengths = np.asarray(pc.fill_null(pc.list_value_length(cells), 0))
    width, filled = lengths.max(initial=0), lengths > 0
    if len(short := np.flatnonzero(filled & (lengths < width))):
        raise InputError(
            f"Column {name!r}, row {short[0]} (counted from 0) has {lengths[short[0]]} numbers "
            f"where others have {width}. Give all vectors one length, or leave the column out "
            "(--ignore)."
        )
    flat = pc.list_flatten(cells)
    if is_vector(flat.type):
        entries = vectors_in(name, flat)
    else:
        entries = numbers_in(flat if is_text(flat) else simplified(flat))
    values = entries.reshape(filled.sum(), width * math.prod(entries.shape[1:]))
    if filled.all():
        return values
    padded = np.full((len(filled), values.shape[1]), np.nan, np.result_type(values, np.float32))
    padded[filled] = values
    return padded
