"""The options that say how to read DATA."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from mossart_opt.cli.console import say
from mossart_opt.cli.options import option
from mossart_opt.files import Data, read_data

_READING = "Reading DATA"


@dataclass(frozen=True)
class Reader:
    """How to read DATA."""

    array: Annotated[
        str | None, option(_READING, "--array", "The array to read from a .npz or .mat.", "NAME")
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
        Literal["error", "drop", "median"],
        option(_READING, "--missing", "What to do with empty cells.", case_sensitive=False),
    ] = "error"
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

    def keywords(self) -> dict[str, Any]:
        """Return the keywords of `read_data`."""
        return asdict(self) | {"columns": [*(self.columns or ())], "ignore": [*(self.ignore or ())]}

    def read(self, path: Path, *also_ignore: str) -> Data:
        """Read the file, and say what was taken from it."""
        keywords = self.keywords()
        keywords["ignore"] += also_ignore
        data = read_data(path, **keywords)
        for line in data.describe():
            say(line)
        return data
