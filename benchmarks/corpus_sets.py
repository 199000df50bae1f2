"""The corpus: features as people have them, in a half to tune on and a half that is held out.

The halves share no set. Those that name a file need ``--data FOLDER``: .npz files with ``X``, and
CSV files under ``tables/``.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

HALVES = ("tuning", "held out")
#: Each set is solved at the shares of λ_max in one of these rows, taken in turn.
SHARES = ((0.99, 0.1, 0.001), (0.3, 0.03, 0.003), (0.7, 0.01, 0.0001))


@dataclass(frozen=True)
class Set:
    """Some features. ``make`` takes the data folder, and returns ``None`` if it needs one."""

    name: str
    kind: str
    half: str
    shares: tuple[float, ...]
    make: Callable[[Path | None], np.ndarray | None]


def bundled(name, rows=None, **options):
    return lambda _: getattr(datasets, f"load_{name}")(**options).data[:rows]


@cache
def _frame(folder, name):
    header = None if name in ("adult", "thyroid") else 0
    frame = pd.read_csv(folder / "tables" / f"{name}.csv", header=header)
    return frame.drop(columns=["rownames", "PID"], errors="ignore")


def numbers(name, columns=slice(None)):
    def make(folder):
        return _frame(folder, name).select_dtypes("number").dropna().to_numpy(float)[:, columns]

    return lambda folder: folder and make(folder)


def one_hot(name, rows):
    def make(folder):
        frame = _frame(folder, name).dropna().sample(rows, random_state=0)
        return pd.get_dummies(frame).to_numpy(float)

    return lambda folder: folder and make(folder)


def archive(name, rows=None, columns=slice(None)):
    def make(folder):
        with np.load(folder / f"{name}.npz") as saved:
            samples = saved["X"][:, columns]
        order = np.random.default_rng(0).permutation(len(samples))
        return samples[np.sort(order[:rows])].astype(float)

    return lambda folder: folder and make(folder)


def drawn(draw, seed, *arguments):
    return lambda _: draw(np.random.default_rng(seed), *arguments).astype(float)


def topics(rng, n, r, length):
    """Return the counts of r words, of Zipf's frequencies, in documents on a few of ten topics."""
    words = rng.gamma(0.3, size=(10, r)) / np.arange(1, r + 1)
    rates = rng.dirichlet(np.full(10, 0.2), n) @ (words / words.sum(axis=1, keepdims=True))
    return rng.poisson(rates * length * rng.lognormal(0, 0.5, (n, 1)))


def tf_idf(rng, n, r, length):
    counts = topics(rng, n, r, length)
    weighted = counts * np.log(n / (1 + (counts > 0).sum(axis=0)))
    return weighted / np.linalg.norm(weighted, axis=1, keepdims=True).clip(1e-9)


def scattered(rng, n, r, density):
    return rng.exponential(size=(n, r)) * (rng.random((n, r)) < density)


def cauchy(rng, n, r):
    return rng.standard_cauchy((n, r))


def log_normal(rng, n, r):
    return np.exp(1.5 * rng.normal(size=(n, r)) + rng.normal(size=(n, 1)))


def bumps(rng, n, r):
    centres, widths = rng.uniform(0, 1, (n, 1)), rng.uniform(0.05, 0.3, (n, 1))
    return np.exp(-(((np.linspace(0, 1, r) - centres) / widths) ** 2) / 2)


def decays(rng, n, r):
    rates = rng.lognormal(1, 0.8, (n, 3, 1))
    return (rng.random((n, 3, 1)) * np.exp(-rates * np.linspace(0, 1, r))).sum(axis=1)


def low_rank(rng, n, r, rank, noise):
    exact = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, r))
    return (exact + noise * rng.normal(size=(n, r))).round(6)


def mixed_units(rng, n, r, decades):
    return rng.normal(rng.normal(size=r), 1, (n, r)) * 10 ** rng.uniform(0, decades, r)


def fourier(samples, r, folder):
    from mossart_opt.features import FourierFeatures

    return None if (x := samples(folder)) is None else FourierFeatures(r).fit_transform(x)


#: A kind, then the name and the maker of a tuning set and of a held-out one.
_PAIRS = (
    ("table", "iris", bundled("iris"), "wine", bundled("wine")),
    ("table", "breast cancer", bundled("breast_cancer"), "midwest", numbers("midwest")),
    ("table", "diabetes", bundled("diabetes", scaled=False), "mpg", numbers("mpg")),
    ("table", "adult", numbers("adult"), "credit", numbers("credit")),
    ("table", "thyroid", numbers("thyroid", slice(5)), "penguins", numbers("penguins")),
    ("table", "tips", numbers("tips", slice(2)), "msleep", numbers("msleep")),
    (
        *("table", "mfeat zer+mor", archive("mfeat", None, slice(596, None))),
        *("mfeat fou+kar", archive("mfeat", None, np.r_[:20, 292:312])),
    ),
    ("pixels", "digits", bundled("digits", 1000), "usps", archive("usps", 1000)),
    ("pixels", "coil20", archive("coil20", 400, slice(0, None, 5)), "mnist", archive("mnist", 900)),
    ("wide", "rasl_gore", archive("rasl_gore"), "rasl_dummy", archive("rasl_dummy")),
    ("wide", "umist", archive("umist", 200), "lfw20", archive("lfw20", 200)),
    ("counts", "words", drawn(topics, 1, 2000, 40, 200), "tags", drawn(topics, 2, 1500, 25, 12)),
    ("one-hot", "mushrooms", one_hot("mushrooms", 2000), "adult coded", one_hot("adult", 2000)),
    (
        *("sparse", "tf-idf", drawn(tf_idf, 3, 1500, 200, 15)),
        *("scattered", drawn(scattered, 4, 2000, 100, 0.03)),
    ),
    ("heavy", "Cauchy", drawn(cauchy, 5, 1000, 10), "log-normal", drawn(log_normal, 6, 3000, 15)),
    ("smooth", "bumps", drawn(bumps, 7, 1000, 40), "decays", drawn(decays, 8, 1000, 30)),
    (
        *("low rank", "rank 3", drawn(low_rank, 9, 500, 12, 3, 0.0)),
        *("rank 8 and noise", drawn(low_rank, 10, 1000, 50, 8, 0.01)),
    ),
    (
        *("mixed units", "nine decades", drawn(mixed_units, 11, 300, 6, 9)),
        *("twelve decades", drawn(mixed_units, 12, 1500, 12, 12)),
    ),
    (
        *("Fourier", "digits, Fourier", partial(fourier, bundled("digits"), 100)),
        *("isolet, Fourier", partial(fourier, archive("isolet"), 50)),
    ),
)


def sets() -> Iterator[Set]:
    """Yield every set."""
    for place, (kind, *pair) in enumerate(_PAIRS):
        for side, half in enumerate(HALVES):
            name, make = pair[2 * side : 2 * side + 2]
            yield Set(name, kind, half, SHARES[(place + side) % len(SHARES)], make)
