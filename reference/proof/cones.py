"""The cones of a conic program, in batches of one kind and size.

A batch acts on an array with one cone a row. Coordinates are chosen so that the pairing of a cone
with its dual is the plain dot product, and so that no irrational number enters the data.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import clarabel
import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from mossart_opt.problem import Floats, Indices

#: An array of ``flint.arb``, each a midpoint and a radius. A comparison is true only if it is
#: true of every number in the balls.
Balls: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]


def as_balls(values: Floats) -> Balls:
    """Return floats as balls of radius 0."""
    return np.asarray(np.frompyfunc(arb, 1, 1)(np.asarray(values, dtype=np.float64)), dtype=object)


class Blocks(NamedTuple):
    """One small sparse matrix a cone: ``values[k, e]`` stands at ``(rows[e], columns[e])``."""

    rows: Indices
    columns: Indices
    values: Floats

    @classmethod
    def dense(cls, matrices: Floats) -> "Blocks":
        """Return the blocks of a stack of matrices."""
        rows, columns = np.indices(matrices.shape[1:]).reshape(2, -1)
        return cls(rows, columns, matrices.reshape(len(matrices), -1))

    @classmethod
    def diagonal(cls, values: Floats) -> "Blocks":
        """Return one diagonal matrix for each row of ``values``."""
        return cls(np.arange(values.shape[1]), np.arange(values.shape[1]), values)


@dataclass(frozen=True, eq=False)
class Cones(ABC):
    """A batch of cones, or of their duals. ``rows[k]`` lists the coordinates of cone k."""

    rows: Indices
    dual: bool

    @abstractmethod
    def inside(self, points: Floats) -> Mask:
        """Return which points seem to lie strictly inside the cone, or a face that it knows."""

    @abstractmethod
    def contains(self, balls: Balls) -> bool:
        """Return whether every ball is proved to lie in its closed cone."""

    @abstractmethod
    def directions(self, points: Floats) -> Blocks:
        """Return a matrix W for each interior point, such that a step Ww with ‖w‖ ≪ 1 stays inside.

        It is a sparse stand-in for a root of the barrier's inverse Hessian.
        """

    def collapsed(self, points: Floats, targets: Floats, vanishing: Mask) -> Floats:
        """Return the points on the face to which blocked steps towards ``targets`` lead.

        That is the apex for those marked as ``vanishing``. The others stay where they are.
        """
        return points * ~vanishing[:, None]

    @abstractmethod
    def scalings(self) -> Floats:
        """Return a basis, as columns, of the logarithms of row factors that keep the cone."""

    @abstractmethod
    def to_solver(self, factors: Floats) -> Blocks:
        """Return the map on to Clarabel's cone that multiplies the rows by ``factors``."""

    @abstractmethod
    def solver_cones(self) -> list[Any]:
        """Return the batch as Clarabel's cones."""

    @abstractmethod
    def centre(self) -> Floats:
        """Return a point deep inside both Clarabel's cone and its dual."""

    @abstractmethod
    def positive(self) -> Mask:
        """Return which coordinates are positive inside the cone, and so give it its scale."""


class Orthant(Cones):
    """Non-negative numbers, one a row."""

    def inside(self, points: Floats) -> Mask:
        return points[:, 0] > 0

    def contains(self, balls: Balls) -> bool:
        return all(ball >= 0 for ball in balls.flat)

    def directions(self, points: Floats) -> Blocks:
        return Blocks.diagonal(points)

    def scalings(self) -> Floats:
        return np.ones((1, 1))

    def to_solver(self, factors: Floats) -> Blocks:
        return Blocks.diagonal(factors)

    def solver_cones(self) -> list[Any]:
        return [clarabel.NonnegativeConeT(len(self.rows))]

    def centre(self) -> Floats:
        return np.ones(1)

    def positive(self) -> Mask:
        return np.ones(1, dtype=bool)


