"""`solve`, which checks the input and hands a method to the driver, and `lambda_max`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.core import Callback, Limits, drive
from mossart_opt.files.atomic import check_outputs
from mossart_opt.problem import Array, Formulation, InputError, Solution, row_blocks
from mossart_opt.problem.checks import check_magnitude, check_positive
from mossart_opt.solver.backends.backend import Backend, with_backend
from mossart_opt.solver.checkpoint import SolveCheckpoint, describe
from mossart_opt.solver.columnwise.method import Columnwise
from mossart_opt.solver.dense.method import Dense, check_dense_fits
from mossart_opt.solver.losses import OwnLoss
from mossart_opt.solver.penalties import OwnPenalty
from mossart_opt.solver.reduced.certificate import largest_correlation
from mossart_opt.solver.reduced.method import Reduced
from mossart_opt.solver.task import check_formulation, check_lam, check_warm_start, make_task
from mossart_opt.solver.threads import one_blas_thread

MethodName = Literal["auto", "reduced", "columnwise", "dense"]


def solve(
    features: Array,
    lam: float,
    formulation: Formulation | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    tol: float = 1e-4,
    method: MethodName = "auto",
    max_iter: int = 100_000,
    time_limit: float | None = None,
    warm_start: Solution | Sequence[Solution] | None = None,
    callback: Callback = None,
    max_memory: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Solution:
    """Minimise ``loss(features − Θᵀ features) + lam · Σ_i penalty(Θ[i, :])``, with a certificate.

    Parameters
    ----------
    features : (n, r) array
        One sample a row; never changed. Under ℓ1,2, a PyTorch, CuPy, Dask or memory-mapped array is
        solved where it lies. The other penalties copy it to the host.
    lam : float
        λ > 0. `lambda_max` gives its scale.
    formulation : Formulation, optional
        By default the ℓ1 loss with the ℓ1,2 penalty.
    sample_weight : (n,) array, optional
        Positive repeat counts: weight 3 gives the optimum of three copies.
    tol : float
        The relative duality gap at which to stop.
    method : {"auto", "reduced", "columnwise", "dense"}
        ``"auto"`` takes the reduced ADMM for ℓ1,2, the columnwise method for ℓ1,1, and for any
        other penalty the dense ADMM of Sedghi et al. (2022), which holds n × n arrays.
    max_iter : int
    time_limit : float, optional
        In seconds. Certifying the best point found takes a little longer.
    warm_start : Solution or sequence of Solution, optional
        An earlier solution for features of the same shape, at any λ. Given a path so far, the
        reduced method extrapolates from its last two points.
    callback : callable, optional
        Receives a `Progress` as the solve goes on, and may return True to stop it.
    max_memory : float, optional
        For the reduced method, the bytes it may use. An iterate too large for them, or for the
        memory available, is kept in scratch files in the temporary folder.
    checkpoint : path, optional
        A file to save the state in. If it exists, the solve resumes from it, takes the steps of
        one that was never interrupted, and may take ``max_iter`` more.

    Returns
    -------
    Solution
        Whatever its status, a feasible Θ and a feasible dual point, with their gap.

    Raises
    ------
    InputError
        For unusable input, naming the cause and the remedy.

    Warns
    -----
    ConvergenceWarning
        If a limit or rounding leaves the gap above ``tol``.

    Examples
    --------
    >>> solution = solve([[5, 0], [0, 5], [3, 3]], 1.0, Formulation(loss="exact"))
    >>> str(solution.status), sorted(solution.support.tolist())
    ('optimal', [0, 1])
    """
    limits = Limits(tol, max_iter, time_limit, callback)
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise InputError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
    check_outputs([checkpoint], [features.filename if isinstance(features, np.memmap) else None])
    task = make_task(features, check_formulation(formulation), sample_weight, method)
    task = replace(task, lam=check_positive("lam", lam))
    warm, in_place = check_warm_start(warm_start, task), task.method == "reduced"
    if max_memory is not None and check_positive("max_memory", max_memory) and not in_place:
        raise InputError(f"The {task.method} method takes no max_memory. Drop it, or use ℓ1,2.")
    if isinstance(task.loss, OwnLoss) or isinstance(task.penalty, OwnPenalty):
        from mossart_opt.reference.pieces import check_pieces  # it loads CVXPY

        check_pieces(task.formulation, task.features, task.lam, task.weights)
    problem = {} if checkpoint is None else describe(task)

    def run(backend: Backend | None, warm: Sequence[Solution]) -> Solution:
        saved = None if checkpoint is None else SolveCheckpoint(checkpoint, problem, task.method)
        warm = saved.warm_start(task, warm) if saved else warm
        if backend is not None:
            return drive(Reduced(task, backend, limits.aim, warm), limits, saved)
        check_lam(task, check_magnitude(task.features))
        last = warm[-1] if warm else None
        if task.method == "dense":
            return drive(Dense.of(task, limits.aim, last), limits, saved)
        return drive(Columnwise(task, tol, last), limits, saved)

    with one_blas_thread():
        return with_backend(run, task, warm, max_memory) if in_place else run(None, warm)


def lambda_max(
    features: Array,
    formulation: Formulation | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return a λ from which on Θ = 0 is optimal: max_i ‖G f_i‖ in the penalty's dual norm.

    G is the loss's gradient at the features. This is the least such λ wherever the loss is
    differentiable there, and always for ℓ1,1. Under the ℓ1 loss with zeros among the features it is
    an upper bound: √5 for [[1, 0], [1, 1]] with ℓ1,2, where 2 suffices.

    Parameters
    ----------
    features : (n, r) array
    formulation : Formulation, optional
        Exact and affine formulations have no λ_max, as Θ = 0 is infeasible. For a scale, pass
        ``formulation.unconstrained()``.
    sample_weight : (n,) array, optional

    Returns
    -------
    float
        0 if all features are 0.

    Raises
    ------
    InputError
        For unusable input, or at once if only the dense method serves the penalty and n is too
        large for it.
    """
    formulation = check_formulation(formulation)
    if formulation.constrained:
        raise InputError(
            f"{formulation} has no λ_max, as Θ = 0 is infeasible. "
            "For a scale, use lambda_max(features, formulation.unconstrained())."
        )
    task = make_task(features, formulation, sample_weight)
    loss, penalty = task.loss, task.penalty
    with one_blas_thread():
        if penalty.euclidean:
            return with_backend(lambda backend, _: largest_correlation(task, backend), task)
        check_magnitude(task.features)
        if not penalty.separable:
            check_dense_fits(task)
        f, gradient = task.features, loss.gradient(task.features)
        if penalty.separable and loss.aligned:
            return float(np.einsum("ij,ij->i", gradient, f).max())
        products = (f[rows] @ gradient.T for rows in row_blocks(len(f), len(f), 2**21))
        return max(float(penalty.dual_norm(part, task.weights).max()) for part in products)
