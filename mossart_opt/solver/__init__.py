"""The production solver. It never imports CVXPY, and every answer carries a certificate."""

from mossart_opt.solver.api import lambda_max, solve
from mossart_opt.solver.comparison import compare
from mossart_opt.solver.path import solve_path

__all__ = ["compare", "lambda_max", "solve", "solve_path"]
