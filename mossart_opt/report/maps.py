"""Samples on a 2-D map, for the reports that show picks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mossart_opt.problem import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plane_of(samples: NDArray[Any]) -> Callable[[NDArray[Any]], Floats]:
    """Return the projection, (m, d) to (m, 2), on the two principal axes of ``samples``."""
    from sklearn.utils.extmath import randomized_svd

    centre = samples.mean(axis=0, dtype=float)
    centred = samples - centre
    centred /= np.abs(centred).max() or 1.0
    leading = randomized_svd(centred, min(2, *centred.shape), random_state=0)[2]
    axes = np.zeros((len(centre), 2))
    axes[:, : len(leading)] = leading.T
    return lambda rows: (rows - centre) @ axes


def plane_from_distances(table: Floats) -> Floats:
    """Place m rows in a plane, given their distances to the first few of them: (m, l) to (m, 2).

    This is landmark MDS (de Silva and Tenenbaum, 2004).
    """
    count = table.shape[1]
    unit = table[:count].max() or 1.0
    squares = np.square(table / unit)
    squares -= squares[:count].mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(-(squares[:count] + squares[:count].T) / 4)
    places = np.zeros((len(table), 2))
    for axis in np.flatnonzero(values[::-1][:2] > 1e-9 * values[-1]):
        places[:, axis] = -squares @ vectors[:, -1 - axis] / (2 * np.sqrt(values[-1 - axis]))
    return np.asarray(unit * places)


def uncrowded(places: Floats, count: int) -> Floats:
    """Stretch each axis on which the first ``count`` places crowd together, and clip the others.

    A stretched axis is an even blend of a place's rank and of the place itself, tails cut off.
    """
    result = np.empty_like(places)
    for axis, along in enumerate(places.T):
        ordered = np.sort(along[:count])
        least, low, first, last, high, most = np.quantile(ordered, [0, 0.02, 0.1, 0.9, 0.98, 1])
        result[:, axis] = np.clip(along, least, most)
        if last - first < 0.45 * (most - least):
            ranks = np.searchsorted(ordered, along) / count
            result[:, axis] = ranks + np.interp(along, [least, low, high, most], [0, 0.1, 0.9, 1])
    return result


def frame(axes: "Axes") -> None:
    """Give a map or a picture a quiet frame and no scales, which would mean nothing."""
    axes.set(xticks=[], yticks=[])
    for spine in axes.spines.values():
        spine.set(visible=True, color="#e2e8f0")
