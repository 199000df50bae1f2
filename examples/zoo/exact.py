"""Correct solvers of several models, by closed forms or by other people's libraries."""

import numpy as np
import scipy.optimize
from scipy import sparse


def _floats(*arrays):
    return [np.array(a.toarray() if sparse.issparse(a) else a, dtype=float) for a in arrays]


def _soft(values, cut):
    return np.sign(values) * np.maximum(abs(values) - cut, 0)


def prox_l1(point, lam):
    return _soft(*_floats(point), lam)


def prox_l21(point, lam):
    (point,) = _floats(point)
    lengths = np.linalg.norm(point, axis=1, keepdims=True)
    return point * (1 - lam / np.maximum(lengths, lam))


def prox_nuclear(point, lam):
    left, values, right = np.linalg.svd(*_floats(point), full_matrices=False)
    return left * _soft(values, lam) @ right


def project_simplex(point, radius):
    (point,) = _floats(point)
    point -= point.max()
    cuts = (np.cumsum(-np.sort(-point)) - radius) / np.arange(1, len(point) + 1)
    return np.maximum(point - cuts.max(), 0)


def project_l1_ball(point, radius):
    (point,) = _floats(point)
    inside = abs(point).sum() <= radius
    return point if inside else np.sign(point) * project_simplex(abs(point), radius)


def prox_linf(point, lam):
    return point - project_l1_ball(point, lam)


def project_l2_ball(point, radius):
    (point,) = _floats(point)
    return point * radius / max(np.linalg.norm(point), radius)


def project_box(point, lower, upper):
    return np.clip(*_floats(point, lower, upper))


def project_soc(point):
    (point,) = _floats(point)
    head, length = point[0], np.linalg.norm(point[1:])
    if length <= abs(head):
        return point * (head > 0)
    return (head + length) / 2 * np.r_[1, point[1:] / length]


def project_psd(point):
    values, vectors = np.linalg.eigh(*_floats(point))
    return vectors * values.clip(0) @ vectors.T


def isotonic(point):
    return scipy.optimize.isotonic_regression(*_floats(point)).x


def nnls(features, targets):
    features, targets = _floats(features, targets)
    lengths = np.linalg.norm(features, axis=0) + ~features.any(axis=0)
    return scipy.optimize.nnls(features / lengths, targets, maxiter=10**6)[0] / lengths


def ridge(X, y, lam):
    X, y = _floats(X, y)
    left, values, right = np.linalg.svd(X, full_matrices=False)
    return right.T @ (values / (values**2 + lam) * (y @ left))


def transport(sources, sinks, costs):
    sources, sinks, costs = _floats(sources, sinks, costs)
    m, n = costs.shape
    sums = [
        sparse.kron(sparse.eye(m), np.ones((1, n))),
        sparse.kron(np.ones((1, m)), sparse.eye(n)),
    ]
    scaled = 1e4 * costs.ravel() / (abs(costs).max() or 1)
    tight = {"dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
    marginals = np.r_[sources, sinks]
    found = scipy.optimize.linprog(scaled, A_eq=sparse.vstack(sums), b_eq=marginals, options=tight)
    return found.x.reshape(m, n)


SOLVERS = {
    name.replace("_", "-"): globals()[name]
    for name in [
        "prox_l1",
        "prox_l21",
        "prox_nuclear",
        "prox_linf",
        "project_simplex",
        "project_l1_ball",
        "project_l2_ball",
        "project_box",
        "project_soc",
        "project_psd",
        "isotonic",
        "nnls",
        "transport",
    ]
}
