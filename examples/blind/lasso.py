"""Lasso by a finite active-set method, with working sets, warm starts and a cached QR."""

import weakref

import numpy as np
from scipy import linalg

from ._linalg import EPS, UpdatedQR, back_solve, column_norms, fingerprint
from ._witness import Problem

_STATE = {}


class _ActiveSet:
    """The support, its signs and the sizes of its coefficients, for unit columns."""

    def __init__(self, design, targets, weights, bug):
        self.design, self.targets, self.weights, self.bug = design, targets, weights, bug
        self.qr = UpdatedQR(*design.shape)
        self.index, self.sign, self.size = np.empty(0, int), np.empty(0), np.empty(0)
        self.barred = np.zeros(len(weights), bool)
        self.settle()

    def push(self, j, sign, size):
        """Add a column to the support, or return its expansion if it is dependent."""
        expansion = self.qr.append(sign * self.design[:, j])
        if expansion is None:
            self.index = np.append(self.index, j)
            self.sign, self.size = np.append(self.sign, sign), np.append(self.size, size)
        return expansion

    def _retreat(self, direction, falling):
        """Move until a coefficient reaches zero, drop it and return the step."""
        steps = self.size[falling] / np.maximum(-direction[falling], 1e-300)
        out = np.flatnonzero(falling)[steps.argmin()]
        self.size = np.delete(np.maximum(self.size + steps.min() * direction, 0), out)
        self.index, self.sign = np.delete(self.index, out), np.delete(self.sign, out)
        self.qr.delete(out)
        return steps.min()

    def settle(self):
        """Minimise over the support, dropping coefficients that would change sign."""
        while True:
            inside, outside = self.qr.split(self.targets)
            shrink = back_solve(self.qr.r, self.weights[self.index], trans=1)
            goal = back_solve(self.qr.r, inside - shrink)
            if (goal > 0).all():
                break
            self._retreat(goal - self.size, goal <= 0)
        self.size, self.residual = goal, outside + self.qr.q @ shrink
        self.value = 0.5 * self.residual @ self.residual + self.weights[self.index] @ goal

    def _enter(self, j, sign):
        size = 0.0
        while (expansion := self.push(j, sign, size)) is not None:
            if self.bug == "degenerate_regressor":
                return
            # A dependent column can still lower the penalty by replacing another.
            cheaper = expansion @ self.weights[self.index] > self.weights[j] * (1 + 1e-10)
            if not (cheaper or size > 0) or not (expansion > 0).any():
                return
            size += self._retreat(-expansion, expansion > 0)
        self.settle()

    def violations(self, columns, block):
        """Correlations, and by how much they break the optimality conditions."""
        slope = block.T @ self.residual
        noise = 4 * EPS * np.linalg.norm(self.residual)
        excess = np.abs(slope) - self.weights[columns] * (1 + 1e-10) - noise
        closed = self.barred.copy()
        closed[self.index] = True
        return slope, np.where(closed[columns], -np.inf, excess)

    def optimise(self, columns):
        block, best = self.design[:, columns], self.value
        while True:
            slope, excess = self.violations(columns, block)
            pick = excess.argmax()
            if excess[pick] <= 0:
                return
            self._enter(columns[pick], np.sign(slope[pick]))
            # Barring a column until the objective falls rules out cycling.
            if self.value < best:
                best, self.barred[:] = self.value, False
            else:
                self.barred[columns[pick]] = True


def _factor(source, design, state, bug):
    """QR of a tall design, kept for the next call."""
    if bug == "cache_by_identity":
        hit = "source" in state and state["source"]() is source
        hit = hit and state["qr"][0].shape == design.shape
        state["source"] = weakref.ref(source)
    else:
        key = fingerprint(design)
        hit, state["key"] = state.get("key") == key, key
    if not hit:
        state["qr"] = linalg.qr(design, mode="economic", check_finite=False)
    return state["qr"]


