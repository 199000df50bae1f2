"""Wrong solvers written without sight of how the auditor generates instances.

Each wraps a correct solve in one plausible bug, and misses the optimum by over 1% on some input
with at most 6 samples.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from mossart_opt import Formulation, solve

L12 = Formulation(penalty="l12")
L11 = Formulation(penalty="l11")

_last_support = {}


def _correct(features, lam, formulation):
    return solve(features, lam, formulation, tol=1e-6).theta.toarray()


def screens_once(features, lam):
    """Discard the rows that look inactive at Θ = 0, and never check them again."""
    scores = np.linalg.norm(features @ np.sign(features).T, axis=1)
    theta = _correct(features, lam, L12)
    theta[scores <= lam] = 0
    return theta


def merges_duplicates(features, lam):
    """Solve for the distinct samples only, forgetting how often each occurs."""
    distinct, first, inverse = np.unique(features, axis=0, return_index=True, return_inverse=True)
    theta = np.zeros((len(features), len(features)))
    theta[first] = _correct(distinct, lam, L12)[:, inverse.ravel()]
    return theta


def drops_constant_features(features, lam):
    """Drop features of zero variance as uninformative, though the model has no intercept."""
    varying = np.ptp(features, axis=0) > 0
    return _correct(features[:, varying] if varying.any() else features, lam, L11)


def trusts_previous_support(features, lam):
    """Keep only the rows active in the last call on the same data, even when λ has fallen."""
    key = (features.shape, features.tobytes())
    theta = _correct(features, lam, L12)
    if key in _last_support and _last_support[key].any():
        theta[~_last_support[key]] = 0
    _last_support.clear()
    _last_support[key] = np.abs(theta).max(axis=1) > 1e-6
    return theta


def prunes_small_coefficients(features, lam):
    """Zero the coefficients below 1e-3, however large the sample that they multiply."""
    theta = _correct(features, lam, L11)
    theta[np.abs(theta) < 1e-3] = 0
    return theta


def forgets_blank_offsets(features, lam):
    """Strip all-zero samples, then restore the positions of the columns but not of the rows."""
    kept = np.flatnonzero(features.any(axis=1))
    theta = np.zeros((len(features), len(features)))
    if kept.size:
        theta[: kept.size, kept] = _correct(features[kept], lam, L12)
    return theta


def splits_orthogonal_groups(features, lam):
    """Solve mutually orthogonal groups of samples apart, which is safe only for a squared loss."""
    count, labels = connected_components(features @ features.T != 0, directed=False)
    theta = np.zeros((len(features), len(features)))
    for label in range(count):
        group = np.flatnonzero(labels == label)
        theta[np.ix_(group, group)] = _correct(features[group], lam, L12)
    return theta


def shortcuts_to_identity(features, lam):
    """Return Θ = I for independent samples and a small λ, though they may be nearly parallel."""
    independent = np.linalg.matrix_rank(features) == len(features)
    if independent and lam < 0.05 * np.abs(features).sum(axis=1).min():
        return np.eye(len(features))
    return _correct(features, lam, L12)


def floors_one_scale(features, lam):
    """Rescale F and λ together, but floor the divisor at 1e-8 for F alone."""
    scale = float(np.abs(features).max()) or 1.0
    return _correct(features / max(scale, 1e-8), lam / scale, L11)


BLIND = {
    "screens_once": (screens_once, L12),
    "merges_duplicates": (merges_duplicates, L12),
    "drops_constant_features": (drops_constant_features, L11),
    "trusts_previous_support": (trusts_previous_support, L12),
    "prunes_small_coefficients": (prunes_small_coefficients, L11),
    "forgets_blank_offsets": (forgets_blank_offsets, L12),
    "splits_orthogonal_groups": (splits_orthogonal_groups, L12),
    "shortcuts_to_identity": (shortcuts_to_identity, L12),
    "floors_one_scale": (floors_one_scale, L11),
}
