"""The coordinates in which the iteration runs, which turn each constraint into a plain loss."""

from dataclasses import replace

import numpy as np

from mossart_opt.core.linalg import whiten
from mossart_opt.problem import Array, Floats, check_magnitude
from mossart_opt.problem.arrays import namespace
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.linear import Linear
from mossart_opt.solver.backends.shard import Shard
from mossart_opt.solver.losses import AbsoluteLoss, KnownLoss
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.rounding import Constraints
from mossart_opt.solver.task import Task, check_lam

#: The first ρ, in units of the loss's slope over the features' size.
_FIRST_RHO = 2.5
#: So many evenly spaced samples stand in for all of them wherever only a scale is needed.
_SUBSAMPLE = 1024
#: μ for the exact constraint, and for the affine one, as shares of Fᵀ diag(w) F at its least.
_EXACT_MU, _AFFINE_MU = 1e-14, 1e-3


class LastColumnExact(KnownLoss):
    """A loss on every column but the last, which must be reproduced exactly."""

    def __init__(self, loss: KnownLoss) -> None:
        self.loss, self.name, self.separable = loss, f"{loss.name}+affine", loss.separable

    def value(self, residual: Array) -> Array:
        return self.loss.value(residual[:, :-1])

    def gradient(self, residual: Array) -> Array:
        return _side_by_side(self.loss.gradient(residual[:, :-1]), 0 * residual[:, -1:])

    def conjugate(self, dual: Array) -> Array:
        return self.loss.conjugate(dual[:, :-1])

    def conjugate_prox(self, point: Array, step: Array) -> Array:
        step = step if isinstance(step, float) else step[:-1]
        return _side_by_side(self.loss.conjugate_prox(point[:, :-1], step), point[:, -1:])


def _side_by_side(columns: Array, last: Array) -> Array:
    return namespace(columns).concat([columns, last], axis=1)


class Design:
    """The matrix that the iteration calls F, and all else about a solve that does not change.

    Under the affine constraint F is the centred features and a column of ones, since columns of Θ
    sum to 1 exactly if they reproduce a constant. The exact constraint holds in every basis of the
    columns' span, so there F is whitened, with that constant if need be.

    ``matrix`` (n, k) is F: the features, and ones if affine, times ``transform`` unless that is
    None. ``loss`` is the loss of a residual in these coordinates, which falls on the first
    ``lossy`` columns. ``peaks`` (r,) are the features' largest absolute entries.
    """

    def __init__(self, task: Task, backend: Backend) -> None:
        self.backend, self.features = backend, backend.features
        self.n, r = task.features.shape
        self.peaks = column_peaks(backend)
        self.largest, affine = float(self.peaks.max()), task.formulation.affine
        check_lam(task, self.largest)
        if self.largest == 0 and not affine:  # Θ = 0 meets even the exact constraint
            task = replace(task, loss=AbsoluteLoss())
        self.task, self.exact, self.lossy = task, task.loss.exact, 0 if task.loss.exact else r
        self.last_column_exact = affine and not self.exact
        self.v_is_fixed = self.exact or (task.loss.quadratic and not affine)
        self.wide = self.n <= r
        self.prefers_qr = self.wide or self.n * r <= 2**12
        self.loss = LastColumnExact(task.loss) if self.last_column_exact else task.loss
        self.transform: Floats | Linear | None = None
        self.constraints: Constraints | None = None
        if self.exact:
            root = backend.run(passes.gram, self.features, True, r + affine).root()
            self.transform = whiten(root, np.linalg.norm(root, axis=0))[0]
            self.constraints = Constraints(self.transform * task.weights.max() ** 0.5, np.zeros(r))
        elif affine:
            mean = backend.run(passes.column_sums, self.features) / self.n
            last = np.eye(r + 1, 1, -r)
            self.transform = Linear(last, np.append(-mean, 0.0)[None], np.ones(r + 1))
            self.constraints = Constraints(last / self.n**0.5, mean)
        self.matrix = self.features
        if self.transform is not None:
            self.matrix = passes.combination(backend, "float64", (self.features, self.transform))
        spaced = np.arange(0, self.n, -(-self.n // _SUBSAMPLE))
        self.subsample = backend.run(Shard.gather, self.matrix, spaced)
        self.first_rho = self._first_rho()

    def _first_rho(self) -> Floats:
        """Return a step size for each column, which balances typical sizes of Y and of F."""
        task, r = self.task, self.lossy
        if self.exact:
            return np.full(self.matrix.width, task.lam / _EXACT_MU)
        rho = np.ones(r)
        if not task.loss.quadratic:
            # The peaks give a scale to the columns that are 0 throughout the subsample.
            values = self.subsample.values[:, :r]
            unseen = np.where(
                values.any(axis=0), 0.0, np.where(self.peaks, self.peaks, self.largest or 1.0)
            )
            values = np.vstack([values, unseen])
            slopes, sizes = abs(task.loss.gradient(values)).sum(axis=0), abs(values).sum(axis=0)
            if not task.loss.separable:
                slopes, sizes = slopes.sum(keepdims=True), sizes.sum(keepdims=True)
            rho *= _FIRST_RHO * np.where(slopes > 0, slopes, 1.0) / sizes.clip(1e-30 * sizes.max())
        # Columns of Θ that sum to 1 have row norms that add up to at least √n.
        last = [task.lam / (_AFFINE_MU * task.total_weight**0.5)] * self.last_column_exact
        return np.append(rho, last)


def column_peaks(backend: Backend) -> Floats:
    """Return each column's largest absolute feature. Refuses NaN, infinity and extreme sizes."""
    peaks: Floats = backend.run(passes.column_peaks, backend.features).values
    check_magnitude(peaks)
    return peaks
