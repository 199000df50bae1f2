"""Input checks and linear algebra that the solvers share."""

import numpy as np
from scipy import linalg, sparse

EPS = np.finfo(float).eps


def as_array(value, ndim):
    """Return a dense real array with `ndim` axes, keeping its dtype and layout."""
    if sparse.issparse(value):
        raise TypeError("sparse input is not supported")
    array = np.asarray(value)
    if array.dtype.kind == "O":
        array = array.astype(float)
    if array.dtype.kind not in "biuf":
        raise TypeError("input must be real")
    if array.ndim != ndim:
        raise ValueError(f"expected {ndim} axes, got {array.ndim}")
    if not np.isfinite(array).all():
        raise ValueError("input must be finite")
    return array


def as_positive(value):
    """Return a positive finite float."""
    value = float(value)
    if not 0 < value < np.inf:
        raise ValueError("parameters must be positive and finite")
    return value


def check_rows(features, targets):
    """Raise unless there is one target for each sample."""
    if len(features) != len(targets):
        raise ValueError("inconsistent numbers of samples")


def check_bug(bug, known):
    """Raise unless `bug` is None or a known name."""
    if bug is not None and bug not in known:
        raise ValueError(f"unknown bug {bug!r}")


def norm(array, axis=None):
    """Return Euclidean norms without overflow or underflow in the squares."""
    peak = np.abs(array).max(axis=axis, keepdims=True, initial=0.0)
    unit = array / np.where(peak > 0, peak, 1.0)
    return peak.squeeze(axis) * np.sqrt((unit * unit).sum(axis=axis))


def row_basis(x):
    """Factor x as basis @ rest, where the basis is orthonormal and rest has full row rank."""
    basis, tri, order = linalg.qr(x, mode="economic", pivoting=True)
    pivots = np.abs(tri.diagonal())
    rank = np.count_nonzero(pivots > 4 * EPS * np.sqrt(max(x.shape)) * pivots[0])
    return basis[:, :rank], tri[:rank, np.argsort(order)]
