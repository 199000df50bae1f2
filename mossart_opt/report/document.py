"""A report as plain data, which the terminal and the HTML page both render.

Every string in a document is text. No renderer reads it as markup or as a control sequence.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone: TypeAlias = Literal["good", "bad", "warn", "muted"]

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "warn"}
# Control characters but tab and newline, bidirectional overrides, surrogates and non-characters.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Return ``text`` with control characters spelled out, so that it cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


@dataclass(frozen=True)
class Cell:
    """Formatted text, with a tone if it is a badge. Numbers are aligned to the right."""

    text: str
    tone: Tone | None = None
    numeric: bool = False


def badge(text: str, tone: Tone | None = None) -> Cell:
    """Return a coloured word. "pass", "fail" and "inconclusive" know their own tones."""
    return Cell(str(text), tone or _TONES.get(text, "muted"))


def number(value: float | None, spec: str = ".4g") -> Cell:
    """Return a number in the given format, such as ".1e" or ".1%". ``None`` is a dash."""
    return Cell("–" if value is None else format(value, spec), numeric=True)


def count(amount: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def as_cell(value: object) -> Cell:
    """Format any value: 12,345 for a count, four digits for a real number, a dash for ``None``."""
    if isinstance(value, Cell):
        return Cell(printable(value.text), value.tone, value.numeric)
    if value is None:
        return number(None)
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, Integral):
        return number(int(value), ",")
    if isinstance(value, Real):
        return number(float(value))
    return Cell(printable(str(value)))


@dataclass(frozen=True)
class Words:
    """A heading, a paragraph, a quiet note or preformatted text."""

    kind: Literal["heading", "text", "note", "code"]
    text: str


@dataclass(frozen=True)
class Facts:
    """Labelled values."""

    items: list[tuple[str, Cell]]


@dataclass(frozen=True)
class Table:
    """Rows of cells under a header."""

    columns: list[str]
    rows: list[list[Cell]]
    caption: str

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds only numbers."""
        return [all(row[j].numeric for row in self.rows) for j in range(len(self.columns))]


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when a page is written."""

    draw: Callable[["Figure"], object]
    caption: str
    size: tuple[float, float]


Block: TypeAlias = Words | Facts | Table | Plot


@dataclass
class Document:
    """A title, a verdict and blocks in order. Each method appends a block and returns ``self``.

    Attributes
    ----------
    title, subtitle : str
    verdict : str or None
        "pass", "fail" or "inconclusive", for a report that has one.
    summary : str
        One sentence that stands beside the verdict.
    """

    title: str
    subtitle: str = ""
    verdict: str | None = None
    summary: str = ""
    blocks: list[Block] = field(default_factory=list)

    def heading(self, text: str) -> Self:
        """Start a section."""
        return self._add(Words("heading", printable(text)))

    def text(self, text: str) -> Self:
        """Add a paragraph."""
        return self._add(Words("text", printable(text)))

    def note(self, text: str) -> Self:
        """Add a paragraph in a quiet colour."""
        return self._add(Words("note", printable(text)))

    def code(self, text: str) -> Self:
        """Add text whose spacing matters: a command, a matrix, a program's output."""
        return self._add(Words("code", printable(text)))

    def facts(self, items: Mapping[str, object]) -> Self:
        """Add labelled values, formatted by `as_cell`."""
        return self._add(Facts([(printable(name), as_cell(v)) for name, v in items.items()]))

    def table(
        self, columns: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> Self:
        """Add a table, its cells formatted by `as_cell`."""
        cells = [[as_cell(value) for value in row] for row in rows]
        return self._add(Table([printable(name) for name in columns], cells, printable(caption)))

    def figure(
        self,
        draw: Callable[["Figure"], object],
        caption: str,
        size: tuple[float, float] = (8.0, 3.6),
    ) -> Self:
        """Add a plot, which only the HTML page shows.

        ``draw`` gets an empty matplotlib figure of ``size`` inches. Mathtext is off, so write
        symbols in Unicode, and pass ``rasterized=True`` with thousands of points.
        """
        return self._add(Plot(draw, printable(caption), size))

    def without_plots(self) -> list[Words | Facts | Table]:
        """Return the blocks but for the plots, and the headings that would then stand alone."""
        kept: list[Words | Facts | Table] = []
        for block in reversed(self.blocks):
            empty = _is_heading(block) and (not kept or _is_heading(kept[-1]))
            if not (isinstance(block, Plot) or empty):
                kept.append(block)
        return kept[::-1]

    def _add(self, block: Block) -> Self:
        self.blocks.append(block)
        return self


def _is_heading(block: object) -> bool:
    return isinstance(block, Words) and block.kind == "heading"
