"""The options that say how to read DATA."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mossart_opt.cli.console import say
from mossart_opt.cli.options import option
from mossart_opt.files import Data, read_data

_READING = "Reading DATA"


@dataclass(frozen=True)
class Reader:
    """How to read DATA."""

    array: Annotated[
        str | None,
        typer.Option(
            *("--array", "--sheet"),
            help="The array in a .npz or .mat, the sheet in a workbook, or the list in JSON.",
            metavar="NAME",
            rich_help_panel=_READING,
        ),
    ] = None
    columns: Annotated[
        list[str] | None,
        option(_READING, "--columns", "Use only these columns: a,b or 'x*'. Repeatable.", "NAMES"),
    ] = None
    ignore: Annotated[
        list[str] | None,
        option(_READING, "--ignore", "Leave these columns out, such as ids and labels.", "NAMES"),
    ] = None
    missing: Annotated[
        Literal["error", "drop", "median"] | None,
        option(
            _READING,
            "--missing",
            "What to do about missing numbers.",
            case_sensitive=False,
            show_default="select keeps their rows; other commands stop",
        ),
    ] = None
    header: Annotated[
        bool | None,
        option(_READING, "--header/--no-header", "Whether the first row names the columns."),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, option(_READING, "--decimal", "The decimal mark, if in doubt.")
    ] = None
    encoding: Annotated[
        str, option(_READING, "--encoding", "The encoding of a text file.", "NAME")
    ] = "utf-8"
    day_first: Annotated[
        bool | None,
        option(_READING, "--day-first/--month-first", "How to read 01/02/2024, if in doubt."),
    ] = None

    def keywords(self, *also_ignore: str) -> dict[str, Any]:
        """Return the keywords of `read_data`."""
        names = {"columns": [*(self.columns or ())], "ignore": [*(self.ignore or ()), *also_ignore]}
        return asdict(self) | names

    def read(self, path: Path, *also_ignore: str) -> Data:
        """Read the file's numeric features, and say what was taken from it."""
        return announced(read_data(path, **self.keywords(*also_ignore)))


def announced(data: Data) -> Data:
    """Say what was taken from a file."""
    for line in data.describe():
        say(line)
    return data
