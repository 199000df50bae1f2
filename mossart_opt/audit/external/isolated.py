"""A Python solver in a process of its own, which lives from call to call."""

import json
import sys
import threading
import time
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from mossart_opt.audit.candidate import (
    Adapter,
    CandidateError,
    CandidateRaisedError,
    CandidateTimeoutError,
    ChangedInputError,
    Measures,
    Reply,
    UnfitSolverError,
)
from mossart_opt.audit.external.exchange import FORMATS
from mossart_opt.audit.external.process import DEFAULT_TIMEOUT, Process
from mossart_opt.audit.presentation import Presentation
from mossart_opt.audit.results import Data
from mossart_opt.files.answer import theta_from_arrays
from mossart_opt.problem import InputError, check_positive

#: Each crash costs a fresh interpreter. After this many seconds of that, it counts as a hang.
RESTART_BUDGET = 60.0

ERRORS: dict[str, type[Exception]] = {
    error.__name__: error
    for error in (
        InputError,
        UnfitSolverError,
        CandidateError,
        ChangedInputError,
        CandidateRaisedError,
    )
}


class IsolatedSolver(Adapter):
    """Calls ``FILE.py:FUNC`` or ``module:func`` in a child process. Use it in a ``with`` block.

    The function keeps its state between calls, as it would in the user's own program. Entering
    the block loads it, and raises `InputError` if that fails. Each thread that calls it has a child
    of its own.

    Parameters
    ----------
    reference : str
    timeout : float
        The seconds that one call may take.
    """

    concurrent = True

    def __init__(self, reference: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.name = reference
        self.timeout = check_positive("timeout", timeout)
        self._children: dict[int, Process] = {}
        self._loading_seconds = 0.0

    def __enter__(self) -> Self:
        self._folder = TemporaryDirectory(prefix="mossart-", ignore_cleanup_errors=True)
        try:
            self._child()
        except BaseException as error:
            self._folder.cleanup()
            if isinstance(error, CandidateError):
                raise InputError(f"Loading {self.name} failed. {error}") from None
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        while self._children:
            # The grace is for its exit handlers, such as coverage's.
            self._children.popitem()[1].close(grace=0.0 if kind else 2.0)
        self._folder.cleanup()

    def ask(  # noqa: D102
        self, data: Data, shown: Presentation = Presentation(), measures: Measures = Measures()
    ) -> Reply:
        path = Path(self._folder.name, f"{threading.get_ident()}.npz")
        FORMATS["npz"].write(path, data)
        request = {"file": str(path), "shown": astuple(shown), "measures": astuple(measures)}
        reply = self._request(self._child(), request, self.timeout)
        with np.load(path, allow_pickle=False) as saved:
            arrays = {name: saved[f"arr_{i}"] for i, name in enumerate(reply["arrays"])}
        values = {name: str(a) if a.dtype.kind == "U" else a for name, a in arrays.items()}
        if reply["theta"] is not None:
            values[reply["theta"]] = theta_from_arrays(arrays)
        arcs = frozenset(map(tuple, reply["arcs"]))
        value = values.get("") if reply["bare"] else values
        return Reply(value, reply["seconds"], reply["peak"], arcs, reply["overwrote"])

    def interrupt(self) -> None:  # noqa: D102
        for child in list(self._children.values()):
            child.kill()

    def _child(self) -> Process:
        if (thread := threading.get_ident()) not in self._children:
            worker = [sys.executable, "-P", "-u", "-m", "mossart_opt.audit.external.worker"]
            started = time.monotonic()
            child = self._children[thread] = Process(worker, talks=True)
            try:
                self._request(child, {"load": self.name}, max(self.timeout, DEFAULT_TIMEOUT))
            except BaseException:
                self._stop()
                raise
            self._loading_seconds += time.monotonic() - started
        return self._children[thread]

    def _request(self, child: Process, request: dict[str, Any], timeout: float) -> dict[str, Any]:
        try:
            child.send(json.dumps(request))
            if (line := child.receive(timeout)) is None:
                raise CandidateError(child.explain(f"Its process {child.ending}."))
        except CandidateError as error:
            self._stop()
            if self._loading_seconds > RESTART_BUDGET:
                raise CandidateTimeoutError(str(error)) from None
            raise
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise ERRORS[reply["error"]](*reply["arguments"])
        return reply

    def _stop(self) -> None:
        if child := self._children.pop(threading.get_ident(), None):
            child.close()
