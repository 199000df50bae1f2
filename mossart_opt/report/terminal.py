"""A document for the terminal. Everything is wrapped in `Text`, which Rich never parses."""

from collections.abc import Iterator
from textwrap import indent

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from mossart_opt.report.document import (
    Cell,
    Document,
    Facts,
    Table,
    Words,
    badge,
    printable,
)

_COLOURS = {"good": "green", "bad": "bold red", "warn": "yellow", "muted": "dim", None: ""}
_STYLES = {"heading": "bold underline", "text": "", "note": "dim", "code": "cyan"}


def to_terminal(document: Document) -> RenderableType:
    """Return the document, less its plots, for ``Console.print(..., crop=False)``."""
    return Group(*_parts(document))


def _parts(document: Document) -> Iterator[RenderableType]:
    yield Text(printable(document.title), "bold")
    if document.subtitle:
        yield Text(printable(document.subtitle), "dim")
    for block in document.without_plots():
        yield Text()
        if isinstance(block, Words) and block.kind == "code":
            # A command that is broken into lines cannot be pasted.
            yield Text(indent(block.text, "  "), _STYLES["code"], no_wrap=True, overflow="ignore")
        elif isinstance(block, Words):
            yield Text(block.text, _STYLES[block.kind])
        elif isinstance(block, Facts):
            yield _facts(block)
        else:
            yield _table(block)
            if block.caption:
                yield Text(block.caption, "dim")
    if document.verdict or document.summary:
        yield Text()
        yield _verdict(document)


def _text(cell: Cell) -> Text:
    return Text(cell.text, _COLOURS[cell.tone])


def _facts(facts: Facts) -> Grid:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="dim", overflow="fold")
    grid.add_column(overflow="fold")
    for name, cell in facts.items:
        grid.add_row(Text(name), _text(cell))
    return grid


def _table(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for j, (name, numeric) in enumerate(zip(table.columns, table.numeric, strict=True)):
        # When the screen is narrow, prose wraps first. Nothing is ever cut off.
        short = all(len(row[j].text) <= 14 and " " not in row[j].text for row in table.rows)
        grid.add_column(
            Text(name),
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=short and len(table.columns) <= 6 and len(name) <= 14,
        )
    for row in table.rows:
        grid.add_row(*map(_text, row))
    return grid


def _verdict(document: Document) -> Text:
    summary = printable(document.summary)
    if not document.verdict:
        return Text(summary)
    style = f"bold reverse {_COLOURS[badge(document.verdict).tone]}"
    return Text.assemble((f" {printable(document.verdict).upper()} ", style), " ", summary)
