"""Raw samples as users bring them (any real type, sparse, on a GPU), read a block at a time."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array, is_torch_array
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from mossart_opt.problem import Array, Floats, Indices, InputError, as_numpy, row_blocks
from mossart_opt.problem.checks import check_finite, check_shape


def check_samples(estimator: Any, samples: Any, *, reset: bool) -> Array:
    """Return finite samples of shape (n, d), in their own type and on their own device.

    Records (``reset``) or checks the estimator's number of columns and their names. The result
    may be the caller's own array, so never write to it.
    """
    if np.ma.isMaskedArray(samples) and np.ma.is_masked(samples):
        raise InputError("X has masked cells. Fill them or drop their rows.")
    if on_device := is_torch_array(samples) or is_cupy_array(samples):
        if "sparse" in str(getattr(samples, "layout", "")):
            raise InputError("X is a sparse tensor. Pass X.to_dense(), or a SciPy sparse matrix.")
        check_shape(tuple(samples.shape), "X")
        if array_namespace(samples).isdtype(samples.dtype, "complex floating"):
            raise InputError(f"X must hold real numbers, but its type is {samples.dtype}.")
        samples = samples.detach() if is_torch_array(samples) else samples
    given = samples
    try:
        samples = validate_data(
            estimator,
            samples,
            reset=reset,
            skip_check_array=on_device,
            accept_sparse="csr",
            ensure_all_finite=False,
        )
        if isinstance(samples, np.ndarray) and samples.dtype.kind == "O":
            samples = samples.astype(np.float64)
    except (TypeError, ValueError) as error:
        names = getattr(given, "columns", ())
        if words := [name for name in names if np.asarray(given[name]).dtype.kind not in "biuf"]:
            raise InputError(
                f"The column {words[0]!r} of X does not hold numbers. Drop it or encode it."
            ) from None
        if isinstance(error, TypeError):  # scikit-learn expects one for cells that are objects
            raise
        wanted = "a table of numbers, one sample a row"
        wanted += "" if reset else ", with the columns that fit saw, in their order"
        raise InputError(f"X must be {wanted}. {error}") from None
    if isinstance(samples, np.ndarray) and samples.dtype.kind in "mM":
        raise InputError(f"X must hold real numbers, but its type is {samples.dtype}.")
    if not (issparse(samples) and np.isfinite(samples.data).all()):
        _check_finite(samples)
    return samples


def _check_finite(samples: Array) -> None:
    xp = namespace(samples)
    if not xp.isdtype(samples.dtype, "real floating"):
        return
    for rows in row_blocks(*samples.shape):
        if not xp.all(xp.isfinite(dense_rows(samples, rows, precision(samples)))):
            try:
                check_finite(host_rows(samples, rows), rows.start, "X")
            except InputError as error:
                raise InputError(f"NaN and infinity cannot be used: {error}") from None


def namespace(samples: Array) -> Any:
    """Return the array API namespace of the samples' dense blocks."""
    return array_namespace(np.empty(0) if issparse(samples) else samples)


def precision(samples: Array) -> str:
    """Return the name of the type to compute in: float32 stays, all else becomes float64."""
    return "float32" if samples.dtype == namespace(samples).float32 else "float64"


def dense_rows(samples: Array, rows: slice | Indices, dtype: str) -> Array:
    """Return the given rows, dense, on the samples' device. The result may be a view."""
    block = samples[rows].toarray() if issparse(samples) else samples[rows]
    xp = array_namespace(block)
    return xp.astype(block, getattr(xp, dtype), copy=False)


def host_rows(samples: Array, rows: slice | Indices) -> Floats:
    """Return the given rows as a NumPy array of float64. The result may be a view."""
    return as_numpy(dense_rows(samples, rows, "float64"))


def like(values: Array, model: Array) -> Array:
    """Return ``values`` in the type of the array ``model``, and on its device."""
    return array_namespace(model).asarray(values, dtype=model.dtype, device=device(model))
