"""Algorithm 1 of Sedghi et al. (2022), repaired: ADMM on Θ = B and ΘᵀF + E = F.

It runs in Douglas–Rachford form, on Z = B + G/ρ and V = E + Y/σ, where G and Y are the multipliers
of the two constraints. An iteration is

    B = prox of (λ/ρ)·penalty at Z          Y = prox of σ·loss* at σV,  E = V − Y/σ
    (Θ, E′) = the projection of (2B − Z, 2E − V) on ΘᵀF + E = F
    (Z, V) ← (Z, V) + α (Θ − B, E′ − E)

The first steps are over-relaxed, which is enough for most smooth problems. On linear programs such
steps spiral, so later ones are Halpern's, with α = 2. The iteration restarts in epochs, between
which ρ and σ are balanced, so that neither depends on the data's units, and rows are chosen anew.

Under ℓ1,∞ the interior-point method takes over from the best pair, once that promises to be faster.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mossart_opt.core import Method, Pair, Run, Saved, Step
from mossart_opt.core.splitting import balance, halpern
from mossart_opt.problem import Floats, Indices, Solution, SparseTheta, as_numpy, check_memory
from mossart_opt.solver.dense.certificate import Dual, Primal, Repair, as_sparse
from mossart_opt.solver.dense.projection import Projection
from mossart_opt.solver.dictionary import Dictionary
from mossart_opt.solver.interior import cost
from mossart_opt.solver.interior.iterate import Interior
from mossart_opt.solver.interior.problem import Problem, has_barriers
from mossart_opt.solver.rounding import true_bounds
from mossart_opt.solver.task import Task

_RELAXATION, _MOST_RELAXED_STEPS = 1.8, 400
_SPARE_ROWS, _FLOAT32_ITERATIONS = 16, 2000
#: The interior-point method costs about as much as so many of its first steps, as rows enter.
#: It may hold so many cells.
_INTERIOR_STEPS, _INTERIOR_CELLS = 32, 2**27
#: An epoch ends when the length of a step has shrunk to the first share of what it was, or to the
#: second and is growing again, or when the epoch is the third share of the whole run: the
#: restart criteria of Applegate et al. (2021), who are cited in `balance`.
_SUFFICIENT, _NECESSARY, _LONG = 0.35, 0.6, 0.2


@dataclass(frozen=True, eq=False)
class _Iterate(Saved):
    """Z (s, m) and V (m, k), and what the proximal maps make of them: B, E and Y."""

    z: Floats
    v: Floats
    theta: Floats
    residual: Floats
    y: Floats


@dataclass(eq=False)
class State(Saved):
    """The state, for the s ``rows`` and m columns of Θ that are being iterated."""

    rows: Indices
    projection: Projection
    rho: float
    sigma: float
    z: Floats = field(init=False)
    v: Floats = field(init=False)
    prox_hint: Floats = field(init=False)
    anchored: bool = False
    single: bool = False
    age: int = 0
    over: bool = False
    #: The epoch's first and latest iterates, and the latest move of the projection.
    first: _Iterate = field(init=False)
    latest: _Iterate = field(init=False)
    move: Floats = field(init=False)
    #: The length of the epoch's first step; and the age and the length at the last restart test.
    first_length: float = math.inf
    tested: tuple[int, float] = (0, math.inf)
    #: From the last check: the projection's Y and ν, and each row's dual norm over λ.
    prices: tuple[Floats, Floats, Floats] = field(init=False)
    #: The interior-point method while it runs, and the iteration at which it last ended.
    interior: Interior | None = None
    interior_ended: int = 0


def check_dense_fits(task: Task) -> None:
    """Refuse a problem whose arrays will not fit."""
    n, r = task.features.shape
    remedy = "Take fewer samples, or the penalty 'l12' or 'l11' with method='auto'."
    cells = n * (14 * n + 30 * r)
    if task.penalty.maximum:
        cells += min(cost.interior_cells(n, n, r + 1), _INTERIOR_CELLS)
    check_memory(8.0 * cells, f"The dense method on {n:,} samples", remedy)


class Dense(Method[State, Primal, Dual, Solution]):
    """The method for the ``columns`` (m,) of Θ, in O(nm) memory and O(nmr) work an iteration."""

    check_cost = 10

    def __init__(
        self,
        task: Task,
        dictionary: Dictionary,
        columns: Indices,
        tol: float,
        warm: tuple[Primal, Dual] | None,
    ) -> None:
        self.task, self.dictionary, self.tol, self.warm = task, dictionary, tol, warm
        self.weights, self.targets = dictionary.task.weights[columns], dictionary.atoms[columns]
        self.repair = Repair(dictionary, columns)
        self._loss_at_zero = float(task.loss.value(self.targets) @ self.weights)
        entry = task.penalty.dual_norm(np.ones((1, len(columns))), self.weights)[0]
        self.first_rho = task.lam / float(entry) * math.sqrt(len(columns))

    @classmethod
    def of(cls, task: Task, tol: float, warm: Solution | None) -> "Dense":
        """Return the method for all of Θ."""
        check_dense_fits(task)
        n, solved, start = len(task.features), task, None
        if task.loss.exact and task.penalty.maximum:
            # Repeats then only rescale the dual point, and uneven ones would stall the steps.
            solved = replace(task, weights=np.ones(n))
        if warm is not None:
            rows, repeats = np.sort(warm.support), task.weights / solved.weights
            nu = 0.0 if warm.affine_dual is None else as_numpy(warm.affine_dual)
            dual = as_numpy(warm.dual) * repeats[:, None], nu * repeats
            start = (rows, warm.theta.rows(rows)), dual
        return cls(task, Dictionary(solved), np.arange(n), tol, start)

    def start(self) -> tuple[State, Pair[Primal, Dual]]:
        dictionary, targets, m = self.dictionary, self.targets, len(self.targets)
        given: Primal = np.arange(0), np.zeros((0, m))
        y, nu, zero = self.task.loss.gradient(targets), np.zeros_like(self.weights), None
        sigma = 2 * self._norm(y.T) / (self._norm(targets.T) or 1.0) or 1.0
        if self.warm is not None:
            if not self.task.formulation.constrained:  # from λ_max on, Θ = 0 is the answer
                objective, primal = self.repair.primal(*given, targets, first=True)
                bound, dual, _ = self.repair.dual(y, nu)
                zero = Pair(objective, bound, primal, dual)
            given, (y, nu) = self.warm
            y, nu = dictionary.to_multipliers(y), (nu + y @ dictionary.centre) * dictionary.affine
        bound, dual, dual_norms = self.repair.dual(y, nu)
        y, nu = y / max(dual_norms.max(), 1.0), nu / max(dual_norms.max(), 1.0)
        rows = self._choose_rows(given[0], dual_norms)
        atoms, theta = dictionary.atoms[rows], np.zeros((len(rows), m))
        theta[np.searchsorted(rows, given[0])] = given[1]
        residual = (targets - theta.T @ atoms) * (not dictionary.exact)
        objective, primal = self.repair.primal(rows, theta, residual, first=True)
        pair = Pair(objective, bound, primal, dual)
        state = State(rows, Projection(atoms, targets, dictionary.affine), self.first_rho, sigma)
        self._begin_epoch(state, theta, atoms @ y.T + nu, residual, y)
        return state, zero.best_with(pair) if zero else pair

    def step(self, state: State, run: Run[State, Primal, Dual]) -> Step:
        if state.interior is None and state.over and self._interior_pays(state, run):
            state.interior = replace(self._interior(run), bold=not state.interior_ended)
        elif state.interior is not None and state.interior.spent(self._problem):
            state.interior, state.interior_ended = None, run.iterations
        if (interior := state.interior) is not None:
            interior.step(self._problem)
            return Step(check=interior.gap < self.tol or interior.spent(self._problem))
        if state.over:
            self._restart(state, run)
        task, exact, z, v = self.task, self.dictionary.exact, state.z, state.v
        threshold = task.lam / state.rho
        theta, state.prox_hint = task.penalty.warm_prox(
            z, threshold, self.weights.astype(z.dtype), state.prox_hint
        )
        y = residual = v  # all three are 0 under the exact constraint
        if not exact:
            y = task.loss.conjugate_prox(state.sigma * v, state.sigma)
            residual = v - y / state.sigma
        state.latest, change = _Iterate(z, v, theta, residual, y), theta - z
        ratio = 0.0 if exact else state.rho / state.sigma
        state.move, fitted = state.projection(theta + change, 2 * residual - v, ratio)
        change += state.projection.as_theta(state.move)
        state.z, state.v = change, v * 0 if exact else fitted - residual

        state.age += 1
        period = max(10, state.age // 8, len(self.dictionary.atoms) // len(state.rows))
        if (testing := state.age >= state.tested[0] + period) or state.age == 1:
            weight = math.sqrt(state.sigma / state.rho)
            length = math.hypot(self._norm(state.z), weight * self._norm(state.v.T))
            if state.age == 1:
                state.first, state.first_length = state.latest, length
            else:
                state.over = (
                    length < _SUFFICIENT * state.first_length
                    or state.tested[1] < length < _NECESSARY * state.first_length
                    or state.age >= _LONG * (run.iterations + 1)
                )
                state.tested = state.age, length
        for new, old, anchor in ((state.z, z, state.first.z), (state.v, v, state.first.v)):
            new *= 2.0 if state.anchored else _RELAXATION
            new += old
            if state.anchored:
                halpern(new, anchor, state.age)
        return Step(check=testing)

    def bounds(self, state: State) -> Pair[Primal, Dual]:
        if (interior := state.interior) is not None:
            k, affine = self.targets.shape[1], self.dictionary.affine
            bound, dual, _ = self.repair.dual(interior.y[:k].T, interior.y[-1] * affine)
            rows, _, theta, residual = interior.point(self._problem)
            objective, primal = self.repair.primal(rows, theta, residual[:, :k], False)
            return Pair(objective, bound, primal, dual)
        y, nu = state.projection.multipliers(state.rho * state.move, state.latest.y)
        bound, dual, dual_norms = self.repair.dual(y, nu)
        state.prices, latest = (y, nu, dual_norms), state.latest
        objective, primal = self.repair.primal(
            state.rows, latest.theta.astype(float), latest.residual, False
        )
        return Pair(objective, bound, primal, dual)

    def finish(self, state: State, best: Pair[Primal, Dual]) -> Solution:
        task, (rows, theta), (y, nu) = self.task, best.primal, best.dual
        norms = task.penalty.value(theta, task.weights) if theta.size else np.zeros(0)
        repeats, whole = task.weights / self.weights, SparseTheta(as_sparse(best.primal, len(y)))
        bounds = true_bounds(task, whole.matrix, best, self.dictionary.constraints, self.tol)
        return task.solution(bounds, whole, rows, norms, y / repeats[:, None], nu / repeats)

    def _interior_pays(self, state: State, run: Run[State, Primal, Dual]) -> bool:
        """Return whether the iterations still to come should cost more than that method."""
        (n, k), m, support = self.targets.shape, len(state.rows), state.latest.theta.any(axis=1)
        if not (self.task.penalty.maximum and has_barriers(self.task) and run.feasible):
            return False
        sweep = 50 * cost.CALL + n * (15 * (m + k) + cost.PRODUCT * min(m, k) * 2 * (m + k) + n / 8)
        rows = cost.first_rows(int(support.sum()), n)
        price = _INTERIOR_STEPS * cost.interior_cost(n, rows, k + 1, _INTERIOR_CELLS / 2) / sweep
        done, linear = run.iterations - 3 * state.interior_ended, self.task.loss.polyhedral
        # The gap falls about as 1/k² on a linear program, which seldom takes under 500 iterations.
        to_come = done * ((run.worst_gap / self.tol) ** (0.5 if linear else 0.25) - 1)
        least = (500 if linear else 120) * (1e-4 / self.tol) ** 0.25
        if price < least and not state.interior_ended:
            return done >= max(20, price / 8) and to_come > price / 4
        return bool(done >= price / 5 and max(to_come, done / 2) > 0.7 * price)

    @cached_property
    def _problem(self) -> Problem:
        atoms, affine = self.dictionary.atoms, self.dictionary.affine
        matrix = np.column_stack([atoms, np.ones(len(atoms))]) if affine else atoms
        lossy = 0 if self.dictionary.exact else atoms.shape[1]
        return Problem(self.dictionary.task, matrix, lossy, _INTERIOR_CELLS, self.tol)

    def _interior(self, run: Run[State, Primal, Dual]) -> Interior:
        """Start the interior-point method from the best pair."""
        best = run.best
        assert best is not None
        (y, nu), dictionary = best.dual, self.dictionary
        multipliers = dictionary.to_multipliers(y)
        if dictionary.affine:
            multipliers = np.column_stack([multipliers, nu + y @ dictionary.centre])
        return Interior.near(self._problem, *best.primal, multipliers, best.objective, best.gap)

    def _norm(self, matrix: Floats) -> float:
        """Return the Frobenius norm of a matrix whose columns count as the samples do."""
        return math.sqrt(np.einsum("it,it->t", matrix, matrix) @ self.weights)

    def _choose_rows(self, support: Indices, dual_norms: Floats) -> Indices:
        """Return the support and the rows that may be needed soon; under ℓ1,2, as the paper, all.

        The worst violators are often copies of one sample, on which alone the dual runs away. So
        half the spare rows are spread over all violators, and the spanning rows always stay.
        """
        if self.task.penalty.euclidean:
            return np.arange(len(dual_norms))
        others = np.setdiff1d(np.arange(len(dual_norms)), support)
        others = others[np.argsort(-dual_norms[others])]
        half = max(_SPARE_ROWS, len(support) // 4) // 2
        stride = max(1, (np.count_nonzero(dual_norms[others] > 1) - half) // half)
        spare = others[:half], others[half::stride][:half]
        return np.unique(np.concatenate([support, *spare, self.dictionary.spanning]))

    def _restart(self, state: State, run: Run[State, Primal, Dual]) -> None:
        """End an epoch: balance ρ and σ, choose the rows, and begin at the latest iterate."""
        first, last, (y, nu, dual_norms) = state.first, state.latest, state.prices
        theta, g = last.theta.astype(float), state.rho * (last.z - last.theta).astype(float)
        g_move = self._norm(g - state.rho * (first.z - first.theta))
        state.rho = balance(state.rho, self._norm(theta - first.theta), g_move)
        moves = last.residual - first.residual, last.y - first.y
        state.sigma = balance(state.sigma, *(self._norm(move.T) for move in moves))
        state.anchored = run.iterations >= min(4 * len(self.weights), _MOST_RELAXED_STEPS)
        rows = self._choose_rows(state.rows[theta.any(axis=1)], dual_norms)
        was, state.single = state.single, self._float32_suffices(state, run)
        if was > state.single or not np.array_equal(rows, state.rows):
            _, old, new = np.intersect1d(state.rows, rows, return_indices=True)
            kept, atoms = (theta[old], g[old]), self.dictionary.atoms[rows]
            theta, g = np.zeros((len(rows), len(y))), atoms @ y.T + nu
            theta[new], g[new] = kept
            state.rows = rows
            state.projection = Projection(atoms, self.targets, self.dictionary.affine)
        self._begin_epoch(state, theta, g, last.residual.astype(float), last.y.astype(float))

    def _float32_suffices(self, state: State, run: Run[State, Primal, Dual]) -> bool:
        """Return whether the gap is far above what float32's rounding does to the loss."""
        values, size = state.projection.singular_values, state.z.size
        if not (self.task.penalty.maximum and len(values) and size >= 2**12 and run.best):
            return False
        conditioned = 1e-6 < values[0] < 1e6 and values[-1] > 1e-4 * values[0]
        noise = 1e-5 * max(self._loss_at_zero, run.best.objective)
        far = run.best.objective - run.best.lower_bound > noise
        return bool(conditioned and far and run.iterations < _FLOAT32_ITERATIONS)

    def _begin_epoch(self, state: State, theta: Floats, g: Floats, e: Floats, y: Floats) -> None:
        """Put the iterate at (B, G) and (E, Y), with ρ and σ held clear of rounding error."""
        state.rho = float(min(max(state.rho, 1e-8 * self.first_rho), 1e8 * self.first_rho))
        if len(values := state.projection.singular_values):
            low, high = sorted(rho / values[0] ** 2 for rho in (state.rho, self.first_rho))
            state.sigma = float(min(max(state.sigma, 1e-8 * low), 1e10 * high))
        state.z, state.prox_hint = theta + g / state.rho, abs(theta).max(axis=1)
        state.v = np.zeros_like(e) if self.dictionary.exact else e + y / state.sigma
        if state.single:
            state.projection.in_float32()
            state.z, state.v, state.prox_hint = (
                a.astype(np.float32) for a in (state.z, state.v, state.prox_hint)
            )
        state.age, state.over, state.tested = 0, False, (0, math.inf)
