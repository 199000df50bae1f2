"""The coordinates in which the iteration runs, which turn each constraint into a plain loss."""

from dataclasses import replace

import numpy as np
from array_api_compat import array_namespace

from mossart_opt.core.linalg import whiten
from mossart_opt.problem import Array, Floats, Loss, check_magnitude
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.shard import Shard
from mossart_opt.solver.losses import AbsoluteLoss
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.task import Task, check_lam

#: The first ρ, in units of the loss's slope over the features' size.
_FIRST_RHO = 3.7
#: So many evenly spaced samples stand in for all of them wherever only a scale is needed.
_SUBSAMPLE = 1024
_EXACT_MU = 1e-14


class LastColumnExact:
    """A loss on every column but the last, which must be reproduced exactly."""

    def __init__(self, loss: Loss) -> None:
        self.loss, self.name = loss, f"{loss.name}+affine"

    def value(self, residual: Array) -> Array:
        return self.loss.value(residual[:, :-1])

    def gradient(self, residual: Array) -> Array:
        return _side_by_side(self.loss.gradient(residual[:, :-1]), 0 * residual[:, -1:])

    def conjugate(self, dual: Array) -> Array:
        return self.loss.conjugate(dual[:, :-1])

    def conjugate_prox(self, point: Array, step: float) -> Array:
        return _side_by_side(self.loss.conjugate_prox(point[:, :-1], step), point[:, -1:])


def _side_by_side(columns: Array, last: Array) -> Array:
    return array_namespace(columns).concat([columns, last], axis=1)


class Design:
    """The matrix that the iteration calls F, and all else about a solve that does not change.

    Under the affine constraint F is the centred features and one constant column, since columns
    of Θ sum to 1 exactly if they reproduce a constant. The exact constraint holds in every basis
    of the columns' span, so there F is whitened, with that constant if need be.

    ``matrix`` (n, k) is F: ``[features, 1] @ transform``, or the features if that is None. ``loss``
    is the loss of a residual in these coordinates.
    """

    def __init__(self, task: Task, backend: Backend) -> None:
        self.backend, self.features = backend, backend.features
        self.n, r = task.features.shape
        self.largest = largest_feature(backend)
        check_lam(task, self.largest)
        affine = task.formulation.affine
        if self.largest == 0 and not affine:  # Θ = 0 meets even the exact constraint
            task = replace(task, loss=AbsoluteLoss())
        self.task, self.exact = task, task.loss.exact
        self.constrained, self.last_column_exact = affine or self.exact, affine and not self.exact
        self.v_is_fixed = self.exact or (task.loss.quadratic and not affine)
        self.prefers_qr = self.n * r <= 2**12 or 2 * self.n < r
        self.loss: Loss = LastColumnExact(task.loss) if self.last_column_exact else task.loss
        spaced = np.arange(0, self.n, -(-self.n // _SUBSAMPLE))
        self.subsample = backend.run(Shard.gather, self.features, spaced)
        self.transform: Floats | None = None
        if self.exact:
            root = backend.run(passes.gram, self.features, True, with_ones=affine).root()
            whitening = np.eye(r + 1, r + affine) @ whiten(root, np.linalg.norm(root, axis=0))[0]
            self.transform, self.first_rho = whitening, task.lam / _EXACT_MU
        else:
            self.transform, self.first_rho = self._scales()
        self.matrix = self.features
        if self.transform is not None:
            self.matrix = passes.combination(backend, "float64", (self.features, self.transform))

    def transformed(self, rows: Floats) -> Floats:
        """Return rows of the features as rows of F: (m, r) to (m, k)."""
        return rows if self.transform is None else rows @ self.transform[:-1] + self.transform[-1]

    def _scales(self) -> tuple[Floats | None, float]:
        """Return the transform and a first ρ, which balances typical sizes of Y and of F."""
        task, affine, r = self.task, self.last_column_exact, self.features.width
        mean = self.subsample.values.mean(axis=0) * affine
        centred = self.subsample.values - mean
        size = float(np.abs(centred).mean())

        def slope_at(size: float) -> float:
            return float(np.abs(task.loss.gradient(np.full((1, r), size))).mean())

        # A large λ needs a large constant feature, or identical samples would never be chosen.
        floor, root_n = self.largest or 1.0, task.weights.sum() ** 0.5
        for _ in range(30 * affine):
            floor = (floor * task.lam / (slope_at(floor) * r * root_n)) ** 0.5
        if size == 0 or (affine and size < floor):
            size, slope = floor, slope_at(floor)
        else:
            slope = float(np.abs(task.loss.gradient(centred)).mean()) or slope_at(size) or 1.0
        centring = np.vstack([np.eye(r, r + 1), [*-mean, r**0.5 * size]]) if affine else None
        return centring, 1.0 if self.v_is_fixed else float(_FIRST_RHO * slope / size)


def largest_feature(backend: Backend) -> float:
    """Return the largest absolute feature. Refuses NaN, infinity and extreme magnitudes."""
    return check_magnitude(np.array(backend.run(passes.largest_entry, backend.features)))
