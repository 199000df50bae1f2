"""Lasso by an active-set method on normalised columns."""

import numpy as np

from examples.blind.common import (
    active_set,
    as_data,
    as_weight,
    check_bug,
    column_norms,
)

ABOUT = {
    "zero_column": "Normalising divides by the norm of an all-zero column.",
    "unchecked_screening": "Columns discarded by the strong rule are never checked again.",
    "stale_design": "The normalised design is cached by identity, so in-place edits are missed.",
    "signed_lam_max": "The test for an all-zero solution forgets the absolute value.",
    "fortran_overwrite": "Fortran-ordered float64 features are normalised in the caller's array.",
    "no_exchange": "A column in the span of the active ones is skipped instead of swapped in.",
    "absolute_tolerance": "The stopping tolerance is absolute, so tiny targets stop it early.",
}

_DESIGNS = {}


def _normalise(features, matrix, bug):
    if bug == "stale_design" and bug in _DESIGNS:
        source, unit, norms = _DESIGNS[bug]
        if source is features and unit.shape == matrix.shape:
            return unit, norms
    unit = np.asfortranarray(features if bug == "fortran_overwrite" else matrix, dtype=float)
    norms = np.linalg.norm(unit, axis=0) if bug == "zero_column" else column_norms(matrix)
    unit /= norms
    if bug == "stale_design":
        _DESIGNS[bug] = features, unit, norms
    return unit, norms


def solve(features, targets, lam, *, bug=None):
    """Minimise 0.5|targets - features @ coef|^2 + lam |coef|_1."""
    check_bug(bug, ABOUT)
    matrix, targets = as_data(features, targets)
    lam = as_weight(lam)
    coef = np.zeros(matrix.shape[1])
    slope = matrix.T @ targets
    lam_max = (slope if bug == "signed_lam_max" else np.abs(slope)).max(initial=0)
    if lam > lam_max:
        return coef

    unit, norms = _normalise(features, matrix, bug)
    keep = np.ones(len(coef), dtype=bool)
    if bug == "unchecked_screening":
        keep = np.abs(slope) >= 2 * lam - lam_max
    coef[keep] = active_set(
        unit[:, keep],
        targets,
        lam / norms[keep],
        tol=1e-6 if bug == "absolute_tolerance" else 0.0,
        swap=bug != "no_exchange",
    )
    return coef / norms
