"""What the baselines share: the interface of `mossart_opt.MoSSaRT`, on Euclidean distances."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mossart_opt.features.distances import squared_distances
from mossart_opt.features.maps import make_generator
from mossart_opt.features.samples import check_samples, host_rows
from mossart_opt.problem import Floats, Indices, check_count, check_memory
from mossart_opt.selection.duplicates import merge_duplicates
from mossart_opt.selection.inputs import check_enough
from mossart_opt.selection.metrics import Euclidean


class Selector(BaseEstimator):
    """Picks k distinct rows. A subclass says how in ``_pick``, and sees each distinct row once.

    Parameters
    ----------
    n_representatives : int
    random_state : int, RandomState or None

    Attributes
    ----------
    indices_ : (k,) array
        The picked rows of X, by falling weight.
    representatives_ : (k, d) array
        ``X[indices_]``.
    weights_ : (k,) array
        How many rows each pick stands for.
    labels_, distances_ : (n,) arrays
        Each row's nearest representative, as a position in ``indices_``, and the distance to it.
    """

    #: The method's peak memory, in bytes for each pair of rows.
    _bytes_a_pair: ClassVar[int] = 0

    def __init__(self, n_representatives: int = 8, *, random_state: Any = 0) -> None:
        self.n_representatives = n_representatives
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Pick the representatives of samples of shape (n, d). ``y`` is ignored."""
        k = check_count("n_representatives", self.n_representatives)
        generator = make_generator(self.random_state)
        samples = check_samples(self, X, reset=True)
        n, d = samples.shape
        job = f"{type(self).__name__} on {n:,} rows"
        check_memory(n * (32.0 * d + self._bytes_a_pair * n), job, "Use fewer rows, or MoSSaRT.")
        everyone = np.arange(n)
        distinct, _ = merge_duplicates([samples], everyone, everyone[:0], everyone[:0])
        check_enough(k, n, len(distinct))

        points = host_rows(samples, everyone)
        self._center = points.mean(axis=0)
        points -= self._center
        self._unit = float(np.abs(points).max()) or 1.0
        points /= self._unit
        picks = generator.permutation(distinct)
        if k < len(picks):
            # A method that finds fewer than k rows gets the rest at random.
            found = picks[self._pick(points[picks], k, generator)]
            picks = np.append(found, picks[~np.isin(picks, found)])[:k]

        labels, distances = Euclidean().assign(points, points[picks])
        labels[picks], distances[picks] = np.arange(k), 0
        totals = np.bincount(labels, minlength=k).astype(np.float64)
        order = np.argsort(-totals, kind="stable")
        self.indices_, self.weights_ = picks[order], totals[order]
        self.labels_: Indices = np.argsort(order)[labels]
        self.representatives_, self._picked = samples[self.indices_], points[self.indices_]
        self.distances_ = self._unit * distances
        return self

    def predict(self, X: Any) -> Indices:
        """Return each row's nearest representative, as a position in ``indices_``."""
        check_is_fitted(self, "indices_")
        samples = check_samples(self, X, reset=False)
        points = (host_rows(samples, np.arange(samples.shape[0])) - self._center) / self._unit
        return Euclidean().assign(points, self._picked)[0]

    def _pick(self, points: Floats, k: int, generator: Generator) -> Indices:
        """Return up to k of more than k distinct points, which are centred and shuffled."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class RandomSelector(Selector):
    """Distinct rows, drawn uniformly. See `Selector`."""

    def _pick(self, points: Floats, k: int, generator: Generator) -> Indices:
        return np.arange(k)


def distance_table(points: Floats) -> Floats:
    """Return the Euclidean distances between all centred points, of shape (n, n)."""
    table = squared_distances(points, points)
    np.fill_diagonal(table, 0)
    return np.asarray(np.sqrt(table, out=table))
