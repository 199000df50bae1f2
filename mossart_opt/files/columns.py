"""Giving each column of a table its role.

A role follows from the column's type, its name and the way its cells are spelled, and never from
the size or the range of its numbers.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mossart_opt.files.cells import (
    QUANTITY,
    VECTOR,
    is_numeric,
    is_vector,
    numbers_in,
    simplified,
    values_of,
    with_unit_last,
    without_unit,
)
from mossart_opt.files.data import Column, MixedTable
from mossart_opt.files.dates import find_day_first, find_time_unit, looks_like_date, parse_dates
from mossart_opt.files.names import listed, match_names, role_in_name
from mossart_opt.files.numbers import (
    Cells,
    decimal_mark,
    is_missing,
    is_number,
    is_text,
    matches,
    plain_numbers,
)
from mossart_opt.problem import InputError

ASKED, FREE_TEXT = "as asked", "free text"
_NOT_CHOSEN = "not chosen"
_FEW_LEVELS = 12
_NEARLY_ALL = 0.9
_FEWEST_TO_COUNT = 5  # fewer numbers can step by 1 by chance
_LETTERS_AND_DIGITS = r"\p{Lu}.*\d|\d.*\p{Lu}|\pL\d|\d\pL"


@dataclass(frozen=True)
class Rules:
    """What the user, or the file's format, says about a table.

    Attributes
    ----------
    owner : str
        What a message calls the table.
    columns, ignore : sequence of str
        The features, and columns that are none, as `match_names` takes them.
    index : collection of str
        The columns that are declared to be an index.
    decimal : {".", ","} or None
    day_first : bool or None
    separator : str or None
        That of delimited text.
    in_python : bool
        Whether a message names the estimator's parameters, and not the command's options.
    """

    owner: str
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    index: Collection[str] = ()
    decimal: str | None = None
    day_first: bool | None = None
    separator: str | None = None
    in_python: bool = False


@dataclass(frozen=True)
class Survey:
    """Every column with its role, and with its cells in a simple type.

    ``decimal`` is the table's decimal mark, if it is known.
    """

    columns: tuple[Column, ...]
    cells: dict[str, Cells]
    decimal: str | None

    def features(self) -> MixedTable:
        """Return the features' values."""
        used = [column for column in self.columns if column.used]
        return MixedTable(self.columns, {c.name: values_of(c, self.cells[c.name]) for c in used})


def survey(typed: Mapping[str, Cells], rules: Rules) -> Survey:
    """Give each column a role. Refuse a table whose data is in the columns that are left out."""
    names = list(typed)
    chosen = set(match_names(rules.columns, names, rules.owner))
    ignored = set(match_names(rules.ignore, names, rules.owner))
    columns, cells, texts = {}, {}, {}
    for name in names:
        cells[name] = simplified(typed[name])
        if name in ignored or (chosen and name not in chosen):
            columns[name] = Column(name, "left out", ASKED if name in ignored else _NOT_CHOSEN)
        elif not chosen and (reason := _named_out(name, names, cells[name], rules)):
            columns[name] = Column(name, "left out", reason)
        elif pa.types.is_dictionary(typed[name].type):
            columns[name] = _categories(name, cells[name], "declared as categories", bool(chosen))
        elif not is_text(cells[name]):
            columns[name] = _by_type(name, cells[name])
        else:
            texts[name] = cells[name]
            columns[name], cells[name] = _by_spelling(name, cells[name], rules, bool(chosen))

    decimal = rules.decimal or _find_decimal(columns, texts, cells, rules.separator)
    for name, column in columns.items():
        if column.role == "number":
            if name in texts and decimal == ",":
                column, cells[name] = replace(column, decimal=","), texts[name]
            values = numbers_in(cells[name], column.decimal, column.unit)
            cells[name] = pa.array(values)
            columns[name] = _among_numbers(column, values, names, bool(chosen))
    _check_enough_is_used(list(columns.values()), cells, rules)
    return Survey(tuple(columns.values()), cells, decimal)


def _named_out(name: str, names: list[str], cells: Cells, rules: Rules) -> str | None:
    """Return why a column's name leaves it out, if it does."""
    if name in rules.index or name == "unnamed_0":
        return "an index"
    role = role_in_name(name, names)
    if role == "id" and not is_vector(cells.type) and not _has_fractions(cells):
        return "named like an id"
    return "named like a label" if role == "label" else None


def _has_fractions(cells: Cells) -> bool:
    """Tell whether most cells have two decimals or more, which an id such as 3.1 has not."""
    if not (is_text(cells) or pa.types.is_floating(cells.type)):
        return False
    texts = pc.cast(cells[:1000], pa.string())
    return bool(matches(texts, r"^[-+]?\d*[.,]\d+[1-9]\d*([eE]-\d+)?$").mean() > 0.5)


