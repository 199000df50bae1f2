"""Fig. 2: whether the picks among one subject's images span its poses evenly."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mossart_opt.problem import Floats, Indices, InputError
from mossart_opt.proofs_numeric.experiments import methods
from mossart_opt.proofs_numeric.experiments.datasets import (
    Dataset,
    MissingDataError,
    turning_digits,
)
from mossart_opt.proofs_numeric.experiments.estimate import Grid
from mossart_opt.proofs_numeric.experiments.experiment import Experiment, Run
from mossart_opt.proofs_numeric.experiments.methods import DEFAULT, METHODS, PAPER, RANDOM, RIVALS
from mossart_opt.report.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 6
_CHOICES = (
    "Multi-PIE is licensed, so COIL-20 (objects on a turntable, 72 views, 13 picks) and UMIST "
    "(heads turning from profile to frontal, 19 to 48 views, 6 picks) stand in. Neither varies "
    "light or expression, so the paper's remarks on those are not tested. A view's pose is its "
    "place among the subject's rows, in order of angle if the file has one. Each seed draws "
    "half of the subjects.",
    "The paper gives Fig. 2 as bars alone, so there is no number to set beside ours. Those bars "
    "average over subjects, which makes even random picks look perfectly even. So the findings "
    "rest on the pose gap: the mean distance in pose from a view to the subject's nearest pick, "
    "over that of evenly spaced picks.",
)


@dataclass(frozen=True)
class Poses:
    """Subjects seen in a sequence of poses, k picks from each, and whether the poses go round."""

    name: str
    data: Dataset
    k: int
    circular: bool


def evenly_spaced(k: int, n: int) -> Indices:
    """Return the middles of k equal parts of the poses 0, ..., n − 1."""
    return (2 * np.arange(k) + 1) * n // (2 * k)


def pose_gap(picks: Indices, n: int, *, circular: bool) -> float:
    """Return the mean distance from n poses to the nearest pick: 1 if they are evenly spaced."""

    def total_distance(poses: Indices) -> float:
        steps = np.abs(np.arange(n)[:, None] - poses)
        return float((np.minimum(steps, n - steps) if circular else steps).min(axis=1).sum())

    return total_distance(picks) / total_distance(evenly_spaced(len(picks), n))


def _sets(run: Run) -> Iterator[Poses]:
    if run.quick:
        yield Poses("Turning digits", turning_digits(), 6, True)
        return
    found = dict(run.available("coil20", "umist"))
    if not found:
        raise MissingDataError(run.omissions[0].removeprefix("Left out: "))
    for name, data in found.items():
        if np.unique(data.labels, return_counts=True)[1].min() < 2:
            raise InputError(
                f"A subject in {name}.npz has one view. In y, give each row's subject."
            )
    if "coil20" in found:
        yield Poses("COIL-20", found["coil20"], 13, True)
    if "umist" in found:
        yield Poses("UMIST", found["umist"], 6, False)


def _draw_counts(counts: dict[str, Grid], figure: "Figure") -> None:
    panels = figure.subplots(1, len(counts), squeeze=False)[0]
    for axes, (name, grid) in zip(panels, counts.items(), strict=True):
        grid.draw_bars(axes)
        axes.set(title=name, xlabel="Sixth of the range of poses", ylabel="Picks a subject")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def _draw_picks(views: Floats, picks: dict[str, Indices], figure: "Figure") -> None:
    panels = figure.subplots(len(picks), 2, width_ratios=[3, 2])
    for i, (method, rows) in enumerate(picks.items()):
        strip, line = panels[i]
        strip.imshow(np.hstack(list(views[rows])), cmap="gray")
        strip.set_ylabel(method, rotation=0, ha="right", va="center")
        line.plot([0, len(views) - 1], [0, 0], color="#cbd5e1")
        line.plot(rows, 0 * rows, "o", color=f"C{i}", markersize=4)
        for axes in (strip, line):
            axes.set(xticks=[], yticks=[], frame_on=False)
    panels[0, 1].set_title("Their poses")


def conduct(run: Run) -> None:
    """Pick among each subject's views, and measure how evenly the picks are spread."""
    gaps = Grid("Pose gap: 1 is evenly spaced, and less is better", "Method", spec=".2f")
    counts: dict[str, Grid] = {}
    for poses in _sets(run):
        name, labels = poses.name, poses.data.labels
        counts[name] = Grid(f"{name}: picks in each sixth of the poses", "Method", spec=".2f")
        for seed in run.seeds:
            rng, all_subjects = np.random.default_rng(seed), np.unique(labels)
            subjects = rng.permutation(all_subjects)[: (len(all_subjects) + 1) // 2]
            views = [poses.data.take(labels == subject) for subject in subjects]
            seeds, shown = rng.integers(2**31, size=len(views)), dict[str, Indices]()
            for method in METHODS:
                run.step(f"{name}, seed {seed}: {method}")
                total_gap, histogram = 0.0, np.zeros(_BINS)
                for subject, subject_seed in zip(views, seeds.tolist(), strict=True):
                    n = len(subject)
                    k = min(poses.k, n // 2)
                    picks = methods.selector(method, k, subject_seed).fit(subject.samples).indices_
                    total_gap += pose_gap(picks, n, circular=poses.circular)
                    histogram += np.bincount((2 * picks + 1) * _BINS // (2 * n), minlength=_BINS)
                    shown.setdefault(method, np.sort(picks))
                gaps.add(method, name, total_gap / len(views))
                for sixth, picked in enumerate(histogram, 1):
                    counts[name].add(method, str(sixth), picked / len(views))
            if seed == 0 and len(shape := poses.data.image_shape or ()) == 2:
                images = views[0].samples.reshape(-1, *shape)
                caption = f"{name}: the picks for the first subject drawn, as in Fig. 2a."
                run.figures.append(Plot(partial(_draw_picks, images, shown), caption, (9, 3.6)))
    run.grids += [gaps, *counts.values()]
    for method in (PAPER, DEFAULT):
        run.findings += [
            methods.beats_all(f"more even in pose than {whom}", gaps, method, rivals, higher=False)
            for whom, rivals in (("each baseline.", RIVALS), ("random picks (implied).", [RANDOM]))
        ]
    run.figures[:0] = [
        Plot(partial(methods.draw_with_legend, gaps, "Pose gap"), f"{gaps.caption}.", (9, 3.4)),
        Plot(partial(_draw_counts, counts), "The picks by pose, as in Fig. 2b.", (9, 3.6)),
    ]
    run.choices += [*_CHOICES, *methods.CHOICES]


EXPERIMENT = Experiment(
    "pose-coverage",
    f"{methods.SOURCE}, Fig. 2",
    "How evenly the picks span a subject's poses",
    conduct,
    ("coil20", "umist"),
    seeds=10,
)
