"""A user's own problems, from .npz, .mat, MPS and QPS files."""

import math
import os
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

from mossart_opt.audit.instances.drawing import as_data
from mossart_opt.audit.model import Model
from mossart_opt.audit.results import Data, Instance
from mossart_opt.files import PathLike
from mossart_opt.problem import InputError

_SUFFIXES = (".npz", ".mat", ".mps", ".qps")
#: The most cells that an instance may have once its matrices are dense: 400 MB.
MOST_CELLS = 50_000_000
#: The usual test sets write an infinite bound as 1e20, some of them less a row's constant.
_INFINITE = 1e19
#: Arrays that would change a conic program if they were passed over, and the remedy for each.
_ELSEWHERE = {
    "P": "Audit it against the model qp.",
    **dict.fromkeys(["H", "Q"], "Call it P, and audit it against the model qp."),
    **dict.fromkeys(["Aeq", "beq"], "Save the constraints as Gx ≤ h and Ax = b."),
    **dict.fromkeys(["l", "u"], "Save l, A and u together, or bounds on x as lb and ub."),
}


def read_instances(paths: PathLike | Sequence[PathLike], model: Model) -> list[Instance]:
    """Return the instance in each file, and in each such file in a folder, named after it."""
    files: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        found = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in _SUFFIXES]
        if not (found if path.is_dir() else path.is_file()):
            raise InputError(f"{path} is no {', '.join(_SUFFIXES)} file, nor a folder with any.")
        files += found or [path]
    return [Instance(_read(file, model), file.name) for file in files]


def _read(path: Path, model: Model) -> Data:
    try:
        arrays, wanted = _arrays(path), model.example
        if {"l", "u", "A"} <= set(arrays) and "l" not in wanted and "G" in wanted:
            arrays = _one_sided(arrays)
        if "G" in wanted and "lb" not in wanted:
            arrays = _with_bounds_as_rows(arrays)
        axes = {datum.name: datum.letters for datum in model.signature.data}
        absent = [name for name in wanted if name not in arrays or 0 in np.shape(arrays[name])]
        for name in arrays.keys() & _ELSEWHERE.keys() - wanted.keys() if "G" in wanted else ():
            if _dense(arrays[name]).any():
                raise InputError(f"Its {name} would be ignored. {_ELSEWHERE[name]}")
        # An axis may be empty only in all of its arrays.
        present = "".join(axes.get(name, "") for name in wanted if name not in absent)
        empty = set(model.optional) - set(present)
        if missing := [name for name in absent if not empty & set(axes.get(name, ""))]:
            raise InputError(f"It has no {' and no '.join(missing)}, only {', '.join(arrays)}.")
        _check_cells(sum(math.prod(np.shape(arrays[name])) for name in wanted if name in arrays))
        data = dict(as_data({name: arrays[name] for name in wanted if name not in absent}))
        data = {name: _with_axes(value, np.ndim(wanted[name])) for name, value in data.items()}
        for name in ("G", "A") if "G" in wanted else ():  # a single row, saved as a vector
            if name in data and np.ndim(arrays[name]) == 1:
                data[name] = data[name].T
        lengths = {
            a: n
            for name in data
            for a, n in zip(axes.get(name, ""), np.shape(data[name]), strict=False)
        }
        data |= {name: np.zeros([lengths.get(a, 0) for a in axes[name]]) for name in absent}
        model.signature.sizes(data)
        if broken := model.signature.misfit(data):
            raise InputError(f"Its {broken.name} is not of the kind {broken.kind!r}.")
        model.judge(data)
    except InputError as error:
        raise InputError(f"{path} is not an instance of {model.name}. {error}") from None
    return {name: data[name] for name in wanted}


def _with_axes(value: Any, count: int) -> Any:
    """Return float64 numbers, less the axes of length 1 that MATLAB adds."""
    array = np.asarray(value, dtype=np.float64)
    array = array.squeeze() if array.ndim > count else array
    array = array.reshape(array.shape + (1,) * (count - array.ndim))
    return np.ascontiguousarray(array) if array.ndim else array.item()


