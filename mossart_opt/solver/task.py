"""A checked problem, as `solve` hands it to a method, and the checks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_cupy_array, is_dask_array, is_torch_array
from scipy.sparse import csr_array, issparse

from mossart_opt.problem import Array, Bounds, Floats, Formulation, Indices, InputError, Solution
from mossart_opt.problem.arrays import as_numpy
from mossart_opt.problem.checks import (
    check_choice,
    check_matrix,
    check_memory,
    check_shape,
    check_weights,
)
from mossart_opt.problem.theta import Theta
from mossart_opt.solver.losses import KnownLoss, loss_of
from mossart_opt.solver.penalties import KnownPenalty, penalty_of


@dataclass(frozen=True, eq=False)
class Task:
    """The data, the pieces and the method of one problem."""

    #: (n, r). It may be the caller's own array, so never write to it.
    features: Array
    #: (n,), positive and in float64.
    weights: Floats
    lam: float
    formulation: Formulation
    loss: KnownLoss
    penalty: KnownPenalty
    method: str

    @property
    def weighted(self) -> bool:
        """Whether any sample counts other than once."""
        return bool(self.weights.strides[0] and (self.weights != 1).any())

    @cached_property
    def total_weight(self) -> float:
        """The number of samples, with their repeats."""
        return float(self.weights.sum())

    def solution(
        self, bounds: Bounds, theta: Theta, rows: Indices, norms: Floats, dual: Array, nu: Array
    ) -> Solution:
        """Return a `Solution`, given Θ's non-zero rows and their norms in any order."""
        order, form = np.lexsort([rows, -norms]), self.formulation
        points = theta, dual, nu if form.affine else None, rows[order], norms[order]
        problem = self.lam, form, self.weights.copy() if self.weighted else None, self.method
        return Solution(float(bounds.objective), float(bounds.lower_bound), *points, *problem)


def make_task(features: Array, form: Formulation, weights: Array, method: str = "auto") -> Task:
    """Return the problem at λ = 1, with the method that will solve it.

    For the reduced method, features that are sparse, on a GPU, on a cluster or in a file stay so,
    and it checks their cells as it first reads them. Otherwise they become a checked float64 array.
    """
    loss, penalty = loss_of(form), penalty_of(form)
    method = _choose_method(method, form, penalty)
    in_place = method == "reduced"
    if is_torch_array(features):
        features = _plain_tensor(features)
    mapped = isinstance(features, np.memmap)
    if issparse(features):
        features = _sparse_rows(features, in_place, method)
    elif in_place and (mapped or _foreign(features)):
        if is_dask_array(features) and np.isnan(features.shape).any():
            features = features.copy().compute_chunk_sizes()
        check_shape(tuple(features.shape))
        xp = array_namespace(features)
        if not xp.isdtype(features.dtype, ("real floating", "integral", "bool")):
            raise InputError(f"features must hold real numbers, not {features.dtype}.")
    else:
        features = check_matrix(as_numpy(features) if _foreign(features) else features)
    if not in_place:
        features = features.astype(np.float64, copy=mapped)  # its file might be rewritten
    n = features.shape[0]
    if weights is None:
        weights = np.broadcast_to(1.0, n) if in_place else np.ones(n)
    else:
        weights = check_weights(as_numpy(weights) if _foreign(weights) else weights, n)
        if weights.strides != (8,):  # a stride of 0 stands for no weights, and PyTorch needs > 0
            weights = weights.copy()
    return Task(features, weights, 1.0, form, loss, penalty, method)


def _choose_method(method: str, formulation: Formulation, penalty: KnownPenalty) -> str:
    """Return the method that will run. Refuses one that does not serve the penalty."""
    serves = {"reduced": penalty.euclidean, "columnwise": penalty.separable, "dense": True}
    check_choice("method", method, ("auto", *serves))
    fitting = [name for name in serves if serves[name]]
    if method not in ("auto", *fitting):
        raise InputError(
            f"The {method} method needs the {'l12' if method == 'reduced' else 'l11'} penalty, so "
            f"it cannot solve {formulation}. Use the method {' or '.join(fitting)}."
        )
    return fitting[0] if method == "auto" else method


def _sparse_rows(features: Array, in_place: bool, method: str) -> Array:
    """Return sparse features by rows, or dense for a method that keeps many such arrays anyway."""
    check_shape(features.shape)
    if features.dtype.kind not in "biuf":
        raise InputError(f"features must hold real numbers, not {features.dtype}.")
    if in_place:
        return csr_array(features)
    (n, r), remedy = features.shape, "Take fewer samples, or the penalty 'l12'."
    check_memory(80.0 * n * r, f"The {method} method on {n:,} samples of {r:,} features", remedy)
    return check_matrix(features.toarray())


def _foreign(values: Any) -> bool:
    return bool(is_torch_array(values) or is_cupy_array(values) or is_dask_array(values))


def _plain_tensor(tensor: Array) -> Array:
    """Return a tensor without its gradient, in a type that NumPy has and PyTorch can compute in."""
    import torch

    if tensor.layout != torch.strided:
        raise InputError(
            "features is a sparse tensor. Pass features.to_dense(), or a SciPy sparse matrix."
        )
    types = {torch.bfloat16: torch.float32, torch.bool: torch.uint8, torch.uint16: torch.int32}
    types |= {torch.uint32: torch.int64, torch.uint64: torch.float64}
    return tensor.detach().to(types.get(tensor.dtype, tensor.dtype))


def check_formulation(formulation: Formulation | None) -> Formulation:
    """Return the formulation, or the default for ``None``."""
    if not isinstance(formulation, Formulation | None):
        raise InputError(
            f"formulation must be a Formulation, not {formulation!r}. "
            'For example: Formulation(loss="l1", penalty="l12").'
        )
    return formulation or Formulation()


def check_lam(task: Task, largest: float) -> None:
    """Refuse a λ so far from the features' scale that the iteration would overflow."""
    scales = (largest, largest**2) if largest else (task.lam,)
    too_large = task.formulation.constrained and task.lam > 1e30 * max(scales)
    if too_large or task.lam < 1e-30 * min(scales):
        raise InputError(
            f"lam = {task.lam:.1e} is over 30 decades from the scale of the features. Choose a "
            'share of lambda_max, or for λ → 0 the loss "exact".'
        )


def check_warm_start(warm: Any, task: Task) -> list[Solution]:
    """Return the last two solutions given. Refuses those for features of another shape."""
    solutions = list(warm[-2:]) if isinstance(warm, list | tuple) else [warm] * (warm is not None)
    for solution in solutions:
        if not isinstance(solution, Solution):
            raise InputError(f"warm_start must be a Solution, not {type(solution).__name__}.")
        if (shape := tuple(solution.dual.shape)) != tuple(task.features.shape):
            raise InputError(
                f"warm_start solves features of shape {shape}, and these have shape "
                f"{tuple(task.features.shape)}. Leave it out, or pass one for the same samples."
            )
    return solutions
