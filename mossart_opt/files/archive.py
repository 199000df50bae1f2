"""The one container behind answers, counterexamples and checkpoints: arrays plus JSON.

An archive is an uncompressed .npz, which ``numpy.load`` opens, with a member ``header.json`` that
holds its kind, its version, the metadata and a checksum of all of it. Nothing is ever pickled.
"""

import hashlib
import json
import math
import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mossart_opt.files.atomic import PathLike, atomic_write
from mossart_opt.problem import InputError, check_memory, row_blocks

_FORMAT = "mossart"
_HEADER = "header.json"
_SMALLEST_MAPPED = 2**20  # bytes
# What zipfile, json and NumPy raise on bytes that are not what they claim to be.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class DamagedFileError(InputError):
    """The file was one of ours, but has been cut short or changed since it was written."""


@dataclass(frozen=True, eq=False)
class Archive:
    """The content of an archive."""

    arrays: dict[str, NDArray[Any]]
    metadata: dict[str, Any]
    version: int


def fingerprint(array: ArrayLike, dtype: DTypeLike | None = None) -> str:
    """Return the SHA-256 of an array's type, shape and cells, whatever its layout in memory.

    With ``dtype``, it is that of the array converted to this type, a block at a time.
    """
    values = np.asarray(array)
    dtype = np.dtype(values.dtype if dtype is None else dtype).newbyteorder("<")
    digest = hashlib.sha256(f"{dtype.str}{values.shape}".encode())
    rows = np.atleast_1d(values)
    for block in row_blocks(len(rows), math.prod(rows.shape[1:])):
        digest.update(rows[block].astype(dtype, copy=False).tobytes())
    return digest.hexdigest()


def write_archive(
    path: PathLike,
    kind: str,
    arrays: Mapping[str, ArrayLike | None],
    metadata: Mapping[str, Any] | None = None,
    *,
    version: int = 1,
) -> None:
    """Save arrays and metadata atomically, in blocks: no array is copied whole.

    Parameters
    ----------
    path : path
    kind : str
        What the file is, as a noun for messages: "answer", "counterexample" or "checkpoint".
    arrays : mapping of names to arrays
        Entries that are ``None`` are left out.
    metadata : mapping
        Anything that JSON holds. NumPy scalars and infinities come back as Python numbers.
    version : int
        The version of this kind's layout.
    """
    stored = {name: np.asarray(array) for name, array in arrays.items() if array is not None}
    plain = json.loads(json.dumps(dict(metadata or {}), default=lambda value: value.tolist()))
    header = {"format": _FORMAT, "kind": kind, "version": version, "metadata": plain}
    header["checksum"] = _checksum(header, stored)
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as container:
        # A bare ZipInfo has a fixed date, so the same content gives the same bytes.
        container.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, array in stored.items():
            with container.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def read_archive(path: PathLike, kind: str, *, version: int = 1, mapped: bool = False) -> Archive:
    """Open an archive of the given kind, whose version is at most ``version``.

    With ``mapped``, large arrays stay on disk as read-only memory maps. They are checked all the
    same, a block at a time.

    Raises
    ------
    DamagedFileError
        If it is truncated or corrupt.
    InputError
        If it is another kind of file, is too new, or does not fit in memory.
    """
    remedy = f"Restore it from a copy, or make the {kind} again."
    with Path(path).open("rb") as stream:
        if not b"PK\x03\x04".startswith(stream.read(4)):
            raise InputError(f"{path} is not a saved {kind}. Check the file's name.")
        try:
            if not zipfile.is_zipfile(stream):
                raise DamagedFileError(f"{path} is truncated: its end is missing. {remedy}")
            with zipfile.ZipFile(stream) as container:
                header = _read_header(container, path, kind, version)
                arrays = _read_arrays(container, stream, path, mapped)
            if header.pop("checksum") != _checksum(header, arrays):
                raise ValueError("its content does not match its checksum")
            return Archive(arrays, header["metadata"], header["version"])
        except InputError:
            raise
        except _DAMAGE as error:
            raise DamagedFileError(f"{path} is corrupt or was edited: {error}. {remedy}") from None


def _read_header(
    container: zipfile.ZipFile, path: PathLike, kind: str, version: int
) -> dict[str, Any]:
    header = json.loads(container.read(_HEADER)) if _HEADER in container.namelist() else None
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise InputError(f"{path} is not a saved {kind}. Check the file's name.")
    if header["kind"] != kind:
        raise InputError(
            f"{path} is a saved {header['kind']}, not a saved {kind}. Check the file's name."
        )
    if header["version"] > version:
        raise InputError(
            f"{path} is in version {header['version']} of the {kind} format, and this release "
            f"reads up to version {version}. Upgrade mossart-opt."
        )
    return header


def _read_arrays(
    container: zipfile.ZipFile, file: BinaryIO, path: PathLike, mapped: bool
) -> dict[str, NDArray[Any]]:
    members = [member for member in container.infolist() if member.filename != _HEADER]
    on_disk = [
        member
        for member in members
        if mapped and member.file_size >= _SMALLEST_MAPPED and not member.compress_type
    ]
    size = sum(member.file_size for member in members if member not in on_disk)
    check_memory(size, f"Reading {path}", "Use a larger machine.")
    arrays: dict[str, NDArray[Any]] = {}
    for member in members:
        name = member.filename.removesuffix(".npy")
        with container.open(member) as stream:
            npy.read_magic(stream)
            shape, fortran, dtype = npy.read_array_header_1_0(stream)
            if math.prod(shape) * dtype.itemsize > member.file_size:
                raise ValueError(f"{member.filename} is too short for its shape {shape}")
            if member in on_disk and not dtype.hasobject:
                offset = _content_offset(file, member) + stream.tell()
                arrays[name] = np.memmap(file, dtype, "r", offset, shape, "F" if fortran else "C")
            else:
                stream.seek(0)
                arrays[name] = npy.read_array(stream, allow_pickle=False)
    return arrays


def _content_offset(file: BinaryIO, member: zipfile.ZipInfo) -> int:
    """Return where a member starts: its 30-byte header ends with the lengths of two more fields."""
    file.seek(member.header_offset + 26)
    return member.header_offset + 30 + int(sum(struct.unpack("<HH", file.read(4))))


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    content = [header, {name: fingerprint(array) for name, array in arrays.items()}]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
