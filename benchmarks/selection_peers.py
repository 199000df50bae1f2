"""Selectors behind one interface: ``select(samples, k, seed)`` returns k row numbers."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

from mossart_opt import MoSSaRT


def ours(samples, k, seed, **settings):
    return MoSSaRT(k, random_state=seed, **settings).fit(samples).indices_


def paper(samples, k, seed):
    return ours(samples, k, seed, recipe="paper", robust=False, scale="none")


def random_rows(samples, k, seed):
    return np.random.default_rng(seed).choice(len(samples), k, replace=False)


def fasterpam(samples, k, seed):
    import kmedoids

    return kmedoids.fasterpam(pairwise_distances(samples), k, random_state=seed).medoids.astype(int)


def clara(samples, k, seed):
    """FasterPAM on five samples of 80 + 4k rows, each holding the best medoids so far."""
    generator, best, least = np.random.default_rng(seed), np.arange(0), np.inf
    for _ in range(5):
        drawn = generator.choice(len(samples), min(len(samples), 80 + 4 * k), replace=False)
        rows = np.union1d(best, drawn)
        picks = rows[fasterpam(samples[rows], k, seed)]
        if (cost := mean_distance(samples, picks)) < least:
            best, least = picks, cost
    return best


def kmeans_rows(samples, k, seed):
    """Mini-batch k-means, then a different row near each centre."""
    distances = MiniBatchKMeans(k, random_state=seed).fit(samples).transform(samples)
    picks = distances.argmin(axis=0)
    return picks if len(set(picks)) == k else linear_sum_assignment(distances.T)[1]


def mean_distance(samples, picks):
    return float(pairwise_distances_argmin_min(samples, samples[picks])[1].mean())


SELECTORS = {
    "MoSSaRT": ours,
    "paper's recipe": paper,
    "FasterPAM": fasterpam,
    "random": random_rows,
}
