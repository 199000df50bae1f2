"""How each trait changes the numbers.

A change is a function of a random state and a matrix, with one sample a row; a vector is a single
column. Factors are powers of two, and entries lie on a binary grid, so that a copy, a sum or a low
rank is exact. Otherwise the true optimum could lie at 10¹⁶, where no solver in float64 looks.
"""
# ruff: noqa: D103  (the table of traits has the words for each)

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.random import RandomState

from mossart_opt.problem import Floats

Change: TypeAlias = Callable[[RandomState, Floats], Floats]


def snap(values: Floats, bits: int) -> Floats:
    """Round to multiples of 2^−bits. Adding 0 turns −0 into 0."""
    return np.asarray(np.round(values * 2.0**bits) / 2.0**bits + 0.0)


def power_of_two(values: Floats | float) -> Floats:
    """Return the power of two nearest to each size, and 1 for 0."""
    return np.asarray(2.0 ** np.round(np.log2(np.where(np.equal(values, 0), 1.0, np.abs(values)))))


def on_columns(change: Change) -> Change:
    return lambda rng, matrix: change(rng, matrix.T.copy()).T


def correlated(rng: RandomState, matrix: Floats) -> Floats:
    share = 1 - 10 ** rng.uniform(-2.3, -0.3)
    for j in range(1, matrix.shape[1]):
        matrix[:, j] = share * matrix[:, j - 1] + np.sqrt(1 - share**2) * matrix[:, j]
    return matrix


def clusters(rng: RandomState, matrix: Floats) -> Floats:
    centres = rng.normal(size=(rng.randint(2, 6), matrix.shape[1]))
    return (
        centres[rng.randint(len(centres), size=len(matrix))] + 10 ** rng.uniform(-2, -0.5) * matrix
    )


def steps(rng: RandomState, matrix: Floats) -> Floats:
    jumps = matrix * (rng.random_sample((len(matrix), 1)) < max(0.02, 3 / len(matrix)))
    return np.asarray(np.cumsum(jumps, axis=0) + rng.choice([0, 0.1]) * matrix)


def trend(rng: RandomState, matrix: Floats) -> Floats:
    """Return a slow drift with little noise, so that the order of the rows matters."""
    phases = np.linspace(0, 1, len(matrix))[:, None] * rng.uniform(1, 5, matrix.shape[1])
    return np.asarray(2 * np.sin(phases + rng.uniform(0, 6, matrix.shape[1])) + matrix / 8)


@cache
def _digits() -> Floats:
    from sklearn.datasets import load_digits

    return np.asarray(load_digits().data)


def fourier(rng: RandomState, matrix: Floats) -> Floats:
    """Return random Fourier features (Rahimi and Recht, 2007) of scikit-learn's digits."""
    digits, (n, r) = _digits(), matrix.shape
    rows = np.resize(rng.permutation(len(digits)), n)
    angles = digits[rows] @ rng.normal(size=(digits.shape[1], r)) / 35  # 0.7 median distances
    return np.asarray(np.sqrt(2 / r) * np.cos(angles + rng.uniform(0, 2 * np.pi, r)))


def low_rank(rng: RandomState, matrix: Floats) -> Floats:
    rank = rng.randint(1, max(2, min(matrix.shape)))
    return snap(matrix[:, :rank], 2) @ snap(rng.normal(size=(rank, matrix.shape[1])), 2)


def near_low_rank(rng: RandomState, matrix: Floats) -> Floats:
    return low_rank(rng, matrix) + 10 ** rng.uniform(-3, -1) * rng.normal(size=matrix.shape)


def nearly_parallel(rng: RandomState, matrix: Floats) -> Floats:
    common = rng.uniform(0.5, 2, (len(matrix), 1)) * rng.normal(size=matrix.shape[1])
    return np.asarray(common + 10 ** rng.uniform(-4.5, -2) * matrix)


