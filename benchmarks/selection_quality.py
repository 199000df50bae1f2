"""How well an SVM learns from the picks: beside the peers, step by step, and across units.

python -m benchmarks.selection_quality --data FOLDER [--cache FOLDER]

The targets are 1.5 points above FasterPAM, clean and under the paper's corruption, 1 point on the
sets held out, and a certified gap under 1%.
"""

from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from joblib import Memory
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

from benchmarks import harness
from benchmarks.selection_peers import SELECTORS, mean_distance, ours
from mossart_opt import MoSSaRT
from mossart_opt.selection import corrupt, geometry

TUNED_ON = ("mnist", "isolet", "coil20", "yaleb32", "mfeat", "wine")
HELD_OUT = ("usps", "umist", "lfw20", "digits", "breast_cancer", "iris")
BUNDLED = ("digits", "wine", "breast_cancer", "iris")
#: Their columns differ in unit, so every selector and the SVM get them standardised.
TABLES = ("mfeat", "wine", "breast_cancer", "iris")
FEW = ("wine", "breast_cancer", "iris")
CORRUPTIONS = {
    "clean": {"cells": 0.0},
    "paper's": {},
    "gross rows": {"cells": 0.1, "rows": 0.2, "reach": 20},
    "gross cells": {"cells": 0.02, "reach": 20},
}


@dataclass(frozen=True)
class Trial:
    seen: np.ndarray  # by the selector
    taught: np.ndarray  # to the SVM
    labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray
    damaged: np.ndarray
    k: int
    seed: int

    def accuracy(self, picks):
        if len(classes := np.unique(self.labels[picks])) == 1:
            return np.mean(self.test_labels == classes[0])
        svm = SVC(C=10).fit(self.taught[picks], self.labels[picks])
        return svm.score(self.test, self.test_labels)


@cache
def load(name, folder):
    if name in BUNDLED:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    with np.load(folder / f"{name}.npz") as archive:
        return archive["X"], archive["y"]


