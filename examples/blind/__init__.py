"""Six correct convex solvers, and eight variants of each with one realistic bug.

RIGHT maps a problem to its correct solver. BUGS maps a name to a Bug.
"""

from . import l1_ball, lasso, multitask_lasso, nnls, svm, total_variation
from ._witness import Bug

__all__ = ["BUGS", "RIGHT", "Bug"]

_PROBLEMS = [m.PROBLEM for m in (lasso, multitask_lasso, svm, nnls, total_variation, l1_ball)]

RIGHT = {problem.name: problem.solve for problem in _PROBLEMS}
BUGS = {bug.name: bug for problem in _PROBLEMS for bug in problem.bugs}
