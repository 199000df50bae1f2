"""Algorithm 1 line by line, with its slips as options, in floats or in fractions.

It is here to be examined. The product's own ADMM is ``solve(..., method="dense")``.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

import numpy as np

from mossart_opt.problem import Formulation, relative_gap
from mossart_opt.proofs_numeric.evidence import Undecided
from mossart_opt.proofs_numeric.rationals import inverse
from mossart_opt.reference import lower_bound_of, objective_of

#: ε_abs and ε_rel in the paper's experiments.
EPSILON = 1e-5
MAX_ITERATIONS = 20_000


@dataclass(frozen=True, eq=False)
class Iterate:
    """The paper's variables: Θ, B and U₁ are (n, n), and Q and U₂ are (r, n)."""

    theta: Any
    B: Any
    Q: Any
    U1: Any
    U2: Any


class Algorithm:
    """Steps 4 to 8 for Φ of shape (r, n). With fractions, which need ℓ1,1, they are exact."""

    def __init__(
        self, phi: Any, lam: Any, penalty: str = "l11", *, rho: Any = 1, printed_step6: bool = False
    ) -> None:
        self.phi, self.lam, self.penalty = phi, lam, penalty
        self.printed_step6 = printed_step6
        exact = phi.dtype == object
        self.rho = Fraction(rho) if exact else rho  # an integer over an integer would be a float
        system = np.eye(phi.shape[1], dtype=int) + phi.T @ phi
        self.inverse = inverse(system) if exact else np.linalg.inv(system)

    def step(self, old: Iterate) -> Iterate:
        """Return the next iterate."""
        phi, threshold = self.phi, self.lam / self.rho
        residual, rows = phi - phi @ old.theta - old.U2, old.theta - old.U1
        Q = residual - np.clip(self.rho * residual, -1, 1) / self.rho
        if self.penalty == "l11":
            B = rows - np.clip(rows, -threshold, threshold)
        else:
            B = rows * (1 - threshold / np.linalg.norm(rows, axis=1, keepdims=True).clip(threshold))
        if self.printed_step6:
            theta = self.inverse @ (B + phi.T @ (phi - Q - old.U2 + old.U1))
        else:
            theta = self.inverse @ (B + old.U1 + phi.T @ (phi - Q - old.U2))
        return Iterate(theta, B, Q, old.U1 + B - theta, old.U2 + Q - phi + phi @ theta)

    def __iter__(self) -> Iterator[Iterate]:
        square, wide = 0 * self.inverse, 0 * self.phi
        current = Iterate(square, square, wide, square, wide)
        while True:
            yield current
            current = self.step(current)

    def until_printed_stop(self) -> tuple[int, Iterate]:
        """Iterate until the test of steps 9 to 13 passes, typos included."""
        phi, floor = self.phi, self.phi.shape[1] * EPSILON
        for count, (old, new) in enumerate(islice(pairwise(self), MAX_ITERATIONS), 1):
            residual, move = phi - phi @ new.theta, self.rho * (new.theta - old.theta)
            primal = floor + EPSILON * max(_norm(new.Q), _norm(residual))
            if (
                max(_norm(new.Q - residual), _norm(new.B - new.theta)) <= primal
                and _norm(phi @ move) <= floor + self.rho * EPSILON * _norm(new.U1)
                and _norm(move) <= floor + self.rho * EPSILON * _norm(new.U2)
            ):
                return count, new
        raise Undecided(f"Algorithm 1 did not stop in {MAX_ITERATIONS:,} iterations.")

    def until_certified(self, tol: float, limit: int = 10 * MAX_ITERATIONS) -> Iterate:
        """Iterate until `gap` is at most ``tol``, or ``limit`` times."""
        for current in islice(self, 0, limit, 100):
            if self.gap(current) <= tol:
                break
        return current

    def objective(self, theta: Any) -> float:
        """Return the objective of Eq. 3, as the judge evaluates it."""
        features, form = self.phi.T.astype(float), Formulation("l1", self.penalty)
        return objective_of(features, theta.astype(float), float(self.lam), form)

    def gap(self, current: Iterate) -> float:
        """Return the relative duality gap between B and the dual point −ρU₂, scaled to fit."""
        features, dual = self.phi.T.astype(float), (-self.rho * current.U2).T.astype(float)
        bound = lower_bound_of(features, dual, float(self.lam), Formulation("l1", self.penalty))
        return relative_gap(self.objective(current.B), bound)


def _norm(matrix: Any) -> float:
    return float(np.linalg.norm(np.asarray(matrix, dtype=float)))
