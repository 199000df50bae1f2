"""`bound_optimum`: solve in ever better units, and keep the best that can be proved."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from mossart_opt.problem import InputError, check_positive
from mossart_opt.reference.proof import certificates
from mossart_opt.reference.proof.approximation import Approximation, approximations
from mossart_opt.reference.proof.certificates import REACH, Bound, Finder
from mossart_opt.reference.proof.fidelity import Restated, contradicts
from mossart_opt.reference.proof.program import ConicProgram, check_problem, conic_form
from mossart_opt.reference.proof.scaling import Units

#: Bounds on either side of 0 are measured against this share of the terms that cancel in them.
_CANCELLED = 1e-6
#: Where those terms vanish too, against this share of the size that the data suggest.
_VANISHED = 1e-16
#: The shares of the objective that are given up for a step into the cones, tried in turn.
_STEPS_INSIDE = (1e-8, 0.0, 1e-6)
#: The most by which a float64 point may miss an equation: as a share of its terms there, and of the
#: terms that the data suggest.
_ROUNDING, _FAR_OFF = 1e-13, 1e-6


@dataclass(frozen=True, eq=False)
class Proof:
    """What is proved about a problem's optimum: it lies between ``lower`` and ``upper``.

    Attributes
    ----------
    status : {"optimal", "infeasible", "unbounded", "unknown"}
        "optimal" means that ``gap`` is within the tolerance. The bounds hold under any status.
    lower, upper : float
        A side on which nothing is proved is infinite. As in CVXPY, the optimum of an infeasible
        minimisation is +∞, and that of an unbounded one is −∞.
    gap : float
        ``upper − lower`` as a share of the optimum. If 0 lies between them, it may instead be a
        share of a millionth of the terms that cancel in the objective.
    rigorous : bool
        False if a bound or the status rests on float64 arithmetic. ``notes`` then says why.
    notes : tuple of str
    point : dict, or None
        The feasible point behind one bound, rounded to float64, by ``cvxpy.Variable``.
    multipliers : list, or None
        The dual point behind the other, with an entry for each constraint.
    """

    status: Literal["optimal", "infeasible", "unbounded", "unknown"]
    lower: float
    upper: float
    gap: float
    rigorous: bool
    notes: tuple[str, ...]
    point: dict[cp.Variable, Any] | None = field(repr=False)
    multipliers: list[Any] | None = field(repr=False)


def bound_optimum(problem: cp.Problem, *, tol: float = 1e-4) -> Proof:
    """Enclose the optimum of a convex problem, or prove it infeasible or unbounded.

    No solver is believed. Each bound rests on a point that is shown, in exact and ball arithmetic,
    to be feasible for the conic form that CVXPY gives the problem, or for the dual of that form.

    Parameters
    ----------
    problem : cvxpy.Problem
        Any DCP problem, minimising or maximising. It is left unchanged.
    tol : float
        The largest gap that is called "optimal". The search aims a hundred times lower.

    Returns
    -------
    Proof

    Examples
    --------
    >>> x = cp.Variable()
    >>> proof = bound_optimum(cp.Problem(cp.Maximize(x), [cp.square(x) <= 2]))
    >>> proof.status, proof.lower <= 2**0.5 <= proof.upper
    ('optimal', True)
    """
    if check_positive("tol", tol) >= 1:
        raise InputError(f"tol is a share of the optimum, so {tol} says nothing. Try 1e-4.")
    prover = Prover(problem)
    for _ in prover.steps(tol / 100):
        pass
    return prover.proof(tol)


class Prover:
    """The search for a proof, which a caller can stop as soon as it knows enough.

    Its bounds are those of the minimisation: a maximised objective is negated.

    Parameters
    ----------
    problem : cvxpy.Problem
    lenient : bool
        Whether a float64 bound may stand in for an exact one on an ill-posed problem too, and not
        only on a large one.
    """

    def __init__(self, problem: cp.Problem, *, lenient: bool = False) -> None:
        self.problem, self.lenient = check_problem(problem), lenient
        self.sign = 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
        with np.errstate(all="ignore"):
            self._restated = Restated(problem)
            compiled = conic_form(check_problem(self._restated.problem))
            self.program, self.shift, self._shift_proved = compiled.convexified()
            self.units = Units.of_data(self.program)
        self._found: dict[Finder, list[Bound]] = {}
        self._sought_feasible = False
        #: The size of the objective's terms, and of the constraints' times their multipliers.
        self.terms = 0.0

    @property
    def upper(self) -> float:
        """The least objective that a feasible point is shown to reach."""
        best = self._best(certificates.upper_bound)
        return -math.inf if self.unbounded else best.value if best else math.inf

    @property
    def lower(self) -> float:
        """The greatest bound below the objective of every feasible point."""
        if self.infeasible or math.isinf(self.shift):
            return math.inf if self.infeasible else -math.inf
        best = self._best(certificates.lower_bound)
        floor = self._floor if self._floor <= self.upper else -math.inf
        return max(-best.value - self._cost_of_shift(best) if best else -math.inf, floor)

    @property
    def infeasible(self) -> bool:
        """Whether no point is feasible."""
        return self._negative(certificates.infeasibility)

    @property
    def unbounded(self) -> bool:
        """Whether the objective has no lower bound."""
        return self._negative(certificates.descent) and bool(self._best(certificates.upper_bound))

    @property
    def gap(self) -> float:
        """The distance between the bounds, relatively."""
        lower, upper = self.lower, self.upper
        if not math.isfinite(upper - lower):
            return 0.0 if lower == upper else math.inf
        return (upper - lower) / self._size(max(abs(lower), abs(upper)))

    @property
    def rigorous(self) -> bool:
        """Whether everything that is claimed rests on exact arithmetic."""
        return not any(self._caveats())

    @property
    def well_posed(self) -> bool:
        """Whether nothing rests on float64 for want of an exact point."""
        return all(bound.basis != "ill-posed" for bound in self._used())

    def steps(self, aim: float) -> Iterator[None]:
        """Improve the bounds until their gap is below ``aim``, and pause after each try."""
        for _ in self._tries(self.program, aim):
            yield
            if self.gap <= aim:
                return

    def point(self, below: float = math.inf) -> dict[cp.Variable, Any] | None:
        """Return the feasible point behind `upper`, or if unbounded one ``below`` a value."""
        if (best := self._best(certificates.upper_bound)) is None:
            return None
        n, ray = len(self.program.c), self._best(certificates.descent)
        x = best.point[:n]
        if ray and self.unbounded and best.value >= below:
            x = x + (below - best.value) / ray.value * ray.point[:n]
        values = self.program.values(x)
        return {variable: values[variable.id] for variable in self.problem.variables()}

    def dual_feasible(self) -> bool:
        """Return whether the dual is proved feasible, so that there is no ray of descent."""
        # The dual's constraints do not involve b, and with b = 0 the primal is feasible.
        for found in approximations(replace(self.program, b=0 * self.program.b), self.units):
            if found.claim == "solution" and not self._best(certificates.lower_bound):
                self._try(certificates.lower_bound, found, _STEPS_INSIDE[-1])
        return self._best(certificates.lower_bound) is not None

    def multipliers(self) -> list[Any] | None:
        """Return the dual point behind `lower`, or the ray that proves infeasibility."""
        finder = certificates.infeasibility if self.infeasible else certificates.lower_bound
        if (best := self._best(finder)) is None:
            return None
        values = self.program.unpack(*np.split(best.point, [len(self.program.c)]))
        return [values.dual_vars.get(constraint.id) for constraint in self.problem.constraints]

    def proof(self, tol: float) -> Proof:
        """Return what is proved so far, in the problem's own sense."""
        status: Literal["optimal", "infeasible", "unbounded", "unknown"] = "unknown"
        if self.infeasible or self.unbounded:
            status = "infeasible" if self.infeasible else "unbounded"
        elif 0 <= self.gap <= tol:
            status = "optimal"
        lower, upper = (
            (self.lower, self.upper) if self.sign > 0 else (0 - self.upper, 0 - self.lower)
        )
        point, notes = self.point(), (*self._caveats(), *self._notes(status))
        slack = tol * self._size(abs(self.upper))
        if point and contradicts(self._restated.problem, point, lower, upper, slack):
            note = "CVXPY's conic form only approximates this problem, so it proves nothing."
            return Proof("unknown", -math.inf, math.inf, math.inf, True, (note,), None, None)
        return Proof(
            status, lower, upper, self.gap, self.rigorous, notes, point, self.multipliers()
        )

    def _size(self, value: float) -> float:
        """Return what a gap around an objective of this size is a share of."""
        if self.lower > 0 or self.upper < 0:
            return value
        return max(value, _CANCELLED * self.terms, _VANISHED * self.units.objective)

    def _cost_of_shift(self, bound: Bound) -> float:
        """Return what raising the diagonal of P adds to the objective, at a bound's point."""
        x = bound.point[: len(self.program.c)]
        return float(self.shift * self.program.P.diagonal() @ x**2 / 2) if self.shift else 0.0

    @cached_property
    def _floor(self) -> float:
        """The bound that needs no solve: 0 for a norm, a sum of squares and the like."""
        if not (self.program.P.nnz or self.program.c.any()):
            return self.program.offset
        expression = self.sign * self._restated.problem.objective.expr
        # CVXPY finds the sign of a trace, and checks that of a parameter, only to a tolerance.
        doubted = cp.Trace in expression.atoms() or any(
            np.any(p.project(p.value) != p.value) for p in expression.parameters()
        )
        return 0.0 if expression.is_nonneg() and not doubted else -math.inf

    def _tries(self, program: ConicProgram, aim: float) -> Iterator[None]:
        for found in approximations(program, self.units):
            yield from self._use(program, found, aim)
            if program is not self.program and self.upper < math.inf:
                return

    def _use(self, program: ConicProgram, found: Approximation, aim: float) -> Iterator[None]:
        """Prove what one approximation can."""
        if found.claim == "solution":
            value = program.objective(found.x)
            if program is self.program:
                self.terms = program.terms(found.x, found.y)
            room = max(abs(value), _CANCELLED * min(found.units.objective, self.units.objective))
            for share in _STEPS_INSIDE:
                inward = min(share, share * aim / 1e-6) * room / found.units.objective
                size = self._size(abs(value))
                if program is self.program and value - self.lower > aim * size / 2:
                    self._try(certificates.lower_bound, found, inward)
                    yield
                if self.upper - value > aim * size / 2:
                    self._try(certificates.upper_bound, found, inward)
                    yield
            return
        finder = certificates.infeasibility if found.claim == "infeasible" else certificates.descent
        for share in _STEPS_INSIDE:
            if not self._negative(finder):
                self._try(finder, found, share)
                yield
        # A ray of descent proves nothing until a point is feasible.
        if found.claim == "unbounded" and program is self.program and not self._sought_feasible:
            self._sought_feasible = True
            yield from self._tries(program.without_objective(), aim)

    def _try(self, finder: Finder, found: Approximation, inward: float) -> None:
        with np.errstate(all="ignore"):
            bounds = finder(self.program, found, inward)
        self._found.setdefault(finder, []).extend(filter(partial(self._counts, finder), bounds))

    def _counts(self, finder: Finder, bound: Bound) -> bool:
        """Return whether a bound is exact, or may stand in for an exact one."""
        if not math.isfinite(bound.value):
            return False
        if bound.basis == "exact":
            return True
        if finder not in (certificates.lower_bound, certificates.upper_bound):
            return bound.basis == "too large" and bound.relative_miss <= _ROUNDING
        # A point that has run far off meets its equations closely, but only on its own scale.
        A, units = abs(self.program.A), self.units
        if finder is certificates.upper_bound:
            # A small miss can gain much, and this point may convict a solver.
            scale, close = (
                A @ units.variables + abs(self.program.b),
                bound.relative_miss <= _ROUNDING,
            )
        else:
            scale = A.T @ (units.objective / units.rows) + abs(self.program.P) @ units.variables
            scale, close = scale + abs(self.program.c), True
        allowed = self.lenient or bound.basis == "too large"
        return allowed and close and bool(np.all(bound.misses <= _FAR_OFF * scale))

    def _best(self, finder: Finder) -> Bound | None:
        def rank(bound: Bound) -> float:  # an exact bound is worth a little of its value
            return bound.value + (bound.basis != "exact") * 1e-6 * abs(bound.value)

        bounds = self._found.get(finder, [])
        exact = [
            b.value for b in self._found.get(certificates.upper_bound, []) if b.basis == "exact"
        ]
        if exact and finder is certificates.upper_bound:
            bounds = [bound for bound in bounds if bound.basis != "ill-posed"]
        elif exact and finder is certificates.lower_bound:  # a feasible point refutes any above it
            bounds = [bound for bound in bounds if -bound.value <= min(exact)]
        return min(bounds, key=rank, default=None)

    def _negative(self, finder: Finder) -> bool:
        return (best := self._best(finder)) is not None and best.value < 0

    def _used(self) -> list[Bound]:
        finders: list[Finder] = [certificates.upper_bound]
        if self.infeasible:
            finders = [certificates.infeasibility]
        elif self.unbounded:
            finders.append(certificates.descent)
        elif self.lower > self._floor:
            finders.append(certificates.lower_bound)
        return [bound for finder in finders if (bound := self._best(finder))]

    def _caveats(self) -> Iterator[str]:
        """Yield each reason for which the result is not rigorous."""
        used = self._used()
        if not (self._shift_proved and all(bound.basis == "exact" for bound in used)):
            yield (
                "The problem is too large for exact arithmetic, so a bound is in float64. It holds "
                f"unless the true solution is over {REACH:g} times the size of the one found."
            )
        if self._restated.fragile:
            yield (
                "A nearly singular quadratic form was factored in float64, and the proof is for "
                "that factor. Declare it as sum_squares of a factor of your own."
            )
        if any(self._cost_of_shift(bound) > 1e-9 * self._size(abs(bound.value)) for bound in used):
            yield "The rounding of the quadratic form shows in the optimum."

    def _notes(self, status: str) -> Iterator[str]:
        if math.isinf(self.shift):
            yield "The quadratic form is not convex, though CVXPY was told that it is."
        elif self.shift:
            yield (
                "The quadratic form is proved semidefinite only with its diagonal raised by a "
                f"share of {self.shift:.0e}. The lower bound gives back what that adds."
            )
        if status == "unknown" and math.isfinite(self.upper - self.lower):
            yield "The bounds are far apart, as the problem is too ill-conditioned for float64."
        if status == "unknown" and math.isinf(self.upper):
            yield (
                "No exactly feasible point was found. Equations that should follow from others may "
                "disagree by rounding, or the constraints may leave no interior."
            )
        if status == "unknown" and math.isinf(self.lower) and math.isfinite(self.shift):
            yield (
                "No exactly feasible dual point was found. The data may be within rounding of a "
                "lower rank, or the optimum may not be attained."
            )
