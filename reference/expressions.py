"""What the CVXPY expression of a loss or a penalty implies: values, proximal points, dual norms."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression

from mossart_opt.problem import Floats, Formulation, InputError
from mossart_opt.reference.mossart import loss_expression, penalty_expression
from mossart_opt.reference.proof.approximation import approximate
from mossart_opt.reference.proof.program import conic_form
from mossart_opt.reference.proof.scaling import Units

Role: TypeAlias = Literal["loss", "penalty"]

#: What evaluating an expression may lose, as a share of the terms that it adds up.
_ROUNDING = 1e-13
#: At this share of the step that takes rows to about 0, some entries reach a kink and some do not.
_TELLING_SHARE = 0.4


class NoAnswerError(Exception):
    """The expression does not say what a map should return, for the reason given."""


@dataclass(frozen=True, eq=False)
class PieceExpression:
    """The expression of a formulation's loss or penalty, on rows with one weight an entry.

    The weights of a loss are ones.
    """

    role: Role
    formulation: Formulation
    weights: Floats

    @property
    def is_constraint(self) -> bool:
        """Whether it is the exact loss, which holds its argument at 0."""
        return self.role == "loss" and self.formulation.loss == "exact"

    def of(self, rows: cp.Expression) -> cp.Expression:
        """Return the expression of each row: (m, k) to (m,)."""
        if self.role == "loss":
            return loss_expression(self.formulation, rows)
        return penalty_expression(self.formulation, rows, self.weights.copy())

    def at(self, rows: Floats) -> Floats:
        """Return the value of each row: (m, k) to (m,)."""
        with np.errstate(all="ignore"):
            return np.asarray(self.of(cp.Constant(rows)).value, dtype=np.float64)

    def rounding(self, rows: Floats) -> float:
        """Return what `at` may lose on a row, as an expression like √(1 + x²) − 1 does near 0."""
        terms = (abs(term.value).max() for term in _summands(self.of(cp.Constant(rows))))
        return float(_ROUNDING * rows.shape[1] * max(terms, default=0.0))

    def check_role(self, rows: Floats) -> None:
        """Refuse an expression that these rows show not to be a loss, or a norm."""
        self.of(cp.Variable(rows.shape))  # a constant would pass for convex
        at_zero, values, halved = (self.at(share * rows) for share in (0, 1, 0.5))
        misses = np.concatenate([abs(at_zero), -values])
        rule = "its minimum of 0 at 0"
        if self.role == "penalty":
            misses, rule = (
                np.append(misses, abs(2 * halved - values)),
                "half its value at half a row",
            )
        if (worst := misses.max()) > 1e-9 * size_of(values) and worst > self.rounding(rows):
            name = getattr(self.formulation, self.role).name
            raise InputError(
                f"{name}.expression is no {'loss' if self.role == 'loss' else 'norm'}: it must "
                f"have {rule}, and misses that by {worst:.3g}. Restate it."
            )

    def telling_step(self, rows: Floats) -> float:
        """Return a step at which the proximal map moves the rows part of the way to 0."""
        slope = self.at(rows).sum() / ((abs(rows) @ self.weights).sum() or 1.0)
        return _TELLING_SHARE * size_of(rows) / float(slope if 1e-300 < slope < np.inf else 1.0)

    def prox(self, centre: Floats, step: float) -> Floats:
        """Return argmin step · expression(x) + ½‖x − centre‖², in the metric of the weights."""
        if self.is_constraint:
            return np.zeros_like(centre)
        unit = size_of(centre)
        # A norm has no scale of its own, so all multiples of one instance share a solve.
        inner, cost = (unit, step / unit / unit) if self.role == "loss" else (1.0, step / unit)

        def problem(x: cp.Variable) -> cp.Problem:
            distance = cp.sum(cp.square(x - centre / unit) @ self.weights) / 2
            return cp.Problem(cp.Minimize(cost * cp.sum(self.of(inner * x)) + distance))

        return unit * self._minimiser(problem, inner * (centre / unit), cost)

    def no_worse(self, point: Floats, rival: Floats, centre: Floats, step: float) -> bool:
        """Return whether a point is as good as a rival for `prox`, which then refutes nothing."""
        if self.is_constraint:
            return False
        ours, theirs = (
            (step * self.at(x) + (x - centre) ** 2 @ self.weights / 2).sum() for x in (point, rival)
        )
        noise = 100 * _ROUNDING * ours + step * len(point) * self.rounding(point)
        return bool(np.isfinite(ours) and not theirs < ours - noise)

    def dual_norm(self, rows: Floats) -> Floats:
        """Return the largest Σ_t weights_t · row_t · x_t over x of norm 1: (m, k) to (m,)."""
        gains = rows / size_of(rows) * self.weights

        def problem(x: cp.Variable) -> cp.Problem:
            return cp.Problem(cp.Maximize(cp.sum(cp.multiply(gains, x))), [self.of(x) <= 1])

        return self.gain(rows, self._minimiser(problem, rows / size_of(rows), 0.0))

    def gain(self, rows: Floats, points: Floats) -> Floats:
        """Return the lower bound on each row's dual norm that any point gives."""
        norms = self.at(points)
        return np.asarray((rows * points) @ self.weights / np.where(norms > 0, norms, np.inf))

    def _minimiser(
        self, problem: Callable[[cp.Variable], cp.Problem], rows: Floats, cost: float
    ) -> Floats:
        # A piece can change, so it is known by what its expression gives, and not by its identity.
        values = self.at(np.vstack([rows, rows / 3, -rows]))
        parts = (rows, self.weights, values, np.array(cost))
        digest = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
        if (point := _solve(_Request(digest, self.role, rows.shape, problem))) is None:
            raise NoAnswerError("The reference solver gave up.")
        return point


def size_of(values: Floats) -> float:
    """Return the largest absolute entry, or 1 if all are 0."""
    return float(abs(values).max()) or 1.0


@dataclass(frozen=True)
class _Request:
    """A problem to solve, which the cache knows by its digest."""

    digest: bytes
    role: Role
    shape: tuple[int, ...]
    problem: Callable[[cp.Variable], cp.Problem] = field(compare=False)


@lru_cache(maxsize=128)
def _solve(request: _Request) -> Floats | None:
    """Return the solver's point, which is not trusted: it counts only where it does better."""
    x = cp.Variable(request.shape)
    program = conic_form(request.problem(x))
    # The problems of a norm come in units of 1.
    scalings = (Units.of_data, Units.of_ones)[:: 1 if request.role == "loss" else -1]
    for units_of in scalings:
        with np.errstate(all="ignore"):
            found = approximate(program, units_of(program))
        if found is not None and found.claim == "solution":
            return np.reshape(program.unpack(found.x, found.y).primal_vars[x.id], request.shape)
    return None


def _summands(expression: cp.Expression) -> Iterator[cp.Expression]:
    """Yield every term of every sum in an expression."""
    for argument in expression.args:
        if isinstance(expression, AddExpression):
            yield argument
        yield from _summands(argument)
