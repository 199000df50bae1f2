"""Models as a user would declare them, by a signature alone, each with a closed-form solver."""

import cvxpy as cp
import numpy as np
from scipy.special import softmax

from examples.zoo import exact
from mossart_opt.audit import Model

#: A correct solver and its model, by the model's name.
PAIRS = {}


def _declared(solver, axes, **kinds):
    def declare(problem):
        name = problem.__name__.replace("_", "-")
        PAIRS[name] = solver, Model(name, problem, axes=axes, kinds=kinds)
        return problem

    return declare


@_declared(exact.ridge, {"X": "nr", "y": "n", "lam": ""}, lam="positive")
def ridge(X, y, lam):
    w = cp.Variable(X.shape[1])
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + lam * cp.sum_squares(w)))


def _gibbs(gains, heat):
    return softmax(gains.astype(float) / heat)


@_declared(_gibbs, {"gains": "n", "heat": ""}, heat="positive")
def maximum_entropy(gains, heat):
    p = cp.Variable(len(gains))
    return cp.Problem(cp.Maximize(gains @ p + heat * cp.sum(cp.entr(p))), [cp.sum(p) == 1])


def _pour(noise, power):
    return exact.project_simplex(-noise, power)


@_declared(_pour, {"noise": "n", "power": ""}, noise="positive", power="positive")
def water_filling(noise, power):
    x = cp.Variable(len(noise), nonneg=True)
    return cp.Problem(cp.Maximize(cp.sum(cp.log(1 + x / noise))), [cp.sum(x) <= power])


def _greedy(values, weights, room):
    values, weights = values.astype(float), weights.astype(float)
    order = np.argsort(-values / weights)
    taken = np.empty(len(order))
    taken[order] = (room - np.r_[0, np.cumsum(weights[order])[:-1]]) / weights[order]
    return taken.clip(0, 1) * (values > 0)


@_declared(
    _greedy, {"values": "n", "weights": "n", "room": ""}, weights="positive", room="positive"
)
def knapsack(values, weights, room):
    x = cp.Variable(len(values), bounds=[0, 1])
    return cp.Problem(cp.Maximize(values @ x), [weights @ x <= room])


def _hedge(covariance):
    holdings = np.linalg.solve(covariance.astype(float), np.ones(len(covariance)))
    return holdings / holdings.sum()


@_declared(_hedge, {"covariance": "nn"}, covariance="definite")
def least_variance(covariance):
    x = cp.Variable(len(covariance))
    return cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(covariance))), [cp.sum(x) == 1])


def _eigenvector(C):
    lowest = np.linalg.eigh(C.astype(float))[1][:, 0]
    return np.outer(lowest, lowest)


@_declared(_eigenvector, {"C": "nn"}, C="symmetric")
def least_eigenvalue(C):
    X = cp.Variable(C.shape, PSD=True)
    return cp.Problem(cp.Minimize(cp.trace(C @ X)), [cp.trace(X) == 1])


def _clip_spectrum(M, radius):
    left, values, right = np.linalg.svd(M.astype(float), full_matrices=False)
    return left * values.clip(max=radius) @ right


@_declared(_clip_spectrum, {"M": "mn", "radius": ""}, radius="positive")
def spectral_ball(M, radius):
    X = cp.Variable(M.shape)
    return cp.Problem(cp.Minimize(cp.norm(X - M, "fro")), [cp.sigma_max(X) <= radius])


def _hoelder(c, radius):
    x = np.sign(c) * np.sqrt(abs(c.astype(float)))
    return radius * x / (np.linalg.norm(x, 3) or 1.0)


@_declared(_hoelder, {"c": "n", "radius": ""}, radius="positive")
def cubic_ball(c, radius):
    x = cp.Variable(len(c))
    return cp.Problem(cp.Maximize(c @ x), [cp.pnorm(x, 3) <= radius])


def _medians(points):
    return np.median(points, axis=0)


@_declared(_medians, {"points": "nr"})
def city_block_centre(points):
    x = cp.Variable((1, points.shape[1]))
    return cp.Problem(cp.Minimize(cp.sum(cp.abs(points - x))))
