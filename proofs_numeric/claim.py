"""A claim of one of the papers, and the settings under which it is checked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mossart_opt.proofs_numeric.evidence import Evidence

MOSSART = "Sedghi, Georgopoulos and Atia (2022)"
COMPRESSED_SVM = "Abbasnejad et al. (2017)"


@dataclass(frozen=True)
class Run:
    """What a check may depend on.

    Attributes
    ----------
    rng : Generator
        Seeded by the run's seed and the claim's id, so that no claim depends on another.
    trials : int or None
        The number of instances that the user asked for.
    quick : bool
        Whether to draw a tenth of the usual number.
    clock : bool
        Whether the verdict may depend on timings.
    """

    rng: np.random.Generator
    trials: int | None = None
    quick: bool = False
    clock: bool = False

    def count(self, usual: int, least: int = 1) -> int:
        """Return how many instances to draw; a statistical check needs ``least`` to have power."""
        return max(least, self.trials or (usual // 10 if self.quick else usual))


@dataclass(frozen=True)
class Claim:
    """A statement from a paper, with the function that gathers evidence on it.

    Attributes
    ----------
    source : str
        Where in ``paper`` it stands.
    repair : str
        What is true in its place, or its sharp form.
    released_code : str or None
        What the authors' own code does at this point.
    """

    id: str
    paper: str
    source: str
    statement: str
    hypotheses: str
    repair: str
    check: Callable[[Run], Evidence]
    released_code: str | None = None

    def to_dict(self) -> dict[str, str | None]:
        """Return the claim's texts."""
        return {name: text for name, text in vars(self).items() if name != "check"}
