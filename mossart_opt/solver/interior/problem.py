"""The problem as the interior-point method sees it. Arrays have one column a sample."""

import numpy as np

from mossart_opt.problem import Floats, Indices, row_blocks
from mossart_opt.solver.backends.sums import Gram
from mossart_opt.solver.interior.cost import interior_cost
from mossart_opt.solver.interior.pieces import Absolute, Euclidean, Maximum, Piece
from mossart_opt.solver.task import Task


def has_barriers(task: Task) -> bool:
    """Return whether the barriers of a task's loss and penalty are known."""
    loss, penalty = task.loss, task.penalty
    return (loss.polyhedral or loss.active_set) and (penalty.euclidean or penalty.maximum)


class Problem:
    """Minimise loss(E) + λ Σ_i penalty(θ_i) subject to ΘᵀF + E = F, for a ``matrix`` F (n, k).

    The loss is that of the first ``lossy`` columns of E, and the others are 0. It is ``curvature``
    times ½‖E‖², or a norm of the first ``normed`` columns, or for Huber's loss whichever split of E
    between the two costs least. The method may hold so many ``cells``, and aims at ``tol``.
    """

    def __init__(self, task: Task, matrix: Floats, lossy: int, cells: float, tol: float) -> None:
        self.task, self.matrix, self.targets = task, matrix, np.ascontiguousarray(matrix.T)
        self._pull = min(max(tol, 1e-8), 1e-4)
        self.lossy, self.curvature = lossy, float(not task.loss.homogeneous)
        self.normed, self.cells = 0 if task.loss.quadratic else lossy, cells
        unit = task.penalty.dual_norm(np.ones((1, len(matrix))), task.weights)
        #: A usual size of the multipliers of each exact column.
        self.multipliers = task.lam / (unit * abs(self.targets[lossy:]).max(axis=1, keepdims=True))

    def pieces(self) -> tuple[Piece, Piece]:
        """Return the barriers of the loss and of the penalty."""
        task, lam, weights = self.task, self.task.lam, self.task.weights
        loss: Piece = Absolute(task.loss.slope or 1.0, weights)
        if task.loss.euclidean:
            loss = Euclidean(1.0, weights, 0, 0.1 * self.lossy)
        if task.penalty.euclidean:
            return loss, Euclidean(lam, weights, 1, 0.1)
        return loss, Maximum(lam, weights, self._pull)

    def step_cost(self, rows: int) -> float:
        """Return the cost of a step on so many rows."""
        return interior_cost(len(self.matrix), rows, len(self.targets), self.cells)

    def mean(self, values: Floats) -> float:
        """Return the mean of one value a sample."""
        return float(values @ self.task.weights) / self.task.total_weight

    def residual(self, loss: Piece, y: Floats) -> Floats:
        """Return E, of shape (k, n)."""
        residual = self.curvature * y
        residual[: self.normed] += loss.x
        residual[self.lossy :] = 0.0
        return residual

    def objective(self, loss: Piece, penalty: Piece, y: Floats) -> float:
        """Return the objective, were the constraint met."""
        losses = self.task.loss.value(self.residual(loss, y)[: self.lossy or None].T)
        return float(losses @ self.task.weights + self.task.lam * penalty.t.sum())

    def prices(self, y: Floats, rows: Indices) -> Floats:
        """Return some rows' dual norms over λ, for Y of shape (k, n). Above 1, they violate."""
        task, atoms = self.task, self.matrix[rows]
        if task.penalty.euclidean:
            root = Gram.of(y.T, task.weights, by_qr=len(y) > len(y.T)).root()
            return np.asarray(np.linalg.norm(atoms @ root.T, axis=1) / task.lam)
        parts = (atoms[block] @ y for block in row_blocks(len(rows), len(y.T), 2**17))
        return np.concatenate([task.penalty.dual_norm(p, task.weights) for p in parts]) / task.lam
