"""Samples from .npy, .npz, .mat and libsvm files. Nothing pickled is ever loaded."""

import io
import math
import warnings
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.io
import scipy.sparse
from numpy.lib import format as npy
from numpy.typing import NDArray

from mossart_opt.files.data import Column, Data
from mossart_opt.files.names import listed, match_names
from mossart_opt.problem import InputError, check_memory

_SAMPLES = ("x", "data", "features", "fea", "samples", "images", "embeddings")
_LABELS = ("y", "label", "labels", "gnd", "target")
_WIDEST_MADE_DENSE = 2048
_USE_NPY = "Save the samples alone as .npy, which is read from disk as needed."

#: The shapes of a file's arrays, and a function that loads one.
_Contents: TypeAlias = tuple[dict[str, tuple[int, ...]], Callable[[str], Any]]


def read_arrays(path: Path, array: str | None, ignore: Sequence[str]) -> Data:
    """Read the samples, which may be sparse or hold NaN, and the arrays with one value a sample."""
    suffix = path.suffix.lower()
    shapes, load = {".npy": _open_npy, ".npz": _open_npz, ".mat": _open_mat}[suffix](path)
    name = _choose(path, shapes, array)
    values = load(name)
    if values.dtype.kind not in "biuf" or not math.prod(values.shape) or not values.ndim:
        raise InputError(
            f"{path.name} holds an array of type {values.dtype} and shape {values.shape}. "
            "It needs real numbers, one sample a row."
        )
    lengths = {
        key: math.prod(shape)
        for key, shape in shapes.items()
        if key != name and shape and math.prod(shape) == max(shape)
    }
    size = load("shape").ravel() if lengths.pop("shape", 0) in (2, 3) else None
    axis = _sample_axis(values.shape, lengths, suffix == ".mat")
    n, others, notes = values.shape[axis], {}, []
    for key in [key for key, length in lengths.items() if length == n]:
        try:
            others[key] = _flat(load(key))
        except InputError as error:
            if key.lower() in map(str.lower, ignore):  # the caller names it, so may need it
                raise
            notes.append(f"Left unread: {error}")
    if len(shapes) > 1 and name != "X":
        notes.append(f"The samples are the array {name}.")
    if axis:
        notes.append(f"Took the last axis of {name}, of length {n:,}, as the samples.")

    samples, image_shape = _one_a_row(path, values, axis)
    if size is not None and size.dtype.kind in "iuf" and size.min() > 0 and values.ndim == 2:
        image_shape = tuple(int(side) for side in size)
    is_image = math.prod(image_shape) == samples.shape[1] and (
        len(image_shape) == 2
        or (len(image_shape) == 3 and bool({image_shape[0], image_shape[2]} & {1, 3, 4}))
    )
    data = _numbered(path, samples, 0, others, "another array")
    return replace(data, image_shape=image_shape if is_image else None, notes=tuple(notes))


def parse_libsvm(path: Path, text: str) -> Data:
    """Read lines such as "+1 3:0.5 7:2". The columns keep the file's numbers as their names."""
    from sklearn.datasets import load_svmlight_file

    samples, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    first = int(0 not in samples.indices)
    labels = labels.astype(np.int64) if (labels % 1 == 0).all() else labels
    check_memory(300.0 * samples.shape[1], f"Naming {samples.shape[1]:,} columns", "Renumber them.")
    return _numbered(path, samples[:, first:], first, {"label": labels}, "the file's labels")


def _numbered(
    path: Path, samples: Any, first: int, others: dict[str, NDArray[Any]], reason: str
) -> Data:
    """Return samples whose columns are named by number, from ``first`` on."""
    names = tuple(str(first + position) for position in range(samples.shape[1]))
    roles = [Column(name, "number", "numbers") for name in names]
    roles += [Column(name, "left out", reason) for name in others]
    return Data(path, samples, np.arange(samples.shape[0]), names, others, tuple(roles))


def _one_a_row(path: Path, values: Any, axis: int) -> tuple[Any, tuple[int, ...]]:
    """Return the samples along ``axis`` as rows, and the shape that each had."""
    if scipy.sparse.issparse(values):
        if hasattr(values, "check_format"):
            values.check_format()
        matrix = scipy.sparse.csr_array(values.T if axis else values)
        return matrix.astype(np.uint8) if matrix.dtype == bool else matrix, ()
    values = np.moveaxis(values.view(np.uint8) if values.dtype == bool else values, axis, 0)
    if values.ndim > 2 and not values.flags.c_contiguous:
        check_memory(values.nbytes, f"Reordering {path.name}", "Save it in row-major order.")
    return values.reshape(len(values), -1), values.shape[1:]


