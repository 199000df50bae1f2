"""A solver in any language: a program that reads an instance file and writes an answer file."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mossart_opt.audit.candidate import (
    Adapter,
    CandidateError,
    CandidateRaisedError,
    ChangedInputError,
    Measures,
    Reply,
)
from mossart_opt.audit.external.exchange import FORMATS
from mossart_opt.audit.external.process import DEFAULT_TIMEOUT, Process
from mossart_opt.audit.presentation import Presentation
from mossart_opt.audit.results import Data
from mossart_opt.problem import InputError, check_choice, check_positive

_PLACEHOLDERS = ("{input}", "{output}")
_SHELL_OPERATORS = {"|", "||", "&", "&&", "<", ">", ">>", "2>", "2>&1"}


class CommandSolver(Adapter):
    """Runs a program once for each instance, in the working folder and without a shell.

    Parameters
    ----------
    command : str or list of str
        The program and its arguments, quoted as in a POSIX shell. ``{input}`` and ``{output}``
        stand for the two files. If neither appears, they become the last two arguments.
    format : {"json", "npz", "mat"}
        The format of both files.
    timeout : float
        The seconds that one call may take.
    """

    python, concurrent = False, True

    def __init__(
        self, command: str | Sequence[str], format: str = "json", timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        check_choice("format", format, FORMATS)
        self.format, self.timeout = format, check_positive("timeout", timeout)
        self.words = _split(command) if isinstance(command, str) else list(map(str, command))
        self._running: set[Process] = set()
        self.name = command if isinstance(command, str) else shlex.join(self.words)
        _check_words(self.words)
        if not any(mark in word for word in self.words for mark in _PLACEHOLDERS):
            self.words += _PLACEHOLDERS

    def ask(  # noqa: D102
        self, data: Data, shown: Presentation = Presentation(), measures: Measures = Measures()
    ) -> Reply:
        with TemporaryDirectory(prefix="mossart-", ignore_cleanup_errors=True) as folder:
            instance = Path(folder, f"instance.{self.format}")
            answer = Path(folder, f"answer.{self.format}")
            FORMATS[self.format].write(instance, data)
            written = instance.read_bytes()
            words = [
                word.replace("{input}", str(instance)).replace("{output}", str(answer))
                for word in self.words
            ]
            with closing(Process(words, usage=(usage := Path(folder, "usage")))) as process:
                self._running.add(process)
                try:
                    process.receive(self.timeout)
                finally:
                    self._running.remove(process)
                message = process.explain(f"It {process.ending}.")
                if process.killed:
                    raise CandidateError(message)
                if process.status:
                    raise CandidateRaisedError(message, f"status {process.status}", message)
            if not instance.is_file() or instance.read_bytes() != written:
                raise ChangedInputError("It changed or removed its input file.")
            if not answer.is_file():
                raise CandidateError(process.explain("It ended without writing its output file."))
            seconds, peak = usage.read_text(encoding="ascii").split()
            return Reply(self._read(answer, data), float(seconds), int(peak) or None)

    def interrupt(self) -> None:  # noqa: D102
        for process in list(self._running):
            process.kill()

    def _read(self, answer: Path, data: Data) -> Any:
        # Room for several square matrices over the longest axis, written out as text.
        side = max(length for value in data.values() for length in (1, *np.shape(value)))
        if (size := answer.stat().st_size) > 2**26 + 100 * side**2:
            raise CandidateError(f"Its output file has {size:,} bytes: far more than an answer.")
        try:
            return FORMATS[self.format].read(answer)
        except Exception as error:  # the three parsers raise a dozen kinds on garbage
            raise CandidateError(
                f"Its output file cannot be read ({type(error).__name__}: {error}). "
                f"It must hold {FORMATS[self.format].expected}."
            ) from None


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise InputError(
            f"Cannot split the command into words: {error}. Check its quotes."
        ) from None


def _check_words(words: list[str]) -> None:
    if not words:
        raise InputError("The command is empty. Name a program and its arguments.")
    if operators := _SHELL_OPERATORS.intersection(words):
        raise InputError(
            f"The command runs without a shell, so {min(operators)} has no meaning in it. "
            "Put the pipeline in a script, and name the script."
        )
    if shutil.which(words[0]) is None:
        hint = (
            "Start it as ./NAME, with permission to execute, or put its interpreter before it."
            if Path(words[0]).is_file()
            else "Install it, or give its path."
        )
        raise InputError(f"Cannot run the program {words[0]!r}. {hint}")
    if sum(any(mark in word for word in words) for mark in _PLACEHOLDERS) == 1:
        raise InputError("The command must hold both {input} and {output}, or neither.")