def masked(rng: RandomState, matrix: Floats) -> Floats:
    """Return a cluster, and one sample across it that matters only once the cluster is fitted."""
    n, r = matrix.shape
    offset, across = rng.choice([-1.0, 1.0], r), rng.normal(size=r)
    across -= offset * (offset @ across) / r
    across *= r / (abs(across).sum() or 1.0)
    cluster = 5 * offset + rng.uniform(-1, 1, (n, 1)) * across + 0.01 * matrix
    cluster[rng.randint(n)] = 1.5 * across
    return np.asarray(cluster)


def orthogonal(rng: RandomState, matrix: Floats) -> Floats:
    """Return multiples of the rows of a reflection in whole numbers, so that products are 0."""
    n, r = matrix.shape
    normal = rng.choice([-2, -1, 1, 2, 3], r) * (rng.random_sample(r) < 8 / r)
    directions = ((normal @ normal) or 1) * np.eye(r)[np.arange(n) % r]
    directions -= 2 * np.outer(normal[np.arange(n) % r], normal)
    return np.asarray(directions * rng.choice([-3, -1, 1, 1, 2, 4], (n, 1)))


def ties(rng: RandomState, matrix: Floats) -> Floats:
    entries = [[-1.0, 1.0], [0.0, 1.0], [0.0, 1.0, 2.0, 3.0], [-2.0, -1.0, 0.0, 1.0, 2.0]]
    return rng.choice(entries[rng.randint(len(entries))], size=matrix.shape)


def one_hot(rng: RandomState, matrix: Floats) -> Floats:
    n, r = matrix.shape
    return np.asarray(np.arange(r) == rng.randint(r, size=(n, 1)), dtype=np.float64)


def copies(rng: RandomState, matrix: Floats) -> Floats:
    n = len(matrix)
    distinct = rng.randint(1, max(2, n))
    sources = np.append(np.arange(distinct), rng.randint(distinct, size=n - distinct))
    return np.take(matrix, rng.permutation(sources), axis=0)


def near_copies(least: int) -> Change:
    def change(rng: RandomState, matrix: Floats) -> Floats:
        apart = 2.0 ** -round(7 + (least - 7) * rng.random_sample() ** 2)
        return copies(rng, matrix) + apart * snap(rng.normal(size=matrix.shape), 4)

    return change


