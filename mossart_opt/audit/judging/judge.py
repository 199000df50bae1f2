"""The judge of one instance, which proves only as much as the checks need."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import cvxpy as cp
import numpy as np

from mossart_opt.audit.candidate import Shapes
from mossart_opt.audit.judging.program import Program
from mossart_opt.audit.judging.uniqueness import Curvature, curvature_of
from mossart_opt.audit.results import Point
from mossart_opt.reference.proof.bound import Prover

#: The relative gap at which the judge stops of its own accord.
_AIM = 1e-7
#: A declared dual's point counts as feasible within this.
_FEASIBLE = 1e-12
#: Where the objective is 0 at the origin, its typical size is this many of its units. By default
#: an optimum of 0 may then be missed by 1e-7, a tenth of what a constraint may be missed by.
_UNITS_A_TYPICAL = 100.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is proved of an instance. Both bounds are +∞ if it is infeasible, and −∞ if unbounded.

    ``witness(below)`` returns the feasible point behind ``upper``, or on an unbounded instance one
    whose objective is below the given value.
    """

    lower: float = -math.inf
    upper: float = math.inf
    witness: Callable[[float], Point | None] = field(default=lambda below: None, repr=False)
    rigorous: bool = True
    #: False if a bound is in float64 because the data are within rounding of another answer.
    well_posed: bool = True

    @property
    def outcome(self) -> Literal["solvable", "infeasible", "unbounded", "unknown"]:
        """Whether there is an optimum."""
        if self.lower == self.upper and math.isinf(self.lower):
            return "infeasible" if self.lower > 0 else "unbounded"
        return "solvable" if math.isfinite(self.upper - self.lower) else "unknown"


class Judge:
    """Judges by nothing but the CVXPY problem. Objectives are times ``sign``, so lower is better.

    Parameters
    ----------
    problem : cvxpy.Problem
    dual : callable, optional
        Returns the declared dual problem, which is used only to read a solver's dual point.
    """

    def __init__(self, problem: cp.Problem, dual: Callable[[], cp.Problem] | None = None) -> None:
        self.program, self._declare_dual = Program(problem), dual
        self.sign, self.shapes = self.program.sign, self.program.shapes
        self.complex = {name for name, v in self.program.variables.items() if v.is_complex()}

    @cached_property
    def prover(self) -> Prover:
        """The search for bounds. Where the data are ill-posed, it settles for float64 ones."""
        return Prover(self.program.problem, lenient=True)

    @cached_property
    def dual_shapes(self) -> Shapes | None:
        """The variables of the declared dual, or None if ``dual`` means multipliers."""
        return self._dual.shapes if self._dual else None

    def objective(self, point: Point) -> float:
        """Return the objective at a point, feasible or not."""
        return self.sign * self.program.objective(point)

    def violation(self, point: Point, noise: float = 0.0) -> float:
        """Return by how much, relatively, a point misses the constraints. See `Program`."""
        missed = self.program.violation(point, noise)
        if noise and missed > _FEASIBLE and (curvature := self.curvature):
            # A projection is rounded at the size of the point that is projected.
            return self.program.violation(point, noise, noise * curvature.slope / curvature.least)
        return missed

    def repair_cost(self, point: Point) -> float:
        """Return a bound on what exact feasibility would add to the objective, or 0 if unknown."""
        return 0.0

    def proved_by(self, duals: Point) -> float:
        """Return the bound that a solver's dual point proves without a solve, if it proves any."""
        return -math.inf

    def evidence(self, enough: Callable[[Evidence], bool]) -> Evidence:
        """Return what is proved, once that is ``enough`` or no more can be."""
        found, improvements = self._progress
        while not enough(found[-1]) and (new := next(improvements, None)):
            if (old := found[-1]).rigorous and new.rigorous:
                best = new if new.upper <= old.upper else old
                new = replace(best, lower=max(old.lower, new.lower))
            found.append(new)
        return found[-1]

    @property
    def outcome(self) -> str:
        """Whether the instance is "solvable", "infeasible" or "unbounded", or else "unknown"."""
        return self.evidence(lambda found: found.outcome != "unknown").outcome

    @cached_property
    def at_origin(self) -> float:
        """The size of the objective at the origin, or 0 if that is outside its domain."""
        size = abs(self.objective(self.program.filled(0.0)))
        return size if size < math.inf else 0.0

    @cached_property
    def typical(self) -> float:
        """The size of the objective at the origin, or else the size that the data suggest."""
        return self.at_origin or _UNITS_A_TYPICAL * self.prover.units.objective

    @cached_property
    def typical_near_optimum(self) -> float:
        """`typical`, less what bounds that are far from the optimum add to it, such as 1e20."""
        if self.at_origin:
            return self.typical
        program = self.prover.program
        at_ones = program.terms(np.ones(len(program.c)), 0 * program.b)
        if self.typical <= 1e4 * at_ones:
            return self.typical
        found = self.evidence(lambda found: found.lower > 0 or found.upper < 0)
        if found.lower <= 0 <= found.upper:
            return self.typical
        return min(self.typical, _UNITS_A_TYPICAL * max(at_ones, self.prover.terms))

    @cached_property
    def units(self) -> Point:
        """The size of each entry of each variable that the data suggest."""
        values = self.prover.program.values(self.prover.units.variables)
        sizes = {name: abs(values[v.id]) for name, v in self.program.variables.items()}
        return {name: np.where(size > 0, size, size.max() or 1.0) for name, size in sizes.items()}

    @cached_property
    def curvature(self) -> Curvature | None:
        """The objective's strong convexity, if that is provable and well conditioned."""
        return curvature_of(self.program)

    def dual_value(self, duals: Point, wanted: float) -> float:
        """Return the declared dual's objective at a feasible point near ``duals``.

        The point is shrunk towards 0, as is usual, and is projected if that falls short of
        ``wanted``.
        """
        dual = self._dual
        if dual is None or set(dual.shapes) - set(duals):
            return -math.inf

        def value(point: Point | None) -> float:
            feasible = point is not None and dual.violation(point) <= _FEASIBLE
            return self.sign * dual.objective(point) if point and feasible else -math.inf

        best = value(duals)
        low, high = -13.0, 0.0  # the logarithm of the share that is given up
        for _ in range(8 if best == -math.inf else 0):
            middle = (low + high) / 2
            shrunk = value({name: (1 - 10**middle) * duals[name] for name in dual.shapes})
            low, high = (middle, high) if shrunk == -math.inf else (low, middle)
            best = max(best, shrunk)
        if best >= wanted:
            return best
        apart = sum(cp.sum_squares(v - duals[name]) for name, v in dual.variables.items())
        nearest = Prover(cp.Problem(cp.Minimize(apart), dual.constraints), lenient=True)
        for _ in nearest.steps(_AIM):
            best = max(best, value((point := nearest.point()) and dual.named(point)))
            if best >= wanted:
                break
        return best

    @cached_property
    def _dual(self) -> Program | None:
        return Program(self._declare_dual()) if self._declare_dual else None

    @cached_property
    def _progress(self) -> tuple[list[Evidence], Iterator[Evidence]]:
        return [Evidence()], self._improvements()

    def _improvements(self) -> Iterator[Evidence]:
        prover = self.prover

        def witness(below: float) -> Point | None:
            return (point := prover.point(below)) and self.program.named(point)

        yield Evidence(prover.lower)
        for _ in prover.steps(_AIM):
            yield Evidence(prover.lower, prover.upper, witness, prover.rigorous, prover.well_posed)
