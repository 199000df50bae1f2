"""Six convex solvers, each with seven realistic bugs that can be switched on one at a time.

This set is model-written: a language model wrote the solvers, the bugs and the witnesses
without seeing the tool that they test.
"""

from dataclasses import dataclass
from functools import partial

from examples.blind import (
    elastic_net,
    lasso,
    nnls,
    project_l1_ball,
    svm,
    total_variation,
)

__all__ = ["BUGS", "RIGHT", "Bug"]

_MODULES = {
    "lasso": lasso,
    "elastic-net": elastic_net,
    "nnls": nnls,
    "svm": svm,
    "total-variation": total_variation,
    "project-l1-ball": project_l1_ball,
}


@dataclass(frozen=True)
class Bug:
    """A solver with one bug switched on."""

    problem: str
    solver: partial
    about: str

    def witness(self):
        """Return True if the witness exposes the bug and passes with the correct solver."""
        from examples.blind.witnesses import holds

        return holds(self.problem, self.solver, RIGHT[self.problem])


RIGHT = {problem: module.solve for problem, module in _MODULES.items()}
BUGS = {
    f"{problem}/{name}": Bug(problem, partial(module.solve, bug=name), about)
    for problem, module in _MODULES.items()
    for name, about in module.ABOUT.items()
}
