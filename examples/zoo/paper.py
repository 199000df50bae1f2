"""MoSSaRT's Algorithm 1 for the ℓ1,2 penalty, repaired, and with one slip put back at a time."""

import numpy as np

from mossart_opt.reference import lower_bound_of, objective_of


def algorithm_1(features, lam, slip=None):
    """Run ADMM on Q = Φ − ΦΘ and B = Θ, in the paper's notation, where samples are columns."""
    n, unit = len(features), np.abs(features).max() or 1.0
    phi, lam = features.T / unit, lam / unit
    if slip == "step 6":  # whose shapes clash unless Φ is square
        side = max(phi.shape)
        phi = np.pad(phi, [(0, side - length) for length in phi.shape])
    identity = np.eye(phi.shape[1])
    _, singular, right = np.linalg.svd(phi, full_matrices=False)
    inverse = identity - right.T * (singular**2 / (1 + singular**2)) @ right
    if slip == "inverse":
        inverse = identity + right.T / (1 + singular**2) @ right
    rho = 1.0 if slip == "stop test" else min(lam, 1.0)

    b, u1, q, u2 = 0 * identity, 0 * identity, 0 * phi, 0 * phi
    for iteration in range(1, 5001 if slip in (None, "stop test") else 301):
        if slip == "step 6":
            theta = inverse @ (b + phi.T @ (phi - q - u2 + u1))
        else:
            theta = inverse @ (b + u1 + phi.T @ (phi - q - u2))
        residual, before = phi - phi @ theta, (b, q)
        q = _soft(residual - u2, 1 / rho)
        if slip == "columns":
            b = _shorten_rows((theta - u1).T, lam / rho).T
        else:
            b = _shorten_rows(theta - u1, lam * rho if slip == "threshold" else lam / rho)
        u1, u2 = u1 + b - theta, u2 + q - residual

        if slip == "stop test":
            primal = np.hypot(np.linalg.norm(b - theta), np.linalg.norm(q - residual))
            dual = rho * np.linalg.norm(b - before[0] - phi.T @ (q - before[1]))
            if max(primal, dual) <= 1e-5 * (n + np.linalg.norm(phi)):
                break
        elif iteration % 100 == 0:
            if not np.abs(b).max() < 1e12:
                break
            objective = objective_of(phi.T, b, lam)
            if lower_bound_of(phi.T, -rho * u2.T, lam) >= (1 - 1e-5) * objective:
                break
    return b[:n, :n]


def _soft(values, threshold):
    return values - np.clip(values, -threshold, threshold)


def _shorten_rows(rows, threshold):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows * (1 - threshold / np.maximum(lengths, threshold))
