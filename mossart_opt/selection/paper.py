"""The recipe of Sedghi, Georgopoulos and Atia (2022): solve, then prune the support to k rows."""

import numpy as np
from numpy.typing import NDArray

from mossart_opt.features.distances import squared_distances
from mossart_opt.problem import Array, Floats, Formulation, Indices, Solution, as_numpy
from mossart_opt.selection.metrics import Costs, Euclidean
from mossart_opt.selection.sampling import spread
from mossart_opt.solver import solve_path

_LONGEST_SUPPORT = 1024  # the solver's time is cubic in it
_MOST_TO_PRUNE = 2048


def solve_for_support(
    features: Array, weights: Floats, k: int, formulation: Formulation, tol: float
) -> Solution:
    """Walk λ down until the support holds 2k rows, or the path ends."""
    repeats = None if np.ptp(weights) == 0 else weights / weights.mean()
    size = min(2 * k, _LONGEST_SUPPORT, len(weights))
    return solve_path(
        features, formulation, n_lams=8, max_support=size, sample_weight=repeats, tol=tol
    )[-1]


def prune(
    points: Array,
    weights: Floats,
    k: int,
    kept: Indices,
    eligible: NDArray[np.bool_],
    support: Indices,
    generator: np.random.Generator,
) -> Indices:
    """Cut the support, largest row first, to k rows by the paper's Eq. 4.

    Of the two closest rows, the one that takes the smaller part in Θ goes, again and again.
    A support of fewer than k rows is topped up with far ones.
    """
    ranked = np.append(kept, support[eligible[support]])[: max(k, _MOST_TO_PRUNE)]
    if len(ranked) <= k:
        return spread(Costs(Euclidean(), points), weights, ranked, k, eligible, generator)
    block = as_numpy(points[ranked]).astype(np.float64)
    squares = squared_distances(block, block)
    squares[np.triu_indices(len(ranked))] = np.inf  # a row yields only to a larger one
    squares[: len(kept)] = np.inf
    rival, gap = squares.argmin(axis=1), squares.min(axis=1)
    alive = np.ones(len(ranked), bool)
    for _ in range(len(ranked) - k):
        loser = gap.argmin()
        alive[loser], gap[loser], squares[:, loser] = False, np.inf, np.inf
        freed = alive & (rival == loser)
        rival[freed], gap[freed] = squares[freed].argmin(axis=1), squares[freed].min(axis=1)
    return np.asarray(ranked[alive])