def narrowed(data: Data, columns: Sequence[str], ignore: Sequence[str], sparse: bool) -> Data:
    """Apply ``columns`` and ``ignore``. Wide, sparse samples stay so only if ``sparse`` allows."""
    samples: Any = data.samples
    if scipy.sparse.issparse(samples) and not (sparse and samples.shape[1] > _WIDEST_MADE_DENSE):
        size = math.prod(samples.shape) * samples.dtype.itemsize
        job = f"Writing out the sparse matrix in {data.path.name}"
        check_memory(size, job, "Only select takes it as it is.")
        samples = samples.toarray()
    ignored = match_names(ignore, [*data.others, *data.columns], data.path.name)
    wanted = set(match_names(columns, data.columns, data.path.name) or data.columns) - set(ignored)
    if len(wanted) == len(data.columns):
        return replace(data, samples=samples)
    if not wanted:
        raise InputError(f"No column of {data.path.name} is left. Check --columns and --ignore.")
    if isinstance(samples, np.ndarray):
        check_memory(samples.nbytes, "Leaving out columns", "Save the features alone as .npy.")
    places = {name: place for place, name in enumerate(data.columns)}
    names = tuple(name for name in data.columns if name in wanted)
    moved = {name: _flat(samples[:, [places[name]]]) for name in ignored if name in places}
    roles = tuple(
        Column(column.name, "left out", "as asked" if column.name in moved else "not chosen")
        if column.used and column.name not in wanted
        else column
        for column in data.roles
    )
    return replace(
        data,
        samples=samples[:, [places[name] for name in names]],
        columns=names,
        others=data.others | moved,
        roles=roles,
        image_shape=None,
    )


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], array: str | None) -> str:
    if array is not None:
        options = [
            [n for n in shapes if n == array],
            [n for n in shapes if n.lower() == array.lower()],
        ]
    else:
        matrices = [name for name, shape in shapes.items() if sum(side > 1 for side in shape) > 1]
        usual = [name for name in matrices or shapes if name.lower() in _SAMPLES]
        options = [[name for name in usual if name == "X"], usual, matrices, list(shapes)]
    for found in options:
        if len(found) == 1:
            return found[0]
    problem = f"has no array {array!r}" if array else "does not show which array holds the samples"
    held = listed([f"{name} {shape}" for name, shape in shapes.items()], 30)
    raise InputError(f"{path.name} {problem}. Pass --array with one of these: {held}.")


def _sample_axis(shape: tuple[int, ...], lengths: dict[str, int], is_matlab: bool) -> int:
    """Return 0, or -1 where the samples are plainly last, as is MATLAB's custom."""
    labels = {length for name, length in lengths.items() if name.lower() in _LABELS}
    if len(shape) < 2 or shape[0] in labels:
        return 0
    is_stack = len(shape) > 2 and shape[0] == shape[1] != shape[-1]
    is_vector = len(shape) == 2 and shape[0] == 1
    return -1 if shape[-1] in labels or (is_matlab and (is_stack or is_vector)) else 0


def _flat(values: Any) -> NDArray[Any]:
    flat = np.ravel(values.toarray() if scipy.sparse.issparse(values) else values)
    return np.char.decode(flat, "utf-8", "replace") if flat.dtype.kind == "S" else flat


def _open_npy(path: Path) -> _Contents:
    values = npy.open_memmap(path, mode="r")
    return {"the array": values.shape}, lambda _: values


def _open_npz(path: Path) -> _Contents:
    shapes, sizes, pickled = {}, {}, set()
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    is_old = npy.read_magic(file) == (1, 0)
                    read = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
                    shape, _, dtype = read(file)
                name = member.removesuffix(".npy")
                shapes[name], sizes[name] = shape, math.prod(shape) * dtype.itemsize
                if dtype.hasobject:
                    pickled.add(name)

    def load(name: str) -> NDArray[Any]:
        if name in pickled:
            raise InputError(
                f"{path.name}: {name} holds Python objects, which are unsafe to load. "
                f"Save it as numbers or text, such as {name}.astype(str)."
            )
        check_memory(sizes[name], f"Reading {name} from {path.name}", _USE_NPY)
        with np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[name])

    if {"format", "shape", "data"} <= shapes.keys():  # written by scipy.sparse.save_npz
        check_memory(2.0 * sum(sizes.values()), f"Reading {path.name}", _USE_NPY)
        matrix = scipy.sparse.load_npz(path)
        return {"X": matrix.shape}, lambda _: matrix
    return shapes, load


def _open_mat(path: Path) -> _Contents:
    with path.open("rb") as file:
        if file.read(2) in (b"# ", b"Oc"):
            raise InputError(f"{path.name} is in a format of Octave's own. Save it with save -v7.")
    check_memory(10.0 * path.stat().st_size, f"Reading {path.name}", _USE_NPY)
    try:
        # Listing the variables fails on MATLAB's strings, tables and dates; loading them does not.
        with warnings.catch_warnings(action="ignore"):
            loaded = scipy.io.loadmat(path, appendmat=False, spmatrix=False)
    except NotImplementedError:
        raise InputError(
            f"{path.name} is in MATLAB's 7.3 format. Save it with save(..., '-v7')."
        ) from None
    arrays = {
        name: values
        for name, values in loaded.items()
        if not name.startswith("__") and hasattr(values, "dtype") and not values.dtype.names
    }
    if not arrays:
        raise InputError(
            f"{path.name} holds no plain matrix. Save one, such as X = table2array(T), with -v7."
        )

    def load(name: str) -> Any:
        values = arrays[name]
        if scipy.sparse.issparse(values):
            return values
        if values.dtype == object:  # a cell array
            return np.array(["".join(map(str, np.ravel(cell))) for cell in values.ravel()])
        if values.dtype.kind == "U":
            return np.char.rstrip(values)  # MATLAB pads the rows of a char matrix
        is_list = values.dtype == float and values.size == max(values.shape)
        if is_list and (abs(values) < 2**53).all() and (values % 1 == 0).all():
            return np.asarray(values, np.int64)  # MATLAB keeps ids and labels as doubles
        return values

    return {name: values.shape for name, values in arrays.items()}, load
