"""Table 1: train an SVM on a tenth of the training set, picked by each method."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mossart_opt.features.distances import squared_distances
from mossart_opt.problem import Indices, InputError
from mossart_opt.proofs_numeric.experiments import manifolds, methods
from mossart_opt.proofs_numeric.experiments.datasets import Dataset, bundled_digits
from mossart_opt.proofs_numeric.experiments.estimate import Grid, compare
from mossart_opt.proofs_numeric.experiments.experiment import Experiment, Finding, Run
from mossart_opt.proofs_numeric.experiments.methods import (
    DEFAULT,
    EVERYTHING,
    PAPER,
    RANDOM,
    RIVALS,
)
from mossart_opt.report.document import Plot

_TABLE_1 = {
    "Sphere-SwissRoll": (0.725, 0.800, 0.725, 0.700, 0.800, 0.775, 0.625),
    "5Spirals": (0.450, 0.447, 0.370, 0.430, 0.430, 0.300, 0.340),
    "Digits": (0.523, 0.610, 0.575, 0.355, 0.523, 0.418, 0.548),
    "MNIST": (0.850, 0.870, 0.718, 0.825, 0.760, 0.737, 0.688),
    "Yale": (0.660, 0.613, 0.519, 0.576, 0.506, 0.551, 0.432),
}
#: Each real set's name in the paper, and how many of its rows a seed draws.
_REAL = {"mfeat": ("Digits", 1000), "mnist": ("MNIST", 2000), "yaleb32": ("Yale", 2414)}
_FEWEST_ROWS = 10
_CHOICES = (
    "Each seed draws the data and a 70/20/10 split into training, test and validation rows anew. "
    "Digits is 1,000 rows of Multiple Features with standardised columns, MNIST is 2,000 images, "
    "and Yale is whole. Selection sees no labels. The paper averages 50 runs.",
    "For every set of picks, the SVM's kernel (linear, or Gaussian with σ² of 0.05 or 0.5 times "
    "the total variance) and its cost (1 or 100) are chosen on validation. So are the kernel and σ "
    "of the paper's recipe, which thereby gets six tries where the others get one.",
)


class Holdout:
    """One split of a set, on which classifiers are trained and scored."""

    def __init__(self, data: Dataset, rng: Generator, *, standardise: bool = False) -> None:
        cuts = [round(0.7 * len(data)), round(0.9 * len(data))]
        self.train, self.test, self.validation = np.split(rng.permutation(len(data)), cuts)
        scaler = StandardScaler(with_std=standardise).fit(data.samples[self.train])
        points = scaler.transform(data.samples)
        points /= np.sqrt(points[self.train].var(axis=0).sum()) or 1.0
        self.samples = (points if standardise else data.samples)[self.train]
        self.labels = data.labels
        # The total variance is 1, so these are the linear kernel, σ² = 0.5 and σ² = 0.05.
        squares = squared_distances(points, points[self.train])
        self._kernels = points @ points[self.train].T, np.exp(-squares), np.exp(-10 * squares)

    def accuracies(self, picks: Indices) -> tuple[float, float]:
        """Return the validation and test accuracy of the SVM that does best on validation."""
        rows, held_out = self.train[picks], np.append(self.validation, self.test)
        labels, scores = self.labels[rows], []
        for kernel in self._kernels:
            for cost in (1, 100):
                predicted = labels[0]  # an SVM cannot be trained on one class
                if len(np.unique(labels)) > 1:
                    svm = SVC(C=cost, kernel="precomputed").fit(kernel[np.ix_(rows, picks)], labels)
                    predicted = svm.predict(kernel[np.ix_(held_out, picks)])
                correct = np.split(predicted == self.labels[held_out], [len(self.validation)])
                scores.append((float(correct[0].mean()), float(correct[1].mean())))
        return max(scores, key=lambda pair: pair[0])

    def accuracy(self, method: str, seed: int) -> float:
        """Return the test accuracy after training on a method's picks."""
        if method == EVERYTHING:
            return self.accuracies(np.arange(len(self.train)))[1]
        k = max(1, round(len(self.train) / 10))
        settings = methods.KERNEL_SETTINGS if method == PAPER else methods.KERNEL_SETTINGS[:1]
        selectors = (methods.selector(method, k, seed, *setting) for setting in settings)
        scores = (self.accuracies(selector.fit(self.samples).indices_) for selector in selectors)
        return max(scores, key=lambda pair: pair[0])[1]


def _sets(run: Run) -> Iterator[tuple[str, Callable[[Generator], Dataset]]]:
    for name in ("Sphere-SwissRoll", "5Spirals"):
        yield name, partial(manifolds.corrupted_set, name)
    if run.quick:
        yield "8 × 8 digits", partial(bundled_digits().draw, 300)
        return
    for name, data in run.available(*_REAL):
        title, size = _REAL[name]
        if len(data) < _FEWEST_ROWS:
            raise InputError(f"{name} has {len(data)} rows, too few to split. Pass the whole set.")
        if len(data) < size:
            run.omissions.append(f"{name} has only {len(data):,} of the {size:,} rows to be drawn.")
        yield title, partial(data.draw, size)


def beats_no_selection(grid: Grid, method: str) -> Finding:
    """Judge whether a method beats the whole training set, on most sets."""
    gains = {name: grid[method, name] - grid[EVERYTHING, name] for name in grid.columns}
    sides = [compare(gain) for gain in gains.values()]
    above, below = sides.count("above"), sides.count("below")
    holds = True if 2 * above > len(sides) else False if 2 * below >= len(sides) else None
    means = [gain.mean for gain in gains.values()]
    return Finding(
        f"{method}: its picks train a better classifier than all rows do, on most sets.",
        holds,
        f"It is better on {above} of {len(sides)} sets and worse on {below}; the difference in "
        f"accuracy runs from {min(means):+.3f} to {max(means):+.3f}.",
    )


def conduct(run: Run) -> None:
    """Measure the test accuracy of every method on every set."""
    paper = {
        (method, name): value
        for name, values in _TABLE_1.items()
        for method, value in zip((EVERYTHING, PAPER, *RIVALS), values, strict=True)
    }
    grid = Grid("Test accuracy of an SVM trained on 10% of the training rows", "Method", paper)
    for name, draw in _sets(run):
        for seed in run.seeds:
            rng = np.random.default_rng(seed)
            split = Holdout(draw(rng), rng, standardise=name == "Digits")
            for method in (*methods.METHODS, EVERYTHING):
                run.step(f"{name}, seed {seed}: {method}")
                grid.add(method, name, split.accuracy(method, seed))
    run.grids.append(grid)
    for method in (PAPER, DEFAULT):
        run.findings += [
            methods.beats_all(
                "more accurate than each baseline on every set.", grid, method, RIVALS
            ),
            methods.beats_all("more accurate than random picks (implied).", grid, method, [RANDOM]),
            beats_no_selection(grid, method),
        ]
    draw_grid = partial(methods.draw_with_legend, grid, "Test accuracy")
    run.figures.append(Plot(draw_grid, "Table 1 as bars, with one standard error.", (9, 4)))
    run.choices += [*_CHOICES, manifolds.CHOICES, *methods.CHOICES]


EXPERIMENT = Experiment(
    "classification",
    f"{methods.SOURCE}, Table 1",
    "Classifiers trained on a tenth of the data",
    conduct,
    tuple(_REAL),
    seeds=20,
)