def solve(features, targets, lam, *, bug=None):
    """Minimise 0.5 |targets - features @ coef|^2 + lam |coef|_1."""
    state = _STATE.setdefault(bug, {})
    source, targets = np.asarray(features), np.asarray(targets, float)
    if bug == "scales_fortran_input":
        design = np.asfortranarray(source, float)
    else:
        design = np.array(source, float, order="F")
    n, r = design.shape
    norms, unit = column_norms(design), np.abs(targets).max()
    if bug == "integer_norms" and source.dtype.kind in "iu":
        norms = np.sqrt(np.einsum("ij,ij->j", source, source).astype(float))
    live = norms > 0
    if unit == 0 or not live.any():
        return np.zeros(r)
    norms = np.where(live, norms, 1.0)
    design /= norms
    design[:, ~live] = 0
    targets, weights = targets / unit, float(lam) / unit / norms
    slope = design.T @ targets
    reach = np.abs(slope) * norms * unit
    if reach.max() <= lam:
        return np.zeros(r)

    # Orthogonal columns decouple.
    if r <= min(n, 64):
        overlap, tolerance = np.triu(design.T @ design, 1), 4 * EPS
        if bug == "orthogonal_atol":
            overlap, tolerance = overlap * np.outer(norms, norms), 1e-12
        if np.abs(overlap).max() <= tolerance:
            return np.sign(slope) * np.maximum(np.abs(slope) - weights, 0) * unit / norms

    if n >= 4 * r:
        q, design = _factor(source, design, state, bug)
        targets = q.T @ targets
    active = _ActiveSet(design, targets, weights, bug)
    start = state.get("coef", np.zeros(0))
    if len(start) != r:
        start = np.zeros(r)
    for j in np.flatnonzero((start != 0) & (weights < np.linalg.norm(targets))):
        active.push(j, np.sign(start[j]), 1.0)
    active.settle()

    # The strong rule is a guess, so every column is checked in the end.
    likely, everything = np.flatnonzero(reach >= 2 * lam - reach.max()), np.arange(r)
    pools = [likely] if bug == "strong_rule_unchecked" else [likely, everything]
    for pool in pools:
        block = design[:, pool]
        while True:
            excess = active.violations(pool, block)[1]
            room = max(32, len(active.index))
            if bug == "working_set_cap":
                room = min(room, 256 - len(active.index))
            if excess.max() <= 0 or room <= 0:
                break
            active.optimise(np.union1d(active.index, pool[np.argsort(-excess)[:room]]))

    coef = np.zeros(r)
    if bug == "warm_start_empty_column":
        coef[~live] = start[~live]
    coef[active.index] = active.sign * active.size * unit / norms[active.index]
    state["coef"] = coef.copy()
    return coef


def objective(coef, features, targets, lam):
    return 0.5 * np.sum((targets - features @ coef) ** 2) + lam * np.abs(coef).sum()


def bound(coef, features, targets, lam):
    dual = targets - features @ coef
    dual /= max(1.0, np.abs(features.T @ dual).max() / lam)
    return dual @ targets - 0.5 * dual @ dual


PROBLEM = Problem("lasso", solve, objective, bound, _STATE)


def _call(rng, features, share=0.05):
    """Arguments with a dense model, and lam a share of the value that gives zero."""
    targets = features @ rng.randn(features.shape[1])
    targets += 0.05 * targets.std() * rng.randn(len(targets))
    lam = share * np.abs(features.T @ targets).max()
    return dict(features=features, targets=targets, lam=lam)


@PROBLEM.bug("Columns discarded by the strong rule are never checked again.")
def strong_rule_unchecked(rng):
    features = np.array([[1.0, -6.0], [0.0, 2.0]])
    yield dict(features=features, targets=np.array([1.0, 3.0]), lam=0.55)


@PROBLEM.bug("The cached QR is keyed on the array object, so an edit in place leaves it stale.")
def cache_by_identity(rng):
    features = rng.randn(40, 5)
    yield _call(rng, features)
    features[:, 1] = rng.randn(40)
    yield _call(rng, features)


@PROBLEM.bug("A Fortran-ordered float64 design is not copied before its columns are scaled.")
def scales_fortran_input(rng):
    yield _call(rng, rng.randn(6, 15).T)


@PROBLEM.bug("Squared column norms are summed in the input's integer type and wrap around.")
def integer_norms(rng):
    yield _call(rng, rng.randint(-100, 100, (12, 5)).astype(np.int16))


@PROBLEM.bug("Orthogonality is tested to an absolute tolerance, which any tiny design passes.")
def orthogonal_atol(rng):
    yield _call(rng, 1e-7 * (rng.randn(20, 5) + rng.randn(20, 1)))


@PROBLEM.bug("A column that depends on the active ones is skipped instead of swapped in.")
def degenerate_regressor(rng):
    yield _call(rng, rng.randn(8, 40), 1e-4)


@PROBLEM.bug("The working set stops growing at 256 columns, which cuts larger supports short.")
def working_set_cap(rng):
    yield _call(rng, rng.randn(450, 400), 1e-3)


@PROBLEM.bug("An all-zero column keeps the coefficient that it had in the warm start.")
def warm_start_empty_column(rng):
    args = _call(rng, rng.randn(15, 5), 0.01)
    yield args
    yield dict(args, features=args["features"] * [0, 1, 1, 1, 1], lam=10 * args["lam"])
