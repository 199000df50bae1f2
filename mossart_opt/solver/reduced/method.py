"""The reduced ADMM, for min loss(E) + λ Σ_i ‖θ_i‖₂ subject to E + ΘᵀF = F.

It runs in Douglas–Rachford form (Eckstein and Bertsekas, 1992, Math. Program. 55), on the one
n × r array V = ΘᵀF + U. The constraint's multiplier is Uρ, where the diagonal matrix ρ holds a step
size for each column. With μ = λ/ρ, an iteration is

    U = V M μ                               V − ΘᵀF, the residual of the last Θ-step
    Y = prox of ρ·loss* at (F − V + 2U)ρ    the E-step, by Moreau's identity; Y is a dual point
    V ← V + α (Y/ρ − U)                     with α = 2, and every third time 1
    C = Vᵀ diag(c) V                        where c are the samples' repeat counts
    w ← one Newton step towards the minimiser of λ Σ_i ‖θ_i‖ + ½ ‖(V − ΘᵀF) √ρ‖²
    M = (Fᵀ diag(w) F + μ)⁻¹

The first four lines are one sweep over the samples. The last two are the Θ-step, which `theta_step`
derives: it has one weight w_i a row of Θ, and needs only C and a working set of rows of F. Pricing
all rows, at each check and early on between checks, refills that set with those that should enter.
Θ = diag(w) F M Vᵀ is never formed, and where the support is small beside r, nor are M and C.

After each step with α = 1 a `Gauge` reads a few samples. It balances ρ, and foresees the gap. If
that falls too slowly, the interior-point method takes over, and hands its point back as a V.

Under the squared loss with ρ = 1, and under the exact constraint with μ → 0, V = F is a fixed
point whatever the weights. Those problems are one Θ-step, and never sweep the samples.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mossart_opt.core import Method, Pair, Run, Step
from mossart_opt.problem import Array, Solution, as_numpy
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.interior import cost
from mossart_opt.solver.interior.iterate import Interior
from mossart_opt.solver.interior.problem import Problem, has_barriers
from mossart_opt.solver.reduced import certificate, passes
from mossart_opt.solver.reduced.certificate import Primal
from mossart_opt.solver.reduced.design import Design
from mossart_opt.solver.reduced.gauge import Gauge
from mossart_opt.solver.reduced.passes import Dual
from mossart_opt.solver.reduced.proof import prove
from mossart_opt.solver.reduced.state import State, at_zero, begin, usable
from mossart_opt.solver.task import Task

#: Steps with α = 2, which are Peaceman and Rachford's, are fast but leave V oscillating. One in
#: this many has α = 1, as has the last before a check.
_DAMPING_PERIOD = 3
#: Violators are common early on, so until this iteration they are also looked for between checks.
_EARLY = 100
#: A solve goes on in float64 after so many iterations in float32, or so many missed proofs.
_FLOAT32_ITERATIONS, _FLOAT32_MISSES = 300, 3
#: The interior-point method takes about so many steps.
_INTERIOR_STEPS = 10


class Reduced(Method[State, Primal, Dual, Solution]):
    """The method for ℓ1,2, in O(nr) memory and O(nr·min(r, s)) work an iteration."""

    def __init__(self, task: Task, backend: Backend, tol: float, warm: Sequence[Solution]) -> None:
        self.design, self.backend, self.tol = Design(task, backend), backend, tol
        self.warm, fixed = usable(warm, task.lam), self.design.v_is_fixed
        self.time_constant, self.check_cost = (1.3, 2) if fixed else (4.0, 6)
        self.patience = 60 if fixed else 4000

    def start(self) -> tuple[State, Pair[Primal, Dual]]:
        state = at_zero(self.design, self.tol, self.warm)
        if self.warm and self.design.task.lam < self.warm[-1].lam:  # Θ = 0 is hardly the answer
            begin(self.design, state, self.warm)
            return state, certificate.pair(self.design, state, self.tol, first=True)
        pair = certificate.zero_pair(self.design, state, self.tol)
        if pair.gap > self.tol:
            begin(self.design, state, self.warm)
            if self.warm or not pair.objective < np.inf:
                pair = pair.best_with(certificate.pair(self.design, state, self.tol, first=True))
        return state, pair

    def step(self, state: State, run: Run[State, Primal, Dual]) -> Step:
        design, ws, count = self.design, state.working_set, run.iterations + 1
        if not state.begun:  # Θ = 0 seemed to be enough
            begin(design, state, self.warm)
        if state.interior is not None:
            state.interior.step(self._problem)
            if state.interior.spent(self._problem):
                self._take_interior_point(state, state.interior)
                state.interior, state.interior_ended = None, count
            return Step(check=state.interior is None or state.interior.gap < self.tol)
        pricing = state.far_violators and count % 2 == 1 and count <= _EARLY
        if state.gauge is None:
            ws.newton_step(state.root, grow=True, exactly=True)
            check = ws.violation**2 < self.tol
        else:
            check = self._iterate(state, state.gauge, run, pricing)
        if pricing:  # the scores are √q
            state.price(design, ws.inverse.applied_to(state.root).T, 1.0)
        return Step(check=check)

    def bounds(self, state: State) -> Pair[Primal, Dual]:
        if state.interior is not None:
            self._take_interior_point(state, state.interior)
        return certificate.pair(self.design, state, self.tol)

    def finish(self, state: State, best: Pair[Primal, Dual]) -> Solution:
        return prove(self.design, state, best, self.tol)

    def _iterate(
        self, state: State, gauge: Gauge, run: Run[State, Primal, Dual], pricing: bool
    ) -> bool:
        """Sweep, and take a Newton step. Return whether the gap may have closed."""
        design, ws, count = self.design, state.working_set, run.iterations + 1
        self._make_v_writable(state, run)
        damped = count % _DAMPING_PERIOD == 0 or count >= run.due
        to_u, before = ws.inverse.residual_map(), state.rho
        if not (damped or gauge.stale or design.task.loss.quadratic) and count > gauge.epoch_end:
            # A new ρ keeps ΘᵀF and Uρ, so it only changes the matrix of a step with α = 2.
            state.rho = gauge.balanced(design, state.v, ws, before, run.iterations)
            ws.set_mu(design.task.lam / state.rho)
        point = Dual(state.v, to_u.times(1 + before / state.rho, -1.0), state.rho)
        # Rows enter less often where pricing the working set is dear beside a sweep.
        cheap = ws.rows.size <= 2**14 or (design.n > 10 * len(ws.rows) and ws.inverse.basis is None)
        period = _DAMPING_PERIOD * (1 if count < 12 else 2)
        grow = cheap or pricing or count <= 6 or count % period == 1 or not ws.w.any()
        basis = None if grow or design.wide else ws.inverse.basis
        arguments = design.matrix, design.loss, point, damped, basis, state.by_qr
        root = self.backend.run(passes.sweep, *arguments).root()
        state.root, gauge.stale = root if basis is None else root @ (basis.T * ws.inverse.mu), True
        ws.newton_step(state.root, grow, exactly=False)
        if not damped:
            return False
        state.read_gauge(design)
        # What a repair of the dual point gives up goes as the square of the violation. Be surer
        # where M is factored, as a check then costs many more iterations.
        repair = (0.3 if ws.inverse.basis is None else 3.0) * ws.violation**2
        if gauge.gap * gauge.shortfall + repair <= self.tol:
            return True
        if self._interior_pays(state, gauge, count):
            state.interior = self._interior(state, gauge)
        return False

    def _make_v_writable(self, state: State, run: Run[State, Primal, Dual]) -> None:
        """Copy V if the best pair is made from it, or if float32 has done what it can."""
        dtype, spent = state.v.dtype, run.iterations >= _FLOAT32_ITERATIONS
        if dtype == "float32" and (spent or run.misses >= _FLOAT32_MISSES or self.tol < 1e-5):
            dtype, state.by_qr = "float64", self.design.prefers_qr
        kept = run.best is not None and state.v in (run.best.primal.v, run.best.dual.v)
        if kept or dtype != state.v.dtype:
            state.v = passes.combination(self.backend, dtype, (state.v, None))

    def _interior_pays(self, state: State, gauge: Gauge, count: int) -> bool:
        """Return whether the iterations past, or those foreseen, cost more than that method."""
        n, k, s = self.design.n, self.design.matrix.width, len(state.working_set.support)
        rank = min(k, 2 * s)
        products = 3 * n * k * rank + s * rank * (8 * rank + min(3 * s, 40 * rank)) + 4 * rank**3
        sweep = 120 * cost.CALL + 12 * n * k + cost.PRODUCT * products
        step = cost.interior_cost(n, cost.first_rows(s, n), k, self.backend.spare_cells / 2)
        price = _INTERIOR_STEPS * step / sweep
        done = count - 3 * state.interior_ended
        foreseen = gauge.iterations_to(self.tol, count) > price and done >= max(12, price / 8)
        return has_barriers(self.design.task) and (foreseen or done > max(price, 30))

    @cached_property
    def _problem(self) -> Problem:
        design = self.design
        matrix = self.backend.run(Shard.gather, design.matrix, np.arange(design.n)).values
        return Problem(design.task, matrix, design.lossy, self.backend.spare_cells, self.tol)

    def _interior(self, state: State, gauge: Gauge) -> Interior:
        """Start the interior-point method from the iterate."""
        design, ws, v = self.design, state.working_set, self.to_host(state.v).astype(np.float64)
        theta, rows = ws.left() @ v.T, ws.support
        y = design.loss.conjugate_prox(v @ ws.inverse.residual_map() * state.rho, 0.0)
        loss = design.loss.value(self._problem.matrix - theta.T @ ws.rows[rows])
        objective = float(loss @ design.task.weights + design.task.lam * ws.w.sum())
        gap = max(gauge.gap * gauge.shortfall, self.tol)
        return Interior.near(self._problem, ws.indices[rows], theta, y, objective, gap)

    def _take_interior_point(self, state: State, interior: Interior) -> None:
        """Take V and w from the interior-point method. Newton's steps then make exact zeros."""
        if not interior.gap < interior.to_beat:  # the ADMM's own iterate is the better one
            return
        ws, matrix = state.working_set, self._problem.matrix
        rows, norms, _, residual = interior.point(self._problem)
        assert state.gauge is not None
        state.v = self.from_host(matrix - residual + interior.y.T / state.rho)
        state.gauge.stale = True
        state.root = self.backend.run(passes.gram, state.v, state.by_qr).root()
        ws.seed(rows, matrix[rows], norms, ws.inverse.mu)
        for _ in range(3):
            ws.newton_step(state.root, grow=True, exactly=True)

    def to_host(self, array: Tall) -> Array:
        return as_numpy(self.backend.export(array))

    def from_host(self, array: Array) -> Tall:
        return passes.combination(self.backend, array.dtype.name, (self.backend.hold(array), None))