def make_trial(name, folder, seed, corruption="clean", *, raw=False):
    """Split a set into at most 1,000 rows to pick from and 500 clean ones to test on."""
    samples, labels = load(name, folder)
    rows = np.random.default_rng(seed).permutation(len(labels))[:1500]
    train, test = np.split(rows, [2 * len(rows) // 3])
    given = clean = samples[train].astype(float)
    held = samples[test].astype(float)
    if name in TABLES:
        scaler = StandardScaler().fit(clean)
        clean, held = scaler.transform(clean), scaler.transform(held)
    seen, mask = corrupt(clean, seed=seed, **CORRUPTIONS[corruption])
    taught = clean if corruption == "gross cells" else seen
    k = max(10, len(train) // 20, 2 * len(np.unique(labels)))
    seen = given if raw else seen
    return Trial(seen, taught, labels[train], held, labels[test], mask.any(axis=1), k, seed)


def whitened(samples, k, seed):
    """Pick with half-whitened principal components in place of Θ's columns: the control."""

    def half_whitening(features, _solution):
        return np.diag(np.linalg.norm(features, axis=0) ** -0.5)

    with patch.object(geometry, "theta_map", half_whitening):
        return ours(samples, k, seed)


def without_walk(samples, k, seed):
    with patch.object(geometry, "walk_ends", lambda columns: np.zeros((len(columns), 1))):
        return ours(samples, k, seed)


STEPS = {
    "metric='euclidean'": partial(ours, metric="euclidean"),
    "+ the columns of Θ": without_walk,
    "+ the walk (the default)": ours,
    "the default, whitening in place of Θ": whitened,
    "the default, robust=False": partial(ours, robust=False),
}


def measure(method, name, folder, seed, corruption):
    """Return accuracy, the share of damaged picks, the mean distance and our certified gap."""
    trial, gap = make_trial(name, folder, seed, corruption), np.nan
    if method == "MoSSaRT":
        model = MoSSaRT(trial.k, random_state=seed).fit(trial.seen)
        picks, gap = model.indices_, model.coverage_.gap
    else:
        picks = (SELECTORS | STEPS)[method](trial.seen, trial.k, seed)
    distance = mean_distance(trial.seen, picks)
    return trial.accuracy(picks), trial.damaged[picks].mean(), distance, gap


def unit_trials(names, folder, seed):
    """Yield each kind of data whose scaling can go wrong, with a trial of it."""
    for name in names:
        trial = make_trial(name, folder, seed, raw=True)
        if name in TABLES:
            yield "tables, in their own units", trial
        if name not in ("mnist", "usps", "digits", "coil20", "wine", "iris"):
            continue
        dollars = np.random.default_rng(seed).lognormal(11, 0.5, len(trial.seen))
        kind = "tables" if name in TABLES else "pixels"
        yield f"{kind} and a column of dollars", replace(trial, seen=np.c_[trial.seen, dollars])
        if name not in TABLES:
            yield "pixels", trial
            embedding = normalize(PCA(50, random_state=0).fit_transform(trial.seen))
            yield "embeddings (50 principal components, length 1)", replace(trial, seen=embedding)


def measure_units(names, folder, seed):
    return [
        (
            kind,
            [
                trial.accuracy(ours(trial.seen, trial.k, seed, scale=s))
                for s in ("auto", "none", "columns")
            ],
        )
        for kind, trial in unit_trials(names, folder, seed)
    ]


def with_error(differences):
    """Format in points the mean over sets and seeds, with its standard error over seeds."""
    by_seed = 100 * differences.mean(axis=0)
    return f"{by_seed.mean():+.1f} ± {by_seed.std(ddof=1) / np.sqrt(len(by_seed)):.1f}"


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--cache", type=Path, help="keep results here; empty it when code changes")
    parser.add_argument("--tuning", action="store_true", help="leave the held-out sets alone")
    arguments = parser.parse_args()
    folder, remember = arguments.data, Memory(arguments.cache, verbose=0).cache
    names = TUNED_ON + HELD_OUT if folder else BUNDLED
    names = tuple(name for name in names if name in TUNED_ON or not arguments.tuning)
    names, few = (("wine",), range(2)) if arguments.quick else (names, range(5))
    many = range(4 * len(few))  # differences of a point take more seeds to show
    mild = ["clean", "paper's"]

    @cache
    def scores(method, corruption, seeds):
        """Return what `measure` does, each of shape (sets, seeds)."""
        method = "MoSSaRT" if STEPS.get(method) is ours else method
        run = partial(remember(measure), method, folder=folder, corruption=corruption)
        return np.moveaxis([[run(name=name, seed=seed) for seed in seeds] for name in names], 2, 0)

    def lead(method, corruption, peer="FasterPAM"):
        return scores(method, corruption, many)[0] - scores(peer, corruption, many)[0]

    def summary(method):
        yield method
        yield from (f"{scores(method, c, few)[0].mean():.3f}" for c in CORRUPTIONS)
        yield f"{scores(method, 'gross rows', few)[1].mean():.1%}"
        distances = (scores(selector, "clean", few)[2] for selector in (method, "FasterPAM"))
        yield f"{np.mean(np.divide(*distances)):.3f}"

    def leads():
        groups = {"all": names, "tuned on": TUNED_ON, "held out": HELD_OUT, "few columns": FEW}
        for label, members in (groups | {name: [name] for name in names}).items():
            if (sets := np.isin(names, members)).any():
                gaps = np.array([scores("MoSSaRT", c, many)[3][sets] for c in mild])
                shown = f"{gaps.mean():.2%}", f"{gaps.max():.2%}", f"{np.mean(gaps < 0.01):.0%}"
                yield label, *(with_error(lead("MoSSaRT", c)[sets]) for c in mild), *shown

    def steps():
        for step in list(STEPS)[:-1]:
            yield step, *(with_error(lead(step, c)) for c in mild)
        control = "the default, whitening in place of Θ"
        yield "Θ less its control", *(with_error(lead("MoSSaRT", c, control)) for c in mild)

    def by_scale():
        units = [pair for seed in few for pair in remember(measure_units)(names, folder, seed)]
        for kind in sorted(dict(units)):
            means = np.mean([accuracies for its, accuracies in units if its == kind], axis=0)
            yield kind, *(f"{mean:.3f}" for mean in means)

    gaps = ["mean gap", "largest gap", "gaps under 1%"]
    overall = map(summary, [*SELECTORS, "the default, robust=False"])
    harness.table("Points of accuracy above FasterPAM's", ["sets", *mild, *gaps], leads())
    harness.table("What each step earns, above FasterPAM", ["recipe", *mild], steps())
    harness.table("Mean accuracy", ["selector", *CORRUPTIONS, "damaged picks", "distance"], overall)
    harness.table("Accuracy under each scale", ["data", "auto", "none", "columns"], by_scale())


if __name__ == "__main__":
    main()
