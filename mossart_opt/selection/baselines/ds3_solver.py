"""A certified solver for DS3, the problem in `mossart_opt.reference.ds3`.

Each target pays a price, and offers every source what is left of it after the cost. A source can
serve only the targets that offer it something, and only if their offers add up to λ. So few
entries matter, and each round iterates on those alone, by the primal-dual hybrid gradient method
(Chambolle and Pock, 2011, J. Math. Imaging Vision 40) with Halpern's steps:

    shares′ = prox of τ·penalty at max(shares + τ (prices − costs), 0)
    prices′ = prices + σ (1 − the column sums of 2·shares′ − shares)

A pass over all costs then bounds the round's answer and finds the next round's entries.
"""

import math
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from mossart_opt.core import Limits, Method, Pair, Run, Saved, Step, drive
from mossart_opt.core.driver import LimitKeywords
from mossart_opt.core.splitting import balance, halpern
from mossart_opt.problem import Floats, InputError, Outcome, row_blocks
from mossart_opt.problem.checks import check_choice, check_matrix, check_memory, check_positive
from mossart_opt.selection.baselines.ds3_entries import Entries

#: Each penalty, and the order of its dual norm.
PENALTIES = {"l1inf": 1, "l12": 2}
_FIRST_ROUND, _ROUND_GROWTH = 20, 1.1


@dataclass(frozen=True, eq=False)
class Assignment(Outcome):
    """An answer to DS3 with its certificate: the optimum lies in [lower_bound, objective].

    Attributes
    ----------
    shares : (m, n) sparse array
        How much of target t source i serves. Feasible: each column sums to 1.
    dual : (n,) array
        Feasible prices.
    """

    shares: csr_array = field(repr=False)
    dual: Floats = field(repr=False)


@dataclass(eq=False)
class _State(Saved):
    """The iterate, with one share for each of the round's ``entries``."""

    entries: Entries
    shares: Floats
    prices: Floats
    tau: float
    #: How far prices moved in the last round, on average; and the entries within that of an offer.
    margin: float = 0.0
    near: Entries = field(init=False)
    #: The round's length, its steps so far, and the point where it began.
    length: float = _FIRST_ROUND
    age: int = 0
    anchor: tuple[Floats, Floats] = field(init=False)
    #: For the round: each price's step σ, and τ times the entries' costs.
    sigma: Floats = field(init=False)
    costs: Floats = field(init=False)


class Ds3Method(Method[_State, csr_array, Floats, Assignment]):
    """The iteration, on a table in which each target's cheapest source is free and λ is 1."""

    check_cost = math.inf  # a pass over all costs pays only at the end of a round

    def __init__(self, costs: Floats, lam: float, order: int) -> None:
        self.floor, self.lam, self.order = costs.min(axis=0).astype(np.float64), lam, order
        if self.floor.min() < 0:
            raise InputError(f"costs holds {costs.min():g}. Add a constant, so none is below 0.")
        self.table = np.subtract(costs, self.floor, order="C")
        self.table /= lam

    def start(self) -> tuple[_State, Pair[csr_array, Floats]]:
        prices, none = _first_prices(self.table, self.order), np.zeros(0, dtype=np.intp)
        state = _State(Entries(self.table, none, self.order), 0.0 * none, prices, 1 / prices.mean())
        return state, self.bounds(state)

    def step(self, state: _State, run: Run[_State, csr_array, Floats]) -> Step:
        if not state.age:
            shares = state.entries.scatter(state.shares)
            state.entries = state.near.narrowed(self.table, state.prices + state.margin, shares)
            state.shares = shares[state.entries.rows, state.entries.columns]
            state.anchor = state.shares, state.prices
            state.sigma = 0.99 / (state.tau * state.entries.counts)
            state.costs = state.tau * state.entries.costs
        entries, tau, state.age = state.entries, state.tau, state.age + 1
        moved = (tau * state.prices).take(entries.columns)
        moved += state.shares
        moved -= state.costs
        shares = entries.prox(np.maximum(moved, 0, out=moved), tau)
        reflected = 2 * shares - state.shares
        change = state.sigma * (1 - np.bincount(entries.columns, reflected, len(state.prices)))
        if state.age < int(state.length):
            state.shares, state.prices = reflected, state.prices + 2 * change
            halpern(state.shares, state.anchor[0], state.age)
            halpern(state.prices, state.anchor[1], state.age)
            return Step()
        state.shares, state.prices = shares, state.prices + change
        state.length, state.age = state.length * _ROUND_GROWTH, 0
        share_move, move = np.linalg.norm(shares - state.anchor[0]), state.prices - state.anchor[1]
        state.margin = float(np.abs(move).mean())
        if share_move and state.margin:
            price_move = math.sqrt(entries.counts @ np.square(move))
            state.tau = 1 / balance(1 / tau, float(share_move), price_move, limit=2)
        elif state.margin:  # the prices are still too low for any source to serve
            state.tau /= 2
        return Step(check=True)

    def bounds(self, state: _State) -> Pair[csr_array, Floats]:
        table, base = self.table, float(self.floor.sum())
        offered = np.flatnonzero(table <= np.maximum(state.prices + state.margin, 0))
        state.near = Entries(table, offered, self.order)
        dual = self.floor + self.lam * state.near.feasible(state.prices)
        shares, objective = _repair(table, state.entries.scatter(state.shares), self.order)
        return Pair(base + self.lam * float(objective), float(dual.sum()), shares, dual)

    def finish(self, state: _State, best: Pair[csr_array, Floats]) -> Assignment:
        return Assignment(best.objective, best.lower_bound, best.primal, best.dual)


