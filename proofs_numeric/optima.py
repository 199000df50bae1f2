"""Certified optima for the checks: from the CVXPY model, and from each production method."""

import warnings
from fractions import Fraction
from typing import cast

import numpy as np

from mossart_opt.problem import ConvergenceWarning, Floats, Formulation, Indices
from mossart_opt.proofs_numeric.evidence import Undecided
from mossart_opt.proofs_numeric.rationals import Rationals
from mossart_opt.reference import recheck, solve_reference
from mossart_opt.solver import solve
from mossart_opt.solver.api import MethodName

#: The relative duality gap that every optimum must reach.
GAP = 1e-6
#: An entry of Θ counts as 0 up to this size. The checks' instances keep clear of it.
ZERO = 1e-3
#: Who can solve under each penalty. "dense" is the paper's ADMM, repaired.
SOLVERS = {
    "l11": ("CVXPY", "columnwise", "dense"),
    "l12": ("CVXPY", "reduced", "dense"),
    "l1inf": ("CVXPY", "dense"),
}


def optimum(features: Floats, lam: float, form: Formulation, solver: str = "CVXPY") -> Floats:
    """Return an (n, n) Θ whose gap the judge has confirmed, or raise `Undecided`."""
    if solver == "CVXPY":
        bounds = solve_reference(features, lam, form)
        theta, gap, certified = bounds.theta, bounds.gap, bounds.gap <= GAP
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            method = cast(MethodName, solver)
            solution = solve(features, lam, form, method=method, tol=GAP / 2, max_iter=200_000)
        checked = recheck(features, solution, tol=GAP)
        theta, gap, certified = solution.theta.toarray(), checked.gap, checked.verdict == "pass"
    if not certified:
        raise Undecided(f"The {solver} solve of {form} was not certified: its gap is {gap:.1e}.")
    return np.asarray(theta)


def optima(features: Floats, lam: float, form: Formulation) -> dict[str, Floats]:
    """Return a certified Θ from everyone who can solve the problem."""
    return {solver: optimum(features, lam, form, solver) for solver in SOLVERS[str(form.penalty)]}


def selected(theta: Floats) -> Indices:
    """Return the non-zero rows of Θ."""
    return np.flatnonzero(np.abs(theta).max(axis=1) > ZERO)


def l11_objective(phi: Rationals, theta: Rationals, lam: Fraction) -> Fraction:
    """Return ‖Φ − ΦΘ‖₁ + λ‖Θ‖₁,₁ exactly."""
    return Fraction(np.abs(phi - phi @ theta).sum() + lam * np.abs(theta).sum())
