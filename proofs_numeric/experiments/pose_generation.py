"""Section 4.6: train a GAN on each method's picks, and generate other views from one image."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.random import Generator
from sklearn.preprocessing import normalize

from mossart_opt.problem import Floats, Indices, InputError
from mossart_opt.proofs_numeric.experiments import methods
from mossart_opt.proofs_numeric.experiments.datasets import Dataset, turning_digits
from mossart_opt.proofs_numeric.experiments.estimate import Grid
from mossart_opt.proofs_numeric.experiments.experiment import Experiment, Finding, Run
from mossart_opt.proofs_numeric.experiments.methods import (
    DEFAULT,
    EVERYTHING,
    METHODS,
    PAPER,
    RANDOM,
    RIVALS,
)
from mossart_opt.proofs_numeric.experiments.pose_coverage import evenly_spaced
from mossart_opt.report.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESNET = "timm/resnet18.a1_in1k"
EVEN, UNTRAINED, INPUT = "Evenly spaced", "Control: untrained", "Control: the input"
TEST, TRAINING = "Test objects", "Training objects"
PICKS, VIEWS, TARGETS = 13, 72, 12
STEPS, QUICK_STEPS = 4000, 100
_SIDE = 32
#: There is one process a core, up to this many. Each takes about half a gigabyte.
_MOST_PROCESSES = 10
_TABLE_2 = {
    PAPER: 0.537,
    "SMRS": 0.674,
    "k-medoids": 0.632,
    "DS3": 0.625,
    "Spectral": 0.618,
    "Manifold k-means": 0.613,
}
_CHOICES = (
    "Multi-PIE is licensed, so COIL-20 stands in: 20 objects in 72 views of 32 × 32 pixels, "
    "against 250 people in 520 images of 128 × 128. Each seed draws a fifth of the objects for the "
    f"test, and a method picks {PICKS} views of each of the others. Of every object, {TARGETS} "
    "evenly spaced views are generated, each from another of them. All methods share a seed's "
    "split, targets, first weights and batches.",
    f"On training objects, a target is one of the picks with a chance of {PICKS} in {VIEWS}, for "
    "every selector alike. Hiding the targets would be unfair: the gaps that they leave become "
    "borders between clusters, which drives the picks of clustering methods away from them.",
    "The CR-GAN of Tian et al. (2018) is cut down to fully connected layers, and trained for "
    f"{STEPS:,} steps of 32 pairs; the paper trains for 300 epochs. Its shape and training were "
    "chosen on evenly spaced views and a split of their own, before any selector was run. "
    "With no selection, it gets no more steps than with 13 views.",
    "The identity error is the Euclidean distance between the features of a generated view and of "
    "the true one. The paper does not say how it normalises that: here the features have length 1. "
    f"They are the 512 of {RESNET}, trained on ImageNet, at 128 × 128 pixels; the paper's 256 are "
    "of a ResNet-18 trained on faces. So compare the order of the methods, and not the levels. The "
    "published errors have standard deviations of 0.19 to 0.23 over the test images.",
    "Methods are judged only on objects where the network, trained on evenly spaced views, beats "
    "both controls. Elsewhere their order says little about generating views.",
)


@dataclass(frozen=True)
class Split:
    """One seed's division of the objects, and the views that it scores.

    Attributes
    ----------
    test, training : arrays of integers
        The objects.
    targets : array of integers
        The views to be generated, of every object.
    sources : (objects, targets) array of integers
        The view from which each target is generated: another of the targets.
    """

    test: Indices
    training: Indices
    targets: Indices
    sources: Indices

    @classmethod
    def draw(cls, n_objects: int, rng: Generator) -> "Split":
        """Draw a fifth of the objects for the test, and evenly spaced targets."""
        test, training = np.split(rng.permutation(n_objects), [n_objects // 5])
        targets = (evenly_spaced(TARGETS, VIEWS) + rng.integers(VIEWS)) % VIEWS
        others = np.arange(TARGETS) + rng.integers(1, TARGETS, (n_objects, TARGETS))
        return cls(test, training, targets, targets[others % TARGETS])

    @property
    def groups(self) -> dict[str, Indices]:
        """The objects that each column of the results is about."""
        return {TEST: self.test, TRAINING: self.training}


def turntable(data: Dataset) -> Floats:
    """Return grey images in [0, 1], of shape (objects, views, height, width)."""
    from mossart_opt.proofs_numeric.experiments._crgan import shrink

    if data.image_shape is None or len(data.image_shape) != 2:
        raise InputError("coil20.npz must hold grey images, and their (height, width) as shape.")
    objects, counts = np.unique(data.labels, return_counts=True)
    if len(objects) < 5 or (counts != VIEWS).any():
        raise InputError(
            f"coil20.npz has {len(objects):,} objects in {counts.min():,} to {counts.max():,} "
            f"views. Pass at least 5 objects, each in {VIEWS} views through a full turn."
        )
    images = data.samples[np.argsort(data.labels, kind="stable")].astype(np.float32)
    images = shrink(images.reshape(-1, *data.image_shape), _SIDE)
    images = (images - images.min()) / (np.ptp(images) or 1)
    return np.reshape(images, (len(objects), VIEWS, *images.shape[1:]))


def pick_views(method: str, images: Floats, seed: int) -> Indices:
    """Return a method's picks from (objects, views, height, width), with one row an object."""
    seeds, picks = np.random.default_rng(seed).integers(2**31, size=len(images)).tolist(), []
    for views, object_seed in zip(images, seeds, strict=True):
        if method == EVERYTHING:
            picks.append(np.arange(VIEWS))
        elif method == EVEN:
            picks.append((evenly_spaced(PICKS, VIEWS) + object_seed) % VIEWS)
        else:
            samples = views.reshape(VIEWS, -1).astype(float)
            picks.append(methods.selector(method, PICKS, object_seed).fit(samples).indices_)
    return np.sort(picks)


