"""The columnwise method: under ℓ1,1 each column of Θ is a small problem of its own.

It goes through the unsettled samples in stages. First a warm start is tried, and then screening
settles the samples that need no other. The rest are solved in batches: by the simplex method for
the ℓ1 loss and the exact constraint, by an active-set method for the other built-in losses, and by
the dense method for a loss of the user's. Memory is linear in n.

Screening is the first iteration. After it, an iteration is one pivot of every batch on average.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from mossart_opt.core import Method, Pair, Run, Saved, Step
from mossart_opt.core.method import AnyRun
from mossart_opt.problem import Floats, Indices, Solution, SparseTheta, check_memory, row_blocks
from mossart_opt.solver.columnwise.active_set import ActiveSet
from mossart_opt.solver.columnwise.batch import Batch, dot
from mossart_opt.solver.columnwise.incumbents import Incumbents
from mossart_opt.solver.columnwise.screen import Screen
from mossart_opt.solver.columnwise.simplex import Simplex
from mossart_opt.solver.dense.certificate import as_sparse
from mossart_opt.solver.dense.method import Dense
from mossart_opt.solver.dictionary import Dictionary
from mossart_opt.solver.rounding import true_bounds
from mossart_opt.solver.task import Task
from mossart_opt.solver.threads import map_in_order

#: A batch holds at most so many samples, and its inverses about so many cells.
_SAMPLES_A_BATCH, _CELLS_A_BATCH = 128, 2**20
#: Fixed, not the number of cores, so that every machine takes the same steps.
_BATCHES_AT_ONCE = 8
#: Between two looks at the limits, a batch takes at most so many pivots, or products.
_PIVOTS_A_TURN, _PRODUCTS_A_TURN = 16, 2**31
#: The stages. Samples that rounding leaves unsettled pivot again from their best point, twice.
_WARM, _SCREEN, _PIVOT, _LAST = 0, 1, 2, 4


class _DenseBatch(Saved):
    """A batch under a user's loss, of which only the maps are known."""

    def __init__(self, dictionary: Dictionary, best: Incumbents, samples: Indices) -> None:
        self.samples, self.busy, self._goal = samples, True, best.goal
        columns = best.columns[samples].tocsr()
        rows = np.unique(columns.indices).astype(np.intp)
        warm = (rows, columns[:, rows].toarray().T), (best.dual[samples], np.zeros(len(samples)))
        self._run: AnyRun = Run.of(
            Dense(dictionary.task, dictionary, samples, best.goal, warm), best.goal
        )

    def advance(self, dictionary: Dictionary, pivots: int) -> int:
        method, run = Dense(dictionary.task, dictionary, self.samples, self._goal, None), self._run
        for taken in range(pivots):
            if not self.busy or run.worst_gap <= self._goal or run.stalled:
                self.busy = False
                return taken
            run.advance(method, self._goal)
        return pivots

    def report(self, dictionary: Dictionary, best: Incumbents, everything: bool = False) -> None:
        if (everything or not self.busy) and (pair := self._run.best):
            columns = as_sparse(pair.primal, len(best.dual)).T.tocsr()
            best.offer_primal(dictionary, self.samples, columns)
            best.offer_dual(dictionary, self.samples, pair.dual[0])


@dataclass(eq=False)
class State(Saved):
    """Every sample's best pair, and how far the present stage has come."""

    best: Incumbents
    #: An earlier answer: Θ's columns as rows (n, n), the multipliers (n, k), and its λ.
    warm: tuple[csr_array, Floats, float] | None
    stage: int = -1
    waiting: list[Indices] = field(default_factory=list)
    live: list[Batch | _DenseBatch] = field(default_factory=list)
    #: The stage's batches, the pivots that they have taken, and what is left of the present turn.
    batches: int = 0
    pivots: int = 0
    turn: int = 0


