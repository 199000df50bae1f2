"""The synthetic sets of Sedghi, Georgopoulos and Atia (2022), Section 4.1, before corruption."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from mossart_opt.problem import Floats
from mossart_opt.proofs_numeric.experiments.datasets import Dataset
from mossart_opt.selection import corrupt

CHOICES = (
    "Synthetic sets: a spiral runs through two turns, and the Swiss roll is that spiral at three "
    "heights. Each manifold is centred, scaled to a root-mean-square radius of 1, rotated at "
    "random into the ambient space, and shifted by a random vector of length about 1, so that the "
    "manifolds overlap. Then 5% of the cells are redrawn uniformly over the range of the table. "
    "The paper describes corruption for its synthetic sets alone, so the real ones get none."
)


def spiral(rng: Generator, n: int) -> Floats:
    """Return n points on the involute of a circle, of shape (n, 2)."""
    angle = rng.uniform(0, 4 * np.pi, n)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.column_stack([cos + angle * sin, sin - angle * cos])


def knot(rng: Generator, n: int) -> Floats:
    """Return n points on a trefoil knot, of shape (n, 3)."""
    t = rng.uniform(0, 2 * np.pi, n)
    x, y = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t)
    return np.column_stack([x, y, -np.sin(3 * t)])


def sphere(rng: Generator, n: int) -> Floats:
    """Return n points on the unit sphere, uniform in the two angles, of shape (n, 3)."""
    azimuth, polar = rng.uniform(0, 2 * np.pi, n), rng.uniform(0, np.pi, n)
    radius = np.sin(polar)
    return np.column_stack([np.cos(azimuth) * radius, np.sin(azimuth) * radius, np.cos(polar)])


def swiss_roll(rng: Generator, n: int) -> Floats:
    """Return n points on a spiral at three heights, a turn's width apart, of shape (n, 3)."""
    return np.column_stack([spiral(rng, n), 2 * np.pi * (np.arange(n) % 3)])


def embed(rng: Generator, manifolds: Sequence[Floats], dimension: int) -> Dataset:
    """Rotate and shift each manifold into one space, and label its points by its position."""
    placed = []
    for points in manifolds:
        centred = points - points.mean(axis=0)
        centred /= np.sqrt(centred.var(axis=0).sum())
        basis = np.linalg.qr(rng.normal(size=(dimension, points.shape[1]))).Q
        placed.append(centred @ basis.T + rng.normal(size=dimension) / np.sqrt(dimension))
    labels = np.repeat(np.arange(len(placed)), [len(points) for points in placed])
    return Dataset(np.vstack(placed), labels)


def five_spirals(rng: Generator) -> Dataset:
    """Return 5Spirals: five classes of 100 points in 10 dimensions."""
    return embed(rng, [spiral(rng, 100) for _ in range(5)], 10)


def spirals_and_knots(rng: Generator) -> Dataset:
    """Return 3Spirals-2Knots: five classes of 100 points in 10 dimensions."""
    return embed(rng, [curve(rng, 100) for curve in (spiral, spiral, spiral, knot, knot)], 10)


def sphere_and_swiss_roll(rng: Generator) -> Dataset:
    """Return Sphere-SwissRoll: classes of 100 and 150 points in 30 dimensions."""
    return embed(rng, [sphere(rng, 100), swiss_roll(rng, 150)], 30)


SYNTHETIC: dict[str, Callable[[Generator], Dataset]] = {
    "Sphere-SwissRoll": sphere_and_swiss_roll,
    "5Spirals": five_spirals,
    "3Spirals-2Knots": spirals_and_knots,
}


def corrupted_set(name: str, rng: Generator) -> Dataset:
    """Return a synthetic set under the paper's corruption."""
    clean = SYNTHETIC[name](rng)
    return Dataset(corrupt(clean.samples, seed=rng)[0], clean.labels)