def _by_type(name: str, cells: Cells) -> Column:
    if is_numeric(cells.type):
        return Column(name, "number", "numbers")
    if cells.null_count == len(cells):
        return Column(name, "left out", "empty")
    if is_vector(cells.type):
        return Column(name, "vector", "lists of numbers")
    if pa.types.is_boolean(cells.type):
        return Column(name, "boolean", "true and false")
    return Column(name, "date", "dates or times", day_first=False)


def _by_spelling(name: str, cells: Cells, rules: Rules, chosen: bool) -> tuple[Column, Cells]:
    """Return the role of a column of text, and its cells: as numbers, if they are plain ones."""
    if (plain := plain_numbers(cells)) is not None and (chosen or not _is_padded(cells, plain)):
        return Column(name, "number", "numbers"), pa.array(plain)
    tally = pc.value_counts(pc.utf8_trim_whitespace(cells.drop_null()))
    tally = tally.filter(~is_missing(tally.field("values")))
    texts, counts = tally.field("values"), np.asarray(tally.field("counts"))
    if not len(texts):
        return Column(name, "left out", "empty"), cells

    def share(holds: NDArray[np.bool_]) -> float:
        return float(counts[holds].sum() / counts.sum())

    numeric = is_number(texts)
    if share(numeric) >= 0.5 or (numeric.mean() >= 0.8 and len(texts) > _FEW_LEVELS):
        if why := _why_codes(texts, counts, numeric, chosen):
            return _categories(name, cells, why, chosen), cells
        amounts = texts.filter(numeric & matches(texts, r"\p{Sc}"))
        if len(signs := [sign for sign in "$€£¥₹" if matches(amounts, f"[{sign}]").any()]) > 1:
            raise _several_units(name, signs)
        words = texts.filter(~numeric)
        reason = (
            f"numbers; words such as {words[0].as_py()[:40]!r} count as missing" if words else ""
        )
        return Column(name, "number", reason or "numbers"), cells
    if matches(texts, "(?i)^(true|false)$").all():
        return Column(name, "boolean", "true and false"), cells
    if share(matches(texts, VECTOR)) >= _NEARLY_ALL:
        return Column(name, "vector", "lists of numbers"), cells
    if share(matches(texts, r"^\[[-+\d.eE\s,]+\.\.\.[-+\d.eE\s,]+\]$")) >= _NEARLY_ALL:
        raise InputError(
            f"Column {name!r} holds vectors that were cut short with '...' when they were "
            f"written. Save the table as Parquet, or leave the column out (--ignore)."
        )
    if share(looks_like_date(texts)) >= _NEARLY_ALL:
        day_first = find_day_first(texts) if rules.day_first is None else rules.day_first
        if np.isfinite(parse_dates(name, texts[:100], bool(day_first))).mean() >= 0.5:
            unit = find_time_unit(texts)
            return Column(name, "date", "dates or times", unit=unit, day_first=day_first), cells
    texts = with_unit_last(texts)
    if share(matches(texts, QUANTITY)) >= _NEARLY_ALL and (unit := _common_unit(name, texts)):
        return Column(name, "number", f"numbers in {unit}", unit=unit), cells
    return _categories(name, cells, "words that repeat", chosen), cells


def _is_padded(cells: Cells, values: NDArray[Any]) -> bool:
    """Tell whether whole numbers are written with leading zeros."""
    if not np.array_equal(values, np.rint(values), equal_nan=True):
        return False
    starts = np.asarray(pc.fill_null(pc.starts_with(cells, "0"), False)) & (values != 0)
    return bool(starts.any() and matches(cells.filter(starts), r"^0\d+$").any())


def _why_codes(
    texts: Cells, counts: NDArray[Any], numeric: NDArray[np.bool_], chosen: bool
) -> str | None:
    """Return why distinct texts that are mostly numbers are no measurements, if they are not."""
    whole, n = matches(texts, r"^\d+$")[numeric].all(), counts.sum()
    if whole and not chosen and matches(texts, r"^0\d+$").any():
        return "codes with leading zeros"
    lettered = matches(texts, _LETTERS_AND_DIGITS) & ~numeric
    if whole and lettered.sum() >= 2 and counts[lettered].sum() >= 0.01 * n:
        return "codes of digits and letters"
    few_levels = len(texts) <= min(_FEW_LEVELS, n / 3) and counts[~numeric].sum() >= max(2, n / 100)
    many_words = (~numeric & ~matches(texts, r"\d")).sum() > max(_FEW_LEVELS, 0.05 * n)
    return "numbers among words" if few_levels or many_words else None