class Columnwise(Method[State, None, None, Solution]):
    """The method for ℓ1,1. Its iterate never gets worse, so the best pair is the state's own."""

    patience = math.inf

    def __init__(self, task: Task, tol: float, warm: Solution | None) -> None:
        n, r = task.features.shape
        check_memory(80.0 * n * r, f"The columnwise method on {n:,} samples", "Take fewer samples.")
        self.task, self.dictionary, self.goal, self.warm = task, Dictionary(task), 0.9 * tol, warm

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.dictionary)

    def start(self) -> tuple[State, Pair[None, None]]:
        task, f, loss, warm = self.task, self.task.features, self.task.loss, self.warm
        state = State(Incumbents(self.dictionary, self.goal), None)
        if task.formulation.affine:
            # A column that sums to 1 costs at least λ, and Θ = I pays no more: ν = λ proves it.
            state.best.lower_bound[:] = task.lam
        elif loss.aligned and dot(y := loss.gradient(f), f).max() <= task.lam:  # λ ≥ λ_max
            state.best.lower_bound[:], state.best.dual[:] = state.best.objective, y
        elif warm is not None and isinstance(warm.theta, SparseTheta):
            multipliers = self.dictionary.to_multipliers(warm.dual)
            state.warm = warm.theta.matrix.T.tocsr(), multipliers, warm.lam
        return state, self.bounds(state)

    def step(self, state: State, run: Run[State, None, None]) -> Step:
        if not (state.waiting or state.live or self._next_stage(state)):
            return Step(iterations=0, exhausted=True)
        best, room = state.best, 0 if state.turn else _BATCHES_AT_ONCE - len(state.live)
        new, state.waiting = state.waiting[:room], state.waiting[room:]
        if state.stage < _PIVOT:
            map_in_order(lambda samples: self._visit(state, samples), new)
            return Step(check=True, iterations=int(state.stage == _SCREEN and not state.waiting))
        state.live += map_in_order(lambda samples: self._batch(state, samples), new)
        if not state.turn:
            largest = max(len(batch.samples) for batch in state.live)
            state.turn = min(_PIVOTS_A_TURN, 1 + _PRODUCTS_A_TURN // (best.dual.size * largest))
        # A limit may cut a turn short. That changes nothing, as batches report only at its end.
        pivots = int(min(state.turn, run.limit - run.iterations))
        state.turn, before = state.turn - pivots, math.ceil(state.pivots / state.batches)

        def advance(batch: Batch | _DenseBatch) -> int:
            taken = batch.advance(self.dictionary, pivots)
            if not state.turn:
                batch.report(self.dictionary, best)
            return taken

        state.pivots += sum(map_in_order(advance, state.live))
        state.live = [batch for batch in state.live if batch.busy or state.turn]
        return Step(check=True, iterations=math.ceil(state.pivots / state.batches) - before)

    def bounds(self, state: State) -> Pair[None, None]:
        best, weights = state.best, self.task.weights
        return Pair(float(best.objective @ weights), float(best.lower_bound @ weights), None, None)

    def cut_short(self, state: State) -> None:
        for batch in state.live:
            batch.report(self.dictionary, state.best, everything=True)

    def finish(self, state: State, best: Pair[None, None]) -> Solution:
        task, theta = self.task, SparseTheta(state.best.columns.tocsr().T.tocsr())
        rows, nu = np.flatnonzero(np.diff(theta.matrix.indptr)), np.full(theta.shape[0], task.lam)
        norms = (abs(theta.matrix) @ task.weights)[rows]
        bounds = true_bounds(
            task, theta.matrix, self.bounds(state), self.dictionary.constraints, self.goal
        )
        return task.solution(bounds, theta, rows, norms, state.best.dual, nu)

    def _next_stage(self, state: State) -> bool:
        """Queue the unsettled samples for the next stage. Return whether there is one."""
        best, loss, (n, k) = state.best, self.task.loss, self.dictionary.atoms.shape
        state.stage += 1 + (state.stage < _WARM and state.warm is None)
        if self.goal < best.goal:  # a checkpoint was resumed at a tighter tolerance
            best.goal, state.stage = self.goal, min(state.stage, _PIVOT)
        samples = np.arange(n) if state.stage == _WARM else best.unsettled(np.arange(n))
        pivoting = loss.polyhedral or loss.active_set
        if state.stage > (_LAST if pivoting else _PIVOT) or not len(samples):
            return False
        length = _SAMPLES_A_BATCH
        if state.stage >= _PIVOT:
            fitting = 1 + _CELLS_A_BATCH // max(k * k, 1) if pivoting else 8 + _CELLS_A_BATCH // n
            length = min(length, fitting)
            if loss.slope is not None:  # the axes are atoms, so a basis can be k × k
                needed = 48.0 * k * k * min(length * _BATCHES_AT_ONCE, len(samples))
                job = f"The {loss.name} loss with ℓ1,1 on {k:,} features"
                check_memory(needed, job, "Take fewer features, or method='dense'.")
            # Under Huber's loss the best guess tells which residuals are beyond d: a pivot each.
            if state.stage > _PIVOT or (loss.active_set and loss.slope and state.warm is None):
                multipliers = np.array(self.dictionary.to_multipliers(best.dual))
                state.warm = best.columns.tocsr(), multipliers, self.task.lam
        state.waiting = [samples[rows] for rows in row_blocks(len(samples), 1, length, even=True)]
        state.batches, state.pivots = len(state.waiting), 0
        return True

    def _visit(self, state: State, samples: Indices) -> None:
        if state.stage == _WARM and state.warm is not None:
            state.best.offer_primal(self.dictionary, samples, state.warm[0][samples])
            state.best.offer_dual(self.dictionary, samples, state.warm[1][samples])
        else:
            self._screen(state.best, samples)

    def _batch(self, state: State, samples: Indices) -> Batch | _DenseBatch:
        loss = self.task.loss
        if not (loss.polyhedral or loss.active_set):
            return _DenseBatch(self.dictionary, state.best, samples)
        batch = (Simplex if loss.polyhedral else ActiveSet)(self.dictionary, state.best, samples)
        if state.warm is not None:
            columns, multipliers, lam = state.warm
            batch.resume(self.dictionary, columns[samples], multipliers[samples], lam)
        return batch
