"""A correct solver of ``nnls``, by an active set.

See Lawson and Hanson (1974), "Solving least squares problems", chapter 23.
"""

import numpy as np
from scipy import sparse


def _fit(features, targets, free):
    """Return the least-squares coefficients, with all but the free ones held at 0."""
    coef = np.zeros(len(free))
    coef[free] = np.linalg.lstsq(features[:, free], targets, rcond=1e-15)[0]
    return coef


def _descend(features, targets, coef, free):
    """Move towards the fit of the free coefficients, and hold at 0 each one that gets there."""
    while True:
        goal = _fit(features, targets, free)
        crossing = np.flatnonzero(goal < 0)
        if len(crossing) == 0:
            return goal
        shares = coef[crossing] / (coef[crossing] - goal[crossing])
        coef = np.maximum(coef + shares.min() * (goal - coef), 0)
        free[crossing[shares.argmin()]] = False


def solve(features, targets):
    if sparse.issparse(features):
        features = features.toarray()
    features = features.astype(float)
    lengths = np.linalg.norm(features, axis=0)
    lengths[lengths == 0] = 1
    features = features / lengths
    coef, residual = np.zeros(len(lengths)), targets.astype(float)
    tried = coef > 0
    while not tried.all():
        # Near the end the gradient is all rounding, so it only says which column to try first.
        entering = np.where(tried, -np.inf, residual @ features).argmax()
        tried[entering] = True
        if residual @ features[:, entering] < -1e-9 * np.linalg.norm(targets):
            break
        free = coef > 0
        free[entering] = True
        better = _descend(features, targets, coef, free)
        left = targets - features @ better
        if left @ left < (1 - 1e-12) * (residual @ residual):
            coef, residual, tried = better, left, better > 0
    return coef / lengths
