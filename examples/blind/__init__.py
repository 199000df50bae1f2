"""Six convex solvers, each with eight variants that hold one realistic bug.

The set is model-written: a language model wrote the solvers, the bugs and the witnesses without
seeing the tool that they test. `RIGHT` maps a problem to its correct solver, and `BUGS` maps
"problem/bug_name" to a `Bug`.
"""

from dataclasses import dataclass
from functools import partial

from examples.blind import (
    elastic_net,
    lasso,
    multitask_lasso,
    project_simplex,
    svm,
    total_variation,
)

__all__ = ["BUGS", "RIGHT", "Bug"]

_MODULES = {
    "lasso": lasso,
    "elastic-net": elastic_net,
    "multitask-lasso": multitask_lasso,
    "svm": svm,
    "total-variation": total_variation,
    "project-simplex": project_simplex,
}


@dataclass(frozen=True)
class Bug:
    """A solver with one bug switched on."""

    problem: str
    solver: partial
    about: str

    def witness(self):
        """Return whether the witness calls expose the bug and pass with the correct solver."""
        from examples.blind.witnesses import exposes

        return exposes(self.problem, self.solver.keywords["bug"], self.solver, RIGHT[self.problem])


RIGHT = {problem: module.solve for problem, module in _MODULES.items()}
BUGS = {
    f"{problem}/{name}": Bug(problem, partial(module.solve, bug=name), about)
    for problem, module in _MODULES.items()
    for name, about in module.ABOUT.items()
}
