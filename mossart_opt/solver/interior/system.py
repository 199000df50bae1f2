"""The Newton system, which is one small block a sample, coupled only by the rows' norms t.

With atoms A (m, k), the unknowns of a sample are Δθ (m,) and Δy (k,):

    AᵀΔθ + (diag(e) + zzᵀ) Δy = miss        Δθ = d ∘ AΔy + b ∘ Δt + h

and pivot ∘ Δt = Σ c b ∘ AΔy + h′ over all samples. Each block is factored in the smaller of m and
k, and eliminating the blocks leaves an m × m system in Δt.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from mossart_opt.problem import Floats, row_blocks
from mossart_opt.solver.backends.sums import add_up
from mossart_opt.solver.interior.pieces import Piece
from mossart_opt.solver.threads import stream_in_order


def invert_lower(triangles: Floats) -> Floats:
    """Invert a stack of lower triangles in place, by halves: NumPy's `inv` would not see them."""
    if (size := triangles.shape[-1]) == 1:
        return np.reciprocal(triangles, out=triangles)
    half = size // 2
    first, last = invert_lower(triangles[:, :half, :half]), invert_lower(triangles[:, half:, half:])
    triangles[:, half:, :half] = -(last @ triangles[:, half:, :half] @ first)
    return triangles


class System:
    """The factored system. ``e`` and ``z`` have shape (k, n). Raises `numpy.linalg.LinAlgError`."""

    def __init__(self, atoms: Floats, rows: Piece, e: Floats, z: Floats | None) -> None:
        assert rows.b is not None
        self._atoms, self._d, self._b, self._weights = atoms, rows.d, rows.b, rows.weights
        (m, k), n = atoms.shape, e.shape[1]
        self._in_y, self._z = k <= m, z
        if not self._in_y:  # (diag(e) + zzᵀ)⁻¹ is again a diagonal and a rank of one
            self._reciprocal = 1 / e
            self._z = None if z is None else z / e / np.sqrt(1 + (z * z / e).sum(axis=0))
        self._inverses = np.empty((n, min(m, k), min(m, k)))
        blocks = row_blocks(n, m * k, 2**19, even=True)
        schur = add_up(stream_in_order(lambda block: self._factor(block, e), blocks))
        schur.flat[:: m + 1] += rows.pivot + 1e-14 * abs(schur.diagonal())
        self._schur = cho_factor(schur, check_finite=False)

    def _factor(self, block: slice, e: Floats) -> Floats:
        """Keep some samples' inverse Cholesky factors; return their part of the m × m system."""
        atoms, d, z = self._atoms, self._d[:, block].T, self._z
        b = (self._b[:, block] * self._weights[block] ** 0.5).T
        if self._in_y:
            short, inner, diagonal = atoms.T, d, e[:, block].T
        else:
            short, inner, diagonal = atoms, self._reciprocal[:, block].T, 1 / d
        count, size = diagonal.shape
        scaled = np.multiply(short, np.ascontiguousarray(inner)[:, None, :], order="C")
        matrices = (scaled.reshape(count * size, -1) @ short.T).reshape(count, size, size)
        matrices.reshape(count, -1)[:, :: size + 1] += diagonal
        if z is not None:
            ends = (z[:, block] if self._in_y else atoms @ z[:, block]).T
            matrices += (1 if self._in_y else -1) * ends[:, :, None] * ends[:, None, :]
        self._inverses[block] = inverses = invert_lower(np.linalg.cholesky(matrices))
        if self._in_y:
            half = (inverses.reshape(-1, size) @ short).reshape(count, size, -1)
            half *= np.ascontiguousarray(b)[:, None, :]
        else:
            half = inverses * np.ascontiguousarray(b * diagonal)[:, None, :]
        stacked = half.reshape(count * size, -1)
        square = np.asarray(stacked.T @ stacked)
        return square if self._in_y else np.diag((b * b * diagonal).sum(axis=0)) - square

    def solve(self, miss: Floats, h: Floats, h_t: Floats) -> tuple[Floats, Floats, Floats]:
        """Return Δy (k, n), Δθ (m, n) and Δt (m,)."""
        slopes = self._atoms @ self._at_fixed_t(miss, np.broadcast_to(h, self._b.shape))[0]
        dt = cho_solve(self._schur, h_t + (self._b * slopes) @ self._weights, check_finite=False)
        return *self._at_fixed_t(miss, h + self._b * dt[:, None]), dt

    def _at_fixed_t(self, miss: Floats, h: Floats) -> tuple[Floats, Floats]:
        atoms = self._atoms
        if self._in_y:
            dy = self._divide(miss - atoms.T @ h)
            return dy, self._d * (atoms @ dy) + h
        d_theta = self._divide(atoms @ self._to_dy(miss) + h / self._d)
        return self._to_dy(miss - atoms.T @ d_theta), d_theta

    def _to_dy(self, residual: Floats) -> Floats:
        """Return (diag(e) + zzᵀ)⁻¹ times each column."""
        dy, z = self._reciprocal * residual, self._z
        return dy if z is None else dy - z * (z * residual).sum(axis=0)

    def _divide(self, columns: Floats) -> Floats:
        """Solve each sample's block for its column."""
        half = self._inverses @ np.ascontiguousarray(columns.T)[:, :, None]
        return np.ascontiguousarray((half.mT @ self._inverses)[:, 0].T)
