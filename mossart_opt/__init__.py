"""Certified row-sparse self-representation, and an auditor for convex solvers.

Names are imported on first use, so ``import mossart_opt`` loads neither CVXPY nor scikit-learn.
"""

from typing import TYPE_CHECKING

from mossart_opt.lazy import lazy_names

if TYPE_CHECKING:
    from mossart_opt.problem import ConvergenceWarning as ConvergenceWarning
    from mossart_opt.problem import Formulation as Formulation
    from mossart_opt.problem import InputError as InputError
    from mossart_opt.problem import Solution as Solution
    from mossart_opt.problem import Status as Status
    from mossart_opt.selection import MoSSaRT as MoSSaRT
    from mossart_opt.solver import compare as compare
    from mossart_opt.solver import lambda_max as lambda_max
    from mossart_opt.solver import solve as solve
    from mossart_opt.solver import solve_path as solve_path
    from mossart_opt.verification import verify as verify

_HOMES = {
    "ConvergenceWarning": "problem",
    "Formulation": "problem",
    "InputError": "problem",
    "MoSSaRT": "selection",
    "Solution": "problem",
    "Status": "problem",
    "compare": "solver",
    "lambda_max": "solver",
    "solve": "solver",
    "solve_path": "solver",
    "verify": "verification",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
