"""Proximal maps, min ½‖x − point‖² + λ·g(x), and projections, min ½‖x − point‖² over a set."""

from collections.abc import Callable

import cvxpy as cp

from mossart_opt.problem import Floats


def _prox(point: Floats, lam: float, g: Callable[[cp.Variable], cp.Expression]) -> cp.Problem:
    x = cp.Variable(point.shape, name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - point) / 2 + lam * g(x)))


def _projection(point: Floats, of: Callable[[cp.Variable], list[cp.Constraint]]) -> cp.Problem:
    x = cp.Variable(point.shape, name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - point) / 2), of(x))


def prox_l1(point: Floats, lam: float) -> cp.Problem:
    """Threshold softly: g(x) = ‖x‖₁."""
    return _prox(point, lam, cp.norm1)


def prox_l21(point: Floats, lam: float) -> cp.Problem:
    """Threshold the rows of a matrix: g(x) = Σ_i ‖x[i, :]‖₂."""
    return _prox(point, lam, lambda x: cp.sum(cp.norm(x, 2, axis=1)))


def prox_linf(point: Floats, lam: float) -> cp.Problem:
    """Clip the largest entries: g(x) = ‖x‖_∞."""
    return _prox(point, lam, cp.norm_inf)


def prox_nuclear(point: Floats, lam: float) -> cp.Problem:
    """Threshold the singular values: g(x) = ‖x‖_*."""
    return _prox(point, lam, cp.normNuc)


def total_variation(point: Floats, lam: float) -> cp.Problem:
    """Denoise a signal or an image: g(x) is the sum of |differences| along each axis."""
    axes = [axis for axis, length in enumerate(point.shape) if length > 1]
    return _prox(point, lam, lambda x: sum(cp.norm1(cp.diff(x, axis=axis)) for axis in axes))


def project_simplex(point: Floats, radius: float) -> cp.Problem:
    """Project on x ≥ 0 with Σ x = radius."""
    return _projection(point, lambda x: [x >= 0, cp.sum(x) == radius])


def project_l1_ball(point: Floats, radius: float) -> cp.Problem:
    """Project on ‖x‖₁ ≤ radius."""
    return _projection(point, lambda x: [cp.norm1(x) <= radius])


def project_l2_ball(point: Floats, radius: float) -> cp.Problem:
    """Project on ‖x‖₂ ≤ radius."""
    return _projection(point, lambda x: [cp.norm2(x) <= radius])


def project_box(point: Floats, lower: Floats, upper: Floats) -> cp.Problem:
    """Project on lower ≤ x ≤ upper."""
    return _projection(point, lambda x: [x >= lower, x <= upper])


def project_soc(point: Floats) -> cp.Problem:
    """Project on the second-order cone, x[0] ≥ ‖x[1:]‖₂."""
    return _projection(point, lambda x: [cp.SOC(x[0], x[1:]) if x.size > 1 else x >= 0])


def project_psd(point: Floats) -> cp.Problem:
    """Project a symmetric matrix on the positive semidefinite ones."""
    return _projection(point, lambda x: [x >> 0])


def isotonic(point: Floats) -> cp.Problem:
    """Project on the non-decreasing sequences."""
    return _projection(point, lambda x: [x[:-1] <= x[1:]] if x.size > 1 else [])
