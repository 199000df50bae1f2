"""Instances and answers as files that any language reads and writes."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mossart_opt.audit.results import Data


@dataclass(frozen=True)
class Format:
    """How to write an instance and read an answer, and what a valid answer is."""

    write: Callable[[Path, Data], None]
    read: Callable[[Path], Any]
    expected: str


def _write_json(path: Path, data: Data) -> None:
    plain = {name: np.asarray(value).tolist() for name, value in data.items()}
    # JSON has no infinity, but most parsers read a number that overflows as one.
    text = re.sub(r"(?<=[\[ -])Infinity(?=[,\]}])", "1e999", json.dumps(plain))
    path.write_text(text, encoding="utf-8")


def _read_json(path: Path) -> Any:
    reply = json.loads(path.read_bytes())
    return _tidy(reply) if isinstance(reply, dict) else reply


def _write_npz(path: Path, data: Data) -> None:
    np.savez(path, **data)


def _read_npz(path: Path) -> Any:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
        return _tidy(dict(arrays))


def _write_mat(path: Path, data: Data) -> None:
    from scipy.io import savemat

    # MATLAB's integer arithmetic rounds every result, so whole numbers travel as doubles.
    doubles = {name: np.asarray(value, dtype=np.float64) for name, value in data.items()}
    savemat(path, doubles, oned_as="column")


def _read_mat(path: Path) -> Any:
    from scipy.io.matlab import MatlabOpaque, loadmat

    variables = loadmat(path)
    # SciPy cannot read MATLAB's objects, of which a string in double quotes is one.
    if any(isinstance(value, MatlabOpaque) for value in variables.values()):
        raise ValueError("it holds an object, such as a string. Write text as char: 'optimal'")
    return _tidy({k: v for k, v in variables.items() if not k.startswith("__")})


def _tidy(reply: dict[str, Any]) -> dict[str, Any]:
    """Drop empty entries, and unwrap a status, which R, MATLAB and NumPy all put in an array."""
    kept = {name: value for name, value in reply.items() if not _is_empty(value)}
    if kept.get("status") is not None:
        kept["status"] = "".join(np.ravel(kept["status"]).astype(str))
    return kept


def _is_empty(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size == 0
    return isinstance(value, list | dict) and not value


FORMATS = {
    "json": Format(_write_json, _read_json, "a JSON object, with matrices as lists of rows"),
    "npz": Format(_write_npz, _read_npz, "numeric arrays, as numpy.savez writes them"),
    "mat": Format(_write_mat, _read_mat, "a MAT-file, as save('-v7', ...) writes it"),
}
