"""Plane transforms of images, and their linearisation.

A transform is a 3 × 3 matrix that takes a pixel (x, y, 1) of the common frame to its place in an
image, where x counts columns and y rows.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.ndimage import map_coordinates

from mossart_opt.problem import Floats

_PROJECTIONS = 30
_UNITS = np.eye(9).reshape(9, 3, 3)
_SHIFTS, _TURN, _ZOOM = _UNITS[[2, 5]], _UNITS[3] - _UNITS[1], _UNITS[0] + _UNITS[4]
#: Each group of transforms, as the generators of its Lie algebra.
GROUPS: dict[str, Floats] = {
    "translation": _SHIFTS,
    "euclidean": np.stack([*_SHIFTS, _TURN]),
    "similarity": np.stack([*_SHIFTS, _TURN, _ZOOM]),
    "affine": _UNITS[:6],
    "projective": _UNITS[:8],
}


def warp(images: Floats, transforms: Floats, shape: tuple[int, int]) -> Floats:
    """Sample (n, H, W) images at (n, 3, 3) transforms of a frame, bilinearly: (n, *shape).

    Beyond its border, an image repeats its edge.
    """
    pixels, warped = _pixels(shape), np.empty((len(images), shape[0] * shape[1]))
    for image, transform, row in zip(images, transforms, warped, strict=True):
        places = transform @ pixels
        map_coordinates(image, places[1::-1] / places[2], row, order=1, mode="nearest")
    return warped.reshape(-1, *shape)


def unit_rows(images: Floats) -> tuple[Floats, Floats]:
    """Return the images as rows of length 1, or 0, and the (n, 1) lengths that they had."""
    rows = images.reshape(len(images), -1)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1.0), lengths


class Frame:
    """The common frame, and how each parameter of a group moves its pixels.

    Attributes
    ----------
    flows : (2, p, d) array
        The speed in x and in y of each pixel under each parameter. A unit is about one pixel.
    radius : float
        The root mean square distance of the pixels from the centre.
    """

    def __init__(self, shape: tuple[int, int], group: str) -> None:
        self.shape = height, width = shape
        half = max(shape) / 2
        place = np.array([[half, 0, (width - 1) / 2], [0, half, (height - 1) / 2], [0, 0, 1]])
        self._generators = place @ GROUPS[group] @ np.linalg.inv(place) / half
        pixels = _pixels(shape)
        moved = self._generators @ pixels
        self.flows = (moved[:, :2] - moved[:, 2:] * pixels[:2]).transpose(1, 0, 2).copy()
        self._metric = (self.flows @ self.flows.mT).sum(axis=0) / self.flows.shape[2]
        self.radius = float(np.sqrt(pixels[:2].var(axis=1).sum()))
        # Moves times this matrix are their nearest rotations and translations.
        rigid = GROUPS["euclidean"][: len(self._metric)].reshape(-1, 9)
        rigid = rigid @ np.linalg.pinv(GROUPS[group].reshape(-1, 9))
        gram = rigid @ self._metric
        self._rigid = gram.T @ np.linalg.solve(gram @ rigid.T, rigid)

    def travel(self, moves: Floats) -> Floats:
        """Return how far each of the (n, p) moves takes the frame's pixels: root mean square."""
        return np.asarray(np.sqrt(np.vecdot(moves @ self._metric, moves)))

    def confine(self, moves: Floats, limits: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Return nearby moves of mean 0 that keep within the limits, and which are at a limit.

        The two ``limits`` are on the travel of a move's rigid part, and on that of the rest.
        """
        for _ in range(_PROJECTIONS):
            moves = moves - moves.mean(axis=0)
            rigid = moves @ self._rigid
            parts = np.stack([rigid, moves - rigid])
            shares = self.travel(parts) / limits[:, None]
            if shares.max() <= 1:
                break
            moves = (parts / np.maximum(shares, 1.0)[:, :, None]).sum(axis=0)
        return moves, np.asarray((shares > 0.98).any(axis=0))

    def compose(self, transforms: Floats, moves: Floats) -> Floats:
        """Return the transforms after (n, p) moves of the frame."""
        return np.asarray(transforms @ expm(np.tensordot(moves, self._generators, 1)))


class Tangent:
    """Warped images as (n, d) ``rows`` of mean 0 and length 1, and their implicit Jacobians."""

    def __init__(self, warped: Floats, frame: Frame) -> None:
        self.rows, _ = unit_rows(warped - warped.mean(axis=(1, 2), keepdims=True))
        self._flows = flows = frame.flows
        down, across = np.gradient(self.rows.reshape(warped.shape), axis=(1, 2))
        self._slopes = slopes = across.reshape(self.rows.shape), down.reshape(self.rows.shape)
        # Fixing mean and length takes from each Jacobian its parts along a constant and the image.
        _, p, d = flows.shape
        self._along, self._level = self._correlate(self.rows), self._correlate(np.full(d, 1 / d))
        normal = -self._along[:, :, None] * self._along[:, None]
        normal -= d * self._level[:, :, None] * self._level[:, None]
        for a, b in ((0, 0), (0, 1), (1, 1)):
            pairs = (flows[a][:, None] * flows[b]).reshape(p * p, -1)
            part = ((slopes[a] * slopes[b]) @ pairs.T).reshape(-1, p, p)
            normal += part if a == b else part + part.mT
        # The ridge holds still whatever an image is too plain to fix.
        ridge = 1e-4 * np.trace(normal.mean(axis=0)) / p + 1e-12
        self._inverses = np.linalg.inv(normal + ridge * np.eye(p))

    def fit(self, change: Floats) -> Floats:
        """Return the (n, p) moves of mean 0 whose effect is nearest to an (n, d) change."""
        wanted = self._correlate(change) - self._along * np.vecdot(self.rows, change)[:, None]
        wanted -= self._level * change.sum(axis=1, keepdims=True)
        free = self._inverses @ wanted[:, :, None]
        common = np.linalg.solve(self._inverses.sum(axis=0), free.sum(axis=0))
        return np.asarray(free - self._inverses @ common)[:, :, 0]

    def effect(self, moves: Floats) -> Floats:
        """Return J_i times move i for each image: (n, d)."""
        effect = self.rows * -np.vecdot(self._along, moves)[:, None]
        effect -= np.vecdot(self._level, moves)[:, None]
        for slope, flow in zip(self._slopes, self._flows, strict=True):
            effect += slope * (moves @ flow)
        return np.asarray(effect)

    def _correlate(self, change: Floats) -> Floats:
        (across, down), (in_x, in_y) = self._slopes, self._flows
        return np.asarray((across * change) @ in_x.T + (down * change) @ in_y.T)


def _pixels(shape: tuple[int, int]) -> Floats:
    rows, columns = np.indices(shape).reshape(2, -1)
    return np.stack([columns, rows, np.ones(len(rows))])