def solve_ds3(
    costs: ArrayLike, lam: float, *, penalty: str = "l1inf", **keywords: Unpack[LimitKeywords]
) -> Assignment:
    """Minimise ⟨costs, shares⟩ + λ Σ_i ‖shares_i‖_p over columns that are probabilities.

    Parameters
    ----------
    costs : (m, n) array
        How badly source i represents target t: at least 0, and not always symmetric.
    lam : float
    penalty : {"l1inf", "l12"}
        p = ∞, which is the linear relaxation of facility location, or p = 2.
    **keywords
        ``tol`` (1e-4), ``max_iter``, ``time_limit`` and ``callback``, as in `mossart_opt.solve`.
    """
    check_choice("penalty", penalty, PENALTIES)
    limits, given = Limits(**keywords), check_matrix(costs, "costs")
    check_memory(24.0 * given.size, f"DS3 on {given.size:,} costs", "Use fewer samples.")
    return drive(Ds3Method(given, check_positive("lam", lam), PENALTIES[penalty]), limits)


def _first_prices(table: Floats, order: int) -> Floats:
    """Return about the price at which each target's own offers have the dual norm 1.

    For a symmetric table, that is the price if the target's neighbours pay as it does. No price
    is below the one that all targets can pay at once, whatever the table.
    """
    prices = np.ones(table.shape[1])
    for part in row_blocks(len(prices), 1, 64):
        block = table[:, part].copy()
        for _ in range(5):  # Newton's method, from above
            offers = np.maximum(prices[part] - block, 0)
            norms = np.linalg.norm(offers, order, axis=0)
            slopes = (offers > 0).sum(axis=0) if order == 1 else offers.sum(axis=0) / norms
            prices[part] -= (norms - 1) / slopes
    return np.asarray(np.maximum(prices, len(prices) ** (-1 / order)))


def _repair(table: Floats, shares: csr_array, order: int) -> tuple[csr_array, float]:
    """Return feasible shares near these, and their objective."""
    rows = np.flatnonzero(np.diff(shares.indptr))
    if not len(rows):
        rows = table.sum(axis=1).argmin(keepdims=True)
        shares = csr_array((np.ones(1), (rows, [0])), table.shape)
    costs, block = table[rows], shares[rows].toarray()
    if order == 1:
        # Given each source's largest share, it is best to fill up from the cheapest source on.
        caps = np.minimum(block.max(axis=1), 1)
        ranks = costs.argsort(axis=0)
        filled = np.minimum((caps / min(caps.sum(), 1))[ranks].cumsum(axis=0), 1)
        np.put_along_axis(block, ranks, np.diff(filled, axis=0, prepend=0), axis=0)
    else:
        missing = np.maximum(1 - block.sum(axis=0), 0)
        block[costs.argmin(axis=0), np.arange(len(missing))] += missing
    block /= block.sum(axis=0)
    norms = block.max(axis=1) if order == 1 else np.linalg.norm(block, axis=1)
    i, t = block.nonzero()
    return csr_array((block[i, t], (rows[i], t)), table.shape), np.vdot(costs, block) + norms.sum()
