"""Input checks, each raising an error that names the cause and the remedy."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
import psutil
from numpy.typing import ArrayLike

from mossart_opt.problem.arrays import row_blocks
from mossart_opt.problem.pieces import Floats


class InputError(ValueError):
    """The input cannot be used. The command line shows the message and exits with status 2."""


def check_matrix(values: ArrayLike, name: str = "features") -> Floats:
    """Return finite real samples of shape (n, r): float32 stays, all else becomes float64.

    The result may be the caller's own array, so never write to it.
    """
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse. Pass a dense array, such as {name}.toarray().")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked cells. Fill them or drop their rows.")
    try:
        matrix = np.asarray(values)
        if matrix.dtype.kind in "cmM":
            raise TypeError(f"its type is {matrix.dtype}")
        if matrix.dtype != np.float32:
            matrix = matrix.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold real numbers, in rows of equal length: {error}"
        ) from None
    check_shape(matrix.shape, name)
    for rows in row_blocks(*matrix.shape):
        check_finite(matrix[rows], rows.start, name)
    return matrix


def check_shape(shape: tuple[int, ...], name: str = "features") -> None:
    """Refuse a shape that is not a non-empty table of samples."""
    if 0 in shape:
        raise InputError(f"{name} is empty (shape {shape}). Pass at least one row and column.")
    if len(shape) != 2:
        raise InputError(f"{name} has shape {shape}. Reshape it to (samples, columns).")


def check_finite(block: Floats, first_row: int = 0, name: str = "features") -> None:
    """Refuse NaN and infinity in a block of rows, naming the first such cell."""
    if not np.isfinite(block).all():
        row, column = np.argwhere(~np.isfinite(block))[0]
        raise InputError(
            f"{name} holds {block[row, column]} in row {first_row + row}, column {column} "
            "(counted from 0). Fill that cell or drop its row."
        )


def check_weights(sample_weight: ArrayLike | None, n_samples: int) -> Floats:
    """Return positive repeat counts of shape (n,), in float64: ones for ``None``."""
    if sample_weight is None:
        return np.ones(n_samples)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold one number a sample: {error}") from None
    if weights.shape != (n_samples,):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Pass one number a sample: ({n_samples},)."
        )
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights > 0)))):
        raise InputError(
            f"sample_weight[{bad[0]}] is {weights[bad[0]]}, but weights count repeats and must be "
            "positive and finite. To leave a sample out, drop its row."
        )
    return weights


def check_positive(name: str, value: object) -> float:
    """Return a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of ``choices``."""
    if value not in tuple(choices):
        raise InputError(f"Unknown {name} {value!r}. Choose from {', '.join(map(str, choices))}.")


def check_callback(name: str, callback: object) -> None:
    """Refuse anything but a function or ``None``."""
    if not (callback is None or callable(callback)):
        raise InputError(f"{name} must be a function, not {callback!r}.")


def check_magnitude(values: Floats, name: str = "features") -> float:
    """Return the largest absolute cell. Refuses one whose fourth power would leave float64."""
    largest = max(float(values.max()), -float(values.min())) if values.size else 0.0
    if largest and not 1e-60 <= largest <= 1e60:
        raise InputError(
            f"The largest cell of {name} is {largest:.3g} in size, outside the range from 1e-60 "
            "to 1e+60. Rescale the cells, or remove a sentinel value."
        )
    return largest


def check_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse, before anything is allocated, a job that needs more memory than is available."""
    available = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            available = min(available, limit - process.memory_info().vms)
    if n_bytes > available:
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB is available. {remedy}"
        )