def _common_unit(name: str, texts: Cells) -> str:
    """Return the unit that follows all numbers, if any. Refuse measurements in several units."""
    found = pc.struct_field(pc.extract_regex(texts, QUANTITY).drop_null(), "unit").to_pylist()
    units = {unit.lower().removesuffix("s") or "s": unit for unit in sorted(set(found))[::-1]}
    if len(units) == 1:
        return str(*units.values())
    measured = matches(texts, r"\d\s|[.,]\d").mean() > 0.5  # unlike "12A" and "3rd"
    if measured and len(units) <= 5 and len(texts) > _FEW_LEVELS:
        raise _several_units(name, sorted(units.values()))
    return ""


def _several_units(name: str, units: list[str]) -> InputError:
    return InputError(
        f"Column {name!r} holds numbers in several units: {listed(units)}. "
        "Convert them to one, or leave the column out (--ignore)."
    )


def _categories(name: str, cells: Cells, reason: str, chosen: bool) -> Column:
    """Return a column of categories or, if most of its cells are unique, one of free text."""
    column = Column(name, "category", reason)
    counts = np.asarray(pc.value_counts(values_of(column, cells).drop_null()).field("counts"))
    if not len(counts):
        return Column(name, "left out", "empty")
    if 2 * np.sum(counts == 1) <= counts.sum() or (chosen and counts.max() > 1):
        return column
    if chosen:
        raise InputError(
            f"Column {name!r} is free text: no two of its cells are alike. Take it out of the "
            "chosen columns, or turn it into vectors first."
        )
    return Column(
        name, "left out", FREE_TEXT if reason.startswith("words") else f"{reason}, unique"
    )


def _find_decimal(
    columns: dict[str, Column],
    texts: dict[str, Cells],
    cells: dict[str, Cells],
    separator: str | None,
) -> str | None:
    """Return the decimal mark of the numbers that are written as text, if any is in question."""
    evidence = {
        name: without_unit(column, columns[name].unit) if is_text(cells[name]) else column[:1000]
        for name, column in texts.items()
        if columns[name].role == "number"
    }
    if separator in (";", "\t") or any(is_text(cells[name]) for name in evidence):
        return decimal_mark(evidence, point_is_usual=separator != ";")
    return None


def _among_numbers(column: Column, values: NDArray[Any], names: list[str], chosen: bool) -> Column:
    """Return the role of a column of numbers, which may be codes or may count the rows."""
    name, present = column.name, values[np.isfinite(values)]
    if not len(present):
        return Column(name, "left out", "empty")
    if not chosen and (present == np.rint(present)).all():
        # R calls a column of row numbers X. Beside a Y, or in lower case, it is a coordinate.
        is_axis = "Y" in names if name == "X" else name.lower() in ("x", "y", "z")
        if _counts_rows(present) and not is_axis:
            return Column(name, "left out", "counts the rows")
        if role_in_name(name, names) == "code":
            return _categories(name, pa.array(values), "named like a code", chosen)
    return column


def _counts_rows(values: NDArray[Any]) -> bool:
    """Tell whether whole numbers go up by 1 from row to row, but for rows that were removed."""
    if len(values) < _FEWEST_TO_COUNT or not (values[1:] > values[:-1]).all():
        return False
    return bool(np.mean(np.diff(values) == 1) >= 0.8)


def _check_enough_is_used(columns: list[Column], cells: dict[str, Cells], rules: Rules) -> None:
    """Refuse a table if what is left out, unasked, is plainly the data itself."""
    used, owner = [column for column in columns if column.used], rules.owner
    unasked = [c for c in columns if not c.used and c.reason not in (ASKED, _NOT_CHOSEN, "empty")]
    if len(used) <= 3 and not any(column.role == "vector" for column in used):
        # Beside two measurements, only a long text outweighs the rest.
        measured = [c for c in used if c.role == "number" and _varies_freely(cells[c.name])]
        for name in [column.name for column in unasked if column.reason == FREE_TEXT]:
            words = pc.list_value_length(pc.utf8_split_whitespace(cells[name][:1000]))
            if pc.mean(words).as_py() >= (30 if len(measured) >= 2 else 4):
                raise InputError(
                    f"The data in {owner} seems to be the free text in column {name!r}, which "
                    f"cannot be compared as it is. Add its embeddings as a column of vectors or, "
                    "to use the other columns alone, "
                    + ("drop it." if rules.in_python else f"pass --ignore {name!r}.")
                )
    if not used or len(unasked) >= max(5, 3 * len(used)):
        reasons = listed([f"{c.name} ({c.reason})" for c in columns if not c.used], 20)
        raise InputError(
            f"{owner} has {'few features' if used else 'no feature'} beside the columns that are "
            f"left out: {reasons}. Name the features with "
            + ("columns=[...]." if rules.in_python else "--columns.")
        )


def _varies_freely(cells: Cells) -> bool:
    return bool(len(pc.unique(cells[:1000])) > min(_FEW_LEVELS, len(cells) / 2))
