"""The distance that the convex problem teaches.

Rows that the same rows reproduce lie on the same piece of the data's manifold, however far apart
their cells are. So beside its own coordinates, each row gets its column of Θ, and the mean of those
columns at the end of a random walk from it. The three parts count about equally.
"""

from dataclasses import dataclass, field

import numpy as np
from array_api_compat import array_namespace
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from mossart_opt.core.linalg import truncated_svd
from mossart_opt.features.distances import median_distance, squared_distances
from mossart_opt.features.samples import like
from mossart_opt.problem import Array, Floats, Formulation, Indices, Solution, as_numpy
from mossart_opt.solver import lambda_max, solve

#: The most rows that the problem is posed on. Penalties other than ℓ1,2 take quadratic time.
LANDMARKS, _LANDMARKS_IF_SLOW = 1024, 256
#: Fewer rows than this show no pieces.
FEWEST_LANDMARKS = 16
_MOST_AXES, _MOST_FEATURES, _MOST_WALK_AXES = 128, 40, 16
_LAM_RATIO = 0.012
_NEIGHBOURS, _STEPS, _ENTRANCES = 5, 12, 3
_WALK_WEIGHT = 0.8
_SOFTNESS = 0.05  # a row this near the mean, beside the others, has little direction


@dataclass(frozen=True, eq=False)
class Shortlist:
    """A certified solve, with all that is needed to recheck it.

    Attributes
    ----------
    rows : (m,) array
        The rows of X that the problem was posed on.
    features : (m, r) array
    solution : Solution
        Its ``support`` counts within ``rows``.
    """

    rows: Indices = field(repr=False)
    features: Array = field(repr=False)
    solution: Solution


class Geometry:
    """A map from scaled rows to coordinates, learnt on some of them: the landmarks.

    Parameters
    ----------
    landmarks : (m, d) array
        Shuffled rows, about 1 apart.
    rows : (m,) array of integers
        Their rows in X.
    formulation : Formulation
    tol : float

    Attributes
    ----------
    shortlist : Shortlist
    """

    def __init__(
        self, landmarks: Floats, rows: Indices, formulation: Formulation, tol: float
    ) -> None:
        m, d = landmarks.shape
        self.mean = landmarks.mean(axis=0)
        centred = landmarks - self.mean
        # A row keeps all its own coordinates, unless many landmarks show which ones matter.
        self.reduces = d > _MOST_AXES and m > 2 * _MOST_AXES
        if self.reduces:
            axes = randomized_svd(centred.astype(np.float32), _MOST_AXES, n_iter=1, random_state=0)[
                2
            ]
        else:
            axes = truncated_svd(centred, 1e-7 * np.linalg.norm(centred))[2][:_MOST_FEATURES]
        self.axes = axes.T * np.where(axes @ centred[0] < 0, -1, 1)  # or rounding would set signs
        components = centred @ self.axes[:, :_MOST_FEATURES]

        count = m if formulation.penalty == "l12" else _LANDMARKS_IF_SLOW
        features = _unit_rows(components[:count], 1e-12)
        lam = _LAM_RATIO * lambda_max(features, formulation.unconstrained())
        solution = solve(features, lam, formulation, tol=tol)
        self.shortlist = Shortlist(rows[:count], features, solution)
        self.mixing = theta_map(features, solution)

        columns = components @ self.mixing
        self.softness = _SOFTNESS * _root_mean_square(columns) + 1e-12
        self.landmarks = _unit_rows(columns, self.softness)
        self.weight = 1 / max(median_distance(self.landmarks), 1.0)
        self.walk_ends = _WALK_WEIGHT * walk_ends(self.landmarks)

    def coordinates(self, block: Array) -> Array:
        """Return the coordinates of scaled rows."""
        xp = array_namespace(block)
        block = block - like(self.mean, block)
        components = block @ like(self.axes, block)
        parts = [block]
        if self.reduces:  # the length of the rest keeps a row that is unlike all others apart
            rest = xp.vecdot(block, block) - xp.vecdot(components, components)
            parts = [components, xp.sqrt(xp.clip(rest, 0, None))[:, None]]
        columns = components[:, : len(self.mixing)] @ like(self.mixing, block)
        columns = _unit_rows(columns, self.softness)
        entrances = _nearest_mean(columns, like(self.landmarks, block), _ENTRANCES)
        parts += [self.weight * columns, like(entrances @ self.walk_ends, block)]
        return xp.concat(parts, axis=1)


def theta_map(features: Floats, solution: Solution) -> Floats:
    """Return M such that the rows of ``features @ M`` are as far apart as the columns of Θ.

    That is exact for the squared loss with ℓ1,2, and the least-squares fit otherwise.
    """
    fit = np.linalg.pinv(features, 1e-7) @ solution.theta.rows(solution.support).T
    squares, axes = np.linalg.eigh(fit @ fit.T)
    return np.asarray(axes * np.sqrt(np.maximum(squares, 0)) @ axes.T)


def walk_ends(columns: Floats) -> Floats:
    """Return the direction that a walk among neighbours leads to from each row, about 1 apart."""
    step = _nearest_mean(columns, columns, 1 + min(_NEIGHBOURS, len(columns) // 8))
    for _ in range(_STEPS):
        columns = step @ columns
    ends = _unit_rows(columns, 1e-6)
    ends -= ends.mean(axis=0)
    axes = np.linalg.eigh(ends.T @ ends)[1][:, -_MOST_WALK_AXES:]
    ends = ends @ (axes * np.where(ends[0] @ axes < 0, -1, 1))
    return np.asarray(ends / max(np.sqrt(2) * _root_mean_square(ends), 1.0))


def _nearest_mean(points: Array, landmarks: Array, count: int) -> csr_array:
    """Return the matrix that averages over each point's nearest landmarks, ties included."""
    squares = as_numpy(squared_distances(points, landmarks))
    reach = np.partition(squares, count - 1, axis=1)[:, count - 1 : count]
    rows, columns = np.divmod(np.flatnonzero(squares <= reach + 1e-6), squares.shape[1])
    return csr_array((1 / np.bincount(rows)[rows], (rows, columns)), squares.shape)


def _unit_rows(rows: Array, softness: float) -> Array:
    """Bring rows to length 1, but for those about as short as ``softness``."""
    xp = array_namespace(rows)
    return rows / xp.sqrt(xp.vecdot(rows, rows) + softness**2)[:, None]


def _root_mean_square(rows: Floats) -> float:
    return float(np.sqrt(np.mean(np.vecdot(rows, rows))))
