"""Columns' names: finding the ones that a user means, and what a name says about its column."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from mossart_opt.problem import InputError

_THINGS = (
    "user|item|row|sample|patient|customer|subject|order|product|record|case|account|serial"
    "|employee|invoice|member|student|participant|ticket|part|batch|store|movie|session|phone"
    "|object|listing"
)
# Each pattern is matched against a whole name, in lower case and with spaces between its words.
_ID = re.compile(
    rf"(.* )?(ids?|uu?id|guid|idx|identifier|sku|mrn|ean|isbn|phone)|id .*|id\d+|.*nummer"
    rf"|({_THINGS}) ?(id|no|nr|num|number|index)|row( ?names?)?|index|level 0|index level \d+"
    r"|unnamed 0( \d+)*|s[lr]? no|represents|#"
)
_LABEL = re.compile(
    r"(.* )?labels?( ?\d+)?|(label|target) (name|text|index|\d+)|class( name| index)?|target"
    r"|outcome|ground truth|gnd|y true|y pred"
)
_CODE = re.compile(
    r"(.* )?(code|zip|zipcode|postcode|key|kind|type|category|segment|cluster)"
    r"|group|fold|split|species|diagnosis|digit|name|sample|subject|patient|user"
)
# "lines of code" and "distance to target" are amounts, whatever their last word.
_AMOUNT = re.compile(r".* (of|to|from|since|until|per|in|with) .*")


def role_in_name(name: str, names: Iterable[str]) -> Literal["id", "label", "code"] | None:
    """Return what a name says that its column is. ``names`` are all of the table's."""
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    if words == "y":  # a coordinate beside an x, but the usual label beside an "X"
        return None if {"x", "x" if name == "y" else "X"} & set(names) else "label"
    if _AMOUNT.fullmatch(words):
        return None
    if _ID.fullmatch(words) or re.fullmatch(r"(?![ABM])[A-Z]ID", name):
        return "id"
    if _LABEL.fullmatch(words):
        return "label"
    return "code" if _CODE.fullmatch(words) else None


def match_names(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[str]:
    """Return the ``names`` that are wanted: as spelled, in another case, listed or by pattern.

    ``owner`` is what a message calls the table.
    """
    found: set[str] = set()
    known = set(names)
    for item in wanted:
        hits = [item] if item in known else [n for n in names if _fold(n) == _fold(item)]
        if not hits and "," in item:
            hits = match_names([part for part in item.split(",") if part], names, owner)
        hits = hits or [name for name in names if fnmatchcase(_fold(name), _fold(item))]
        if not hits:
            raise InputError(f"{owner} has no column {item!r}. It has: {listed(names, 30)}.")
        found.update(hits)
    return [name for name in names if name in found]


def distinct_names(typed: Iterable[str]) -> list[str]:
    """Give each column a name of its own: ``unnamed_3`` for none, ``a_2`` for a second ``a``."""
    names: dict[str, None] = {}
    for position, text in enumerate(typed):
        name = stem = text.strip() or f"unnamed_{position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def listed(names: Sequence[str], most: int = 12) -> str:
    """Join names, leaving out the middle of a long list."""
    if len(names) > most:
        names = [*names[: most // 2], "...", *names[-(most // 4) :]]
    return ", ".join(names) or "none"


def abridged(names: Sequence[str]) -> str:
    """Join all names, writing a run of hundreds such as px0, px1, ... as "px0 to px783"."""
    runs: list[list[str]] = []
    expected = None
    for name in names:
        parts = re.fullmatch(r"(.*?)(\d{1,9})(\D*)", name, re.DOTALL)
        if parts and (parts[1], int(parts[2]), parts[3]) == expected:
            runs[-1].append(name)
        else:
            runs.append([name])
        expected = parts and (parts[1], int(parts[2]) + 1, parts[3])
    return ", ".join(
        f"{run[0]} to {run[-1]}" if len(run) > (32 if run[0].isdigit() else 200) else ", ".join(run)
        for run in runs
    )


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
