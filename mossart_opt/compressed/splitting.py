"""ADMM for min ‖X‖_* + g(X), which serves affine measurements and robust PCA alike.

It runs in Douglas–Rachford form, on Z = X + Y/ρ. An iteration is

    X = Z with its singular values thresholded at 1/ρ,  so that Y = ρ(Z − X)
    X′ = prox of g/ρ at 2X − Z
    Z ← Z + α (X′ − X)

Anderson's method extrapolates the last line, and ρ is balanced now and then.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from mossart_opt.compressed.spectral import Shrinkage
from mossart_opt.core import Method, Run, Saved, Step
from mossart_opt.core.method import Dual, Primal, Result
from mossart_opt.core.splitting import Anderson, balance
from mossart_opt.problem import Floats

_MEMORY, _RELAXATION = 4, 1.5
#: How many arrays of the matrix's size a solve holds at once.
ARRAYS_HELD = 2 * _MEMORY + 14


@dataclass(eq=False)
class State(Saved):
    """Z, no taller than wide, and what the last iteration made of it."""

    z: Floats
    #: 1/ρ.
    threshold: float
    anderson: Anderson
    shrink: Shrinkage = field(default_factory=Shrinkage)
    #: X; then X′ − (2X − Z), which tends to Y/ρ; then X′ − X and its norm.
    low_rank: Floats = field(init=False)
    prox_move: Floats = field(init=False)
    move: Floats = field(init=False)
    residual: float = math.inf
    #: X and Y when ρ was last balanced, and when that is next due. The first moves say little.
    balanced_at: tuple[Floats, Floats] | None = None
    balance_due: int = 10
    #: Above 1 if the dual point accounts for most of the gap, which a smaller ρ cures.
    dual_lag: float = 1.0
    checks: int = 0

    @classmethod
    def at(cls, z: Floats, threshold: float) -> "State":
        """Return the state before the first iteration."""
        return cls(z, threshold, Anderson(z.size, _MEMORY))


class NuclearSplitting(Method[State, Primal, Dual, Result]):
    """The iteration. A subclass supplies g, and the points that go with it."""

    check_cost, time_constant = 10, 0

    @abstractmethod
    def prox_move(self, point: Floats, step: float) -> Floats:
        """Return prox(point) − point for ``step``·g, as a new array."""

    def step(self, state: State, run: Run[State, Primal, Dual]) -> Step:
        # The last move is made only now, as a check in between may have had a say in ρ.
        if run.iterations and not self._rebalanced(state, run.iterations):
            state.z = state.anderson.advance(state.z, _RELAXATION * state.move, state.residual)
        state.low_rank = state.shrink(state.z, state.threshold)
        excess = state.z - state.low_rank
        state.prox_move = self.prox_move(state.low_rank - excess, state.threshold)
        state.move = state.prox_move - excess
        state.residual = float(np.linalg.norm(state.move))
        return Step(residual=state.residual)

    def _rebalanced(self, state: State, count: int) -> bool:
        """Change ρ, keeping X and Y, if that is due and ρ is clearly off. Return whether it was."""
        if count < state.balance_due:
            return False
        x, rho = state.low_rank, 1 / state.threshold
        y = (state.z - x) / state.threshold
        before, state.balanced_at = state.balanced_at, (x, y)
        state.balance_due = count + max(5, count // 10)
        if before is None:
            return False
        x_move, y_move = np.linalg.norm(x - before[0]), np.linalg.norm(y - before[1])
        balanced = balance(rho, state.dual_lag * float(x_move), float(y_move))
        if 1 / 1.5 < balanced / rho < 1.5:
            return False
        state.z, state.threshold = x + y / balanced, 1 / balanced
        state.anderson.restart()
        return True