def antipodes(rng: RandomState, matrix: Floats) -> Floats:
    if pairs := min(len(matrix) // 2, rng.randint(1, len(matrix) // 2 + 2)):
        matrix[-pairs:] = -matrix[:pairs]
    return matrix[rng.permutation(len(matrix))]


def zero_rows(rng: RandomState, matrix: Floats) -> Floats:
    count = len(matrix) if rng.random_sample() < 0.1 else rng.randint(1, len(matrix) // 2 + 2)
    matrix[rng.permutation(len(matrix))[:count]] = 0.0
    return matrix


def thinned(least: float, most: float) -> Change:
    def change(rng: RandomState, matrix: Floats) -> Floats:
        density = max(least * (most / least) ** rng.random_sample(), 2 / matrix.size)
        return matrix * (rng.random_sample(matrix.shape) < density)

    return change


def constant_column(rng: RandomState, matrix: Floats) -> Floats:
    place = rng.choice([0, -1, rng.randint(matrix.shape[1])])
    matrix[:, place] = rng.choice([1.0, 1.0, -2.0, 5.0])
    return matrix


def symmetric(rng: RandomState, matrix: Floats) -> Floats:
    side = min(matrix.shape)
    corner = matrix[:side, :side]
    matrix[:side, :side] = np.triu(corner) + np.triu(corner, 1).T
    return matrix


def banded(rng: RandomState, matrix: Floats) -> Floats:
    """Return a few diagonals, from corner to corner. The heavy one keeps the rank well defined."""
    rows, columns = (np.arange(n) * min(matrix.shape) // n for n in matrix.shape)
    apart = columns - rows[:, None]
    band = (-rng.randint(3) <= apart) & (apart <= rng.randint(3))
    return np.asarray(matrix * band + np.copysign(4, matrix) * (apart == 0))


def triangular(rng: RandomState, matrix: Floats) -> Floats:
    heavy = np.copysign(power_of_two(len(matrix) ** 0.5 / 2), matrix) * np.eye(*matrix.shape)
    return np.asarray([np.tril, np.triu][rng.randint(2)](matrix) + heavy)


def heavy_ends(rng: RandomState, matrix: Floats) -> Floats:
    """Make the last row and column, or the first, weigh about as much as all the others."""
    end = rng.choice([-1, -1, -1, 0])
    matrix[end] *= power_of_two(len(matrix) ** 0.5)
    if matrix.shape[1] > 1:
        matrix[: end or None, end] *= 4
    return matrix


def in_order(rng: RandomState, matrix: Floats) -> Floats:
    return matrix[np.argsort(rng.choice([-1, 1]) * matrix[:, 0], kind="stable")]


def unit_lengths(rng: RandomState, matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, rng.choice([1, 2, 2]), axis=1, keepdims=True)
    return snap(matrix / np.where(lengths > 0, lengths, 1.0), 32)


def outliers(rng: RandomState, matrix: Floats) -> Floats:
    count = rng.randint(1, 3)
    sizes = np.round(rng.choice([-1, 1], count) * 10 ** rng.uniform(1, 3, count))
    matrix[np.unravel_index(rng.randint(matrix.size, size=count), matrix.shape)] = sizes
    return matrix


def offset(rng: RandomState, matrix: Floats) -> Floats:
    return np.asarray(matrix + rng.choice([-1, 1, 1]) * 2.0 ** rng.randint(3, 12))


def huge_offset(rng: RandomState, matrix: Floats) -> Floats:
    return np.asarray(matrix + rng.choice([-1, 1, 1]) * 2.0 ** rng.randint(16, 28))


def scaled_samples(rng: RandomState, matrix: Floats) -> Floats:
    matrix[rng.randint(len(matrix), size=2)] *= 2.0 ** rng.randint(7, 14)
    return matrix


def scaled_columns(rng: RandomState, matrix: Floats) -> Floats:
    if matrix.shape[1] == 1 < len(matrix):  # each entry of a vector has a unit of its own
        return scaled_columns(rng, matrix.T).T
    if rng.random_sample() < 0.4:  # an amount of money, or a time, among plain numbers
        matrix[:, rng.randint(matrix.shape[1])] *= 2.0 ** rng.randint(10, 24)
        return matrix
    widest = rng.choice([4, 8, 13])
    powers = np.append([-widest, widest], rng.randint(-widest, widest + 1, matrix.shape[1]))
    return np.asarray(matrix * 2.0 ** rng.permutation(powers[: matrix.shape[1]]))


def suppressor(rng: RandomState, matrix: Floats, targets: Floats) -> Floats:
    """Return the matrix with a column that says nothing of the targets until another is fitted."""
    targets = targets.reshape(len(targets), -1)
    order = np.argsort(np.linalg.norm(matrix.T @ targets, axis=1), kind="stable")
    best = matrix[:, order[-1]]
    across = best - targets @ np.linalg.lstsq(targets, best)[0]
    matrix = matrix.copy()
    matrix[:, order[0]] = snap(2.0 ** rng.randint(1, 5) * across, 8)
    return matrix


def statistic(rng: RandomState, values: Floats, otherwise: float) -> float:
    """Return a weight at which the data may lie just on a set's edge, or on a threshold."""
    sizes = abs(values.ravel())
    options = [values.sum()] * 3 + [sizes.sum(), sizes.max(), np.linalg.norm(sizes), sizes[0]]
    return float(rng.choice([option for option in options if 0 < option < np.inf] or [otherwise]))


def times(least: int, most: int, signs: tuple[int, ...] = (1,)) -> Change:
    return lambda rng, matrix: matrix * 2.0 ** (rng.choice(signs) * rng.randint(least, most + 1))
