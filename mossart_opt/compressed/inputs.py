"""Input checks for sparse samples, their labels and a measurement matrix."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from mossart_opt.problem import Floats, InputError, check_magnitude, check_matrix
from mossart_opt.problem.checks import check_shape


def shape_of(values: ArrayLike, name: str) -> tuple[int, ...]:
    """Return the shape, with no copy of an array."""
    try:
        return np.shape(values)
    except ValueError:
        raise InputError(f"{name} is ragged. Give it rows of equal length.") from None


def check_samples(samples: ArrayLike, name: str = "samples") -> csr_array:
    """Return a sparse float64 copy of shape (n, d) that stores exactly the non-zero cells."""
    source = csr_array(samples if issparse(samples) else check_matrix(samples, name))
    check_shape(source.shape, name)
    if source.dtype.kind == "c" or not np.isfinite(source.data).all():
        raise InputError(f"{name} holds NaN, infinity or complex numbers. Fill or drop those rows.")
    rows = source.astype(np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    check_magnitude(rows.data, name)
    return rows


def check_measurement(matrix: ArrayLike, n_columns: int) -> Floats:
    """Return a float64 measurement matrix of shape (m, n_columns)."""
    checked = check_matrix(matrix, "matrix").astype(np.float64, copy=False)
    if checked.shape[1] != n_columns:
        raise InputError(
            f"matrix has shape {checked.shape}, but the samples have {n_columns} columns. "
            f"Pass samples as rows, and a matrix of shape (measurements, {n_columns})."
        )
    return checked


def check_labels(labels: ArrayLike, n_samples: int) -> Floats:
    """Return ±1 a sample. Of two classes with other names, the later in sort order is +1."""
    if (shape := shape_of(labels, "labels")) != (n_samples,):
        raise InputError(f"labels has shape {shape}. Pass one a sample: ({n_samples},).")
    given = np.asarray(labels)
    try:
        classes, codes = np.unique(given, return_inverse=True)
        if np.ma.is_masked(labels) or (given != given).any():
            raise TypeError("one is NaN or masked")
    except TypeError as error:
        raise InputError(f"labels has gaps or mixed types ({error}). Label every row.") from None
    if set(classes.tolist()) <= {-1, 1}:
        return given.astype(np.float64)
    if len(classes) != 2:
        raise InputError(
            f"The SVM needs two classes, and labels has {len(classes)}. "
            "Keep two of them, or pass labels == one_class."
        )
    return np.where(codes == 1, 1.0, -1.0)
