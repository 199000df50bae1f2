"""Real data sets: from a folder of NumPy archives, or else from scikit-learn's fetchers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn import datasets

from mossart_opt.files import read_data
from mossart_opt.problem import InputError


class MissingDataError(InputError):
    """A data set is not in the folder, or cannot be downloaded."""


@dataclass(frozen=True)
class Dataset:
    """Labelled samples.

    Attributes
    ----------
    samples : (n, d) array
        In the source's own type, so images may be uint8.
    labels : (n,) array
    image_shape : (height, width) or None
    """

    samples: NDArray[Any]
    labels: NDArray[Any]
    image_shape: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: NDArray[Any]) -> "Dataset":
        """Return the rows with these numbers, or under this mask, as floats."""
        return replace(self, samples=self.samples[rows].astype(float), labels=self.labels[rows])

    def draw(self, size: int, rng: np.random.Generator) -> "Dataset":
        """Return ``size`` random rows as floats, or all rows if those are fewer."""
        return self.take(rng.permutation(len(self))[:size])


def load_dataset(name: str, folder: Path | None = None) -> Dataset:
    """Read ``folder/name.npz``, which holds ``X`` and ``y``. With no folder, download the set.

    If the file has an ``angle`` for each row, the rows are put in that order.
    """
    remedy = f"Pass --data FOLDER, where {name}.npz holds X (a sample a row) and y, or use --quick."
    if folder is None:
        if name not in _FETCHERS:
            raise MissingDataError(f"scikit-learn has no fetcher for {name}. {remedy}")
        try:
            return _FETCHERS[name]()
        except OSError as error:
            raise MissingDataError(f"Could not download {name} ({error}). {remedy}") from None
    path = folder / f"{name}.npz"
    if not path.is_file():
        raise MissingDataError(f"{path} does not exist. {remedy}")
    data = read_data(path, array="X")
    if "y" not in data.others:
        raise InputError(f"{path} has no array y of one label a row of X. Add it.")
    rows: NDArray[Any] | slice = slice(None)
    if (angles := data.others.get("angle")) is not None:
        if angles.dtype.kind not in "iuf" or not np.isfinite(angles).all():
            raise InputError(f"The array angle of {path} must hold one finite number a row.")
        rows = np.argsort(angles, kind="stable")
    return Dataset(data.samples[rows], data.others["y"][rows], data.image_shape)


def bundled_digits() -> Dataset:
    """Return the 1,797 digits of 8 × 8 pixels that ship with scikit-learn, for quick runs."""
    digits = datasets.load_digits()
    return Dataset(digits.data, digits.target, (8, 8))


def turning_digits(subjects: int = 4, views: int = 36) -> Dataset:
    """Return bundled digits, each turned through a full circle."""
    digits = bundled_digits().samples[2 : 2 + subjects].reshape(-1, 8, 8)
    images = [
        ndimage.rotate(np.pad(ndimage.zoom(digit, 2), 2), angle, reshape=False).ravel()
        for digit in digits
        for angle in np.linspace(0, 360, views, endpoint=False)
    ]
    return Dataset(np.array(images), np.repeat(np.arange(subjects), views), (20, 20))


def _openml(name: str) -> Dataset:
    samples, labels = datasets.fetch_openml(
        name, version=1, return_X_y=True, as_frame=False, parser="liac-arff"
    )
    return Dataset(samples, labels.astype(int))


def _mnist() -> Dataset:
    digits = _openml("mnist_784")
    return Dataset(digits.samples.astype(np.uint8), digits.labels, (28, 28))


def _multiple_features() -> Dataset:
    names = "fourier", "factors", "karhunen", "pixel", "zernike", "morphological"
    views = [_openml(f"mfeat-{name}") for name in names]
    return Dataset(np.hstack([view.samples for view in views]), views[0].labels)


def _lfw20() -> Dataset:
    """Fetch 35 images of each of the 20 people with the most, cropped to the face."""
    face = slice(61, 189), slice(61, 189)
    faces = datasets.fetch_lfw_people(min_faces_per_person=35, slice_=face, resize=0.5)
    people = np.argsort(-np.bincount(faces.target), kind="stable")[:20]
    rows = np.concatenate([np.flatnonzero(faces.target == person)[:35] for person in people])
    pixels = np.rint(255 * faces.data[rows]).astype(np.uint8)  # the fetcher scales to [0, 1]
    return Dataset(pixels, faces.target[rows], faces.images.shape[1:])


_FETCHERS: dict[str, Callable[[], Dataset]] = {
    "mnist": _mnist,
    "mfeat": _multiple_features,
    "lfw20": _lfw20,
}
