"""What the tests of the methods share."""

import tracemalloc

import cvxpy as cp
import numpy as np

from mossart_opt import Formulation, Status, lambda_max, solve
from mossart_opt.audit import as_model
from mossart_opt.reference import recheck
from mossart_opt.solver.penalties import penalty_of

FAMILIES = [family for family in as_model(Formulation()).families if family != "long"]


def uneven(n, r, seed=0):
    """Samples of log-normal length, so that the short ones need several of the long."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, r)) * rng.lognormal(size=(n, 1))


def share(features, formulation, ratio):
    return ratio * lambda_max(features, formulation.unconstrained())


def peak_bytes(job):
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_honest(features, solution):
    """The judge bears out every figure, and the dual is feasible as stored, with no rescaling."""
    checked = recheck(features, solution, tol=solution.gap + 1e-9)
    assert checked.verdict == "pass", checked.reasons
    weights = np.ones(len(features)) if solution.sample_weight is None else solution.sample_weight
    shift = 0.0 if solution.affine_dual is None else solution.affine_dual
    prices = features @ solution.dual.T + shift
    loads = penalty_of(solution.formulation).dual_norm(prices, weights)
    assert loads.max() <= solution.lam * (1 + 1e-12)
    assert set(solution.support) == set(solution.theta.matrix.nonzero()[0])


def certified(features, lam, formulation, **options):
    solution = solve(features, lam, formulation, **options)
    assert solution.status == Status.OPTIMAL
    assert_honest(features, solution)
    return solution


class Pinball:
    """A loss of the user's: neither symmetric nor smooth."""

    name = "l1"  # a built-in's name must not select the built-in's method

    def expression(self, residual):
        return cp.sum(cp.maximum(0.8 * residual, -0.2 * residual), axis=1)

    def value(self, residual):
        return np.maximum(0.8 * residual, -0.2 * residual).sum(axis=1)

    def gradient(self, residual):
        return 0.8 * (residual > 0) - 0.2 * (residual < 0)

    def conjugate(self, dual):
        return np.zeros(len(dual))

    def conjugate_prox(self, point, step):
        return point.clip(-0.2, 0.8)
