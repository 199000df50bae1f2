"""Linear algebra shared by the solvers."""

import hashlib

import numpy as np
from scipy import linalg

EPS = np.finfo(float).eps


def column_norms(matrix):
    """Euclidean norms that neither overflow nor underflow."""
    peak = np.abs(matrix).max(axis=0)
    return peak * np.linalg.norm(matrix / np.where(peak > 0, peak, 1.0), axis=0)


def fingerprint(array):
    """A cache key that depends on the whole content of an array."""
    return array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).digest()


def back_solve(upper, rhs, trans=0):
    if not len(upper):
        return np.zeros_like(rhs)
    return linalg.solve_triangular(upper, rhs, trans=trans, check_finite=False)


class UpdatedQR:
    """Thin QR factors of a changing list of unit columns."""

    def __init__(self, rows, columns):
        self._store = np.empty((rows, min(rows, columns)), order="F")
        self.r = np.empty((0, 0))

    @property
    def q(self):
        return self._store[:, : len(self.r)]

    def split(self, vector):
        """Coordinates in the basis, and the orthogonal remainder."""
        q = self.q
        inside = q.T @ vector
        outside = vector - q @ inside
        again = q.T @ outside
        return inside + again, outside - q @ again

    def append(self, column):
        """Add a column and return None; if it is dependent, return its expansion instead."""
        size = len(self.r)
        inside, outside = self.split(column)
        expansion, height = back_solve(self.r, inside), np.linalg.norm(outside)
        if size == self._store.shape[1] or height <= 30 * EPS * (1 + np.linalg.norm(expansion)):
            return expansion
        grown = np.zeros((size + 1, size + 1), order="F")
        grown[:size, :size], grown[:size, size], grown[size, size] = self.r, inside, height
        self._store[:, size], self.r = outside / height, grown
        return None

    def delete(self, position):
        size = len(self.r) - 1
        if position == size:
            self.r = self.r[:size, :size]
            return
        q, r = linalg.qr_delete(self.q, self.r, position, which="col", check_finite=False)
        self._store[:, :size], self.r = q[:, :size], r[:size]
