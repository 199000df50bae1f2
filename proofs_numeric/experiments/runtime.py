"""Table 2: the time that each method takes to pick 13 rows."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from mossart_opt.problem import Floats, InputError
from mossart_opt.proofs_numeric.experiments import methods
from mossart_opt.proofs_numeric.experiments.datasets import bundled_digits
from mossart_opt.proofs_numeric.experiments.estimate import Estimate, Grid, compare
from mossart_opt.proofs_numeric.experiments.experiment import Experiment, Finding, Run
from mossart_opt.proofs_numeric.experiments.methods import DEFAULT, METHODS, PAPER, RIVALS
from mossart_opt.report import count
from mossart_opt.report.document import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICKS = 13
#: The seconds after which a fit is stopped.
LIMIT = 15.0
_TABLE_2 = {
    "n = 1,000": {PAPER: 17.14, "SMRS": 39.93, "k-medoids": 25.46, "DS3": 887.72}
    | {"Spectral": 10.69, "Manifold k-means": 24.32},
    "n = 5,000": {PAPER: 157.08, "SMRS": 1612.35, "k-medoids": 776.64}
    | {"Spectral": 154.17, "Manifold k-means": 1685.72},
}
_NEAR_LINEAR = 1.5
_CHOICES = (
    "Multi-PIE is licensed, so MNIST stands in, with 784 pixels against 16,384. The paper's times "
    "are of other code on another machine: compare the order and the growth, not the seconds.",
    f"A time is that of one whole fit, with the search for λ, after a small fit to warm up. A fit "
    f"is stopped after {LIMIT:g} s, and that is taken as its time. Growth counts "
    f"as near-linear below an exponent of {_NEAR_LINEAR}; the paper's times give 1.38.",
)


class Stopwatch:
    """Times fits in a child process, which it can stop."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._pool: ProcessPoolExecutor | None = None

    def seconds(self, method: str, samples: Floats, seed: int) -> float | None:
        """Return the time of one fit, or ``None`` if it passes the limit."""
        self._pool = self._pool or ProcessPoolExecutor(1)
        self._pool.submit(_time_fit, method, samples[: 3 * PICKS], seed).result()
        try:
            return float(self._pool.submit(_time_fit, method, samples, seed).result(self.limit))
        except TimeoutError:
            self.close()
            return None

    def close(self) -> None:
        """End the child process."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _time_fit(method: str, samples: Floats, seed: int) -> float:
    selector, started = methods.selector(method, PICKS, seed), time.perf_counter()
    selector.fit(samples)
    return time.perf_counter() - started


def findings(grid: Grid, sizes: Sequence[int]) -> Iterator[Finding]:
    """Judge the paper's two findings. A fit that was stopped has the time `LIMIT`."""
    small, large = (f"n = {n:,}" for n in sizes)
    rivals = [name for name in RIVALS if name != "Spectral"]
    for method in (PAPER, DEFAULT):
        claim = "faster than each baseline but spectral sampling."
        yield methods.beats_all(claim, grid, method, rivals, higher=False)
        claim = f"{method}: its time grows near-linearly with n."
        if max(*grid[method, small].values, *grid[method, large].values) >= LIMIT:
            yield Finding(claim, None, "It was stopped at the limit.")
            continue
        ratios = np.divide(grid[method, large].values, grid[method, small].values)
        exponent = Estimate((np.log(ratios) / math.log(sizes[1] / sizes[0])).tolist())
        holds = {"below": True, "above": False, "level": None}[compare(exponent, _NEAR_LINEAR)]
        yield Finding(claim, holds, f"It grows as n to the power {exponent:.2f}.")


def _draw(grid: Grid, figure: "Figure") -> None:
    methods.draw_with_legend(grid, "Seconds", figure)
    figure.axes[0].set_yscale("log")


def conduct(run: Run) -> None:
    """Time every method on subsets of two sizes."""
    data, sizes = (bundled_digits(), (60, 300)) if run.quick else (run.load("mnist"), (1000, 5000))
    if len(data) < sizes[1]:
        raise InputError(f"mnist has {len(data):,} rows. This experiment needs {sizes[1]:,}.")
    paper = {(m, size): value for size, row in _TABLE_2.items() for m, value in row.items()}
    grid = Grid(f"Seconds to pick {PICKS} rows", "Method", paper, ".3f")
    with closing(Stopwatch(LIMIT)) as stopwatch:
        for n, method in product(sizes, METHODS):
            column = f"n = {n:,}"
            for seed in run.seeds:
                run.step(f"{column}, seed {seed}: {method}")
                samples = data.draw(n, np.random.default_rng(seed)).samples
                seconds = stopwatch.seconds(method, samples, seed)
                grid.add(method, column, LIMIT if seconds is None else seconds)
            if stopped := grid[method, column].values.count(LIMIT):
                run.omissions.append(
                    f"{method} was stopped after {LIMIT:g} s at {column}, in "
                    f"{count(stopped, 'seed')}. Its mean time there is a lower bound."
                )
    run.grids.append(grid)
    run.findings += findings(grid, sizes)
    run.figures.append(Plot(partial(_draw, grid), f"{grid.caption}.", (9, 3.8)))
    run.choices += [*_CHOICES, *methods.CHOICES]


EXPERIMENT = Experiment(
    "runtime",
    f"{methods.SOURCE}, Table 2",
    "The time to pick 13 rows",
    conduct,
    ("mnist",),
    seeds=3,
)
