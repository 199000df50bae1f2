"""Run a program, and leave none of its processes behind: ``python keeper.py PARENT USAGE PROGRAM``.

On Linux the keeper adopts orphans, so it also finds a daemon that has left its process group. It
ends the program if the audit itself is killed. It runs once a call, so it imports little.
The program's seconds and peak resident bytes, or 0 if unknown, go to the file USAGE.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

PATIENCE = 5.0  # seconds to wait for processes that have been killed
_PR_SET_CHILD_SUBREAPER = 36


def kill_descendants(pid: int) -> None:
    """Kill every process below the given one."""
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    kill_descendants(os.getpid())


def _sweep(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    deadline = time.monotonic() + PATIENCE
    with suppress(ChildProcessError):  # raised once no child is left
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                kill_descendants(os.getpid())


def _record(usage: str, started: float, peak: int) -> None:
    with open(usage, "w", encoding="ascii") as file:  # noqa: PTH123
        file.write(f"{time.perf_counter() - started} {peak}")


def _keep(parent: int, usage: str, program: list[str]) -> int:
    """Return the program's exit status, or 128 plus the signal that killed it, as a shell does."""
    if sys.platform == "win32":
        started, status = time.perf_counter(), subprocess.call(program)
        _record(usage, started, 0)
        return status
    import ctypes
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # shrinking a crash repeats it many times
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    started = time.perf_counter()
    try:
        child = subprocess.Popen(program, start_new_session=True)
    except OSError as error:
        sys.exit(f"{program[0]} could not be started: {error.strerror}")
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()
    status = child.wait()
    kilobytes = sys.platform != "darwin"
    _record(
        usage, started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024**kilobytes
    )
    _sweep(child.pid)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    os._exit(_keep(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
