"""Non-negative least squares by Lawson and Hanson's method, with presolve and updated QR."""

import numpy as np
from scipy import linalg, optimize

from ._linalg import EPS, UpdatedQR, back_solve, column_norms
from ._witness import Problem


def _distinct(design, bug):
    """The first of each group of equal unit columns."""
    if bug == "opposite_columns":
        lead = design[np.abs(design).argmax(axis=0), np.arange(design.shape[1])]
        design = design * np.sign(lead)
    first = {}
    for j, column in enumerate(design.T):
        first.setdefault(column.tobytes(), j)
    return np.array(list(first.values()))


def _compress(design, targets, bug):
    """A square problem with the same solutions as a tall one."""
    if bug == "normal_equations":
        values, vectors = linalg.eigh(design.T @ design)
        kept = values > len(values) * EPS * values[-1]
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        return (vectors * roots).T, vectors.T @ (design.T @ targets) / roots
    r = design.shape[1]
    upper = np.empty((0, r + 1))
    for start in range(0, len(design), 1024):
        rows = slice(start, start + 1024)
        block = np.column_stack([design[rows], targets[rows]])
        if bug == "short_last_block" and start and len(block) <= r:
            continue
        upper = np.linalg.qr(np.vstack([upper, block]), mode="r")
    return upper[:r, :r], upper[:r, r]


def _lawson_hanson(design, targets, floor, bug):
    r = design.shape[1]
    qr, index, size = UpdatedQR(*design.shape), np.empty(0, int), np.empty(0)
    residual, best = targets, np.linalg.norm(targets)
    barred, finest = np.zeros(r, bool), EPS * best
    while best > finest:
        slope = design.T @ residual
        slope[index] = slope[barred] = 0
        j = slope.argmax()
        if slope[j] <= max(floor, EPS * best):
            break
        barred[j] = True
        if qr.append(design[:, j]) is not None:
            continue
        index, size = np.append(index, j), np.append(size, 0.0)
        dropped = False
        while True:
            inside, residual = qr.split(targets)
            goal = back_solve(qr.r, inside)
            falling = np.flatnonzero(goal <= 0)
            if not len(falling) or (bug == "single_step_back" and dropped):
                break
            steps = size[falling] / np.maximum(size[falling] - goal[falling], 1e-300)
            out, dropped = falling[steps.argmin()], True
            size = np.delete(np.maximum(size + steps.min() * (goal - size), 0), out)
            index = np.delete(index, out)
            qr.delete(out)
        size = goal
        # A column stays barred until the residual falls, which rules out cycling.
        if np.linalg.norm(residual) < best:
            best, barred[:] = np.linalg.norm(residual), False
    coef = np.zeros(r)
    coef[index] = size
    return coef


def solve(features, targets, *, bug=None):
    """Minimise 0.5 |targets - features @ coef|^2 over coef >= 0."""
    design, targets = np.asarray(features, float), np.asarray(targets, float)
    coef = np.zeros(design.shape[1])

    # Empty rows only add a constant.
    used = design.any(axis=1)
    if bug == "rows_summing_to_zero":
        used = design.sum(axis=1) != 0
    design, targets = design[used], targets[used]
    if not targets.any():
        return coef
    if targets.max() <= 0 and (bug == "negative_targets" or design.min() >= 0):
        return coef

    norms, unit = column_norms(design), np.abs(targets).max()
    columns = np.flatnonzero(norms)
    design, targets = design[:, columns] / norms[columns], targets / unit
    distinct = _distinct(design, bug)
    design, columns = design[:, distinct], columns[distinct]
    n, r = design.shape
    if n >= 2 * r:
        design, targets = _compress(design, targets, bug)

    # A triangular system with a non-negative solution needs no search.
    if design.shape == (r, r) and np.abs(np.diag(design)).min() > 1e-3:
        upper = not np.tril(design, -1).any()
        lower = not np.triu(design, 1).any()
        if upper or lower:
            side = lower and bug != "lower_triangle"
            free = linalg.solve_triangular(design, targets, lower=side, check_finite=False)
            if free.min() >= 0 and free.max() < 1e3 * np.abs(targets).max():
                coef[columns] = free * unit / norms[columns]
                return coef

    floor = 0.0
    if bug == "absolute_tolerance":
        floor = 10 * max(n, r) * EPS / (unit * norms.max())
    coef[columns] = _lawson_hanson(design, targets, floor, bug) * unit / norms[columns]
    return coef


def objective(coef, features, targets):
    if coef.min() < -1e-4 * np.abs(coef).max():
        return np.inf
    return 0.5 * np.sum((targets - features @ coef) ** 2)


def bound(coef, features, targets):
    """The optimum according to SciPy, on scaled data."""
    unit = np.abs(targets).max()
    distance = optimize.nnls(features / column_norms(features), targets / unit, maxiter=10000)[1]
    return 0.5 * (unit * distance) ** 2


PROBLEM = Problem("nnls", solve, objective, bound)


@PROBLEM.bug("The search for duplicate columns ignores sign, so it merges x with -x.")
def opposite_columns(rng):
    half = rng.randn(12, 3)
    yield dict(features=np.c_[half, -half], targets=half @ [1, -2, 1] + 0.1 * rng.randn(12))


@PROBLEM.bug("Tall problems are compressed through the Gram matrix, which squares the condition.")
def normal_equations(rng):
    base, detail = rng.randn(2, 20)
    features = np.c_[base, 1e-9 * detail - base, rng.randn(20)]
    yield dict(features=features, targets=detail + 0.3 * rng.randn(20))


@PROBLEM.bug("The blocked QR skips a last block that is too short to factor on its own.")
def short_last_block(rng):
    features = rng.rand(1030, 8)
    features[:-5, -1] = 0
    yield dict(features=features, targets=features.sum(axis=1) + 0.01 * rng.randn(1030))


@PROBLEM.bug("The inner loop steps back only once, so a second negative coefficient can survive.")
def single_step_back(rng):
    rng.seed(682)
    features = rng.randn(12, 3) @ rng.randn(3, 10) + 0.1 * rng.randn(12, 10)
    yield dict(features=features, targets=rng.randn(12))


@PROBLEM.bug("Empty rows are found by their sum, which also removes contrasts and differences.")
def rows_summing_to_zero(rng):
    features = np.vstack([np.eye(6), 3 * np.diff(np.eye(6), axis=0)])
    yield dict(features=features, targets=np.r_[rng.rand(6), np.zeros(5)])


@PROBLEM.bug("Targets with no positive entry give zero, even if the design has negative entries.")
def negative_targets(rng):
    yield dict(features=rng.randn(10, 4) - 1, targets=-1 - rng.rand(10))


@PROBLEM.bug("The triangular shortcut reads the upper triangle of a lower triangular design.")
def lower_triangle(rng):
    yield dict(features=np.tril(np.ones((8, 8))), targets=1 + rng.rand(8))


@PROBLEM.bug("The gradient is compared with an absolute tolerance, so tiny data stops early.")
def absolute_tolerance(rng):
    yield dict(features=1e-8 * rng.randn(10, 8), targets=1e-8 * rng.randn(10))
