"""The selectors that Section 4 of Sedghi, Georgopoulos and Atia (2022) compares."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mossart_opt.features import KERNELS, FourierFeatures
from mossart_opt.proofs_numeric.experiments.estimate import Grid, compare
from mossart_opt.proofs_numeric.experiments.experiment import Finding
from mossart_opt.report import count
from mossart_opt.selection import MoSSaRT, baselines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SOURCE = "Sedghi, Georgopoulos and Atia (2022)"
PAPER, DEFAULT, RANDOM = "MoSSaRT, paper's recipe", "MoSSaRT, our default", "Random"
EVERYTHING = "No selection"
_BASELINES = {
    "DS3": baselines.DS3,
    "k-medoids": baselines.KMedoids,
    "Manifold k-means": baselines.ManifoldKMeans,
    "SMRS": baselines.SMRS,
    "Spectral": baselines.SpectralSampling,
    RANDOM: baselines.RandomSelector,
}
METHODS = (PAPER, DEFAULT, *_BASELINES)
#: The paper's five baselines.
RIVALS = tuple(name for name in _BASELINES if name != RANDOM)
#: The paper's kernels, each with σ² as a multiple of the data's variance.
KERNEL_SETTINGS = tuple((kernel, spread) for kernel in KERNELS for spread in (1.0, 0.1, 10.0))

CHOICES = (
    "The paper's recipe: 100 random Fourier features, the ℓ1 loss and the ℓ1,2 penalty. λ falls "
    "until 2k rows are in use, and Eq. 4 prunes them to k; if the path ends with fewer than k, "
    "far rows fill up. The paper takes σ from 0.1, 1 and 10 times the data's variance, which "
    "would depend on the data's unit. Here σ² is that multiple of half the squared median "
    "distance, which is about the total variance. Where no classifier can choose on validation, "
    "the kernel is Gaussian and the multiple is 1. Our default is MoSSaRT(k), with nothing chosen "
    "on validation.",
    "The baselines are our own versions, not their authors' code, and all use Euclidean "
    "distances. DS3 has the ℓ1,∞ penalty, at the λ that opens k rows. k-medoids swaps from a "
    "random start until no swap helps. Manifold k-means walks on up to 10 nearest neighbours. "
    "SMRS, the paper's SRS, keeps the k largest rows on at most 100 principal components. "
    "Spectral sampling has the threshold that k rows pass, and does not move them afterwards.",
)


def selector(method: str, k: int, seed: int, kernel: str = "gaussian", spread: float = 1.0) -> Any:
    """Return an unfitted selector. The kernel and its spread are for the paper's recipe."""
    if method == DEFAULT:
        return MoSSaRT(k, random_state=seed)
    if method != PAPER:
        return _BASELINES[method](k, random_state=seed)
    features = FourierFeatures(kernel=kernel, bandwidth=math.sqrt(spread / 2), random_state=seed)
    return MoSSaRT(
        k, recipe="paper", features=features, robust=False, scale="none", random_state=seed
    )


def beats_all(
    claim: str,
    grid: Grid,
    method: str,
    rivals: Sequence[str],
    *,
    higher: bool = True,
    columns: Sequence[str] = (),
) -> Finding:
    """Judge whether a method beats every rival in these columns of a grid: by default, in all.

    That holds if it wins each paired comparison, and does not if it loses one. As one loss is
    enough, losses are corrected for the number of comparisons.
    """
    columns = columns or grid.columns
    differences = {(r, c): grid[method, c] - grid[r, c] for c in columns for r in rivals}
    n = len(differences)
    better, worse = ("above", "below") if higher else ("below", "above")
    wins = sum(compare(difference) == better for difference in differences.values())
    lost = [key for key in differences if compare(differences[key], among=n) == worse]
    evidence = (
        f"Of {count(n, 'comparison')} it wins {wins}, loses {len(lost)} and is level in "
        f"{n - wins - len(lost)}."
    )
    if lost:
        rival, column = max(lost, key=lambda key: abs(differences[key].mean))
        evidence += (
            f" Its worst loss is to {rival} on {column}: {grid[method, column].mean:{grid.spec}} "
            f"against {grid[rival, column].mean:{grid.spec}}."
        )
    holds = False if lost else True if wins == n else None
    return Finding(f"{method}: {claim}", holds, evidence)


def draw_with_legend(grid: Grid, label: str, figure: "Figure") -> None:
    """Draw a grid's bars, with the methods' colours explained below."""
    axes = figure.subplots()
    grid.draw_bars(axes)
    axes.set_ylabel(label)
    figure.legend(loc="outside lower center", ncols=5)
