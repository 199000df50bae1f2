"""The reduced ADMM, for min loss(E) + λ Σ_i ‖θ_i‖₂ subject to E + ΘᵀF = F.

It runs in Douglas–Rachford form (Eckstein and Bertsekas, 1992, Math. Program. 55), on the one
n × r array V = ΘᵀF + U, where ρU is the constraint's multiplier. With μ = λ/ρ, an iteration is

    U = V · μM                              V − ΘᵀF, the residual of the last Θ-step
    Y = prox of ρ·loss* at ρ(F − V + 2U)    the E-step, by Moreau's identity; Y is a dual point
    V ← V + α (Y/ρ − U)                     with α = 2, and now and then 1
    C = Vᵀ diag(c) V                        where c are the samples' repeat counts
    w ← one Newton step towards the minimiser of λ Σ_i ‖θ_i‖ + (ρ/2) ‖V − ΘᵀF‖²
    M = (Fᵀ diag(w) F + μI)⁻¹

The first four lines are one sweep over the samples. The last two are the Θ-step, which `theta_step`
derives: it has one weight w_i a row of Θ, and needs only C and a working set of rows of F. Pricing
all rows, at each check and early on between checks, refills that set with those that should enter.
Θ = diag(w) F M Vᵀ is never formed. Every 50 iterations or more, ρ is balanced.

Under the squared loss with ρ = 1, and under the exact constraint with μ → 0, V = F is a fixed
point whatever the weights. Those problems are one Θ-step, and never sweep the samples.
"""

from collections.abc import Sequence

import numpy as np

from mossart_opt.core import Method, Pair, Run, Step
from mossart_opt.core.splitting import balance
from mossart_opt.problem import Array, Solution, as_numpy
from mossart_opt.solver.backends.backend import Backend
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.reduced import certificate, passes
from mossart_opt.solver.reduced.certificate import Primal
from mossart_opt.solver.reduced.design import Design
from mossart_opt.solver.reduced.passes import Dual
from mossart_opt.solver.reduced.state import State, at_zero, begin, usable
from mossart_opt.solver.task import Task

#: Steps with α = 2 are fast, but leave V oscillating. One in this many has α = 1, as has the last
#: before a check.
_DAMPING_PERIOD = 6
#: Violators are common early on, so until this iteration they are also looked for between checks.
_EARLY = 100
#: A solve goes on in float64 after so many iterations in float32, or so many missed proofs.
_FLOAT32_ITERATIONS, _FLOAT32_MISSES = 300, 3


class Reduced(Method[State, Primal, Dual, Solution]):
    """The method for ℓ1,2, in O(nr) memory and O(nr²) work an iteration."""

    def __init__(self, task: Task, backend: Backend, tol: float, warm: Sequence[Solution]) -> None:
        self.design, self.backend, self.tol = Design(task, backend), backend, tol
        self.warm = usable(warm, task.lam)
        self.time_constant = 0.7 if self.warm else 1.3
        self.patience = 60 if self.design.v_is_fixed else 4000

    def start(self) -> tuple[State, Pair[Primal, Dual]]:
        state = at_zero(self.design, self.tol, self.warm)
        pair = certificate.zero_pair(self.design, state)
        if pair.gap > self.tol:
            begin(self.design, state, self.warm)
            if self.warm or self.design.constrained:
                pair = pair.best_with(certificate.pair(self.design, state, first=True))
        return state, pair

    def step(self, state: State, run: Run[State, Primal, Dual]) -> Step:
        design, ws, count = self.design, state.working_set, run.iterations + 1
        if not state.begun:  # Θ = 0 seemed to be enough
            begin(design, state, self.warm)
        if design.v_is_fixed:
            ws.newton_step(state.root, grow=True, exactly=True)
        else:
            self._make_v_writable(state, run)
            damped = count % _DAMPING_PERIOD == 0 or count >= run.due
            reflection = 2 * ws.inverse.residual_map() - np.eye(state.v.width)
            arguments = design.matrix, design.loss, reflection, state.rho, damped, state.by_qr
            state.root = self.backend.run(passes.sweep, state.v, *arguments).root()
            # Rows enter less often where pricing the working set is dear beside a sweep.
            period = 2 if design.n > 10 * len(ws.rows) else 5
            grow = count <= 10 or count % period == 0 or (state.far_violators and count <= _EARLY)
            ws.newton_step(state.root, grow, exactly=False)
        if state.far_violators and count % 2 and count <= _EARLY:  # the scores are √q
            state.price(design, ws.inverse.applied_to(state.root).T, 1.0)
        if count >= state.epoch_end and not design.v_is_fixed:
            self._end_epoch(state, count)
        return Step(check=design.v_is_fixed and ws.violation**2 < self.tol)

    def bounds(self, state: State) -> Pair[Primal, Dual]:
        return certificate.pair(self.design, state)

    def finish(self, state: State, best: Pair[Primal, Dual]) -> Solution:
        return certificate.prove(self.design, state, best)

    def _make_v_writable(self, state: State, run: Run[State, Primal, Dual]) -> None:
        """Copy V if the best pair is made from it, or if float32 has done what it can."""
        dtype, spent = state.v.dtype, run.iterations >= _FLOAT32_ITERATIONS
        if dtype == "float32" and (spent or run.misses >= _FLOAT32_MISSES or self.tol < 1e-5):
            dtype, state.by_qr = "float64", self.design.prefers_qr
        kept = run.best is not None and state.v in (run.best.primal.v, run.best.dual.v)
        if kept or dtype != state.v.dtype:
            state.v = passes.combination(self.backend, dtype, (state.v, None))

    def _end_epoch(self, state: State, count: int) -> None:
        """Balance ρ by how far X = V − U and ρU have moved on a subsample, and keep both."""
        v = self.backend.run(Shard.gather, state.v, state.subsample).values
        residual_map, first_rho = state.working_set.inverse.residual_map(), self.design.first_rho
        u = v @ residual_map
        before, state.epoch_start = state.epoch_start, (v - u, state.rho * u)
        if before is not None:
            x_move, y_move = np.linalg.norm(np.subtract(state.epoch_start, before), axis=(1, 2))
            if x_move > 0 and y_move > 0:
                rho = balance(state.rho, x_move, y_move)
                rho = float(np.clip(rho, 1e-6 * first_rho, 1e8 * first_rho))
                rescaling = np.eye(len(residual_map)) + (state.rho / rho - 1) * residual_map
                self.backend.run(passes.combine, state.v, [(state.v, rescaling)])
                state.root = self.backend.run(passes.gram, state.v, state.by_qr).root()
                state.rho = rho
                state.working_set.set_mu(self.design.task.lam / rho)
            state.epoch_length *= 1.1
        state.epoch_end = count + int(state.epoch_length)

    def to_host(self, array: Tall) -> Array:
        return as_numpy(self.backend.export(array))

    def from_host(self, array: Array) -> Tall:
        return passes.combination(self.backend, array.dtype.name, (self.backend.hold(array), None))
