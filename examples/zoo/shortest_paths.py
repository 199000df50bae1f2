"""A correct solver of ``transport``, by successive shortest paths.

See Ahuja, Magnanti and Orlin (1993), "Network flows", section 9.7.
"""

import numpy as np


def _cheapest_paths(costs, plan, supply):
    """Return each sink's distance from spare supply, and the node before each sink and source.

    A path goes to a sink along any cell, and back to a source along a cell that carries mass.
    """
    m, n = costs.shape
    to_source, to_sink = np.where(supply > 0, 0.0, np.inf), np.full(n, np.inf)
    before_source, before_sink = np.full(m, -1), np.full(n, -1)
    noise = 1e-14 * np.abs(costs).max()  # without it, rounding makes cycles of negative cost
    while True:
        forward = to_source[:, None] + costs
        nearer = forward.min(axis=0) < to_sink - noise
        if not nearer.any():
            return to_sink, before_sink, before_source
        to_sink[nearer] = forward.min(axis=0)[nearer]
        before_sink[nearer] = forward.argmin(axis=0)[nearer]
        backward = np.where(plan > 0, to_sink - costs, np.inf)
        nearer = backward.min(axis=1) < to_source - noise
        to_source[nearer] = backward.min(axis=1)[nearer]
        before_source[nearer] = backward.argmin(axis=1)[nearer]


def solve(sources, sinks, costs):
    supply, demand, costs = sources.astype(float), sinks.astype(float), costs.astype(float)
    plan = np.zeros(costs.shape)
    while supply.max() > 0 and demand.max() > 0:
        distances, before_sink, before_source = _cheapest_paths(costs, plan, supply)
        last = np.where(demand > 0, distances, np.inf).argmin()
        source = before_sink[last]
        gaining, losing = [(source, last)], []
        while (sink := before_source[source]) >= 0:
            losing.append((source, sink))
            source = before_sink[sink]
            gaining.append((source, sink))
        mass = min(supply[source], demand[last], *(plan[cell] for cell in losing))
        for cell in gaining:
            plan[cell] += mass
        for cell in losing:
            plan[cell] -= mass
        supply[source] -= mass
        demand[last] -= mass
    return plan
