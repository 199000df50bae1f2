"""What the reduced ADMM carries from one iteration to the next, and how that begins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, qr

from mossart_opt.core import Saved
from mossart_opt.problem import FactoredTheta, Floats, Solution
from mossart_opt.solver.backends.linear import Linear
from mossart_opt.solver.backends.shard import Shard, Tall
from mossart_opt.solver.interior.iterate import Interior
from mossart_opt.solver.reduced import passes
from mossart_opt.solver.reduced.design import Design
from mossart_opt.solver.reduced.gauge import Gauge
from mossart_opt.solver.reduced.theta_step import WorkingSet, squared_norms

#: The fewest of the worst rows that pricing brings into the working set.
_ROWS_PRICED_IN = 1024


@dataclass(eq=False)
class State(Saved):
    """The iterate, in the k coordinates of the `Design`."""

    #: V, of shape (n, k), in the iteration's precision. Until the iteration has `begun`, zeros.
    v: Tall
    #: R with k columns, such that RᵀR = C = VᵀV, at least in the span of the support.
    root: Floats
    #: (k,), the step size of each column.
    rho: Floats
    #: The working set of rows, with their weights w and the matrix M.
    working_set: WorkingSet
    #: Whether Gram matrices are accumulated by QR: see `mossart_opt.solver.backends.sums.Gram`.
    by_qr: bool
    #: None where V is fixed.
    gauge: Gauge | None = None
    #: Whether the last pricing found a row that violates by over 5%.
    far_violators: bool = False
    #: The interior-point method while it runs, and the iteration at which it last ended.
    interior: Interior | None = None
    interior_ended: int = 0
    begun: bool = False

    def read_gauge(self, design: Design) -> None:
        """Bring the gauge up to date."""
        if self.gauge is not None and self.gauge.stale:
            self.gauge.read(design, self.v, self.working_set, self.rho)

    def price(self, design: Design, matrix: Floats, level: float) -> float:
        """Return max_i ‖f_i @ matrix‖, and refill the working set from the rows above ``level``."""
        ws, count = self.working_set, max(_ROWS_PRICED_IN, 2 * len(self.working_set.support))
        if len(ws.rows) < design.n <= 1.5 * count:  # take every row, once and for all
            everything = design.backend.run(Shard.gather, design.matrix, np.arange(design.n))
            ws.refill(everything.indices, everything.values)
            self.far_violators = False
        if len(ws.rows) == design.n:
            return float(squared_norms(ws.rows @ matrix).max() ** 0.5)
        found = design.backend.run(passes.scan, design.matrix, matrix, self.v.dtype, level, count)
        indices, first = np.unique(np.concatenate([f.indices for f in found]), return_index=True)
        ws.refill(indices, np.concatenate([f.values for f in found])[first])
        self.far_violators = found[0].priority.max() > 1.05 * level
        return float(found[0].priority.max())


def usable(warm: Sequence[Solution], lam: float) -> Sequence[Solution]:
    """Return the last solution unless it is 0, and the one before if their line leads to λ."""
    warm = [solution for solution in warm[-2:] if len(solution.support)]
    if len(warm) == 2 and all(isinstance(solution.theta, FactoredTheta) for solution in warm):
        earlier, last = warm
        if 0 < abs(lam - last.lam) < 2 * abs(last.lam - earlier.lam):
            return warm
    return warm[-1:]


def at_zero(design: Design, tol: float, warm: Sequence[Solution]) -> State:
    """Return the state for Θ = 0, in float32 if the inputs are and that is likely to reach tol."""
    task, rho, subsample = design.task, design.first_rho, design.subsample
    arrays = [task.features, *(solution.dual for solution in warm)]
    single = (
        all(str(array.dtype).endswith("float32") for array in arrays)
        and not (task.formulation.constrained or design.v_is_fixed)
        and tol >= 1e-5
        and design.peaks.min(where=design.peaks > 0, initial=design.largest) > 1e-9
        and design.largest < 1e9
        and 1e-9 < task.lam < 1e15
        and not design.backend.run(passes.rounds_coarsely)
    )
    ws = WorkingSet(subsample.indices, subsample.values, task.lam / rho)
    v = passes.combination(design.backend, "float32" if single else "float64")
    root = np.zeros((0, design.matrix.width))
    return State(v, root, rho, ws, design.wide or (design.prefers_qr and not single))


def begin(design: Design, state: State, warm: Sequence[Solution]) -> None:
    """Set V, to F unless there is a warm start, and take the first Newton steps on the weights."""
    ws, backend, state.begun = state.working_set, design.backend, True
    terms = _warm_terms(design, state, warm) if warm else []
    state.v = passes.combination(backend, state.v.dtype, *(terms or [(design.matrix, None)]))
    state.root = backend.run(passes.gram, state.v, state.by_qr).root()
    if design.exact:
        _span(design, state)
    if not design.v_is_fixed:
        state.gauge = Gauge(design, ws)
    for _ in range(2 if warm else 8):
        ws.newton_step(state.root, grow=True, exactly=design.v_is_fixed)
        if ws.violation < 0.1:
            break


def _warm_terms(design: Design, state: State, warm: Sequence[Solution]) -> list[passes.Term]:
    """Take over w and ρ, and return the terms of V = ΘᵀF + Y/ρ.

    Two solutions are extended along the line through them, which predicts this λ better.
    """
    task, backend, last = design.task, design.backend, warm[-1]
    ahead = (task.lam - last.lam) / (last.lam - warm[0].lam) if len(warm) == 2 else 0.0
    shares = list(zip([-ahead, 1 + ahead][-len(warm) :], warm, strict=True))
    if last.rho is not None and last.formulation == task.formulation and not task.loss.quadratic:
        # Balancing raises ρ as a solve ends, and a start wants a smaller one.
        r, state.rho = design.lossy, design.first_rho.copy()
        state.rho[:r] = 0.7 * np.sqrt(state.rho[:r] * np.resize(last.rho, r))
    factored = [s.theta.indices for s in warm if isinstance(s.theta, FactoredTheta)]
    indices = np.unique(np.concatenate([*(s.support for s in warm), *factored]))
    rows, w = backend.run(Shard.gather, design.matrix, indices).values, np.zeros(len(indices))
    for share, solution in shares:
        w[np.searchsorted(indices, solution.support)] += share * solution.row_norms
    state.working_set.seed(indices, rows, w.clip(0), task.lam / state.rho)
    terms = list[passes.Term]()
    for share, solution in [] if design.v_is_fixed else shares:
        if isinstance(theta := solution.theta, FactoredTheta):
            fit = Linear(share * theta.left.T, rows[np.searchsorted(indices, theta.indices)])
            terms.append((backend.hold(theta.right), fit))
            terms.append((_multipliers(design, solution), Linear.diagonal_of(share / state.rho)))
    return terms


def _multipliers(design: Design, solution: Solution) -> Tall:
    """Return a solution's dual point in the iteration's coordinates."""
    backend, dual = design.backend, design.backend.hold(solution.dual)
    if design.constraints is None:
        return dual
    # ⟨y, f⟩ + ν = ⟨y, f − mean⟩ + (ν + ⟨y, mean⟩)
    r, mean = dual.width, design.constraints.mean
    last = np.eye(1, r + 1, r)
    terms: list[passes.Term] = [
        (dual, Linear(np.append(mean, -1.0)[:, None], last, np.ones(r + 1)))
    ]
    if solution.affine_dual is not None:
        terms.append((backend.hold(solution.affine_dual[:, None]), last))
    return passes.combination(backend, "float64", *terms)


def _span(design: Design, state: State) -> None:
    """Give weight to rows until they span the features, so that Θ meets the exact constraint."""
    ws = state.working_set
    for _ in range(len(state.root)):
        missing = null_space(ws.rows[ws.support], rcond=1e-6)
        if not missing.size:
            break
        state.price(design, missing, np.inf)
        triangle, pivots = qr((ws.rows @ missing).T, mode="r", pivoting=True)
        diagonal = np.abs(np.diag(triangle))
        chosen = diagonal > 1e-3 * diagonal[0]
        ws.w[pivots[: len(diagonal)][chosen]] = 1 / diagonal[chosen]
    ws.set_mu(ws.inverse.mu)
