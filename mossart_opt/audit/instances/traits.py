"""The traits that an instance can have. They combine, unless two share a group.

A trait that changes numbers is a function of a random state and a matrix, with one sample a row; a
vector is a single column. Factors are powers of two, and entries lie on a binary grid, so that a
copy, a sum or a low rank is exact. Otherwise the true optimum could lie at 10¹⁶, where no solver
in float64 looks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.random import RandomState

from mossart_opt.problem import Floats

#: The newest edition of the traits and checks. What is added later gets a higher ``since``.
SUITE = 1

Change: TypeAlias = Callable[[RandomState, Floats], Floats]


class Stage(IntEnum):
    """When a trait acts."""

    SHAPE = auto()
    #: Before the entries are rounded to the grid.
    SOURCE = auto()
    EDIT = auto()
    #: After the array has been made to fit its kind.
    SCALE = auto()
    WEIGHT = auto()
    #: The generator, or the model, acts on these by name.
    SPECIAL = auto()
    #: The numbers stay, and the solver is handed them in another form.
    FORM = auto()


@dataclass(frozen=True)
class Trait:
    """One kind of trouble.

    Attributes
    ----------
    words : str
        They finish "the failure needs ...".
    groups : str
        Names, with spaces between. An instance has at most one trait of a group.
    decades : (float, float), optional
        The range of log10(λ / λ_max), drawn more often near its first end.
    columns : bool
        Whether it needs a matrix.
    """

    words: str
    stage: Stage
    change: Change | None = None
    groups: str = ""
    decades: tuple[float, float] | None = None
    columns: bool = False
    since: int = 1

    def said(self, of_a_vector: bool) -> str:
        """Return the words, in terms of entries if the data are one vector."""
        words = _OF_A_VECTOR.get(self.words, self.words.replace("rows", "entries"))
        return words if of_a_vector else self.words


_OF_A_VECTOR = {
    "a row of zeros": "zero entries",
    "a constant column": "equal entries",
    "rows of length 1": "entries of ±1",
    "columns of length 1": "a vector of length 1",
    "columns in very different units": "entries of very different sizes",
}


def snap(values: Floats, bits: int) -> Floats:
    """Round to multiples of 2^−bits. Adding 0 turns −0 into 0."""
    return np.asarray(np.round(values * 2.0**bits) / 2.0**bits + 0.0)


def power_of_two(values: Floats | float) -> Floats:
    """Return the power of two nearest to each size, and 1 for 0."""
    return np.asarray(2.0 ** np.round(np.log2(np.where(np.equal(values, 0), 1.0, np.abs(values)))))


def _on_columns(change: Change) -> Change:
    return lambda rng, matrix: change(rng, matrix.T.copy()).T


def _correlated(rng: RandomState, matrix: Floats) -> Floats:
    share = 1 - 10 ** rng.uniform(-2.3, -0.3)
    for j in range(1, matrix.shape[1]):
        matrix[:, j] = share * matrix[:, j - 1] + np.sqrt(1 - share**2) * matrix[:, j]
    return matrix


def _clusters(rng: RandomState, matrix: Floats) -> Floats:
    centres = rng.normal(size=(rng.randint(2, 6), matrix.shape[1]))
    return (
        centres[rng.randint(len(centres), size=len(matrix))] + 10 ** rng.uniform(-2, -0.5) * matrix
    )


def _steps(rng: RandomState, matrix: Floats) -> Floats:
    jumps = matrix * (rng.random_sample((len(matrix), 1)) < max(0.02, 3 / len(matrix)))
    return np.asarray(np.cumsum(jumps, axis=0) + rng.choice([0, 0.1]) * matrix)


def _trend(rng: RandomState, matrix: Floats) -> Floats:
    """Return a slow drift with little noise, so that the order of the rows matters."""
    phases = np.linspace(0, 1, len(matrix))[:, None] * rng.uniform(1, 5, matrix.shape[1])
    return np.asarray(2 * np.sin(phases + rng.uniform(0, 6, matrix.shape[1])) + matrix / 8)


@cache
def _digits() -> Floats:
    from sklearn.datasets import load_digits

    return np.asarray(load_digits().data)


def _fourier(rng: RandomState, matrix: Floats) -> Floats:
    """Return random Fourier features (Rahimi and Recht, 2007) of scikit-learn's digits."""
    digits, (n, r) = _digits(), matrix.shape
    rows = np.resize(rng.permutation(len(digits)), n)
    angles = digits[rows] @ rng.normal(size=(digits.shape[1], r)) / 35  # 0.7 median distances
    return np.asarray(np.sqrt(2 / r) * np.cos(angles + rng.uniform(0, 2 * np.pi, r)))


