"""Measurements over several seeds: their means, error bars and comparisons."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy import stats

from mossart_opt.report import Cell, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Estimate:
    """One quantity, measured once a seed. Arithmetic pairs the values seed by seed."""

    values: Sequence[float]

    @property
    def mean(self) -> float:
        """The mean over the seeds."""
        return float(np.mean(self.values))

    @property
    def error(self) -> float:
        """The standard error of the mean: NaN for one seed."""
        if len(self.values) < 2:
            return math.nan
        return float(np.std(self.values, ddof=1) / math.sqrt(len(self.values)))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate([a - b for a, b in zip(self.values, other.values, strict=True)])

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        bar = "" if math.isnan(self.error) else f" ± {self.error:{spec.lstrip('+')}}"
        return f"{self.mean:{spec}}{bar}"


def compare(
    first: Estimate, second: Estimate | float = 0.0, *, among: int = 1
) -> Literal["above", "below", "level"]:
    """Say where ``first`` lies, by a two-sided t-test at 5%, paired by seed.

    "level" means that these seeds cannot tell the two apart, as with one seed or a NaN. If this is
    one of ``among`` chances to find a difference, the 5% is divided among them (Bonferroni).
    """
    n = len(first.values)
    difference = first - (second if isinstance(second, Estimate) else Estimate([second] * n))
    magnitude, rounding = abs(difference.mean), 1e-12 * max(map(abs, first.values))
    if n < 2 or not magnitude > rounding:
        return "level"
    # Counts can differ by the same amount in every seed. Then t is undefined: use the sign test.
    varies = difference.error > rounding
    tail = stats.t.sf(magnitude / difference.error, n - 1) if varies else 0.5**n
    if 2 * tail * among >= 0.05:
        return "level"
    return "above" if difference.mean > 0 else "below"


@dataclass
class Grid:
    """A table of estimates, filled one seed at a time. Rows and columns keep their first order.

    Attributes
    ----------
    caption : str
        What a cell measures.
    corner : str
        What a row is: the first column's header.
    paper : mapping of (row, column) to float
        The paper's numbers, which are shown beside ours.
    spec : str
        The numbers' format.
    """

    caption: str
    corner: str = ""
    paper: Mapping[tuple[str, str], float] = field(default_factory=dict)
    spec: str = ".3f"
    cells: dict[tuple[str, str], Estimate] = field(default_factory=dict)

    def add(self, row: str, column: str, value: float) -> None:
        """Record one seed's measurement."""
        earlier = self.cells.get((row, column), Estimate([]))
        self.cells[row, column] = Estimate([*earlier.values, float(value)])

    def __getitem__(self, key: tuple[str, str]) -> Estimate:
        return self.cells[key]

    @property
    def rows(self) -> list[str]:
        """The rows' names."""
        return list(dict.fromkeys(row for row, _ in self.cells))

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(dict.fromkeys(column for _, column in self.cells))

    def lines(self) -> Iterator[list[str | Cell]]:
        """Yield each row as "mean ± error", and under it the paper's numbers if it has any."""
        for row in self.rows:
            keys = [(row, column) for column in self.columns]
            ours = (format(self[key], self.spec) if key in self.cells else "–" for key in keys)
            yield [row, *(Cell(text, numeric=True) for text in ours)]
            if any(key in self.paper for key in keys):
                yield ["↳ published", *(number(self.paper.get(key), self.spec) for key in keys)]

    def records(self) -> list[dict[str, Any]]:
        """Return the cells as plain data."""
        return [
            {"row": row, "column": column, "mean": estimate.mean, "error": estimate.error}
            | {"values": estimate.values, "paper": self.paper.get((row, column))}
            for (row, column), estimate in self.cells.items()
        ]

    def draw_bars(self, axes: "Axes") -> None:
        """Draw a group of bars a column and a colour a row, with the paper's numbers as dots."""
        rows, columns = self.rows, self.columns
        width = 0.84 / len(rows)
        for i, row in enumerate(rows):
            positions = np.arange(len(columns)) + (i - (len(rows) - 1) / 2) * width
            estimates = [self.cells.get((row, column), Estimate([math.nan])) for column in columns]
            means, errors = [e.mean for e in estimates], [e.error for e in estimates]
            style = {"elinewidth": 0.8, "ecolor": "#334155"}
            color = f"C{i}" if i < 8 else "#cbd5e1"
            axes.bar(positions, means, width, yerr=errors, label=row, color=color, error_kw=style)
            published = [self.paper.get((row, column), math.nan) for column in columns]
            axes.plot(
                positions, published, "D", markersize=3.5, color="black", markeredgecolor="white"
            )
        if any(key in self.paper for key in self.cells):
            axes.plot([], [], "D", markersize=3.5, color="black", label="Published")
        axes.set_xticks(range(len(columns)), columns)
        axes.grid(axis="x", visible=False)
