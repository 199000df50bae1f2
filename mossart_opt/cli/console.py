"""Printing, progress and exit statuses. Results go to stdout and all else to stderr."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import NoReturn

import typer
from rich import progress as bars
from rich.console import Console
from rich.table import Column
from rich.text import Text

from mossart_opt.problem import Progress
from mossart_opt.report import Document, printable, to_terminal

_LOG_WIDTH = 120  # a log or a pipe has no width of its own


class ExitStatus(IntEnum):
    """What every command tells the shell."""

    PASS = 0
    FAIL = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    #: A bug in mossart itself, which a gate must not mistake for a failed check.
    INTERNAL_ERROR = 70


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Fall silent after ``| head``, where Rich would exit with the status of a failure."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def show(document: Document, *, stderr: bool = False) -> None:
    """Print a result."""
    console = _Console(stderr=stderr)
    if console.is_terminal:
        console.print(to_terminal(document), crop=False)
        return
    console.width = max(console.width, _LOG_WIDTH)
    with console.capture() as capture:
        console.print(to_terminal(document), crop=False)
    lines = capture.get().splitlines()
    console.out(*(line.rstrip() for line in lines), sep="\n", highlight=False)


def emit(text: str) -> None:
    """Print text for another program to read, on stdout."""
    _Console().out(text, end="", highlight=False)


def say(message: str, style: str = "dim") -> None:
    """Print a remark on stderr, as plain text."""
    _Console(stderr=True).print(Text(printable(message), style), soft_wrap=True)


def exit_with(verdict: str) -> NoReturn:
    """End the command with the status of "pass", "fail" or "inconclusive"."""
    raise typer.Exit(ExitStatus[verdict.upper()])


@dataclass(frozen=True)
class ProgressLine:
    """The live line of a running job, which `progress` yields."""

    _display: bars.Progress
    _task: bars.TaskID

    def update(
        self, detail: str = "", completed: float | None = None, total: float | None = None
    ) -> None:
        """Say what is happening, and how much of how much is done."""
        self._display.update(self._task, detail=printable(detail), completed=completed, total=total)

    def advance(self, detail: str = "") -> None:
        """Count one more part as done."""
        self._display.update(self._task, detail=printable(detail), advance=1)

    def on_stage(self, done: int, total: int, stage: str) -> None:
        """Show a job of several stages, such as an audit: pass this method as its ``callback``."""
        self.update(stage, done, total)

    def on_iteration(self, state: Progress) -> None:
        """Show a solve's progress: pass this method as its ``callback``."""
        self.update(f"iteration {state.iteration:,}, gap {state.gap:.1e}")


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[ProgressLine]:
    """Show a job: a live line on a terminal, which then vanishes, or one plain line in a log."""
    console = Console(stderr=True)
    if not console.is_interactive:
        say(f"{description} ...")
    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TimeElapsedColumn(),
        bars.TextColumn(
            "{task.fields[detail]}", "dim", markup=False, table_column=Column(ratio=1, no_wrap=True)
        ),
        console=console,
        expand=True,
        transient=True,
        refresh_per_second=5,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    with display:
        task = display.add_task(printable(description), total=total, detail="")
        yield ProgressLine(display, task)
