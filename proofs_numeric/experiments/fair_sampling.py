"""Fig. 3: how the picks are shared among clusters of unequal size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from sklearn.preprocessing import scale

from mossart_opt.problem import Floats, InputError
from mossart_opt.proofs_numeric.experiments import manifolds, methods
from mossart_opt.proofs_numeric.experiments.datasets import Dataset, bundled_digits
from mossart_opt.proofs_numeric.experiments.estimate import Grid, compare
from mossart_opt.proofs_numeric.experiments.experiment import Experiment, Finding, Run
from mossart_opt.proofs_numeric.experiments.methods import DEFAULT, PAPER, RANDOM
from mossart_opt.report.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DATA = "The data"
_FAIR_FRACTION = 0.75
_CLUSTERS = {
    "Sphere-SwissRoll": ("Sphere", "Swiss roll"),
    "3Spirals-2Knots": ("Spiral 1", "Spiral 2", "Spiral 3", "Knot 1", "Knot 2"),
}
_GROUPS = ("Small", "Middle", "Large")
_CHOICES = (
    "The paper gives Fig. 3 as bars alone, so there is no number to set beside ours. Nor does it "
    "define fair. Here a cluster is due its share of the data or an equal share, whichever is "
    f"less, and a method is fair if the worst-served cluster of a run gets {_FAIR_FRACTION:.0%} of "
    "its due. Imbalance is the share of picks that would have to move for all clusters to have "
    "equally many. A tenth of the rows is picked.",
    "The paper forms clusters of 500, 750 and 1,000 rows from three, three and four digits of "
    "Multiple Features. That set has 200 rows a digit, so the clusters here have the same "
    "proportions: 400, 600 and 800. Columns are standardised.",
)


def digit_groups(data: Dataset, sizes: tuple[int, int, int], rng: Generator) -> Dataset:
    """Draw three clusters of these sizes from three, three and four random digits."""
    digits = rng.permutation(np.unique(data.labels))
    rows = []
    for group, size in zip(np.split(digits, [3, 6]), sizes, strict=True):
        members = np.flatnonzero(np.isin(data.labels, group))
        if len(members) < size:
            raise InputError(
                f"The labels {group.tolist()} have {len(members):,} rows, fewer than the {size:,} "
                "to be drawn. Pass the whole set, with its ten digits."
            )
        rows.append(rng.choice(members, size, replace=False))
    return Dataset(scale(data.take(np.concatenate(rows)).samples), np.repeat([0, 1, 2], sizes))


def fairness(pick_shares: Floats, data_shares: Floats) -> tuple[float, float]:
    """Return how much of its due the worst-served cluster gets, and the imbalance of the picks."""
    equal = 1 / len(data_shares)
    due = np.minimum(data_shares, equal)
    return float((pick_shares / due).min()), float(abs(pick_shares - equal).sum() / 2)


def _sets(run: Run) -> Iterator[tuple[str, Callable[[Generator], Dataset]]]:
    for name in _CLUSTERS:
        yield name, partial(manifolds.corrupted_set, name)
    if run.quick:
        yield "8 × 8 digits", partial(digit_groups, bundled_digits(), (60, 90, 120))
        return
    for _, data in run.available("mfeat"):
        yield "Multiple Features", partial(digit_groups, data, (400, 600, 800))


def is_fair(served: Grid, method: str) -> Finding:
    """Judge whether a method serves its worst-served cluster well enough, on every set.

    As one miss is enough to refute that, misses are corrected for the number of sets.
    """
    shares = [served[method, name] for name in served.columns]
    passes = all(compare(share, _FAIR_FRACTION) == "above" for share in shares)
    misses = any(compare(share, _FAIR_FRACTION, among=len(shares)) == "below" for share in shares)
    worst = min(served.columns, key=lambda name: served[method, name].mean)
    return Finding(
        f"{method}: every cluster gets a fair share of the picks.",
        False if misses else True if passes else None,
        f"On {worst}, its worst set, the worst-served cluster gets {served[method, worst]:.0%} of "
        f"its due; under random picks it gets {served[RANDOM, worst]:.0%}.",
    )


def _draw(shares: dict[str, Grid], figure: "Figure") -> None:
    widths = [len(grid.columns) for grid in shares.values()]
    panels = figure.subplots(1, len(shares), width_ratios=widths)
    for axes, (name, grid) in zip(panels, shares.items(), strict=True):
        grid.draw_bars(axes)
        axes.set_title(name)
        axes.yaxis.set_major_formatter("{x:.0%}")
    panels[0].set_ylabel("Share of the picks")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)


def conduct(run: Run) -> None:
    """Count each method's picks in each cluster."""
    served = Grid("What the worst-served cluster gets, of its due", "Method", spec=".0%")
    imbalance = Grid("Imbalance of the picks: 0 is equal shares", "Method", spec=".1%")
    shares: dict[str, Grid] = {}
    for name, draw in _sets(run):
        clusters = _CLUSTERS.get(name, _GROUPS)
        shares[name] = grid = Grid(f"{name}: share of the picks", "Method", spec=".1%")
        for seed in run.seeds:
            data = draw(np.random.default_rng(seed))
            data_shares = np.bincount(data.labels) / len(data)
            for method in methods.METHODS:
                run.step(f"{name}, seed {seed}: {method}")
                picks = methods.selector(method, len(data) // 10, seed).fit(data.samples).indices_
                pick_shares = np.bincount(data.labels[picks], minlength=len(clusters)) / len(picks)
                for cluster, share in zip(clusters, pick_shares, strict=True):
                    grid.add(method, cluster, share)
                worst_served, total_variation = fairness(pick_shares, data_shares)
                served.add(method, name, worst_served)
                imbalance.add(method, name, total_variation)
            for cluster, share in zip(clusters, data_shares, strict=True):
                grid.add(_DATA, cluster, share)
    run.grids += [served, imbalance, *shares.values()]
    claim = "better balanced than random picks (implied)."
    for method in (PAPER, DEFAULT):
        balance = methods.beats_all(claim, imbalance, method, [RANDOM], higher=False)
        run.findings += [is_fair(served, method), balance]
    caption = "Each cluster's share of the picks, with one standard error."
    run.figures.append(Plot(partial(_draw, shares), caption, (9, 3.8)))
    run.choices += [*_CHOICES, manifolds.CHOICES, *methods.CHOICES]


EXPERIMENT = Experiment(
    "fair-sampling",
    f"{methods.SOURCE}, Fig. 3",
    "How the picks are shared among clusters",
    conduct,
    ("mfeat",),
    seeds=20,
)
