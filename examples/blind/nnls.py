"""Non-negative least squares by the Lawson-Hanson method."""

import numpy as np

from examples.blind.common import active_set, as_data, as_float, check_bug, column_norms

ABOUT = {
    "iteration_limit": "A fixed limit of 100 iterations silently ends larger problems.",
    "gram_cholesky": "Tall problems are compressed by a Cholesky factor that needs full rank.",
    "single_step_back": "The inner loop steps back only once, then gives up and clips.",
    "square_transposed": "A guess at the orientation of the features transposes square ones.",
    "shared_scale": "One scale and tolerance serve all columns, so small ones never enter.",
    "negative_targets": "Targets with no positive entry return zero whatever the features' signs.",
    "squeezed_axis": "Squeezing the input breaks problems with one column or one row.",
}


def solve(features, targets, *, bug=None):
    """Minimise 0.5|targets - features @ coef|^2 subject to coef >= 0."""
    check_bug(bug, ABOUT)
    if bug == "squeezed_axis":
        features = np.squeeze(as_float(features, 2))
    matrix, targets = as_data(features, targets)
    if bug == "square_transposed" and matrix.shape[1] == len(targets):
        matrix = matrix.T
    rows, cols = matrix.shape
    if not matrix.any() or (bug == "negative_targets" and (targets <= 0).all()):
        return np.zeros(cols)

    norms, tol = column_norms(matrix), 0.0
    if bug == "shared_scale":
        norms, tol = norms.max(), 1e-7 * np.linalg.norm(targets)
    unit = matrix / norms
    if bug == "gram_cholesky" and rows > cols:
        lower = np.linalg.cholesky(unit.T @ unit)
        unit, targets = lower.T, np.linalg.solve(lower, unit.T @ targets)
    coef = active_set(
        unit,
        targets,
        np.zeros(cols),
        positive=True,
        tol=tol,
        max_steps=100 if bug == "iteration_limit" else None,
        max_drops=1 if bug == "single_step_back" else None,
    )
    return np.maximum(coef, 0) / norms
