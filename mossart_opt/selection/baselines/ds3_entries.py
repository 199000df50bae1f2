"""The entries of a DS3 problem that matter, and the maps on them. Throughout, λ is 1."""

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices

#: A source stays in the working set while its offers reach this share of λ.
_NEARLY_PAID = 0.9


class Entries(Saved):
    """Some entries of a table of costs, flat and in the table's order.

    ``places`` are their positions in the flattened (m, n) table, rising. ``order``, 1 or 2, is that
    of the penalty's dual norm.
    """

    def __init__(self, table: Floats, places: Indices, order: int) -> None:
        self.shape, self.places, self.order = table.shape, places, order
        self.rows, self.columns = np.divmod(places, table.shape[1])
        self.costs = table.ravel()[places]
        self.starts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        self.lengths = np.diff(self.starts, append=len(places))
        #: The entries in each column.
        self.counts = np.bincount(self.columns, minlength=table.shape[1])
        self._caps = np.zeros(len(self.starts))

    def feasible(self, prices: Floats) -> Floats:
        """Lower the prices until no source is offered too much. All offers must be entries."""
        offers = self._offers(prices)
        offers *= np.repeat(1 - 1 / np.maximum(self._norms(offers), 1), self.lengths)
        cuts = np.zeros(len(prices))
        np.maximum.at(cuts, self.columns, offers)
        return np.maximum(prices - cuts, 0)

    def narrowed(self, table: Floats, prices: Floats, shares: csr_array) -> "Entries":
        """Keep the sources that are nearly paid for, the shares, and a source for each target."""
        dual_norms, n = self._norms(self._offers(prices)), len(prices)
        live = dual_norms >= _NEARLY_PAID * min(dual_norms.max(), 1)
        sources = self.rows[self.starts[live]]
        kept = np.zeros(table.size, bool)
        kept[self.places[np.repeat(live, self.lengths)]] = True
        kept[np.ravel_multi_index(shares.nonzero(), shares.shape)] = True
        kept[sources[table[sources].argmin(axis=0)] * n + np.arange(n)] = True
        return Entries(table, np.flatnonzero(kept), self.order)

    def scatter(self, values: Floats) -> csr_array:
        """Return the sparse matrix that holds these values."""
        used = values > 0
        return csr_array((values[used], (self.rows[used], self.columns[used])), self.shape)

    def _offers(self, prices: Floats) -> Floats:
        return np.maximum(prices[self.columns] - self.costs, 0)

    def _sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def _norms(self, values: Floats) -> Floats:
        return self._sums(values) if self.order == 1 else np.sqrt(self._sums(values * values))

    def prox(self, values: Floats, step: float) -> Floats:
        """Apply the penalty's proximal map to rows of unequal length, with no negative entry."""
        if self.order == 2:
            kept = 1 - step / np.maximum(self._norms(values), step)
            return np.asarray(values * np.repeat(kept, self.lengths))
        # Each row is cut off at the cap that removes `step` from it: Newton's method from the last
        # caps, as in `mossart_opt.solver.penalties`. It ends when no count falls.
        last = None
        while True:
            above = (values > np.repeat(self._caps, self.lengths)).astype(np.float64)
            counts = self._sums(above)
            if last is not None and np.array_equal(counts, last):
                return np.minimum(values, np.repeat(self._caps, self.lengths))
            caps = np.maximum(self._sums(above * values) - step, 0) / np.maximum(counts, 1)
            self._caps, last = caps if last is None else np.maximum(caps, self._caps), counts
