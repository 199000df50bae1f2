"""Formulations side by side, at matching shares of λ_max or at matching support sizes."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.problem import Floats, Formulation, Indices, InputError, Solution, row_blocks
from mossart_opt.problem.bounds import ConvergenceWarning, Status
from mossart_opt.problem.checks import check_count, check_matrix, check_positive, check_weights
from mossart_opt.solver.api import lambda_max, solve

FORMULATIONS = (
    Formulation("l1", "l12"),
    Formulation("l1", "l11"),
    Formulation("l1", "l1inf"),
    Formulation("squared", "l12"),
)
LAM_RATIOS = (0.95, 0.6, 0.3, 0.1)
MAX_SAMPLES = 300
# Finest near λ_max, where ℓ1,1 does all that it does.
_PATH = (1.0, 0.975, 0.95, 0.925, 0.9, 0.85, 0.8, 0.7, 0.6, 0.45, 0.3, 0.2, 0.1)
_LEAST_RATIO = 1e-3
_BISECTIONS = 10


@dataclass(frozen=True, eq=False)
class Point:
    """One formulation's answer at one λ.

    Attributes
    ----------
    ratio : float
        λ / λ_max.
    solution : Solution
        Its objective, gap, support and time. It indexes the compared rows.
    error : float
        ‖F − ΘᵀF‖ / ‖F‖, in Frobenius norms with the samples' weights.
    identity_distance : float
        ‖Θ − I‖ / ‖I‖: 0 where every sample represents only itself, and 1 at Θ = 0.
    """

    ratio: float
    solution: Solution
    error: float
    identity_distance: float

    @property
    def size(self) -> int:
        """The number of samples in the support."""
        return len(self.solution.support)

    def overlap(self, other: "Point") -> float:
        """Return the share of the two supports' union that lies in both; 1 if both are empty."""
        shared = len(np.intersect1d(self.solution.support, other.solution.support))
        union = self.size + other.size - shared
        return shared / union if union else 1.0