def generate_views(
    method: str, images: Floats, split: Split, steps: int, seed: int, device: str
) -> tuple[Floats, Floats]:
    """Train a network on a method's picks, and generate every object's targets.

    Returns
    -------
    scored, shown : (objects, targets, height, width) arrays
        The views made from ``split.sources``, and those made from the first target alone.
    """
    from mossart_opt.proofs_numeric.experiments._crgan import CRGAN

    radians = 2 * np.pi / VIEWS
    gan = CRGAN(images[0, 0].size, seed, device)
    if method not in (UNTRAINED, INPUT):
        picks = pick_views(method, images[split.training], seed)
        gan.fit(images[split.training[:, None], picks], radians * picks, steps)
    objects = np.arange(len(images))[:, None]
    sources = np.stack([split.sources, np.full_like(split.sources, split.targets[0])])
    inputs, angles = images[objects, sources], np.broadcast_to(split.targets, sources.shape)
    scored, shown = inputs if method == INPUT else gan.turn(inputs, radians * angles)
    return scored, shown


def unit_features(network: Callable[[Floats], Floats] | None, views: Floats) -> Floats:
    """Return features of length 1 for (objects, views, height, width): pixels with no network."""
    images = views.reshape(-1, *views.shape[2:])
    features = network(images) if network else images.reshape(len(images), -1)
    return np.asarray(normalize(features)).reshape(*views.shape[:2], -1)


def findings(errors: Grid) -> Iterator[Finding]:
    """Judge whether the network has learnt and, only where it has, how the methods rank."""
    for column in errors.columns:
        judge = partial(methods.beats_all, grid=errors, columns=[column], higher=False)
        where = f"on {column.lower()}"
        learnt = judge("", method=EVEN, rivals=[UNTRAINED, INPUT]).holds
        yield Finding(
            f"The network learns to generate views, {where} (implied).",
            learnt,
            f"Trained on evenly spaced views, its error is {errors[EVEN, column]}; untrained, "
            f"{errors[UNTRAINED, column]}. Returning the input gives {errors[INPUT, column]}.",
        )
        for method in (PAPER, DEFAULT):
            for claim, rivals in (
                (f"a lower identity error than each baseline, {where}.", RIVALS),
                (f"a lower identity error than random picks, {where} (implied).", [RANDOM]),
            ):
                finding = judge(claim, method=method, rivals=rivals)
                doubt = f"The network is not shown to learn here. {finding.evidence}"
                yield finding if learnt else replace(finding, holds=None, evidence=doubt)