def _low_rank(rng: RandomState, matrix: Floats) -> Floats:
    rank = rng.randint(1, max(2, min(matrix.shape)))
    return snap(matrix[:, :rank], 2) @ snap(rng.normal(size=(rank, matrix.shape[1])), 2)


def _near_low_rank(rng: RandomState, matrix: Floats) -> Floats:
    return _low_rank(rng, matrix) + 10 ** rng.uniform(-3, -1) * rng.normal(size=matrix.shape)


def _nearly_parallel(rng: RandomState, matrix: Floats) -> Floats:
    common = rng.uniform(0.5, 2, (len(matrix), 1)) * rng.normal(size=matrix.shape[1])
    return np.asarray(common + 10 ** rng.uniform(-4.5, -2) * matrix)


def _masked(rng: RandomState, matrix: Floats) -> Floats:
    """Return a cluster, and one sample across it that matters only once the cluster is fitted."""
    n, r = matrix.shape
    offset, across = rng.choice([-1.0, 1.0], r), rng.normal(size=r)
    across -= offset * (offset @ across) / r
    across *= r / (abs(across).sum() or 1.0)
    cluster = 5 * offset + rng.uniform(-1, 1, (n, 1)) * across + 0.01 * matrix
    cluster[rng.randint(n)] = 1.5 * across
    return np.asarray(cluster)


def _orthogonal(rng: RandomState, matrix: Floats) -> Floats:
    """Return multiples of the rows of a reflection in whole numbers, so that products are 0."""
    n, r = matrix.shape
    normal = rng.choice([-2, -1, 1, 2, 3], r) * (rng.random_sample(r) < 8 / r)
    directions = ((normal @ normal) or 1) * np.eye(r)[np.arange(n) % r]
    directions -= 2 * np.outer(normal[np.arange(n) % r], normal)
    return np.asarray(directions * rng.choice([-3, -1, 1, 1, 2, 4], (n, 1)))


def _ties(rng: RandomState, matrix: Floats) -> Floats:
    entries = [[-1.0, 1.0], [0.0, 1.0], [0.0, 1.0, 2.0, 3.0], [-2.0, -1.0, 0.0, 1.0, 2.0]]
    return rng.choice(entries[rng.randint(len(entries))], size=matrix.shape)


def _one_hot(rng: RandomState, matrix: Floats) -> Floats:
    n, r = matrix.shape
    return np.asarray(np.arange(r) == rng.randint(r, size=(n, 1)), dtype=np.float64)


def _copies(rng: RandomState, matrix: Floats) -> Floats:
    n = len(matrix)
    distinct = rng.randint(1, max(2, n))
    sources = np.append(np.arange(distinct), rng.randint(distinct, size=n - distinct))
    return np.take(matrix, rng.permutation(sources), axis=0)


def _near_copies(least: int) -> Change:
    def change(rng: RandomState, matrix: Floats) -> Floats:
        apart = 2.0 ** -round(7 + (least - 7) * rng.random_sample() ** 2)
        return _copies(rng, matrix) + apart * snap(rng.normal(size=matrix.shape), 4)

    return change


