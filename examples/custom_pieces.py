"""A loss and a penalty of one's own: each is its CVXPY expression and the maps the solver needs."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.sparse import diags_array

from mossart_opt import Formulation, lambda_max, solve
from mossart_opt.audit import audit


@dataclass(frozen=True)
class PinballLoss:
    """Falling short of a feature costs ``quantile`` a unit, and overshooting costs the rest."""

    quantile: float = 0.8
    name: str = "pinball"

    def expression(self, residual):
        return cp.sum(cp.maximum(self.quantile * residual, (self.quantile - 1) * residual), axis=1)

    def value(self, residual):
        return (self.gradient(residual) * residual).sum(axis=1)

    def gradient(self, residual):
        return (self.quantile - (residual < 0)) * (residual != 0)

    def conjugate(self, dual):
        return np.zeros(len(dual))  # on the box [quantile − 1, quantile]

    def conjugate_prox(self, point, step):
        return point.clip(self.quantile - 1, self.quantile)


@dataclass(frozen=True)
class SparseGroupPenalty:
    """A blend of a row's 1-norm and 2-norm: few rows, and few entries in each."""

    share: float = 0.3
    name: str = "sparse-group"

    def expression(self, rows, weights):
        length = cp.norm(rows @ diags_array(np.sqrt(weights)), 2, axis=1)
        return self.share * cp.abs(rows) @ weights + (1 - self.share) * length

    def value(self, rows, weights):
        return self.share * abs(rows) @ weights + (1 - self.share) * np.sqrt(rows**2 @ weights)

    def prox(self, rows, step, weights):
        """Soft-threshold each entry, and then each row as a whole."""
        soft = rows - rows.clip(-step * self.share, step * self.share)
        length, threshold = np.sqrt(soft**2 @ weights)[:, None], step * (1 - self.share)
        return soft * (1 - threshold / np.maximum(length, threshold))

    def dual_norm(self, rows, weights):
        """Bisect for the least step at which the prox of a row is 0."""
        low, high = np.zeros(len(rows)), abs(rows).max(axis=1) / self.share
        for _ in range(50):
            step = (low + high) / 2
            soft = np.maximum(abs(rows) - step[:, None] * self.share, 0)
            vanishes = np.sqrt(soft**2 @ weights) <= step * (1 - self.share)
            low, high = np.where(vanishes, low, step), np.where(vanishes, step, high)
        return high


FORMULATION = Formulation(PinballLoss(), SparseGroupPenalty())


def solver(features, lam):
    return solve(features, lam, FORMULATION)


if __name__ == "__main__":
    print(audit(solver, FORMULATION, examples=26, skip=["large"]))
    samples = np.random.default_rng(0).normal(size=(60, 5))
    print(solver(samples, 0.5 * lambda_max(samples, FORMULATION)).support)
