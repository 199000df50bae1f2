"""MoSSaRT as a model of the audit, for any formulation."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.linalg

from mossart_opt.audit.candidate import Shapes
from mossart_opt.audit.instances.changes import snap
from mossart_opt.audit.instances.plans import SHORT, Plan
from mossart_opt.audit.judging.judge import Evidence, Judge
from mossart_opt.audit.judging.program import Program
from mossart_opt.audit.model import Invariance, Model
from mossart_opt.audit.models import invariances
from mossart_opt.audit.results import Data, Instance, Point
from mossart_opt.problem import (
    LOSSES,
    PENALTIES,
    Floats,
    Formulation,
    check_choice,
    check_count,
    check_matrix,
    check_memory,
)
from mossart_opt.reference.evaluate import Bounds, Evaluator
from mossart_opt.reference.mossart import Declared, declare, loss_expression, penalty_expression
from mossart_opt.reference.solving import solve_reference

#: CVXPY takes the whole of Θ up to this cost.
_WHOLE = 60_000
#: Up to this many samples, it takes a few rows at a time. Beyond, only a dual point can pass.
_MEDIUM = 2100
_PLANTED_RANK = 6
_PRICING_ROUNDS = 6
#: What an entry of Θ costs, in the units of `cost_of`. Only ℓ1,2 is linear in n.
_COST_AN_ENTRY = {"l12": 1 / 400, "l11": 1 / 8}


@dataclass(frozen=True, eq=False)
class MossartModel(Model):
    """A formulation's model, whose judge also reads certificates of any size."""

    formulation: Formulation = Formulation()

    @property
    def own_pieces(self) -> Mapping[str, Any]:  # noqa: D102
        pieces = {"loss": self.formulation.loss, "penalty": self.formulation.penalty}
        return {role: piece for role, piece in pieces.items() if not isinstance(piece, str)}

    def cost(self, data: Data) -> float:  # noqa: D102
        n, r = data["features"].shape
        rows = _rows_posed(n, r)
        entries = n**2 * _COST_AN_ENTRY.get(str(self.formulation.penalty), 3.0)
        return float(n * (rows * (r + 3) + 8 * r) + entries) if n <= _MEDIUM else math.inf

    def judge(self, data: Data) -> Judge:  # noqa: D102
        return _MossartJudge(self.formulation, **data)