def draw_views(panels: dict[str, dict[str, Floats]], figure: "Figure") -> None:
    """Draw a panel an object, with a row of views a method."""
    for axes, (title, rows) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        mosaic = np.vstack([np.hstack(list(views)) for views in rows.values()])
        axes.imshow(mosaic, cmap="gray", vmin=0, vmax=1, interpolation="none")
        axes.set_yticks((np.arange(len(rows)) + 0.5) * len(mosaic) / len(rows), list(rows))
        axes.set(title=title, xticks=[], frame_on=False)
        axes.tick_params(length=0)
        axes.grid(False)


def _views_figure(truth: Floats, shown: dict[str, Floats], split: Split) -> Plot:
    change = truth.var(axis=1).sum(axis=(1, 2))
    rows, panels = {"True views": truth} | shown, {}
    for group, objects in split.groups.items():
        chosen = objects[np.argmax(change[objects])]
        panels[f"One of the {group.lower()}"] = {name: rows[name][chosen] for name in rows}
    caption = (
        "Views 30° apart, generated from the first true view, as in Fig. 5. Each panel has the "
        "first seed's object that changes most as it turns."
    )
    return Plot(partial(draw_views, panels), caption, (9, 4.4))


def _draw_errors(errors: Grid, figure: "Figure") -> None:
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, column in zip(panels, errors.columns, strict=True):
        for place, row in enumerate(errors.rows):
            estimate = errors[row, column]
            axes.plot(estimate.values, [place] * len(estimate.values), ".", color="C0", alpha=0.5)
            axes.plot(estimate.mean, place, "|", color="black", markersize=11)
        axes.axvline(errors[INPUT, column].mean, color="C1", linewidth=1, zorder=1)
        axes.set(title=column, xlabel="Identity error")
    panels[0].set_yticks(range(len(errors.rows)), errors.rows)
    panels[0].invert_yaxis()


def conduct(run: Run) -> None:
    """Train a network a method and a seed, and score its views against the true ones."""
    try:
        from mossart_opt.proofs_numeric.experiments._crgan import best_device
        from mossart_opt.proofs_numeric.experiments._resnet import ResNet18
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed. Install mossart-opt with its [gan] extra."
        ) from None
    images = turntable(turning_digits(5, VIEWS) if run.quick else run.load("coil20"))
    device, network, steps = best_device(), None, QUICK_STEPS if run.quick else STEPS
    if not run.quick:
        run.step(f"loading {RESNET}")
        network = ResNet18(RESNET, run.weights, device)
    processes = 1 if run.quick or device != "cpu" else min(cpu_count(), _MOST_PROCESSES)

    paper = {(method, TEST): error for method, error in _TABLE_2.items()}
    identity = Grid("Identity error of the generated views: less is better", "Method", paper)
    pixel = Grid("Mean error of a pixel, from black at 0 to white at 1", "Method")
    rows = (*METHODS, EVEN, EVERYTHING, UNTRAINED, INPUT)
    for seed in run.seeds:
        split = Split.draw(len(images), np.random.default_rng(seed))
        jobs = (delayed(generate_views)(row, images, split, steps, seed, device) for row in rows)
        outputs, scored, shown = Parallel(processes, return_as="generator")(jobs), {}, {}
        run.step(f"seed {seed}: training on {device}")
        for done, (row, output) in enumerate(zip(rows, outputs, strict=True), 1):
            scored[row], shown[row] = output
            run.step(f"seed {seed}: {done} of {len(rows)} rows generated on {device}")
        truth = images[:, split.targets]
        true_features = unit_features(network, truth)
        for row, views in scored.items():
            distances = np.linalg.norm(unit_features(network, views) - true_features, axis=-1)
            for column, objects in split.groups.items():
                identity.add(row, column, distances[objects].mean())
                pixel.add(row, column, np.abs(views - truth)[objects].mean())
        if seed == 0:
            run.figures.append(_views_figure(truth, shown, split))
    run.grids += [identity, pixel]
    run.findings += findings(identity)
    caption = "Each seed's identity error, and their mean. The line is that of returning the input."
    run.figures.append(Plot(partial(_draw_errors, identity), caption, (9, 3.6)))
    run.choices += [*_CHOICES, *methods.CHOICES]
    if run.quick:
        run.omissions.append(
            f"It trains for {steps} steps on turning digits, and takes the pixels as features."
        )


EXPERIMENT = Experiment(
    "pose-generation",
    f"{methods.SOURCE}, Section 4.6",
    "Views generated by a GAN trained on the picks",
    conduct,
    ("coil20",),
    seeds=5,
    pretrained=RESNET,
)
