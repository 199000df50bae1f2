"""Input handling and the active-set method that the regression solvers share."""

import numpy as np
from scipy import linalg, sparse


def check_bug(bug, known):
    if bug is not None and bug not in known:
        raise ValueError(f"unknown bug {bug!r}")


def as_float(values, ndim):
    """Return a checked float64 copy."""
    if sparse.issparse(values):
        raise TypeError("sparse input is not supported")
    array = np.array(values, dtype=float, order="C")
    if array.ndim != ndim:
        raise ValueError(f"expected {ndim} dimensions, got {array.ndim}")
    if not np.isfinite(array).all():
        raise ValueError("input must be finite")
    return array


def as_data(features, targets):
    matrix, vector = as_float(features, 2), as_float(targets, 1)
    if len(matrix) != len(vector):
        raise ValueError("expected one row of features for each sample")
    return matrix, vector


def as_weight(value):
    value = float(value)
    if not value >= 0:
        raise ValueError("expected a non-negative number")
    return value


def soft(values, level):
    return np.sign(values) * np.maximum(np.abs(values) - level, 0)


def column_norms(matrix):
    """Euclidean norms without overflow; a zero column gets 1."""
    peak = np.abs(matrix).max(axis=0, initial=0)
    peak[peak == 0] = 1
    norms = peak * np.linalg.norm(matrix / peak, axis=0)
    norms[norms == 0] = 1
    return norms


def _triangular(upper, right, trans=0):
    if not len(right):
        return right
    return linalg.solve_triangular(upper, right, trans=trans, check_finite=False)


class _Basis:
    """A thin QR factorisation of the active columns."""

    def __init__(self, rows):
        self.q, self.r = np.zeros((rows, 0)), np.zeros((0, 0))
        self.index = np.zeros(0, dtype=int)

    def split(self, vector):
        """Return the coordinates in the basis and the orthogonal rest."""
        inside = self.q.T @ vector
        rest = vector - self.q @ inside
        again = self.q.T @ rest
        return inside + again, rest - self.q @ again

    def add(self, j, inside, rest):
        k, length = len(self.index), np.linalg.norm(rest)
        q, r = np.empty((len(rest), k + 1), order="F"), np.zeros((k + 1, k + 1), order="F")
        q[:, :k], q[:, k] = self.q, rest / length
        r[:k, :k], r[:k, k], r[k, k] = self.r, inside, length
        self.q, self.r, self.index = q, r, np.append(self.index, j)

    def drop(self, position):
        k = len(self.index) - 1
        q, r = self.q, self.r
        if position < k:
            q, r = linalg.qr_delete(q, r, position, which="col", check_finite=False)
        self.q, self.r = q[:, :k], np.asfortranarray(r[:k, :k])
        self.index = np.delete(self.index, position)


def active_set(
    matrix, targets, penalty, *, positive=False, tol=0.0, swap=True, max_steps=None, max_drops=None
):
    """Minimise 0.5|targets - matrix @ x|^2 + penalty @ |x| for columns of norm about 1.

    The defaults run to optimality. `tol` is an absolute tolerance on the gradient, `swap`
    lets a dependent column replace an active one, and the last two limit the two loops.
    """
    rows, cols = matrix.shape
    x, sign = np.zeros(cols), np.zeros(cols)
    scale = np.abs(targets).max(initial=0)
    if scale == 0 or cols == 0:
        return x
    targets, penalty, tol = targets / scale, np.minimum(penalty / scale, 1e300), tol / scale
    if rows > 2 * cols:
        upper = np.linalg.qr(np.column_stack([matrix, targets]), mode="r")
        matrix, targets = upper[:, :-1], upper[:, -1]
    basis, residual, tried = _Basis(len(targets)), targets, {}

    for _ in range(max_steps or 100 * (cols + 10)):
        slope, size = matrix.T @ residual, np.linalg.norm(residual)
        if size < 1e-15 and not penalty.any():
            break
        excess = (slope if positive else np.abs(slope)) - penalty * (1 + 1e-9)
        # Never repeat a move from the same state, so that rounding cannot cause a cycle.
        done = tried.setdefault(hash(sign.tobytes()), [])
        excess[done] = excess[basis.index] = 0
        j = int(excess.argmax())
        if excess[j] <= max(tol, 2e-15 * size):
            break
        done.append(j)
        side = np.sign(slope[j])
        inside, rest = basis.split(matrix[:, j])
        mix = side * _triangular(basis.r, inside)
        if np.linalg.norm(rest) <= 3e-14 * (1 + np.linalg.norm(mix)):
            # A dependent column: keep the fit and lower the penalty until an entry vanishes.
            active = basis.index
            saving = (penalty * sign)[active] @ mix
            shrinks = np.flatnonzero(mix * sign[active] > 1e-12 * np.abs(mix).max(initial=0))
            if not swap or saving <= penalty[j] * (1 + 1e-9) or not len(shrinks):
                continue
            steps = x[active[shrinks]] / mix[shrinks]
            position = shrinks[steps.argmin()]
            x[active] -= steps.min() * mix
            x[j] = side * steps.min()
            x[active[position]] = sign[active[position]] = 0
            basis.drop(position)
            inside, rest = basis.split(matrix[:, j])
        sign[j] = side
        basis.add(j, inside, rest)

        # Move towards the minimiser on the active set, dropping entries that reach zero.
        drops = 0
        while True:
            active = basis.index
            inside, rest = basis.split(targets)
            shift = _triangular(basis.r, (penalty * sign)[active], trans=1)
            goal = _triangular(basis.r, inside - shift)
            wrong = np.flatnonzero(goal * sign[active] < 0)
            if not len(wrong) or drops == max_drops:
                x[active], residual = goal, rest + basis.q @ shift
                break
            now = np.abs(x[active[wrong]])
            steps = now / (now + np.abs(goal[wrong]))
            position = wrong[steps.argmin()]
            x[active] += steps.min() * (goal - x[active])
            x[active[position]] = sign[active[position]] = 0
            basis.drop(position)
            drops += 1
        if len(wrong):
            break
    return x * scale