@dataclass(frozen=True, eq=False)
class Power(Cones):
    """The points (u, w) with Π u_i^α_i ≥ ‖w‖, whose dual has u_i / α_i in place of u_i.

    α = (1,) gives the second-order cone, and α = (½, ½) the rotated one.
    """

    alpha: tuple[float, ...]

    def _mean_and_norm(self, points: Floats) -> tuple[Floats, Floats]:
        heads, tail = np.split(points, [len(self.alpha)], axis=1)
        heads = np.maximum(heads, 0) / (self.alpha if self.dual else 1.0)
        return np.prod(heads ** np.array(self.alpha), axis=1), np.linalg.norm(tail, axis=1)

    def inside(self, points: Floats) -> Mask:
        mean, norm = self._mean_and_norm(points)
        return mean > norm

    def contains(self, balls: Balls) -> bool:
        alpha = as_balls(np.array(self.alpha))
        alpha[-1] = 1 - alpha[:-1].sum()
        heads, tail = np.split(balls, [len(alpha)], axis=1)
        if not all(head >= 0 for head in heads.flat):
            return False
        squares = (tail * tail).sum(axis=1)
        means = np.prod((heads / alpha if self.dual else heads) ** (2 * alpha), axis=1)
        return all(
            square == 0 or mean >= square for mean, square in zip(means, squares, strict=True)
        )

    def directions(self, points: Floats) -> Blocks:
        # One direction is the ray through the point, and one changes the heads alone. Each of the
        # rest moves one coordinate along the boundary, with the heads following to first order.
        k, size = len(self.alpha), points.shape[1]
        mean, norm = self._mean_and_norm(points)
        depth = (1 - norm / mean)[:, None]
        heads, reach = points[:, :k], np.sqrt(depth)
        own = reach * np.column_stack([heads, np.repeat(mean[:, None], size - k, axis=1)])
        slopes = np.column_stack(
            [-np.tile(self.alpha, (len(mean), 1)), points[:, k:] / mean[:, None]]
        )
        following = heads[:, :, None] * np.column_stack([reach * slopes, depth])[:, None, :]
        every = np.arange(size)
        return Blocks(
            np.concatenate([every, np.repeat(np.arange(k), size + 1), every]),
            np.concatenate([every, np.tile(np.arange(size + 1), k), np.full(size, size + 1)]),
            np.column_stack([own, following.reshape(len(mean), -1), points]),
        )

    def scalings(self) -> Floats:
        tail = self.rows.shape[1] - len(self.alpha)
        return np.vstack([np.eye(len(self.alpha)), np.tile(self.alpha, (tail, 1))])

    def to_solver(self, factors: Floats) -> Blocks:
        if self.alpha != (0.5, 0.5):
            return Blocks.diagonal(factors)
        # uv ≥ ‖w‖² says that (u + v)/2 ≥ ‖((u − v)/2, w)‖.
        halves, rest = factors[:, :2] / 2, np.arange(2, factors.shape[1])
        values = np.column_stack([halves, halves * [1, -1], factors[:, 2:]])
        return Blocks(np.r_[0, 0, 1, 1, rest], np.r_[0, 1, 0, 1, rest], values)

    def solver_cones(self) -> list[Any]:
        count, size = self.rows.shape
        if self.alpha in ((1.0,), (0.5, 0.5)):
            return [clarabel.SecondOrderConeT(size)] * count
        if size == 3:
            return [clarabel.PowerConeT(self.alpha[0])] * count
        return [clarabel.GenPowerConeT(list(self.alpha), 1)] * count

    def centre(self) -> Floats:
        heads = 1 if self.alpha == (0.5, 0.5) else len(self.alpha)
        return (np.arange(self.rows.shape[1]) < heads).astype(np.float64)

    def positive(self) -> Mask:
        return np.arange(self.rows.shape[1]) < len(self.alpha)


class Exponential(Cones):
    """The closure of the points (x, y, z) with y·log(z/y) ≥ x and y, z > 0.

    The dual holds (u, v, w) exactly if the cone holds (u − v, −u, w).
    """

    def _coordinates(self, points: Any) -> tuple[Any, Any, Any]:
        u, v, w = points.T
        return (u - v, -u, w) if self.dual else (u, v, w)

    def _from_coordinates(self, x: Floats, y: Floats, z: Floats) -> Floats:
        return np.array([-y, -y - x, z] if self.dual else [x, y, z])

    def inside(self, points: Floats) -> Mask:
        x, y, z = self._coordinates(points)
        interior = (y > 0) & (z > 0) & (y * np.log(z / y) > x)
        return np.asarray(interior | ((y == 0) & (z >= 0) & (x < 0)))

    def collapsed(self, points: Floats, targets: Floats, vanishing: Mask) -> Floats:
        # Entropy at 0 needs the face y = 0, on which x ≤ 0 ≤ z.
        x, y, z = self._coordinates(points)
        next_x, next_y, next_z = self._coordinates(targets)
        x_stays, z_stays = (x < 0) & (next_x < x / 2) & ~vanishing, next_z > z / 2
        face = self._from_coordinates(-abs(x) - y, 0 * y, z * z_stays).T
        flat = (next_y <= y / 2) & (x_stays | z_stays)
        return np.where(flat[:, None], face, super().collapsed(points, targets, vanishing))

    def contains(self, balls: Balls) -> bool:
        return all(
            (x <= 0 and z >= 0) if y == 0 else (y > 0 and z > 0 and y * (z / y).log() >= x)
            for x, y, z in zip(*self._coordinates(balls), strict=True)
        )

    def directions(self, points: Floats) -> Blocks:
        # The ray through the point, x alone, and z along the boundary with x following.
        x, y, z = self._coordinates(points)
        depth, zero = np.where(y > 0, y * np.log(z / y), 0.0) - x, np.zeros(len(x))
        reach = np.sqrt(depth / (y + depth))
        x, y, z = np.array([[x, depth, reach * y], [y, zero, zero], [z, zero, reach * z]])
        return Blocks.dense(np.moveaxis(self._from_coordinates(x, y, z), 2, 0))

    def scalings(self) -> Floats:
        return np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])

    def to_solver(self, factors: Floats) -> Blocks:
        # A factor on z alone adds its logarithm to x / y.
        shear = factors[:, 1] * np.log(factors[:, 2] / factors[:, 1])
        return Blocks(np.r_[0, 1, 2, 0], np.r_[0, 1, 2, 1], np.column_stack([factors, shear]))

    def solver_cones(self) -> list[Any]:
        return [clarabel.ExponentialConeT()] * len(self.rows)

    def centre(self) -> Floats:
        return np.array([-1.05, 0.56, 1.26])

    def positive(self) -> Mask:
        return np.array([False, True, True])