def _arrays(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat

    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"Its name must end in one of {', '.join(_SUFFIXES)}.")
    try:
        if suffix == ".npz":
            with (
                path.open("rb") as stream,
                np.lib.npyio.NpzFile(stream, allow_pickle=False) as file,
            ):
                return dict(file)
        if suffix == ".mat":
            return {k: v for k, v in loadmat(path).items() if not k.startswith("__")}
    except (
        ValueError,
        OSError,
        EOFError,
        zipfile.BadZipFile,
        MatReadError,
        NotImplementedError,
    ) as error:
        raise InputError(
            f"It cannot be read ({error}). Save plain numeric arrays, in MATLAB with -v7."
        ) from None
    return _read_mps(path)


def _read_mps(path: Path) -> dict[str, Any]:
    """Return the problem as min ½xᵀPx + ⟨q, x⟩ with l ≤ Ax ≤ u. Its constant is left out."""
    import highspy

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    with TemporaryDirectory() as folder:  # HiGHS tells the format by a lower-case ending
        status = highs.readModel(str(shutil.copy(path, Path(folder, "problem.mps"))))
    model = highs.getModel()
    lp, hessian, n = model.lp_, model.hessian_, model.lp_.num_col_
    if status == highspy.HighsStatus.kError or not n:
        raise InputError("HiGHS cannot read it as an MPS or QPS file.")
    if any(kind != highspy.HighsVarType.kContinuous for kind in lp.integrality_):
        raise InputError("It has integer variables. Save its continuous relaxation.")

    def matrix(stored: Any, rows: int) -> sparse.csc_array:
        return sparse.csc_array((stored.value_, stored.index_, stored.start_), shape=(rows, n))

    triangle = matrix(hessian, n) if hessian.dim_ else sparse.csc_array((n, n))
    sign = -1.0 if lp.sense_ == highspy.ObjSense.kMaximize else 1.0
    return {
        "P": sign * (triangle + sparse.tril(triangle, -1).T),
        "q": sign * np.array(lp.col_cost_),
        "A": sparse.vstack([matrix(lp.a_matrix_, lp.num_row_), sparse.eye_array(n)]),
        "l": np.r_[lp.row_lower_, lp.col_lower_],
        "u": np.r_[lp.row_upper_, lp.col_upper_],
    }


def _one_sided(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Turn l ≤ Ax ≤ u into Gx ≤ h and Ax = b."""
    A = sparse.csr_array(np.atleast_2d(_dense(arrays["A"])), dtype=np.float64)
    lower, upper = (np.ravel(_dense(arrays[name])) for name in "lu")
    if not len(lower) == len(upper) == A.shape[0]:
        raise InputError("Its l and u must have an entry for each row of A.")
    equal = lower == upper
    above, below = ~equal & (upper < _INFINITE), ~equal & (lower > -_INFINITE)
    G, h = sparse.vstack([A[above], -A[below]]), np.r_[upper[above], -lower[below]]
    rest = {name: value for name, value in arrays.items() if name not in ("l", "u")}
    return rest | {"G": G, "h": h, "A": A[equal], "b": upper[equal]}


def _with_bounds_as_rows(arrays: dict[str, Any]) -> dict[str, Any]:
    """Add lb ≤ x ≤ ub to Gx ≤ h."""
    for name, sign in (("lb", -1.0), ("ub", 1.0)):
        if name in arrays and (bound := sign * np.ravel(_dense(arrays[name]))).size:
            G, h = arrays.get("G", np.zeros((0, len(bound)))), np.ravel(arrays.get("h", []))
            G, finite = sparse.csr_array(np.atleast_2d(_dense(G))), bound < _INFINITE
            if G.shape[0] and G.shape[1] != len(bound):
                raise InputError(f"Its {name} must have an entry for each column of G.")
            rows = sign * sparse.eye_array(len(bound), format="csr")[finite]
            G = sparse.vstack([G, rows]) if G.shape[0] else rows
            arrays = arrays | {"G": G, "h": np.r_[h, bound[finite]]}
    return arrays


def _dense(value: Any) -> Any:
    """Return checked real numbers, or refuse too many before they are made dense."""
    _check_cells(math.prod(np.shape(value)))
    return np.asarray(as_data({"an array": value})["an array"], dtype=np.float64)


def _check_cells(cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"It has {cells:,} cells, and the audit takes {MOST_CELLS:,} at most.")
