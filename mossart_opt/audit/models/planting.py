"""Making generated data of a conic program feasible, degenerate, infeasible or unbounded.

The right-hand sides and costs are computed from a primal and a dual point. Those have few bits, so
the sums are exact, and equations that should depend on each other do.
"""

from typing import Any

import numpy as np
from numpy.random import RandomState

from mossart_opt.audit.instances.changes import power_of_two, snap
from mossart_opt.audit.instances.plans import Plan
from mossart_opt.audit.results import Data
from mossart_opt.problem import Floats, InputError


def _few_bits(rng: RandomState, plan: Plan, *shape: int) -> Floats:
    """Return normal numbers in eighths, or whole ones if the instance is."""
    return snap(2 * rng.normal(size=shape), 0 if plan.whole else 3)


def _row_sizes(matrix: Floats, plan: Plan) -> Floats:
    sizes = abs(matrix).reshape(len(matrix), np.prod(matrix.shape[1:])).max(axis=1, initial=0.0)
    return power_of_two(sizes * (not plan.whole))


def plant_inequality_form(data: dict[str, Any], plan: Plan) -> Data:
    """Plant an outcome in an LP, a QP or an SOCP, whose slacks are h − Gx."""
    rng, n, degenerate = plan.random("planting"), len(data["q"]), "degenerate" in plan.traits
    cones = data["G"].ndim == 3
    # An inequality is a cone of size 1.
    G = data["G"].copy() if cones else data["G"][:, None].copy()
    A = data["A"][: None if degenerate else n - 1].copy()
    P = data["P"].copy() if "P" in data else np.zeros((n, n))
    if degenerate and len(A) > 1:
        A[-1] = A[0] - A[-2] * (len(A) > 2)
    if degenerate and "P" in data and rng.random_sample() < 0.5:
        P[-1] = P[:, -1] = 0.0

    def inside() -> Floats:
        points = _few_bits(rng, plan, *G.shape[:2])
        points[:, 0] = abs(points).sum(axis=1) + 1
        return points

    ray = np.r_[1.0, rng.randint(-1, 2, n - 1) * (rng.random_sample(n - 1) < 4 / n)]
    if "unbounded" in plan.traits:  # make the ray feasible and flat, through the first variable
        G[:, :, 0] -= (
            G @ ray + inside() * (_row_sizes(G, plan) * rng.randint(2, size=len(G)))[:, None]
        )
        A[:, 0] -= A @ ray
        P[:, 0] -= P @ ray
        P[0] -= ray @ P
    weights = inside() * (rng.random_sample((len(G), 1)) < 3 / max(len(G), 1))
    if "infeasible" in plan.traits:  # the last cone contradicts a combination of the others
        if not len(G):
            raise InputError("There is no inequality to contradict.")
        weights[-1] = np.arange(G.shape[1]) == 0
        G[-1, 0] -= np.tensordot(weights, G, 2)

    unit = 1.0 if plan.whole else power_of_two(abs(data["q"]).max())
    x, sizes = unit * _few_bits(rng, plan, n), _row_sizes(G, plan)[:, None]
    slack, z = unit * sizes * inside(), inside() / sizes
    if degenerate and not cones:  # many constraints meet at x, and some have no multiplier
        active = rng.random_sample((len(G), 1)) < 0.7
        slack, z = slack * ~active, z * active * (rng.random_sample(active.shape) < 0.6)
    elif "P" in data:
        z *= rng.random_sample((len(G), 1)) < rng.random_sample()
    price = 1.0 if plan.whole else power_of_two(abs(P @ x).max())
    y = _few_bits(rng, plan, len(A)) / _row_sizes(A, plan)
    h, q = G @ x + slack, -P @ x - price * (np.tensordot(z, G, 2) + y @ A)
    if "infeasible" in plan.traits:
        h[-1, 0] -= np.vdot(weights, h) + unit * sizes[-1, 0]
    if "unbounded" in plan.traits:
        q[0] -= q @ ray + power_of_two(abs(q).max())
    shaped = {"G": G.reshape(data["G"].shape), "h": h.reshape(data["h"].shape)}
    return data | shaped | {"P": P, "q": q + 0.0, "A": A, "b": A @ x}


def plant_semidefinite(data: dict[str, Any], plan: Plan) -> Data:
    """Plant an outcome in an SDP in standard form."""
    rng, n, degenerate = plan.random("planting"), len(data["C"]), "degenerate" in plan.traits
    A = data["A"][: None if degenerate else max(1, n * (n + 1) // 2 - 1)].copy()

    def definite() -> Floats:
        factor = _few_bits(rng, plan, rng.randint(1, n + 1), n)
        return np.asarray(factor.T @ factor + np.eye(n))

    if degenerate:
        A[-1] = A[0]
    if "unbounded" in plan.traits:  # the identity is a ray
        A[:, 0, 0] -= np.trace(A, axis1=1, axis2=2)
    weights = np.r_[_few_bits(rng, plan, len(A) - 1), 1.0]
    if "infeasible" in plan.traits:  # a combination of the constraints is definite, yet negative
        A[-1] += _row_sizes(A, plan).max() * definite() - np.tensordot(weights, A, 1)
    b = np.tensordot(A, definite(), 2)
    unit = 1.0 if plan.whole else power_of_two(abs(data["C"]).max())
    y = _few_bits(rng, plan, len(A)) / _row_sizes(A, plan)
    # With a multiple of the identity, the optimum is seldom unique.
    C = unit * ((np.eye(n) if degenerate else definite()) + np.tensordot(y, A, 1))
    if "infeasible" in plan.traits:
        b[-1] -= 2 * weights @ b
    if "unbounded" in plan.traits:
        C[0, 0] -= np.trace(C) + unit * n
    return {"C": C, "A": A, "b": b}
