"""Writing a file so that it is either complete or untouched, and never one of the inputs."""

import glob
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import BinaryIO, TypeAlias

from mossart_opt.problem import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()
) -> None:
    """Refuse, before any work, outputs that are inputs, are each other or cannot be written.

    ``None`` stands for a file that was not asked for.
    """
    targets = [Path(path) for path in outputs if path is not None and not _is_stream(Path(path))]
    sources = [Path(path) for path in inputs if path is not None]
    for target in targets:
        if any(_same_file(target, source) for source in sources):
            raise InputError(f"{target} is an input, and would be overwritten. Name another file.")
        if obstacle := _obstacle(target):
            raise InputError(f"Cannot write {target}: {obstacle}")
    for first, second in combinations(targets, 2):
        if _same_file(first, second):
            raise InputError(f"Two outputs would go to {first}. Give each its own file.")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary stream whose content replaces ``path`` once it is whole and on disk.

    After an error, a full disk or ``kill -9``, what was at ``path`` is still there, and the next
    write removes any draft that was left. A replaced file keeps its permissions, and a symbolic
    link keeps pointing at it.
    """
    if _is_stream(Path(path)):
        with Path(path).open("ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        with _writing_to(target):
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write ``text`` atomically, as UTF-8."""
    with atomic_write(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


@contextmanager
def scratch_file(n_bytes: int) -> Iterator[BinaryIO]:
    """Yield a nameless temporary file of this size, of which even ``kill -9`` leaves nothing."""
    try:
        with tempfile.TemporaryFile() as file:
            if hasattr(os, "posix_fallocate"):  # a full disk is an OSError now, not a SIGBUS later
                os.posix_fallocate(file.fileno(), 0, n_bytes)
            yield file
    except OSError as error:
        reason = f"{error.strerror}, for a scratch file of {n_bytes / 1e6:,.0f} MB"
        remedy = "Point TMPDIR at a folder that can take it"
        raise OSError(error.errno, f"{reason}. {remedy}", tempfile.gettempdir()) from error


def _is_stream(path: Path) -> bool:
    """Whether ``path`` is a device or a pipe, which is written to and never replaced."""
    return str(path) in ("/dev/stdout", "/dev/stderr") or path.is_char_device() or path.is_fifo()


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _obstacle(path: Path) -> str | None:
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        return "it is a folder. Name a file inside it."
    if not folder.is_dir():
        return f"there is no folder {folder}. Create it first."
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"the folder {folder} is read-only. Choose another."
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only. Name another file."
    return None


@contextmanager
def _writing_to(target: Path) -> Iterator[None]:
    """Remove the drafts of killed writers first, and make the rename survive a power cut after.

    Every writer holds a shared lock on the folder, so whoever gets it alone knows that no draft
    is in use. Windows can neither open a folder nor delete a file that is in use.
    """

    def remove_drafts() -> None:
        for draft in target.parent.glob(f".{glob.escape(target.name[:40])}.{'[0-9a-f]' * 8}.part"):
            draft.unlink()

    if os.name != "posix":
        with suppress(OSError):
            remove_drafts()
        yield
        return
    import fcntl

    folder = os.open(target.parent, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove_drafts()
        for _ in range(50):  # some file systems have no locks, and another program may keep one
            with suppress(OSError):
                fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
                break
            time.sleep(0.002)
        yield
        os.fsync(folder)
    finally:
        os.close(folder)
