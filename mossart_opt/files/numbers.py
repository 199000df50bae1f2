"""Numbers as spreadsheets write them: 1,234.5 and 1.234,5, $12, 5%, −3, (3) and 3-."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mossart_opt.problem import Floats, InputError

#: An Arrow array, chunked or not.
Cells: TypeAlias = Any

_ENOUGH_VOTES = 50
_SPACES = r" \x{A0}\x{2009}\x{202F}"
_MONEY = rf"[{_SPACES}]?[$€£¥₹][{_SPACES}]?"
_MISSING = (
    r"(?i)^(|[-–—?.]|--|\.\.|[-+]?(nan|inf|infinity)|n/?a|n\.a\.|null|none|missing|<na>|\\N"
    r"|#\S+[!?a])$"
)


def _pattern(mark: str) -> str:
    groups = rf"[{'.' if mark == ',' else ','}'’{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+|[1-9]\d?({groups}\d\d)+{groups}\d{{3}})"
    digits = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    amount = rf"({_MONEY})?{digits}({_MONEY}|[{_SPACES}]?%)?"
    return rf"^(({_MONEY})?[-+−]?{amount}|\({amount}\)|{amount}-)$"


_NUMBER = {mark: _pattern(mark) for mark in ".,"}


def is_text(cells: Cells) -> bool:
    """Tell whether a column's type is text."""
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_number(cells: Cells, mark: str | None = None) -> NDArray[np.bool_]:
    """Tell which texts are numbers, under the given decimal mark or under either."""
    return matches(_narrow(cells), _NUMBER[mark] if mark else "|".join(_NUMBER.values()))


def _narrow(cells: Cells) -> Cells:
    """Write full-width digits and signs in ASCII, without the spaces around them."""
    wide = pc.match_substring_regex(cells, r"[\x{FF10}-\x{FF19}]")
    plain = (
        pc.if_else(wide, pc.utf8_normalize(cells, "NFKC"), cells) if pc.any(wide).as_py() else cells
    )
    return pc.utf8_trim_whitespace(plain)


def is_missing(cells: Cells) -> NDArray[np.bool_]:
    """Tell which texts are empty or a usual word for no value."""
    return matches(cells, _MISSING)


def matches(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    """Tell which texts hold the pattern, once the spaces around them are gone."""
    found = pc.match_substring_regex(pc.utf8_trim_whitespace(cells), pattern)
    return np.asarray(pc.fill_null(found, False))


def plain_numbers(cells: Cells) -> Floats | None:
    """Return the numbers of a column that a program wrote, or None: the fast path."""
    try:
        pc.cast(cells[:8], pa.float64())  # most other columns fail here, and so fail quickly
        return np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: Cells, mark: str) -> Floats:
    """Return the number in each text, or NaN."""
    text = pc.if_else(is_number(cells, mark), _narrow(cells), "nan")
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    if (values := plain_numbers(text)) is not None:
        return values
    signs = np.where(matches(text, r"^\D*[-−(]|-$"), -1.0, 1.0)
    per = np.where(matches(text, "%"), 100.0, 1.0)
    bare = pc.replace_substring_regex(text, r"[^-+.\deEna]", "")
    return np.asarray(signs * np.asarray(pc.cast(pc.utf8_trim(bare, "+-"), pa.float64())) / per)


def decimal_mark(columns: Mapping[str, Cells], point_is_usual: bool) -> str:
    """Return the mark that more cells need; refuse to guess if none does but it matters."""
    votes, doubt = 0, None  # a vote is +1 for a point, and −1 for a comma
    for name, cells in columns.items():
        if abs(votes) >= _ENOUGH_VOTES:
            break
        marked = cells.filter(matches(cells, "[.,]"))[:1000]
        if not len(marked):
            continue
        point, comma = is_number(marked, "."), is_number(marked, ",")
        votes += int(point.sum()) - int(comma.sum())
        # No program writes both 12.500 and 987 for decimals.
        padded = matches(marked, r"\.\d\d0$").any() and matches(cells[:1000], r"^-?[1-9]\d*$").any()
        either = point & comma & matches(marked, "," if point_is_usual and not padded else "[.,]")
        if doubt is None and either.any():
            doubt = name, marked[int(either.argmax())].as_py()
    if votes == 0 and doubt:
        raise InputError(
            f"Column {doubt[0]!r} holds {doubt[1]!r}, and no cell shows whether that mark parts "
            "thousands or decimals. Pass --decimal . or --decimal , to name the decimal mark; "
            "in a data frame, convert the column."
        )
    return "," if votes < 0 else "."


def numbers_of(name: str, values: NDArray[Any], mark: str | None) -> Floats:
    """Return the number in each value of any type, or NaN."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    cells = pa.array([str(value) for value in values], pa.string())
    return parse_numbers(cells, mark or decimal_mark({name: cells}, point_is_usual=True))
