"""Plain data that the solver and the judge share: the problem, the answer and input checks."""

from mossart_opt.problem.arrays import as_numpy, row_blocks
from mossart_opt.problem.bounds import (
    Bounds,
    ConvergenceWarning,
    Outcome,
    Progress,
    Status,
    relative_gap,
)
from mossart_opt.problem.checks import (
    InputError,
    check_callback,
    check_choice,
    check_count,
    check_magnitude,
    check_matrix,
    check_memory,
    check_positive,
    check_weights,
)
from mossart_opt.problem.formulation import LOSSES, PENALTIES, Formulation
from mossart_opt.problem.pieces import Array, Floats, Indices, Loss, Penalty
from mossart_opt.problem.solution import Solution
from mossart_opt.problem.theta import FactoredTheta, SparseTheta, Theta

__all__ = [
    "LOSSES",
    "PENALTIES",
    "Array",
    "Bounds",
    "ConvergenceWarning",
    "FactoredTheta",
    "Floats",
    "Formulation",
    "Indices",
    "InputError",
    "Loss",
    "Outcome",
    "Penalty",
    "Progress",
    "Solution",
    "SparseTheta",
    "Status",
    "Theta",
    "as_numpy",
    "check_callback",
    "check_choice",
    "check_count",
    "check_magnitude",
    "check_matrix",
    "check_memory",
    "check_positive",
    "check_weights",
    "relative_gap",
    "row_blocks",
]
