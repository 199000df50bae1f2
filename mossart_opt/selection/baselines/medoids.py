"""k-medoids (Kaufman and Rousseeuw, 1987), and its counterpart on a graph (Tu et al., 2014)."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_factor, cho_solve
from sklearn.neighbors import NearestNeighbors

from mossart_opt.problem import Floats, Indices
from mossart_opt.selection.baselines.selector import Selector
from mossart_opt.selection.metrics import Costs, Euclidean
from mossart_opt.selection.swaps import NearPairs, Swaps

_MOST_ROUNDS = 50
_NEIGHBOURS = 10
_STAMINA = 0.99  # the chance that a walk takes one more step


class KMedoids(Selector):
    """From random picks, swap until no swap lowers the total distance. See `Selector`."""

    _bytes_a_pair = 32

    def _pick(self, points: Floats, k: int, generator: Generator) -> Indices:
        n, costs = len(points), Costs(Euclidean(), points)
        pairs = NearPairs.within(costs, np.arange(n), np.full(n, np.inf))
        if k == 1:
            return np.array([pairs.distances.sum(axis=1).argmin()])
        swaps = Swaps(costs, np.ones(n), np.arange(k))
        swaps.run(pairs, _MOST_ROUNDS)
        return swaps.picks


class ManifoldKMeans(Selector):
    """k-means in which nearness is the number of visits by a tiring random walk.

    The walk is on the graph of 10 nearest neighbours, or of n/k if that is fewer. Each row joins
    the centre whose walks visit it most, and each centre moves to the member whose walks visit
    the cluster most. See `Selector`.
    """

    _bytes_a_pair = 24

    def _pick(self, points: Floats, k: int, generator: Generator) -> Indices:
        n = len(points)
        count = min(n, 1 + min(_NEIGHBOURS, max(2, n // k)))
        distances, neighbours = NearestNeighbors(n_neighbors=count).fit(points).kneighbors(points)
        widths = np.maximum(distances[:, -1:], 1e-12)  # each row's own, so that none is cut off
        graph = np.zeros((n, n))
        np.put_along_axis(graph, neighbours, np.exp(-np.square(distances / widths)), axis=1)
        np.fill_diagonal(graph, 0)
        graph = np.maximum(graph, graph.T)
        degrees = np.maximum(graph.sum(axis=1), 1e-12)
        # A walk from i visits t (D − αW)⁻¹[i, t] · degree[t] times.
        graph *= -_STAMINA
        np.fill_diagonal(graph, degrees)
        factor = cho_factor(graph.T, overwrite_a=True, check_finite=False)

        centres = np.arange(k)
        for _ in range(_MOST_ROUNDS):
            starts = np.arange(n)[:, None] == centres
            reach = cho_solve(factor, starts.astype(float), check_finite=False)
            labels = reach.argmax(axis=1)
            labels[centres] = np.arange(k)
            members = labels[:, None] == np.arange(k)
            visits = cho_solve(factor, degrees[:, None] * members, check_finite=False)
            before, centres = centres, np.where(members, visits, -np.inf).argmax(axis=0)
            if np.array_equal(before, centres):
                break
        return centres
