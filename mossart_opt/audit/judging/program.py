"""Any CVXPY problem, as something at which a solver's point can be evaluated."""

import math
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from mossart_opt.audit.results import Point
from mossart_opt.problem import Floats, InputError
from mossart_opt.reference.proof.fidelity import value_of
from mossart_opt.reference.proof.program import check_problem

#: Terms that cancel count for this share of their size: enough for rounding, and little more.
_CANCELLED_SHARE = 0.01
#: The constants of an inequality count for at most this many times the terms that hold variables.
_MOST_SLACK = 1000.0


class Program:
    """A convex problem whose points are mappings from its variables' names to arrays.

    ``sign`` is 1 if the problem minimises and −1 if it maximises.
    """

    def __init__(self, problem: cp.Problem) -> None:
        self.problem = check_problem(problem)
        self.sign = 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
        self.variables = _by_name(problem.variables())
        self.shapes = {name: variable.shape for name, variable in self.variables.items()}

    @cached_property
    def constraints(self) -> list[cp.Constraint]:
        """The problem's constraints, with the domain of every atom and variable in it."""
        problem = self.problem
        sides = [problem.objective.expr, *(side for c in problem.constraints for side in c.args)]
        domains = [part for side in sides for part in side.domain if part.variables()]
        return [*problem.constraints, *domains]

    def named(self, values: dict[cp.Variable, Any]) -> Point:
        """Return the values of the variables by name."""
        return {name: np.asarray(values[variable]) for name, variable in self.variables.items()}

    def filled(self, value: float) -> Point:
        """Return the point with this value in every entry."""
        return {name: np.full(shape, value) for name, shape in self.shapes.items()}

    def objective(self, point: Point) -> float:
        """Return the objective at a point, feasible or not. It is NaN outside its domain."""
        return float(np.real(self.values(point, [self.problem.objective.expr])[0]).item())

    def values(self, point: Point, expressions: list[cp.Expression]) -> list[Any]:
        """Return the value of each expression at a point."""
        for name, variable in self.variables.items():
            # The setter would refuse an infeasible value.
            variable.save_value(_with_structure(variable, np.asarray(point[name])))
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return [value_of(expression) for expression in expressions]

    def violation(self, point: Point, noise: float = 0.0, blur: float = 0.0) -> float:
        """Return the worst violation, relative to that constraint's terms.

        A point is computed from the objective's data, so ``noise`` times their size is forgiven.
        So is what moving each of its entries by ``blur`` does to a constraint.
        """
        moves = self._moves(blur) if blur else [0.0] * len(self.constraints)
        allowances = [max(noise * self._largest_datum, move) for move in moves]
        shares = [
            _largest(point[name] - _with_structure(variable, point[name]))
            / (_largest(point[name]) or 1)
            for name, variable in self.variables.items()
        ]
        misses = [
            (_miss(c, sides) - allowance, _size(sides))
            for (c, sides), allowance in zip(self._sides(point), allowances, strict=True)
        ]
        if not all(miss <= 0 for miss, _ in misses):
            # Terms that cancel at the point, as in a sum that must be 0, show once it is uneven.
            uneven = self._sizes({name: point[name] * self._uneven[name] for name in self.shapes})
            least = np.maximum(self._least_sizes, _CANCELLED_SHARE * uneven)
            shares += [
                miss / (min(max(size, low), max(high, miss)) or 1.0)
                for (miss, size), low, high in zip(misses, least, self._caps(point), strict=True)
            ]
        return float(np.nan_to_num(np.max([0.0, *shares]), nan=math.inf, posinf=math.inf))

    def _caps(self, point: Point) -> Iterator[float]:
        """Yield the most that each constraint is measured against, lest 1e20 hide a miss."""
        largest = max(1.0, *map(_largest, point.values()))
        for constraint, moved in zip(self.constraints, self._moves(largest), strict=True):
            slack = isinstance(constraint, cp.constraints.Inequality | cp.constraints.NonNeg)
            yield _MOST_SLACK * moved if slack and moved else math.inf

    def _moves(self, length: float) -> list[float]:
        """Return how far each constraint's terms move from 0 to entries of about this length."""
        far = {name: length * uneven for name, uneven in self._uneven.items()}
        pairs = zip(self._sides(far), self._sides(self.filled(0.0)), strict=True)
        with np.errstate(invalid="ignore"):
            return [
                _size([there - here for there, here in zip(moved, at_zero, strict=True)])
                for (_, moved), (_, at_zero) in pairs
            ]

    @cached_property
    def _largest_datum(self) -> float:
        objective = self.problem.objective.expr
        values = [] if objective.is_affine() else [value_of(c) for c in objective.constants()]
        return _size(values) if values else 0.0

    @cached_property
    def _uneven(self) -> Point:
        """Entries up to 1 that, unlike equal ones, do not cancel in differences or sums."""
        rng = np.random.default_rng(0)
        return {name: rng.uniform(0.5, 1, shape) for name, shape in self.shapes.items()}

    @cached_property
    def _least_sizes(self) -> Floats:
        """The size of each constraint's terms at 0, or near 1 if they vanish at 0."""
        at_zero = self._sizes(self.filled(0.0))
        near_one = np.maximum(self._sizes(self.filled(1.0)), self._sizes(self._uneven))
        return np.where(at_zero > 0, at_zero, near_one)

    def _sizes(self, point: Point) -> Floats:
        return np.array([_size(sides) for _, sides in self._sides(point)])

    def _sides(self, point: Point) -> Iterator[tuple[cp.Constraint, list[Any]]]:
        values = iter(self.values(point, [side for c in self.constraints for side in c.args]))
        return ((c, [next(values) for _ in c.args]) for c in self.constraints)


