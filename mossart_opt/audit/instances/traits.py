"""The traits that an instance can have. They combine, unless two share a group."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from mossart_opt.audit.instances import changes

#: The newest edition of the traits and checks. What is added later gets a higher ``since``.
SUITE = 1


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
    change: changes.Change | None = None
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
    "fourier": Trait(
        "Fourier features of real data", _SOURCE, changes.fourier, "source", columns=True
    ),
    "clusters": Trait("clustered rows", _SOURCE, changes.clusters, "source"),
    "steps": Trait("piecewise constant data", _SOURCE, changes.steps, "source"),
    "trend": Trait("a trend along the rows", _SOURCE, changes.trend, "source"),
    "correlated": Trait("correlated columns", _SOURCE, changes.correlated, "source", columns=True),
    "near-low-rank": Trait(
        "a nearly low rank", _SOURCE, changes.near_low_rank, f"source {_HARD}", None, True
    ),
    "rank-deficient": Trait(
        "a deficient rank", _SOURCE, changes.low_rank, "source rank", columns=True
    ),
    "nearly-parallel": Trait(
        "nearly parallel rows",
        _SOURCE,
        changes.nearly_parallel,
        f"source {_HARD}",
        (-2.2, -3.0),
        True,
    ),
    "masked": Trait("a masked sample", _SOURCE, changes.masked, "source", (-0.85, -0.7), True),
    "orthogonal": Trait(
        "orthogonal rows", _SOURCE, changes.orthogonal, "source", (-0.3, -1.0), True
    ),
    "ties": Trait("ties", _SOURCE, changes.ties, "source"),
    "one-hot": Trait("one-hot rows", _SOURCE, changes.one_hot, "source", columns=True),
    "centred": Trait("centred data", _SOURCE, lambda rng, m: m - m.mean(axis=0), "sign"),
    "zero-sums": Trait(
        "rows that sum to 0", _EDIT, lambda rng, m: m - np.roll(m, 1, axis=1), "sign", None, True
    ),
    "nonnegative": Trait("no negative entry", _EDIT, lambda rng, m: abs(m), "sign"),
    "nonpositive": Trait("no positive entry", _EDIT, lambda rng, m: -abs(m), "sign"),
    "offset": Trait("a large offset", _EDIT, changes.offset, f"sign {_HARD}"),
    "huge-offset": Trait("an offset beyond 1e5", _EDIT, changes.huge_offset, f"sign {_HARD}"),
    "zero-entries": Trait("zero entries", _EDIT, changes.thinned(0.5, 0.5), "density"),
    "sparse": Trait("mostly zeros", _EDIT, changes.thinned(0.01, 0.3), "density"),
    "banded": Trait("a banded matrix", _EDIT, changes.banded, "density", columns=True),
    "triangular": Trait("a triangular matrix", _EDIT, changes.triangular, "density", columns=True),
    "heavy-ends": Trait("large entries at an end", _EDIT, changes.heavy_ends),
    "outliers": Trait("outliers", _EDIT, changes.outliers, _HARD),
    "symmetric": Trait("a symmetric matrix", _EDIT, changes.symmetric, columns=True),
    "constant-feature": Trait("a constant column", _EDIT, changes.constant_column),
    "duplicates": Trait("repeated rows", _EDIT, changes.copies, "rows"),
    "near-duplicates": Trait("nearly equal rows", _EDIT, changes.near_copies(40), f"rows {_HARD}"),
    "antipodal": Trait("opposite rows", _EDIT, changes.antipodes, "rows"),
    "duplicate-columns": Trait(
        "repeated columns", _EDIT, changes.on_columns(changes.copies), "columns", None, True
    ),
    "near-duplicate-columns": Trait(
        "nearly equal columns",
        _EDIT,
        changes.on_columns(changes.near_copies(20)),
        f"columns {_HARD}",
        None,
        True,
    ),
    "antipodal-columns": Trait(
        "opposite columns", _EDIT, changes.on_columns(changes.antipodes), "columns", None, True
    ),
    "zero-samples": Trait("a row of zeros", _EDIT, changes.zero_rows),
    "zero-columns": Trait(
        "a column of zeros", _EDIT, changes.on_columns(changes.zero_rows), columns=True
    ),
    "sorted": Trait("sorted rows", _EDIT, changes.in_order),
    "equal-lengths": Trait(
        "rows of length 1", _EDIT, changes.unit_lengths, f"rank {_NARROW}", (0.0, -1.0)
    ),
    "unit-columns": Trait(
        "columns of length 1", _EDIT, changes.on_columns(changes.unit_lengths), f"rank {_NARROW}"
    ),
    "scaled-samples": Trait(
        "rows of very different sizes", _EDIT, changes.scaled_samples, _HARD, (-4.5, -2.0)
    ),
    "scaled-columns": Trait(
        "columns in very different units", _EDIT, changes.scaled_columns, _HARD
    ),
    "tiny-scale": Trait("entries near 1e-5", _SCALE, changes.times(-20, -13), "scale"),
    "huge-scale": Trait("entries near 1e5", _SCALE, changes.times(13, 20), "scale"),
    "extreme-scale": Trait(
        "entries beyond 1e±9", _SCALE, changes.times(30, 40, (-1, -1, 1)), "scale"
    ),
    "other-scale": Trait("entries far from 1", _SCALE, changes.times(3, 12, (-1, 1)), "scale"),
    "small-lambda": Trait("a small weight", _WEIGHT, None, f"weight {_HARD}", (-5.0, -3.0)),
    "near-lambda-max": Trait("a weight near its largest", _WEIGHT, None, "weight", (0.0, -0.2)),
    "above-lambda-max": Trait("a weight above its largest", _WEIGHT, None, "weight", (0.0, 0.5)),
    "negligible-weight": Trait("one weight far below the others", _WEIGHT, None, _HARD),
    "tied-weight": Trait("a weight equal to a sum or norm of the data", _WEIGHT, None, "weight"),
    "suppressor": Trait(
        "a column that matters only beside another",
        _SPECIAL,
        groups=f"rank columns {_NARROW}",
        decades=(-0.2, -0.6),
        columns=True,
    ),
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
