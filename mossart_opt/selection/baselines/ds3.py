"""Dissimilarity-based sparse subset selection (Elhamifar, Sapiro and Sastry, 2016, TPAMI 38)."""

import math

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from mossart_opt.problem import Floats, Indices
from mossart_opt.selection.baselines.ds3_solver import solve_ds3
from mossart_opt.selection.baselines.selector import Selector, distance_table

_MOST_SOLVES = 12
_TOL = 1e-4


class DS3(Selector):
    """The k largest rows of DS3's shares, on Euclidean distances and under ℓ1,∞.

    That penalty counts the representatives, some in part, and λ is searched for at which the
    count is k or a little more. See `Selector`.
    """

    _bytes_a_pair = 32

    def _pick(self, points: Floats, k: int, generator: Generator) -> Indices:
        costs, size = distance_table(points), len(points) // k
        # A first guess at λ: what a cell of n/k rows would offer its centre.
        cells = np.partition(costs[:256], size - 1, axis=1)[:, :size]
        lam = float(np.median((cells[:, -1:] - cells).sum(axis=1)) or costs.mean())
        least, most = k - 0.1, 1.05 * k + 0.5
        low, high = 0.0, math.inf
        for _ in range(_MOST_SOLVES):
            shares = solve_ds3(costs, lam, tol=_TOL).shares
            count = shares.max(axis=1).sum()
            low, high = (lam, high) if count >= least else (low, lam)
            if count >= least or not low:
                best = shares
            if least <= count <= most or high < 1.02 * low:
                break
            lam *= 2 * count / (least + most)
            if low and high < math.inf and not 1.01 * low < lam < high / 1.01:
                lam = math.sqrt(low * high)
        return _round(best, k)


def _round(shares: csr_array, k: int) -> Indices:
    """Take the largest rows in turn, each discounted by the targets that earlier ones serve.

    Without the discount, rows that split one representative between them would all be taken.
    """
    norms, masses = shares.max(axis=1).toarray().ravel(), shares.sum(axis=1)
    left, unserved, picks = np.flatnonzero(norms), np.ones(shares.shape[1]), []
    for _ in range(min(k, len(left))):
        scores = (norms * (shares @ unserved))[left] / masses[left]
        row = left[np.lexsort((masses[left], scores.round(2)))[-1]]
        unserved *= 1 - shares[[row]].toarray()[0] / norms[row]
        left = left[left != row]
        picks.append(row)
    return np.array(picks)