def _rows_posed(n: int, r: int) -> int:
    """Return how many rows of Θ may be needed: all, or on a large instance those of its corners."""
    return (
        n if n <= SHORT or n * n * (r + 3) <= _WHOLE else min(n, r + 2, max(6, min(20, 2500 // n)))
    )


def mossart_model(formulation: Formulation, weighted: bool = False) -> MossartModel:
    """Return the model with data ``features``, ``lam`` and, if ``weighted``, ``sample_weight``."""
    axes = {"features": "nr", "lam": ""} | ({"sample_weight": "n"} if weighted else {})

    def problem(features: Floats, lam: float, sample_weight: Floats | None = None) -> cp.Problem:
        return declare(features, lam, formulation, sample_weight=sample_weight).problem

    def finish(data: dict[str, Any], plan: Plan) -> Data:
        features, rng = data["features"], plan.random("finish")
        n = len(features)
        weights: Floats = np.ones(n)
        if (count := _rows_posed(*features.shape)) < n:
            # A sample inside the hull of others is never needed, so the support stays small.
            mixed = rng.dirichlet(np.full(count, rng.choice([0.05, 0.5])), n)
            shares = np.diff(snap(np.cumsum(mixed, axis=1), 4), prepend=0.0)
            if not formulation.affine:
                shares *= rng.choice([1, 1 if features.min() >= 0 else -1], shares.shape)
                shares *= features.any(axis=1, keepdims=True)
            shares[:count] = np.eye(count)
            whole = 16 if plan.whole else 1
            features = rng.permutation(whole * shares @ features[:count])
        if weighted:
            counts = rng.random_sample() < 0.5
            weights = rng.randint(1, 6, n) * 1.0 if counts else snap(10 ** rng.uniform(-1, 2, n), 6)
        scale = Evaluator(features, 1.0, formulation.unconstrained(), weights).lambda_max()
        lam = plan.ratio * (scale if 0 < scale < np.inf else 1.0)
        return {"features": features, "lam": lam, "sample_weight": weights}

    def planted(rng: np.random.Generator, size: int) -> tuple[Data, Point]:
        check_memory(1000.0 * size, f"An instance of {size:,} samples", "Lower large.")
        plan = Plan("planted", (), {"n": size, "r": _PLANTED_RANK}, int(rng.integers(2**30)))
        data = finish({"features": snap(rng.normal(size=(size, _PLANTED_RANK)), 16)}, plan)
        data = {**data, "lam": data["lam"] / plan.ratio * round(rng.uniform(0.2, 0.5), 2)}
        return {name: data[name] for name in axes}, {}

    degree = {"l1": 1, "l21": 1, "exact": 1, "squared": 2}.get(str(formulation.loss))
    changes = []
    normalise = None
    # Nothing is known of the symmetries of a user's own piece.
    if isinstance(formulation.loss, str) and isinstance(formulation.penalty, str):
        changes += [
            invariances.permutation(axes),
            invariances.signs(samples=not formulation.affine),
        ]
        changes += [Invariance("repeats", "weights written out as copies", _repeat)] * weighted
    if degree is not None:
        powers = {"features": 1, "lam": degree}
        changes.append(invariances.scale(powers, degree))

        def normalise(**data: Any) -> tuple[Data, Mapping[str, float]]:
            unit = invariances.size_of(data["features"])
            return invariances.rescaled(data, powers, 1 / unit), {"objective": unit**degree}

    return MossartModel(
        name_of(formulation, weighted),
        problem,
        invariances=changes,
        axes=axes,
        normalise=normalise,
        planted=planted,
        relatives=_relatives(formulation, axes),
        kinds=dict.fromkeys(list(axes)[1:], "positive"),
        finish=finish,
        formulation=formulation,
    )


def draw_instance(
    family: str, seed: int, formulation: Formulation = Formulation(), *, weighted: bool = False
) -> Instance:
    """Return an instance of one family with no other trait, the same one for the same seed.

    It has ``features``, ``lam`` and, if ``weighted``, ``sample_weight``. So
    ``solve(**instance.data, formulation=formulation)`` solves it.
    """
    generator = mossart_model(formulation, weighted).generator
    assert generator is not None
    check_choice("family", family, generator.traits())
    drawn = generator.draw(Random(f"{check_count('seed', seed, 0)} {family}"), family, ())
    assert drawn is not None
    return drawn[1]


def name_of(formulation: Formulation, weighted: bool) -> str:
    """Return a name such as "l1+l12" or "huber+l11+affine+delta=0.5+weighted"."""
    own_delta = formulation.loss == "huber" and formulation.huber_delta != 1
    parts = [str(formulation), *[f"delta={formulation.huber_delta}"] * own_delta]
    return "+".join([*parts, *["weighted"] * weighted])


class _MossartJudge(Judge):
    """The general judge, with a solver's dual point read in the convention of `Solution`.

    That point, and CVXPY's on a few rows at a time, reach sizes at which all of Θ cannot be posed.
    """

    curvature = None

    def __init__(
        self,
        formulation: Formulation,
        features: Floats,
        lam: float,
        sample_weight: Floats | None = None,
    ) -> None:
        self.evaluator = Evaluator.checked(check_matrix(features), lam, formulation, sample_weight)
        self.arguments = features, lam, formulation
        self.n, self.sign, self.complex = len(features), 1.0, set()
        self.whole = _rows_posed(*features.shape) == self.n
        self.shapes = {"theta": (self.n, self.n)}

    @cached_property
    def declared(self) -> Declared:
        return declare(*self.arguments, sample_weight=self.evaluator.weights)

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        return Program(self.declared.problem)

    @cached_property
    def dual_shapes(self) -> Shapes:
        return {"dual": self.arguments[0].shape, "affine_dual": (self.n,)}

    @property
    def outcome(self) -> str:
        return "solvable"  # Θ = I is feasible, and no objective is negative

    @cached_property
    def typical(self) -> float:
        evaluator = self.evaluator
        at_zero = float(evaluator.weights @ evaluator.loss.value(evaluator.features))
        return min(at_zero, evaluator.lam) or evaluator.lam

    @property
    def typical_near_optimum(self) -> float:
        return self.typical

    def objective(self, point: Point) -> float:
        if self.whole:
            return self.declared.objective_at(point["theta"])
        value = self.evaluator.primal(point["theta"])
        # A failure needs the lower end. For a pass, `repair_cost` adds the rounding back.
        return value.objective - value.rounding

    def violation(self, point: Point, noise: float = 0.0) -> float:
        constrained = self.evaluator.formulation.constrained
        return self.evaluator.primal(point["theta"]).violation if constrained else 0.0

    def proved_by(self, duals: Point) -> float:
        if "dual" not in duals:
            return -math.inf
        return max(0.0, self.evaluator.dual(duals["dual"], duals.get("affine_dual")).lower_bound)

    def dual_value(self, duals: Point, wanted: float) -> float:
        return self.proved_by(duals)

    def repair_cost(self, point: Point) -> float:
        evaluator, theta = self.evaluator, point["theta"]
        cost = evaluator.repair_cost(theta) if evaluator.formulation.constrained else 0.0
        return cost if self.whole else cost + evaluator.primal(theta).rounding

    def _improvements(self) -> Iterator[Evidence]:
        if self.whole:
            for found in super()._improvements():
                # Where rounding decides the rank, only the whitened problem below can be trusted.
                if found.rigorous:
                    yield replace(found, witness=partial(_theta, found))
            yield self._evidence(
                solve_reference(*self.arguments, sample_weight=self.evaluator.weights)
            )
        elif self.n <= _MEDIUM:
            yield from map(self._evidence, self._by_column_generation())

    def _by_column_generation(self) -> Iterator[Bounds]:
        """Solve for some rows of Θ, then add those whose dual constraints are the most violated."""
        evaluator = self.evaluator
        lifted = evaluator.lifted.read(slice(None))
        rows = scipy.linalg.qr(lifted.T, mode="r", pivoting=True)[1][: min(lifted.shape[1], 40)]
        rows = rows[: max(1, np.linalg.matrix_rank(lifted / (abs(lifted).max(axis=0) + 1e-300)))]
        for _ in range(_PRICING_ROUNDS):
            bounds = solve_reference(
                *self.arguments, sample_weight=evaluator.weights, rows=rows, tol=0.5
            )
            yield bounds
            shift = np.zeros(self.n) if bounds.affine_dual is None else bounds.affine_dual
            dual = np.column_stack([bounds.dual, shift])
            distinct = np.setdiff1d(np.unique(lifted, axis=0, return_index=True)[1], rows)
            reach = evaluator.dual_norm.formula(lifted[distinct] @ dual.T, evaluator.weights)
            rows = np.append(rows, distinct[np.argsort(-reach)[:4]])

    def _evidence(self, bounds: Bounds) -> Evidence:
        point = {"theta": bounds.theta}
        return Evidence(bounds.lower_bound, bounds.objective, lambda _: point)


def _theta(found: Evidence, below: float) -> Point | None:
    """Return the witness without the model's variable for the residual."""
    point = found.witness(below)
    return point and {"theta": point["theta"]}


def _repeat(data: Data, rng: np.random.Generator) -> tuple[Data, float]:
    """Split one sample into two that share its weight."""
    features, weights = data["features"], data["sample_weight"].copy()
    sample = rng.integers(len(weights))
    weights[sample] /= 2
    return {
        **data,
        "features": np.vstack([features, features[sample]]),
        "sample_weight": np.append(weights, weights[sample]),
    }, 1.0


def _relatives(formulation: Formulation, axes: Mapping[str, str]) -> dict[str, Model]:
    others = {
        f'penalty="{name}"': replace(formulation, penalty=name)
        for name in PENALTIES
        if name != formulation.penalty
    }
    others |= {
        f'loss="{name}"': replace(formulation, loss=name)
        for name in LOSSES
        if name != formulation.loss
    }
    others[f"affine={not formulation.affine}"] = replace(formulation, affine=not formulation.affine)
    relatives: dict[str, Model] = {
        words: MossartModel(words, lambda **_: None, axes=axes, formulation=other)
        for words, other in others.items()
    }

    def variant(words: str, by_columns: bool) -> None:
        def problem(features: Floats, lam: float, **_: Floats) -> cp.Problem:
            theta, ones = cp.Variable((len(features),) * 2, name="theta"), np.ones(len(features))
            residual = features - theta.T @ features
            penalty = penalty_expression(formulation, theta.T if by_columns else theta, ones)
            constraints = [residual == 0] * (formulation.loss == "exact")
            constraints += [cp.sum(theta, axis=0) == 1] * formulation.affine
            cost = cp.sum(loss_expression(formulation, residual)) + lam * cp.sum(penalty)
            return cp.Problem(cp.Minimize(cost), constraints)

        relatives[words] = Model(words, problem, axes=axes)

    if "sample_weight" in axes:
        variant("equal sample weights", by_columns=False)
    else:
        variant("a penalty on the columns of theta, where it belongs on the rows", by_columns=True)
    return relatives
