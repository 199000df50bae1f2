"""Realistically wrong solvers. Apart from the paper's, each wraps a correct solve in one bug."""

from dataclasses import replace
from functools import partial

import numpy as np

from examples.zoo.blind import BLIND
from examples.zoo.paper import algorithm_1
from mossart_opt import Formulation, lambda_max, solve

L12 = Formulation()
L11 = Formulation(penalty="l11")
AFFINE = Formulation(affine=True)
EXACT = Formulation("exact")
SQUARED = Formulation("squared")
HUBER = Formulation("huber")


def correct(features, lam, formulation=L12):
    return solve(features, lam, formulation, tol=1e-5).theta.toarray()


def absolute_epsilon(features, lam):
    """Treat entries below 1e-5 as zeros, whatever the units."""
    return correct(np.where(np.abs(features) < 1e-5, 0, features), lam)


def clamps_small_lambda(features, lam):
    """Keep λ away from 0 by an absolute floor."""
    return correct(features, max(lam, 1e-4))


def splits_copies_evenly(features, lam):
    """Share a row among its copies, and then once more."""
    copies = (features[:, None] == features).all(axis=2).sum(axis=1)
    return correct(features, lam) / copies[:, None]


def merges_antipodes(features, lam):
    """Let a sample stand in for any that is parallel and as long, but forget the sign."""
    theta = correct(features, lam)
    opposite = (features[:, None] == -features).all(axis=2) & features.any(axis=1)
    for kept, dropped in np.argwhere(np.triu(opposite)):
        theta[kept] += theta[dropped]
        theta[dropped] = 0
    return theta


def truncates_when_wide(features, lam):
    """Keep min(n, r) columns, as a thin SVD does, but of the features themselves."""
    return correct(features[:, : len(features)], lam)


def guesses_orientation(features, lam):
    """Accept samples as rows or as columns, which is ambiguous only for a square matrix."""
    return correct(features.T if features.shape[0] == features.shape[1] else features, lam)


def inverts_the_gram_matrix(features, lam):
    """Polish by least squares through the normal equations, which assumes full rank."""
    if min(features.shape) > 1:
        small = features if features.shape[0] < features.shape[1] else features.T
        np.linalg.cholesky(small @ small.T)
    return correct(features, lam)


def divides_by_row_lengths(features, lam):
    """Normalise the samples and undo it, which is 0/0 for a zero sample."""
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    return correct(features / lengths * lengths, lam)


def wrong_lambda_max(features, lam):
    """Return 0 from the λ_max of ℓ1,1, which is too early for ℓ1,2."""
    zero = lam >= lambda_max(features, L11)
    return np.zeros((len(features),) * 2) if zero else correct(features, lam)


def never_empty(features, lam):
    """Select something, even above λ_max."""
    return correct(features, min(lam, 0.9 * lambda_max(features)) or lam)


def zero_diagonal(features, lam):
    """Forbid a sample to represent itself, as sparse subspace clustering does."""
    return correct(features, lam) * (1 - np.eye(len(features)))


def drops_the_last_block(features, lam):
    """Fill Θ four columns at a time, and lose an incomplete block after the first."""
    theta = correct(features, lam)
    theta[:, max(4, len(features) // 4 * 4) :] = 0
    return theta


def normalises_in_place(features, lam):
    """Rescale the caller's array."""
    unit = np.abs(features).max() or 1.0
    features /= unit
    return correct(features, lam / unit)


def says_optimal_at_the_limit(features, lam):
    """Call whatever three iterations give optimal."""
    return {"theta": solve(features, lam, max_iter=3).theta, "status": "optimal"}


def reports_the_loss_alone(features, lam):
    """Leave the penalty out of the reported objective."""
    theta = correct(features, lam)
    return {"theta": theta, "objective": np.abs(features - theta.T @ features).sum()}


def negates_the_dual(features, lam):
    """Return the multiplier of the constraint written the other way round."""
    solution = solve(features, lam, tol=1e-5)
    return replace(solution, dual=-solution.dual)


def bounds_by_an_infeasible_dual(features, lam):
    """Report the value of a dual point that was never scaled into the feasible set."""
    theta = correct(features, lam)
    return {"theta": theta, "dual": np.sign(features), "lower_bound": np.abs(features).sum()}


def affine_rows(features, lam):
    """Make the rows of Θ sum to 1, where the columns should."""
    theta = correct(features, lam, Formulation())
    return theta + (1 - theta.sum(axis=1, keepdims=True)) / len(features)


def penalty_for_constraint(features, lam):
    """Stand a heavy squared loss in for the exact constraint."""
    return correct(features, 1e-3 * (lambda_max(features, SQUARED) or 1.0), SQUARED)


def _slipped(slip):
    return partial(algorithm_1, slip=slip), L12


WRONG = {
    "printed_inverse": _slipped("inverse"),
    "printed_step_6": _slipped("step 6"),
    "residual_stop_test": _slipped("stop test"),
    "prox_on_columns": _slipped("columns"),
    "threshold_times_rho": _slipped("threshold"),
    "transposed": (lambda features, lam: correct(features, lam).T, L12),
    "mean_loss": (lambda features, lam: correct(features, lam * len(features)), L12),
    "other_penalty": (lambda features, lam: correct(features, lam, L11), L12),
    "no_half_in_squared_loss": (lambda features, lam: correct(features, lam / 2, SQUARED), SQUARED),
    "cvxpy_huber": (lambda features, lam: correct(features, lam / 2, HUBER), HUBER),
    "affine_rows": (affine_rows, AFFINE),
    "penalty_for_constraint": (penalty_for_constraint, EXACT),
    **{
        solver.__name__: (solver, L12)
        for solver in (
            absolute_epsilon,
            clamps_small_lambda,
            splits_copies_evenly,
            merges_antipodes,
            truncates_when_wide,
            guesses_orientation,
            inverts_the_gram_matrix,
            divides_by_row_lengths,
            wrong_lambda_max,
            never_empty,
            zero_diagonal,
            drops_the_last_block,
            normalises_in_place,
            says_optimal_at_the_limit,
            reports_the_loss_alone,
            negates_the_dual,
            bounds_by_an_infeasible_dual,
        )
    },
}
ZOO = WRONG | BLIND
