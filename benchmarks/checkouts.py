"""Timing one call here and in an earlier checkout of this project, turn by turn in one run."""

import multiprocessing
import os
import subprocess
import sys
import time
import warnings
from multiprocessing.connection import Connection
from pathlib import Path

#: A call is repeated until it has taken so many seconds in all, or so many times.
_ENOUGH_SECONDS, _MOST_REPEATS = 0.15, 7


def lap(job, clock):
    """Return a job's least seconds on a clock of `time`, its iterations, status and result."""
    now, seconds = getattr(time, clock), []
    while sum(seconds) < _ENOUGH_SECONDS and len(seconds) < _MOST_REPEATS:
        started = now()
        with warnings.catch_warnings(action="ignore"):
            result = job()
        seconds.append(now() - started)
    results = result if isinstance(result, list) else [result]
    status = min((str(each.status) for each in results), key=lambda name: name == "optimal")
    return min(seconds), sum(each.iterations for each in results), status, result


class Earlier:
    """A process that imports `mossart_opt` from another folder, and times what it is sent."""

    def __init__(self, folder: Path, clock: str) -> None:
        self._folder, self._clock, self._process = folder.resolve(), clock, None

    def lap(self, job, patience):
        """Return the seconds, iterations and status. Past ``patience`` seconds it is killed."""
        if self._process is None:
            self._pipe, theirs = multiprocessing.Pipe()
            command = [sys.executable, __file__, str(theirs.fileno()), self._clock]
            environment = os.environ | {"PYTHONPATH": str(self._folder)}
            self._process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])
            theirs.close()
            assert Path(self._pipe.recv()).is_relative_to(self._folder)
        self._pipe.send(job)
        if self._pipe.poll(patience):
            return self._pipe.recv()
        self._process.kill()
        self._process.wait()
        self._process = None
        return patience, 0, "time_limit"


def add_arguments(parser):
    """Add ``--against FOLDER`` and ``--cpu-time``."""
    parser.add_argument("--against", type=Path, help="an earlier checkout, to time beside this")
    parser.add_argument(
        "--cpu-time",
        action="store_const",
        dest="clock",
        const="process_time",
        default="perf_counter",
        help="for a busy machine; pin the run to one core",
    )


if __name__ == "__main__":
    import mossart_opt

    pipe = Connection(int(sys.argv[1]))
    pipe.send(mossart_opt.__file__)
    try:
        while True:
            pipe.send(lap(pipe.recv(), sys.argv[2])[:3])
    except EOFError:
        pass