class Semidefinite(Cones):
    """Positive semidefinite matrices, as their upper triangles, column by column.

    In the dual, an entry off the diagonal is twice the matrix's.
    """

    @cached_property
    def _entries(self) -> tuple[Indices, Indices]:
        side = int(np.sqrt(2 * self.rows.shape[1]))
        columns, rows = np.tril_indices(side)
        return rows, columns

    @cached_property
    def _doubling(self) -> Floats:
        return np.where(self.positive() | (not self.dual), 1.0, 2.0)

    def _matrices(self, points: Any) -> Any:
        i, j = self._entries
        matrices = np.empty((len(points), j[-1] + 1, j[-1] + 1), dtype=points.dtype)
        matrices[:, i, j] = matrices[:, j, i] = points / self._doubling
        return matrices

    def inside(self, points: Floats) -> Mask:
        return np.array([_cholesky(matrix) is not None for matrix in self._matrices(points)])

    def contains(self, balls: Balls) -> bool:
        return all(map(proved_semidefinite, self._matrices(balls)))

    def directions(self, points: Floats) -> Blocks:
        # With the matrix as LLᵀ, these are the steps L(e_a e_bᵀ + e_b e_aᵀ)Lᵀ / 2.
        roots, (i, j) = np.linalg.cholesky(self._matrices(points)), self._entries
        left, right = roots[:, i], roots[:, j]
        steps = left[:, :, i] * right[:, :, j] + left[:, :, j] * right[:, :, i]
        return Blocks.dense(steps * self._doubling[:, None] / 2)

    def scalings(self) -> Floats:
        i, j = self._entries
        identity = np.eye(j[-1] + 1)
        return identity[i] + identity[j]

    def to_solver(self, factors: Floats) -> Blocks:
        return Blocks.diagonal(factors * np.where(self.positive(), 1.0, np.sqrt(2)))

    def solver_cones(self) -> list[Any]:
        return [clarabel.PSDTriangleConeT(self._entries[1][-1] + 1)] * len(self.rows)

    def centre(self) -> Floats:
        return self.positive().astype(np.float64)

    def positive(self) -> Mask:
        return np.asarray(np.equal(*self._entries))


def proved_semidefinite(matrix: Balls) -> bool:
    """Return whether a symmetric matrix is proved positive definite, apart from rows of zeros.

    A congruence keeps definiteness. The one by an approximate inverse Cholesky factor brings the
    matrix close to the identity, where Gershgorin's discs decide.
    """
    kept = [k for k, row in enumerate(matrix) if not all(entry == 0 for entry in row)]
    if not kept:
        return True
    matrix = matrix[np.ix_(kept, kept)]
    if (root := _cholesky(matrix.astype(np.float64))) is None:
        return False
    inverse = arb_mat(solve_triangular(root, np.eye(len(root)), lower=True).tolist())
    near_identity = (inverse * arb_mat(matrix.tolist()) * inverse.transpose()).tolist()
    return all(2 * row[k] > sum(map(abs, row)) for k, row in enumerate(near_identity))


def _cholesky(matrix: Floats) -> Floats | None:
    try:
        root = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return root if np.isfinite(root).all() else None
