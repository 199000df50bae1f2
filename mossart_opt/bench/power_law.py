"""The exponent of a power law, with a confidence interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from mossart_opt.problem import Floats
from mossart_opt.reference.verdict import Verdict

CONFIDENCE = 0.99
#: Timings are noisy if the slowest repeat at a typical size is this many times the fastest.
NOISE = 1.5


@dataclass(frozen=True, eq=False)
class PowerLaw:
    """The least-squares slope of log cost against log size, within [low, high].

    Attributes
    ----------
    sizes, costs : (m,) arrays
    spread : float
        The median, over the sizes, of the largest repeat divided by the smallest.
    """

    sizes: Floats
    costs: Floats
    slope: float
    low: float
    high: float
    spread: float

    @classmethod
    def fit(cls, sizes: ArrayLike, repeats: ArrayLike) -> Self:
        """Fit the smallest of each size's repeats: (m,) sizes, and (m,) or (m, repeats) costs."""
        n = np.asarray(sizes, dtype=np.float64)
        table = np.asarray(repeats, dtype=np.float64).reshape(len(n), -1)
        costs = table.min(axis=1)
        line = stats.linregress(np.log(n), np.log(costs))
        slope, half = float(line.slope), half_width(float(line.stderr), len(n) - 2)
        spread = float(np.median(table.max(axis=1) / costs))
        return cls(n, costs, slope, slope - half, slope + half, spread)

    @property
    def noisy(self) -> bool:
        """Whether the repeats differ too much to decide anything."""
        return self.spread > NOISE

    def within(self, limit: float) -> Verdict:
        """Hold the exponent to a limit. Noise, or an interval across it, decides nothing."""
        return Verdict.INCONCLUSIVE if self.noisy else interval_within(self.low, self.high, limit)


def half_width(standard_error: float, freedom: int) -> float:
    """Return half of the width of Student's interval."""
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * standard_error)


def interval_within(low: float, high: float, limit: float) -> Verdict:
    """Pass an interval below a limit, and fail one that is wholly above it."""
    return Verdict.PASS if high <= limit else Verdict.FAIL if low > limit else Verdict.INCONCLUSIVE
