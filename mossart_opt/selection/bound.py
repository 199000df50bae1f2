"""A lower bound on the total distance of any k rows.

Give each row t a price u_t. A candidate i is offered s_i = Σ_t w_t · max(u_t − d_ti, 0). Then

    Σ_t w_t · min over the picks of d_ti  ≥  Σ_t w_t u_t − (the sum of the k largest offers)

for any k picks (Cornuéjols, Fisher and Nemhauser, Management Science, 1977). This is the dual of
DS3's relaxation under a budget. Beside kept rows it holds for the other picks, if no price is above
the row's distance to a kept one.
"""

import numpy as np
from array_api_compat import array_namespace
from scipy.sparse import csr_array
from scipy.special import expit

from mossart_opt.features.samples import like
from mossart_opt.problem import Array, Floats, Indices, as_numpy, row_blocks
from mossart_opt.selection.metrics import Costs
from mossart_opt.selection.swaps import NearPairs

_FIRST_LENGTH, _MOMENTUM = 2.0, 0.75
_SMOOTHING = 0.15  # the temperature, in gaps for each pick


def dual_value(prices: Floats, weights: Floats, offers: Floats, k: int) -> float:
    """Return the bound that prices prove, given every candidate's offer."""
    return float(weights @ prices - offers[largest(offers, k)].sum())


def largest(values: Floats, count: int) -> Indices:
    """Return the places of the ``count`` largest values, in no order."""
    return np.argpartition(-values, min(count, len(values)) - 1)[:count]


def all_offers(costs: Costs, candidates: Indices, prices: Floats, weights: Floats) -> Floats:
    """Return the candidates' offers, from one pass over all their distances."""

    def offers(table: Array) -> Floats:
        xp = array_namespace(table)
        surplus = xp.asarray(prices, device=table.device) - table  # in float64
        surplus *= surplus > 0
        return as_numpy(surplus @ like(weights, surplus))

    return np.concatenate(costs.each_source(offers, candidates))


class Offers:
    """The offers to listed candidates. No price may be above the cap that they were listed by."""

    def __init__(self, pairs: NearPairs, weights: Floats) -> None:
        self.pairs, self.weights, table = pairs, weights, pairs.distances
        self._surplus = csr_array((np.empty(table.nnz), table.indices, table.indptr), table.shape)
        self._by_row = self._surplus.T  # a view of the same cells
        self._blocks = row_blocks(table.nnz, cells=2**15)  # these stay in the cache

    def at(self, prices: Floats) -> Floats:
        """Return each candidate's offer."""
        table = self.pairs.distances
        for part in self._blocks:
            surplus = prices.take(table.indices[part], out=self._surplus.data[part], mode="clip")
            surplus -= table.data[part]
            np.maximum(surplus, 0, out=surplus)
        return np.asarray(self._surplus @ self.weights)

    def service(self, shares: Floats) -> Floats:
        """Return for each row the total share of the candidates that it last made an offer to."""
        np.greater(self._surplus.data, 0, out=self._by_row.data)
        return np.asarray(self._by_row @ shares)


class Ascent:
    """Raises the bound by gradient steps with momentum.

    The sum of the k largest offers is smoothed by entropy (Nesterov, Mathematical Programming,
    2005), which opens each candidate by a share between 0 and 1. Both the smoothing and the step
    shrink with the gap that remains.

    Attributes
    ----------
    prices : (n,) array
    usage : (n,) array
        The share by which each row has lately been open.
    """

    def __init__(self, prices: Floats, weights: Floats, k: int) -> None:
        self.prices, self.weights, self.k = prices, weights, k
        self.usage, self._length = np.zeros(len(prices)), _FIRST_LENGTH

    def run(self, listed: Offers, caps: Floats, total: float, steps: int) -> None:
        """Move to the best prices of ``steps`` steps. ``total`` is that of the best known picks."""
        prices, best = np.minimum(self.prices, caps), -np.inf
        velocity = last_gradient = np.zeros(len(prices))
        self.usage /= 2
        for _ in range(steps):
            offers = listed.at(prices)
            if (value := dual_value(prices, self.weights, offers, self.k)) > best:
                best, self.prices = value, prices
            if (gap := total - best) <= 1e-9 * total:
                return
            shares = _soft_top(offers, self.k, _SMOOTHING * gap / self.k)
            self.usage[listed.pairs.candidates] += shares / (2 * steps)
            # A row that is served less than once should pay more, and one served twice less.
            gradient = np.maximum(1 - listed.service(shares), -2)
            gradient[(prices >= caps) & (gradient > 0)] = 0
            turned = (self.weights * caps) @ (gradient * last_gradient) < 0
            self._length *= 0.7 if turned else 1.05
            velocity = _MOMENTUM * velocity + self._length * gap / total * caps * gradient
            prices, last_gradient = np.clip(prices + velocity, 0, caps), gradient


def _soft_top(values: Floats, k: int, temperature: float) -> Floats:
    """Return shares in [0, 1] that sum to about k, and tend to mark the k largest values."""
    if k >= len(values):
        return np.ones(len(values))
    scaled = (values - values[largest(values, k)].min()) / temperature
    shares = expit(scaled)
    for _ in range(12):  # Newton's method on the threshold
        if abs(excess := shares.sum() - k) < 1e-2:
            break
        scaled -= np.clip(excess / (shares @ (1 - shares) + 1e-9), -2, 2)
        shares = expit(scaled)
    return np.asarray(shares)
