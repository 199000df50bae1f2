"""A candidate's process, watched for hangs and floods of output."""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import IO

from mossart_opt.audit.candidate import CandidateError, CandidateTimeoutError
from mossart_opt.audit.external import keeper
from mossart_opt.audit.jobs import waiting

DEFAULT_TIMEOUT = 120.0
#: The bytes that one call may print. A verbose solver's log of 100,000 iterations is 10 MB.
OUTPUT_LIMIT = 32 * 2**20

_TAIL_BYTES, _TAIL_LINES, _LINE_LENGTH = 2**15, 12, 200
# In Python's report of a fatal signal, the frames below the candidate's and the list of modules.
_NOISE = re.compile(r'\n  File "[^\n]*audit.candidate\.py", line \d+ in ask\n.*', re.DOTALL)


class _Event(Enum):
    ENDED = auto()
    FLOODED = auto()


class Process:
    """A program under a keeper. Call `close`, whatever happens.

    Parameters
    ----------
    program : list of str
        The program and its arguments. No shell sees them.
    talks : bool
        Whether its stdin and stdout carry lines of requests and replies. Otherwise stdin is empty
        and stdout counts as output, like stderr.
    usage : Path, optional
        A file for its seconds and its peak resident bytes, once it has ended.
    """

    def __init__(
        self, program: list[str], *, talks: bool = False, usage: Path | None = None
    ) -> None:
        self._keeper = subprocess.Popen(
            [
                sys.executable,
                "-P",
                keeper.__file__,
                str(os.getpid()),
                str(usage or os.devnull),
                *program,
            ],
            stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if talks else subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C goes to us, and must not look like a crash
        )
        self._events: queue.SimpleQueue[bytes | _Event] = queue.SimpleQueue()
        self._printed, self._tail = 0, b""
        output = self._keeper.stderr or self._keeper.stdout
        threading.Thread(target=self._drain, args=(output,), daemon=True).start()
        if talks:
            threading.Thread(target=self._listen, args=(self._keeper.stdout,), daemon=True).start()

    def send(self, line: str) -> None:
        """Send a request, and count the output afresh."""
        assert self._keeper.stdin is not None
        self._printed, self._tail = 0, b""
        with suppress(OSError):  # if it has died, `receive` says how
            self._keeper.stdin.write(f"{line}\n".encode())
            self._keeper.stdin.flush()

    def receive(self, timeout: float) -> bytes | None:
        """Return its next reply, or ``None`` once it has ended.

        Raises
        ------
        CandidateError
            If it hangs or floods its output.
        """
        try:
            with waiting():
                event = self._events.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise CandidateTimeoutError(
                self.explain(
                    f"It gave no answer in {timeout:g} s, and was stopped. "
                    "If it is only slow, raise the timeout."
                )
            ) from None
        if event is _Event.FLOODED:
            raise CandidateError(
                f"It printed over {OUTPUT_LIMIT // 2**20} MB in one call, and was stopped."
            )
        return event if isinstance(event, bytes) else None

    @property
    def status(self) -> int:
        """The exit status of a program that has ended."""
        return self._keeper.wait()

    @property
    def killed(self) -> bool:
        """Whether a program that has ended was killed by a signal."""
        return self.status - 128 in set(signal.Signals)

    @property
    def ending(self) -> str:
        """How a program that has ended did so, to follow "It"."""
        if self.killed:
            number = self.status - 128
            return f"was killed by {signal.Signals(number).name} ({signal.strsignal(number)})"
        return f"exited with status {self.status}"

    def explain(self, finding: str) -> str:
        """Return the finding, followed by the program's last lines."""
        output = _NOISE.sub("", self._tail.decode(errors="replace"))
        lines = [line[:_LINE_LENGTH] for line in output.strip().splitlines()[-_TAIL_LINES:]]
        return "\n".join([f"{finding} Its last output:", *lines]) if lines else finding

    def kill(self) -> None:
        """Kill the program, from any thread."""
        keeper.kill_descendants(self._keeper.pid)

    def close(self, grace: float = 0.0) -> None:
        """End the program and every process that it started, after ``grace`` seconds to exit."""
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                if self._keeper.stdin:
                    self._keeper.stdin.close()
                self._keeper.wait(grace)
        finally:
            deadline = time.monotonic() + 2 * keeper.PATIENCE
            while self._keeper.poll() is None and time.monotonic() < deadline:
                self.kill()
                with suppress(subprocess.TimeoutExpired):
                    self._keeper.wait(0.1)
            self._keeper.kill()

    def _drain(self, output: IO[bytes]) -> None:
        with output:
            while chunk := os.read(output.fileno(), 2**16):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
                self._printed += len(chunk)
                if self._printed - len(chunk) <= OUTPUT_LIMIT < self._printed:
                    self._events.put(_Event.FLOODED)
        self._events.put(_Event.ENDED)

    def _listen(self, replies: IO[bytes]) -> None:
        with replies:
            for line in replies:
                self._events.put(line)