@dataclass(frozen=True, eq=False)
class Track:
    """One formulation: ``path`` holds every solve, λ falling, and ``matched`` one a level.

    A constrained formulation has no λ_max, so ``lam_max`` is that of its unconstrained form.
    """

    formulation: Formulation
    lam_max: float
    path: list[Point] = field(repr=False)
    matched: list[Point] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    tracks : list of Track
        One a formulation, in the order given.
    levels : tuple
        The shares of λ_max or, if ``by_size``, the support sizes at which they are matched.
    rows : (m,) array of integers
        The rows of the input that were compared: ``rows[solution.support]`` are the picks.
    features : (m, r) array
        Those rows.
    n_samples : int
        The number of rows of the input.
    tol : float
    """

    tracks: list[Track]
    levels: tuple[float, ...]
    by_size: bool
    rows: Indices = field(repr=False)
    features: Floats = field(repr=False)
    n_samples: int
    tol: float

    @property
    def uncertified(self) -> list[Point]:
        """The solves that ended with a gap above ``tol``."""
        points = (point for track in self.tracks for point in track.path)
        return [point for point in points if point.solution.status != Status.OPTIMAL]

    def records(self) -> list[dict[str, object]]:
        """Return one row of figures a level and formulation, as for ``pandas.DataFrame``.

        ``overlap`` is with the first formulation.
        """
        return [
            {
                "level": level,
                "formulation": str(track.formulation),
                "lam": point.solution.lam,
                "lam_ratio": point.ratio,
                "status": point.solution.status.value,
                "objective": point.solution.objective,
                "gap": point.solution.gap,
                "support_size": point.size,
                "overlap": point.overlap(self.tracks[0].matched[index]),
                "error": point.error,
                "identity_distance": point.identity_distance,
                "seconds": point.solution.seconds,
            }
            for index, level in enumerate(self.levels)
            for track in self.tracks
            for point in [track.matched[index]]
        ]


def compare(
    features: ArrayLike,
    formulations: Sequence[Formulation] = FORMULATIONS,
    *,
    lam_ratios: Sequence[float] | None = None,
    support_sizes: Sequence[int] | None = None,
    sample_weight: ArrayLike | None = None,
    max_samples: int | None = MAX_SAMPLES,
    tol: float = 1e-4,
    time_limit: float | None = 60.0,
    seed: int = 0,
    callback: Callable[[Point], object] | None = None,
) -> Comparison:
    """Walk each formulation's path on the same samples, and match them at a few levels.

    Parameters
    ----------
    features : (n, r) array
    formulations : sequence of Formulation
        By default the ℓ1 loss under each penalty, and the squared loss under ℓ1,2.
    lam_ratios : sequence of float, optional
        Match at these shares of each formulation's λ_max: 0.95, 0.6, 0.3 and 0.1 by default.
    support_sizes : sequence of int, optional
        Or match at these sizes, by bisection on λ. A size that a path jumps over gets the nearest.
    sample_weight : (n,) array, optional
    max_samples : int or None
        Compare on a random subset of this many rows, since ℓ1,1 and ℓ1,∞ cost n².
    tol : float
        The relative duality gap of every solve.
    time_limit : float or None
        Seconds for each formulation. Past them, each further solve gets a sixtieth of that.
    seed : int
        Fixes the subset.
    callback : callable, optional
        Called with each `Point` as it is solved.

    Warns
    -----
    ConvergenceWarning
        Once, if any solve ends above ``tol``. Each point's gap is true in any case.
    """
    if not isinstance(formulations, Sequence) or {type(f) for f in formulations} != {Formulation}:
        raise InputError("formulations must be a list of at least one Formulation.")
    if time_limit is not None:
        check_positive("time_limit", time_limit)
    matrix = check_matrix(features)
    rows = sample_rows(len(matrix), max_samples, seed)
    weights = check_weights(sample_weight, len(matrix))[rows]
    levels = _check_levels(lam_ratios, support_sizes, len(rows))
    subset = matrix if len(rows) == len(matrix) else matrix[rows]

    tracks = []
    for formulation in formulations:
        walk = _Walk(subset, weights, formulation, tol, time_limit, callback)
        if support_sizes is None:
            for ratio in sorted({*levels, *(r for r in _PATH if r > min(levels))}, reverse=True):
                walk.at(ratio)
            matched = [walk.at(ratio) for ratio in levels]
        else:
            matched = walk.of_sizes(levels)
        tracks.append(Track(formulation, walk.lam_max, walk.path(), matched))

    by_size = support_sizes is not None
    comparison = Comparison(tracks, levels, by_size, rows, subset, len(matrix), tol)
    if unfinished := comparison.uncertified:
        warnings.warn(
            f"{len(unfinished)} solves ended above the tolerance of {tol:g}, with gaps of up to "
            f"{max(point.solution.gap for point in unfinished):.1e}. Raise the time limit or the "
            "tolerance, or compare on fewer samples.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return comparison


def sample_rows(n_samples: int, max_samples: int | None, seed: int) -> Indices:
    """Return the rows to compare on, in order: all of them, or a seeded random subset."""
    if max_samples is None or n_samples <= check_count("max_samples", max_samples):
        return np.arange(n_samples)
    return np.sort(np.random.default_rng(seed).choice(n_samples, max_samples, replace=False))


def _check_levels(
    ratios: Sequence[float] | None, sizes: Sequence[int] | None, n_samples: int
) -> tuple[float, ...]:
    if ratios is not None and sizes is not None:
        raise InputError("Match at shares of λ_max or at support sizes, not at both.")
    levels: list[float]
    if sizes is None:
        shares = LAM_RATIOS if ratios is None else np.ravel(ratios).tolist()
        levels = sorted({check_positive("A share of λ_max", r) for r in shares}, reverse=True)
    else:
        levels = sorted({check_count("A support size", k) for k in np.ravel(sizes).tolist()})
        if levels and levels[-1] > n_samples:
            raise InputError(
                f"A support of {levels[-1]:,} is more than the {n_samples:,} samples compared. "
                "Ask for less, or compare on more samples."
            )
    if not levels:
        raise InputError("Give at least one share of λ_max or support size to match at.")
    return tuple(levels)


@dataclass
class _Walk:
    """The solves of one formulation, each warm-started from the nearest λ so far."""

    features: Floats
    weights: Floats
    formulation: Formulation
    tol: float
    time_limit: float | None
    callback: Callable[[Point], object] | None

    def __post_init__(self) -> None:
        plain = self.formulation.unconstrained()
        # All-zero features have a λ_max of 0, and the same answer at every λ.
        self.lam_max = lambda_max(self.features, plain, sample_weight=self.weights) or 1.0
        self.points: dict[float, Point] = {}

    def path(self) -> list[Point]:
        return [self.points[ratio] for ratio in sorted(self.points, reverse=True)]

    def at(self, ratio: float) -> Point:
        if ratio in self.points:
            return self.points[ratio]
        path, limit = self.path(), self.time_limit
        nearest = min(path, key=lambda point: abs(math.log(point.ratio / ratio)), default=None)
        spent = sum(point.solution.seconds for point in path)
        options: dict[str, Any] = {"sample_weight": self.weights, "tol": self.tol}
        options["time_limit"] = limit and max(limit - spent, limit / 60)
        options["warm_start"] = nearest.solution if nearest else None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solution = solve(self.features, ratio * self.lam_max, self.formulation, **options)
        point = self.points[ratio] = Point(ratio, solution, *self._measure(solution))
        if self.callback:
            self.callback(point)
        return point

    def of_sizes(self, sizes: Sequence[float]) -> list[Point]:
        halvings = _PATH[-1] / 2.0 ** np.arange(1, math.log2(_PATH[-1] / _LEAST_RATIO))
        for ratio in (*_PATH, *halvings.tolist()):
            if self.at(ratio).size >= max(sizes) and ratio < 1:
                break
        for size in sizes:
            for _ in range(_BISECTIONS):
                path = self.path()
                below = next((i for i, point in enumerate(path) if point.size >= size), 0)
                if not below or any(point.size == size for point in path):
                    break
                self.at(math.sqrt(path[below - 1].ratio * path[below].ratio))
        return [min(self.path(), key=lambda point: abs(point.size - size)) for size in sizes]

    def _measure(self, solution: Solution) -> tuple[float, float]:
        """Return the relative error and the distance from I, from a few rows of Θ at a time."""
        features, support, n = self.features.astype(float), solution.support, len(self.features)
        residual, squares = features.copy(), float(n - len(support))
        for block in (support[part] for part in row_blocks(len(support), n, 2**22)):
            rows = solution.theta.rows(block)
            residual -= rows.T @ features[block]
            rows[np.arange(len(block)), block] -= 1
            squares += float(np.vdot(rows, rows))
        lost, whole = (self.weights @ np.einsum("ij,ij->i", x, x) for x in (residual, features))
        return math.sqrt(lost / whole) if whole else 0.0, math.sqrt(squares / n)