def _by_name(variables: list[cp.Variable]) -> dict[str, cp.Variable]:
    unnamed = [variable for variable in variables if variable.name() == f"var{variable.id}"]
    if len(variables) == 1 and unnamed:
        return {"x": variables[0]}
    named = {variable.name(): variable for variable in variables}
    if unnamed or not variables or len(named) < len(variables):
        raise InputError(
            'Give each variable of the model a name of its own: cp.Variable(shape, name="x"). '
            "The solver returns a mapping by those names."
        )
    return named


def _with_structure(variable: cp.Variable, value: Any) -> Any:
    """Return the nearest value with the symmetry or the zeros that are built into a variable."""
    given = variable.attributes
    if given["diag"]:
        return np.diag(np.diag(value))
    if given["sparsity"]:
        kept = np.zeros(variable.shape, dtype=bool)
        kept[variable.sparse_idx] = True
        return value * kept
    if any(given[name] for name in ("symmetric", "hermitian", "PSD", "NSD")):
        return (value + value.mT.conj()) / 2
    return 1j * value.imag if given["imag"] else value


def _miss(constraint: cp.Constraint, sides: list[Any]) -> float:
    """Return by how much the values of its arguments miss a constraint.

    CVXPY's own measure solves a problem for some cones, and only to a few digits.
    """
    kinds = cp.constraints
    excess: Any
    match constraint:
        case kinds.Inequality():
            excess = np.where(sides[0] == sides[1], 0.0, np.real(sides[0] - sides[1]))
        case kinds.Equality():
            excess = abs(sides[0] - sides[1])
        case kinds.Zero():
            excess = abs(sides[0])
        case kinds.NonNeg():
            excess = -sides[0]
        case kinds.PSD() if np.isfinite(sides[0]).all():
            excess = -np.linalg.eigvalsh((sides[0] + sides[0].mT.conj()) / 2)
        case kinds.SOC():
            tail = sides[1] if sides[1].ndim > 1 else sides[1].reshape(-1, 1)
            excess = (
                np.linalg.norm(tail, axis=constraint.axis * (sides[1].ndim > 1)) - sides[0].ravel()
            )
        case kinds.ExpCone() | kinds.PowCone3D() | kinds.PowConeND():
            shifts = [0.0, *np.geomspace(1e-17, 4, 80) * (_size(sides) or 1.0)]
            with np.errstate(all="ignore"):
                return next((s for s in shifts if _holds(constraint, sides, s)), math.inf)
        case _:
            excess = constraint.residual if all(np.isfinite(s).all() for s in sides) else np.nan
    return float(np.max(excess, initial=0.0))


def _holds(constraint: Any, sides: list[Any], shift: float) -> bool:
    """Return whether a point is in an exponential or power cone, once shifted towards its axis."""
    if isinstance(constraint, cp.ExpCone):
        x, y, z = sides[0] - shift, sides[1] + shift, sides[2] + shift
        return bool(np.all((y > 0) & (z > 0) & (y * np.log(z / y) >= x)))
    alpha = np.asarray(constraint.alpha.value)
    if isinstance(constraint, cp.PowCone3D):
        alpha = alpha.reshape(sides[0].shape) if alpha.size > 1 else alpha.item()
        mean = (sides[0] + shift) ** alpha * (sides[1] + shift) ** (1 - alpha)
    else:
        mean = np.prod((sides[0] + shift) ** alpha, axis=constraint.axis * (sides[0].ndim > 1))
    return bool(np.all(np.ravel(mean) >= abs(sides[-1]).ravel()))


def _largest(values: Any) -> float:
    return float(np.max(np.abs(values), initial=0.0))


def _size(sides: list[Any]) -> float:
    return max(_largest(side[np.isfinite(side)]) for side in sides)