def _antipodes(rng: RandomState, matrix: Floats) -> Floats:
    if pairs := min(len(matrix) // 2, rng.randint(1, len(matrix) // 2 + 2)):
        matrix[-pairs:] = -matrix[:pairs]
    return matrix[rng.permutation(len(matrix))]


def _zero_rows(rng: RandomState, matrix: Floats) -> Floats:
    count = len(matrix) if rng.random_sample() < 0.1 else rng.randint(1, len(matrix) // 2 + 2)
    matrix[rng.permutation(len(matrix))[:count]] = 0.0
    return matrix


def _thinned(least: float, most: float) -> Change:
    def change(rng: RandomState, matrix: Floats) -> Floats:
        density = max(least * (most / least) ** rng.random_sample(), 2 / matrix.size)
        return matrix * (rng.random_sample(matrix.shape) < density)

    return change


def _constant_column(rng: RandomState, matrix: Floats) -> Floats:
    place = rng.choice([0, -1, rng.randint(matrix.shape[1])])
    matrix[:, place] = rng.choice([1.0, 1.0, -2.0, 5.0])
    return matrix


def _symmetric(rng: RandomState, matrix: Floats) -> Floats:
    side = min(matrix.shape)
    corner = matrix[:side, :side]
    matrix[:side, :side] = np.triu(corner) + np.triu(corner, 1).T
    return matrix


def _banded(rng: RandomState, matrix: Floats) -> Floats:
    """Return a few diagonals, from corner to corner. The heavy one keeps the rank well defined."""
    rows, columns = (np.arange(n) * min(matrix.shape) // n for n in matrix.shape)
    apart = columns - rows[:, None]
    band = (-rng.randint(3) <= apart) & (apart <= rng.randint(3))
    return np.asarray(matrix * band + np.copysign(4, matrix) * (apart == 0))


def _triangular(rng: RandomState, matrix: Floats) -> Floats:
    heavy = np.copysign(power_of_two(len(matrix) ** 0.5 / 2), matrix) * np.eye(*matrix.shape)
    return np.asarray([np.tril, np.triu][rng.randint(2)](matrix) + heavy)


def _heavy_ends(rng: RandomState, matrix: Floats) -> Floats:
    """Make the last row and column, or the first, weigh about as much as all the others."""
    end = rng.choice([-1, -1, -1, 0])
    matrix[end] *= power_of_two(len(matrix) ** 0.5)
    if matrix.shape[1] > 1:
        matrix[: end or None, end] *= 4
    return matrix


def _sorted(rng: RandomState, matrix: Floats) -> Floats:
    return matrix[np.argsort(rng.choice([-1, 1]) * matrix[:, 0], kind="stable")]


def _unit_lengths(rng: RandomState, matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, rng.choice([1, 2, 2]), axis=1, keepdims=True)
    return snap(matrix / np.where(lengths > 0, lengths, 1.0), 32)


def _outliers(rng: RandomState, matrix: Floats) -> Floats:
    count = rng.randint(1, 3)
    sizes = np.round(rng.choice([-1, 1], count) * 10 ** rng.uniform(1, 3, count))
    matrix[np.unravel_index(rng.randint(matrix.size, size=count), matrix.shape)] = sizes
    return matrix


def _offset(rng: RandomState, matrix: Floats) -> Floats:
    return np.asarray(matrix + rng.choice([-1, 1, 1]) * 2.0 ** rng.randint(3, 12))


def _huge_offset(rng: RandomState, matrix: Floats) -> Floats:
    return np.asarray(matrix + rng.choice([-1, 1, 1]) * 2.0 ** rng.randint(16, 28))


def _scaled_samples(rng: RandomState, matrix: Floats) -> Floats:
    matrix[rng.randint(len(matrix), size=2)] *= 2.0 ** rng.randint(7, 14)
    return matrix


def _scaled_columns(rng: RandomState, matrix: Floats) -> Floats:
    if matrix.shape[1] == 1 < len(matrix):  # each entry of a vector has a unit of its own
        return _scaled_columns(rng, matrix.T).T
    widest = rng.choice([4, 8, 13])
    powers = np.append([-widest, widest], rng.randint(-widest, widest + 1, matrix.shape[1]))
    return np.asarray(matrix * 2.0 ** rng.permutation(powers[: matrix.shape[1]]))


def _times(least: int, most: int, signs: tuple[int, ...] = (1,)) -> Change:
    return lambda rng, matrix: matrix * 2.0 ** (rng.choice(signs) * rng.randint(least, most + 1))


_SHAPE, _SOURCE, _EDIT, _SCALE, _WEIGHT, _SPECIAL, _FORM = Stage
# Two traits that each worsen the conditioning would ask for more than float64 holds.
_HARD = "conditioning"
_NARROW = f"dtype scale {_HARD}"
_IN_PLACE = "memory history"

#: In the order in which they act. The order is part of a suite, so add to the end of a stage only.
TRAITS = {
    "typical": Trait("nothing in particular", _SPECIAL),
    "long": Trait("a large size", _SHAPE),
    "wide": Trait("more columns than rows", _SHAPE, groups="shape", columns=True),
    "square": Trait("a square matrix", _SHAPE, groups="shape", columns=True),
    "one-sample": Trait("a single row", _SHAPE, groups="shape", decades=(0.3, -2.0)),
    "one-feature": Trait("a single column", _SHAPE, groups="shape", columns=True),
    "heavy-tails": Trait("heavy tails", _SOURCE, lambda rng, m: rng.standard_t(1.5, m.shape)),
    "fourier": Trait("Fourier features of real data", _SOURCE, _fourier, "source", columns=True),
    "clusters": Trait("clustered rows", _SOURCE, _clusters, "source"),
    "steps": Trait("piecewise constant data", _SOURCE, _steps, "source"),
    "trend": Trait("a trend along the rows", _SOURCE, _trend, "source"),
    "correlated": Trait("correlated columns", _SOURCE, _correlated, "source", columns=True),
    "near-low-rank": Trait(
        "a nearly low rank", _SOURCE, _near_low_rank, f"source {_HARD}", None, True
    ),
    "rank-deficient": Trait("a deficient rank", _SOURCE, _low_rank, "source rank", columns=True),
    "nearly-parallel": Trait(
        "nearly parallel rows", _SOURCE, _nearly_parallel, f"source {_HARD}", (-2.2, -3.0), True
    ),
    "masked": Trait("a masked sample", _SOURCE, _masked, "source", (-0.85, -0.7), True),
    "orthogonal": Trait("orthogonal rows", _SOURCE, _orthogonal, "source", (-0.3, -1.0), True),
    "ties": Trait("ties", _SOURCE, _ties, "source"),
    "one-hot": Trait("one-hot rows", _SOURCE, _one_hot, "source", columns=True),
    "centred": Trait("centred data", _SOURCE, lambda rng, m: m - m.mean(axis=0), "sign"),
    "zero-sums": Trait(
        "rows that sum to 0", _EDIT, lambda rng, m: m - np.roll(m, 1, axis=1), "sign", None, True
    ),
    "nonnegative": Trait("no negative entry", _EDIT, lambda rng, m: abs(m), "sign"),
    "nonpositive": Trait("no positive entry", _EDIT, lambda rng, m: -abs(m), "sign"),
    "offset": Trait("a large offset", _EDIT, _offset, f"sign {_HARD}"),
    "huge-offset": Trait("an offset beyond 1e5", _EDIT, _huge_offset, f"sign {_HARD}"),
    "zero-entries": Trait("zero entries", _EDIT, _thinned(0.5, 0.5), "density"),
    "sparse": Trait("mostly zeros", _EDIT, _thinned(0.01, 0.3), "density"),
    "banded": Trait("a banded matrix", _EDIT, _banded, "density", columns=True),
    "triangular": Trait("a triangular matrix", _EDIT, _triangular, "density", columns=True),
    "heavy-ends": Trait("large entries at an end", _EDIT, _heavy_ends),
    "outliers": Trait("outliers", _EDIT, _outliers, _HARD),
    "symmetric": Trait("a symmetric matrix", _EDIT, _symmetric, columns=True),
    "constant-feature": Trait("a constant column", _EDIT, _constant_column),
    "duplicates": Trait("repeated rows", _EDIT, _copies, "rows"),
    "near-duplicates": Trait("nearly equal rows", _EDIT, _near_copies(40), f"rows {_HARD}"),
    "antipodal": Trait("opposite rows", _EDIT, _antipodes, "rows"),
    "duplicate-columns": Trait(
        "repeated columns", _EDIT, _on_columns(_copies), "columns", None, True
    ),
    "near-duplicate-columns": Trait(
        "nearly equal columns", _EDIT, _on_columns(_near_copies(20)), f"columns {_HARD}", None, True
    ),
    "antipodal-columns": Trait(
        "opposite columns", _EDIT, _on_columns(_antipodes), "columns", None, True
    ),
    "zero-samples": Trait("a row of zeros", _EDIT, _zero_rows),
    "zero-columns": Trait("a column of zeros", _EDIT, _on_columns(_zero_rows), columns=True),
    "sorted": Trait("sorted rows", _EDIT, _sorted),
    "equal-lengths": Trait(
        "rows of length 1", _EDIT, _unit_lengths, f"rank {_NARROW}", (0.0, -1.0)
    ),
    "unit-columns": Trait(
        "columns of length 1", _EDIT, _on_columns(_unit_lengths), f"rank {_NARROW}"
    ),
    "scaled-samples": Trait(
        "rows of very different sizes", _EDIT, _scaled_samples, _HARD, (-4.5, -2.0)
    ),
    "scaled-columns": Trait("columns in very different units", _EDIT, _scaled_columns, _HARD),
    "tiny-scale": Trait("entries near 1e-5", _SCALE, _times(-20, -13), "scale"),
    "huge-scale": Trait("entries near 1e5", _SCALE, _times(13, 20), "scale"),
    "extreme-scale": Trait("entries beyond 1e±9", _SCALE, _times(30, 40, (-1, -1, -1, 1)), "scale"),
    "other-scale": Trait("entries far from 1", _SCALE, _times(3, 12, (-1, 1)), "scale"),
    "small-lambda": Trait("a small weight", _WEIGHT, None, f"weight {_HARD}", (-5.0, -3.0)),
    "near-lambda-max": Trait("a weight near its largest", _WEIGHT, None, "weight", (0.0, -0.2)),
    "above-lambda-max": Trait("a weight above its largest", _WEIGHT, None, "weight", (0.0, 0.5)),
    "rare-class": Trait("a rare class", _SPECIAL),
    "exact-fit": Trait("targets without noise", _SPECIAL, columns=True),
    "infinite-bounds": Trait("infinite bounds", _SPECIAL),
    "degenerate": Trait("a degenerate optimum", _SPECIAL, groups="outcome"),
    "infeasible": Trait("an infeasible problem", _SPECIAL, groups=f"outcome {_HARD}"),
    "unbounded": Trait("an unbounded problem", _SPECIAL, groups=f"outcome {_HARD}"),
    "float32": Trait("float32 input", _FORM, groups=_NARROW),
    "integers": Trait("integer input", _FORM, groups=_NARROW),
    "short-integers": Trait("input of 8 or 16 bits", _FORM, groups=_NARROW),
    "unsigned": Trait("unsigned input", _FORM, groups=f"sign {_NARROW}"),
    "fortran": Trait("input in Fortran order", _FORM, groups="layout", columns=True),
    "view": Trait("input that is a strided view", _FORM, groups="layout"),
    "read-only": Trait("read-only input", _FORM, groups="memory"),
    "sparse-matrix": Trait("SciPy sparse input", _FORM, groups="layout memory", columns=True),
    "reused": Trait("a call before on other numbers in the same arrays", _FORM, groups=_IN_PLACE),
    "after-nearby": Trait("a call before on nearly the same numbers", _FORM, groups=_IN_PLACE),
    "after-other-targets": Trait(
        "a call before with only the matrix alike", _FORM, groups=_IN_PLACE
    ),
    "after-larger-weight": Trait("a call before with a larger weight", _FORM, groups="history"),
    "after-smaller-weight": Trait("a call before with a smaller weight", _FORM, groups="history"),
}
FORMS = frozenset(name for name, trait in TRAITS.items() if trait.stage == Stage.FORM)
#: The forms that consist of an earlier call.
HISTORIES = tuple(name for name, trait in TRAITS.items() if "history" in trait.groups)
NARROW = frozenset({"short-integers", "unsigned"})
WHOLE = NARROW | {"integers"}
DTYPES = WHOLE | {"float32"}
#: These strain float64, or any absolute tolerance. The family "ordinary" means all the others.
EXTREME = frozenset(
    name
    for name, trait in TRAITS.items()
    if trait.stage < Stage.SPECIAL
    and trait.groups.split()[-1:] in (["scale"], [_HARD])
    and "dtype" not in trait.groups
)


def compatible(name: str, others: list[str] | tuple[str, ...]) -> bool:
    """Return whether a trait can be added to others."""
    groups = set(TRAITS[name].groups.split())
    return all(
        other != name and groups.isdisjoint(TRAITS[other].groups.split()) for other in others
    )
