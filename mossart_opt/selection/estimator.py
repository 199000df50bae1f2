"""The scikit-learn estimator that picks representatives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mossart_opt.features import FeatureMap, FourierFeatures
from mossart_opt.features.maps import make_generator
from mossart_opt.features.samples import like
from mossart_opt.problem import (
    Array,
    Floats,
    Formulation,
    Indices,
    InputError,
    as_numpy,
    check_choice,
    check_count,
    check_memory,
    check_positive,
)
from mossart_opt.selection.classes import Rows, assign, pick_by_class
from mossart_opt.selection.coverage import Coverage
from mossart_opt.selection.embedding import (
    Placed,
    Settings,
    check_distances,
    embedding_for,
    seed_unseeded,
)
from mossart_opt.selection.inputs import check_enough, check_kept, check_repeats, check_rows
from mossart_opt.selection.metrics import Metric
from mossart_opt.selection.outliers import Outlier, blank_rows, explain
from mossart_opt.selection.picking import Picked, Picker
from mossart_opt.selection.quotas import encode_classes
from mossart_opt.selection.tables import Intake, Samples, is_numeric_frame, rows_of
from mossart_opt.solver.threads import one_blas_thread

RECIPES = ("coverage", "paper")
METRICS = ("auto", "euclidean", "cosine", "manhattan", "jaccard", "precomputed")
SCALES = ("auto", "none", "columns")
ORDERS = ("weight", "coverage")


class MoSSaRT(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Pick k distinct rows that stand for all the others, even if some are corrupted.

    Parameters
    ----------
    n_representatives : int
        The number of picks, k.
    recipe : {"coverage", "paper"}
        Minimise the mean distance to a pick, or prune the convex problem's support as Sedghi,
        Georgopoulos and Atia (2022) do, on Fourier features.
    metric : {"auto", "euclidean", "cosine", "manhattan", "jaccard", "precomputed"}
        "auto" is Euclidean, and past 32 numeric columns adds the distance between columns of Θ.
        Under "cosine", distances are those between rows brought to length 1. Under "precomputed",
        ``X[t, i]`` is the distance from row t to row i.
    columns : sequence of str, or None
        The features, by name or pattern: ``"*"`` is all. By default a data frame's ids, labels,
        row numbers and free text are left out.
    scale : {"auto", "none", "columns"}
        Whether each column is divided by its width. "auto" does so if the columns' units differ.
        All but "none" put the long tail of a skewed column on a logarithmic scale.
    robust : bool
        Whether gross cells are ignored, and the rows that they damage set aside.
    stratify : bool
        Whether each class of ``y`` gets its own picks.
    quotas : {"proportional", "equal"} or mapping from label to count
        How the picks are shared among classes. Unless counts are given, every class gets one.
    order : {"weight", "coverage"}
        After the kept rows: by falling weight, or so that each pick adds the most coverage.
    features : transformer or None
        A feature map. Distances are then those between its features.
    formulation : Formulation or None
        The convex problem. By default it has the ℓ1,2 penalty, and the squared loss or, in the
        paper's recipe, the ℓ1 loss.
    tol : float
        The gap that the convex problem is solved to, and that the picks aim for.
    max_samples : int or None
        A class with more distinct rows is picked from, and certified on, a weighted sample of this
        size. By default max(10,000, 50k).
    random_state : int, RandomState or None

    Attributes
    ----------
    indices_ : (k,) array
        The picked rows of X, kept rows first.
    representatives_ : (k, d) array, or data frame if X has columns that are not numeric
        These rows of X.
    weights_ : (k,) array
        The total weight of the rows that each pick stands for.
    labels_, distances_ : (n,) arrays
        Each row's representative, as a position in ``indices_``, and the distance to it. With
        ``stratify``, it is the nearest of the row's own class.
    coverage_ : Coverage
        The mean distance, beside that of random picks and a lower bound for any picks.
    certificates_ : list of Certificate
        The proof of that bound, for each class.
    columns_ : tuple of Column, or None
        Each column's role, with the reason. None for an array of numbers.
    column_scales_ : array
        What each numeric column was divided by.
    outliers_ : array
        The rows that were set aside. They have a representative too.
    outlier_reasons_ : list of Outlier
        For each of them its score, and the column and value of its worst cell.
    n_repaired_cells_ : int
        The gross cells that were ignored.
    solutions_ : list of Shortlist
        The certified solves: one if the distance was learnt, or one a class in the paper's recipe.
    solution_ : Solution or None
        The first of these solutions.
    """

    def __init__(
        self,
        n_representatives: int = 8,
        *,
        recipe: str = "coverage",
        metric: str = "auto",
        columns: Sequence[str] | None = None,
        scale: str = "auto",
        robust: bool = True,
        stratify: bool = False,
        quotas: str | Mapping[Any, int] = "proportional",
        order: str = "weight",
        features: Any = None,
        formulation: Formulation | None = None,
        tol: float = 1e-2,
        max_samples: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_representatives = n_representatives
        self.recipe = recipe
        self.metric = metric
        self.columns = columns
        self.scale = scale
        self.robust = robust
        self.stratify = stratify
        self.quotas = quotas
        self.order = order
        self.features = features
        self.formulation = formulation
        self.tol = tol
        self.max_samples = max_samples
        self.random_state = random_state

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        keep: Any = None,
        exclude: Any = None,
    ) -> Self:
        """Pick the representatives.

        Parameters
        ----------
        X : (n, d) array, sparse matrix, data frame, or tensor of PyTorch or CuPy
        y : (n,) labels of any kind, or (n, c) for classes within classes
            Read only with ``stratify``.
        sample_weight : (n,) array
            How many times each row counts.
        keep : row numbers, or (n,) mask
            Rows that must be picked. They count towards k.
        exclude : row numbers, or (n,) mask
            Rows that must not be picked. They still need a representative.
        """
        k = check_count("n_representatives", self.n_representatives)
        generator = make_generator(self.random_state)
        settings = self._start(X, generator)
        samples = self._read(X, reset=True)
        n = len(samples)
        if self.metric == "precomputed":
            check_distances(samples)
        weights = check_repeats(sample_weight, n)
        kept, excluded = check_rows("keep", keep, n), check_rows("exclude", exclude, n)
        check_kept(kept, excluded, k)
        labels, classes = encode_classes(y, n) if self.stratify else ([None], np.zeros(n, np.intp))

        blank = blank_rows(samples, self.metric == "cosine")
        cells = [np.arange(n)[:, None]] if self.metric == "precomputed" else samples.matrices
        rows = Rows.merged(cells, classes, weights, kept, excluded, [*blank])
        check_enough(k, n, int(rows.pickable.sum()))
        self._embedding = embedding_for(samples, settings, generator)
        distinct = np.flatnonzero(rows.weights)
        placed = self._embedding.fit(samples, X, distinct, rows.weights[distinct])
        metric = self._embedding.metric
        picker = Picker(
            metric,
            self.recipe,
            self.order,
            settings.formulation,
            settings.tol,
            self.max_samples,
            generator,
        )
        damaged = placed.gross.shifts > 0
        picked, picks = pick_by_class(picker, placed.points, rows, damaged, k, self.quotas, labels)
        self._record_picks(metric, placed, picks, classes, weights, len(kept))
        self.representatives_ = rows_of(X, self.indices_)

        reasons = explain(samples, placed.gross, blank)
        self.outlier_reasons_ = [o for o in reasons if weights[o.row] and o.row not in picks]
        self.outliers_ = np.array([outlier.row for outlier in self.outlier_reasons_], np.intp)
        self.n_repaired_cells_ = int(placed.gross.counts.sum())
        self.columns_, self.column_scales_ = self._intake.columns, self._embedding.scales
        self._record_proofs(picked, rows.weights)
        self._embedding.forget_samples()
        return self

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> Indices:
        """Pick the representatives, and return ``labels_``."""
        return self.fit(X, y, **options).labels_

    def predict(self, X: Any) -> Indices:
        """Return each row's nearest representative, as a position in ``indices_``."""
        # The picks are searched in the order that `fit` did, so that ties fall as in ``labels_``.
        if self.metric == "precomputed":
            distances = self._to_picks(X)
            return np.asarray(self._ranks[distances[:, self._ranks].argmin(axis=1)])
        points = self._place(X).points
        picks = self._beside(points)[self._ranks]
        return self._ranks[self._embedding.metric.assign(points, picks)[0]]

    def transform(self, X: Any) -> Array:
        """Return the distances from each row to every representative, of shape (n, k).

        A row that `find_outliers` names is as much farther as its gross cells are out.
        """
        if self.metric == "precomputed":
            return self._to_picks(X)
        placed = self._place(X)
        n, k = placed.points.shape[0], len(self.indices_)
        check_memory(24.0 * n * k, f"A table of {n:,} × {k:,} distances", "Use predict instead.")
        table = self._embedding.metric.between(self._beside(placed.points), placed.points).T
        return self._embedding.unit * table + like(placed.gross.shifts[:, None], table)

    def pairwise_distances(self, X: Any, Y: Any = None) -> Array:
        """Return the distance that was minimised, from each row of X to each of Y, or of X."""
        points = self._coordinates(X)
        others = points if Y is None else self._coordinates(Y)
        n, m = points.shape[0], others.shape[0]
        check_memory(24.0 * n * m, f"A table of {n:,} × {m:,} distances", "Use fewer rows.")
        return self._embedding.unit * self._embedding.metric.between(others, points).T

    def embed(self, X: Any) -> Array:
        """Return the coordinates that distances are taken in, with gross cells repaired."""
        points, unit = self._coordinates(X), self._embedding.unit
        if unit == 1:
            return points
        xp = array_namespace(points)
        return unit * xp.astype(points, xp.float64)

    def find_outliers(self, X: Any) -> list[Outlier]:
        """Return those rows of X that would be set aside, each with its score and reason."""
        samples = self._read(X, reset=False)
        blank = blank_rows(samples, self.metric == "cosine")
        return explain(samples, self._embedding.place(samples, X).gross, blank)

    def _start(self, X: Any, generator: np.random.Generator) -> Settings:
        """Check the settings, and set up what reads X."""
        choices = {"recipe": RECIPES, "metric": METRICS, "scale": SCALES, "order": ORDERS}
        flags = dict.fromkeys(("robust", "stratify"), (False, True))
        for name, allowed in (choices | flags).items():
            check_choice(name, getattr(self, name), allowed)
        if self.max_samples is not None:
            check_count("max_samples", self.max_samples)
        if self.quotas != "proportional" and not self.stratify:
            raise InputError("quotas apply to classes. Pass stratify=True, and y to fit.")
        is_paper, features, formulation = self.recipe == "paper", self.features, self.formulation
        if formulation is None:
            formulation = Formulation("l1" if is_paper else "squared")
        if not isinstance(formulation, Formulation):
            raise InputError(f"formulation must be a Formulation, not {formulation!r}.")
        methods = all(hasattr(features, name) for name in ("fit", "transform", "get_params"))
        if features is not None and (isinstance(features, type) or not methods):
            raise InputError(
                f"features must be a transformer, such as FourierFeatures(), not {features!r}."
            )
        if (is_paper or features is not None) and self.metric not in (
            "auto",
            "euclidean",
            "cosine",
        ):
            raise InputError(
                f"The metric {self.metric!r} has no features, which the paper's recipe and a "
                "feature map need. Leave out one or the other."
            )
        if features is None and is_paper:
            features = FourierFeatures(random_state=generator.integers(2**31))

        is_foreign = features is not None and not isinstance(features, FeatureMap)
        takes_all = is_foreign or self.metric == "precomputed"
        chosen = "*" if takes_all and self.columns is None else self.columns
        self._intake, self._encoder = Intake(chosen), None
        tol = check_positive("tol", self.tol)
        settings = Settings(self.metric, self.scale, self.robust, features, formulation, tol)
        if is_foreign and hasattr(X, "columns") and not is_numeric_frame(X):
            # The user's own transformer is the one that knows what to make of such columns.
            self._encoder = clone(features)
            seed_unseeded(self._encoder, generator)
            self._encoder.fit(X)
            metric = "cosine" if self.metric == "cosine" else "euclidean"
            return replace(settings, metric=metric, scale="none", features=None)
        return settings

    def _read(self, X: Any, *, reset: bool) -> Samples:
        if not reset:
            check_is_fitted(self, "indices_")
        if self._encoder is None:
            return self._intake.read(self, X, reset=reset)
        return self._intake.read(BaseEstimator(), self._encoder.transform(X), reset=reset)

    def _place(self, X: Any) -> Placed:
        samples = self._read(X, reset=False)
        return self._embedding.place(samples, X)

    def _coordinates(self, X: Any) -> Array:
        if self.metric == "precomputed":
            raise InputError("Precomputed distances have no coordinates. Use transform instead.")
        return self._place(X).points

    def _to_picks(self, X: Any) -> Floats:
        return check_distances(self._read(X, reset=False))[:, self.indices_].astype(np.float64)

    def _beside(self, points: Array) -> Array:
        """Return the picks' points, on the device of these."""
        return like(self._picked, points) if hasattr(points, "device") else self._picked

    def _record_picks(
        self,
        metric: Metric,
        placed: Placed,
        picks: Indices,
        classes: Indices,
        weights: Floats,
        n_kept: int,
    ) -> None:
        """Give every row its representative, and put the picks in order."""
        k = len(picks)
        labels, distances = assign(metric, placed.points, picks, classes)
        totals, order = np.bincount(labels, weights, k), np.arange(k)
        if self.order == "weight":
            order = np.argsort(np.where(order < n_kept, -np.inf, -totals), kind="stable")
        self.indices_, self.weights_ = picks[order], totals[order]
        self._ranks: Indices = np.argsort(order)
        self.labels_: Indices = self._ranks[labels]
        self.distances_: NDArray[Any] = self._embedding.unit * distances + placed.gross.shifts
        self.distances_[picks] = 0
        picked = placed.points[self.indices_]
        self._picked = as_numpy(picked) if hasattr(picked, "device") else picked
        self._n_features_out = k

    def _record_proofs(self, picked: list[Picked], weights: Floats) -> None:
        """Add up the classes' totals and bounds, in the user's unit."""
        unit, covered = self._embedding.unit, np.concatenate([each.rows for each in picked])
        per_row = unit / weights[covered].sum()
        mean = float(np.average(self.distances_[covered], weights=weights[covered]))
        total, bound = (sum(getattr(each, x) for each in picked) for x in ("total", "lower_bound"))
        random = per_row * np.sum([each.random_totals for each in picked], axis=0)
        proofs = [each.certificate for each in picked]
        size = sum(len(proof.rows) for proof in proofs)
        self.coverage_ = Coverage(
            mean_distance=mean,
            random_mean_distance=float(random.mean()),
            random_spread=per_row * float(np.std(random / per_row, ddof=1)),
            lower_bound=min(float(per_row * bound), mean),
            gap=1 - bound / total if total else 0.0,
            sample_size=size if size < len(covered) else None,
        )
        self.certificates_ = [replace(proof, prices=unit * proof.prices) for proof in proofs]
        solves = [self._embedding.shortlist, *(each.shortlist for each in picked)]
        self.solutions_ = [solve for solve in solves if solve]
        self.solution_ = self.solutions_[0].solution if self.solutions_ else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_precomputed = self.metric == "precomputed"
        tags.input_tags.sparse = tags.input_tags.allow_nan = not is_precomputed
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed
        tags.target_tags.required = bool(self.stratify)
        return tags
