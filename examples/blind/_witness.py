"""Registers bugs and replays the calls that expose them."""

from copy import deepcopy
from functools import partial

import numpy as np


class Problem:
    """A solver, with independent means to judge its answers.

    objective(answer, **args) is infinite for an infeasible answer.
    bound(answer, **args) bounds the optimum from below, tightly if the answer is optimal.
    state is whatever the solver keeps between calls, keyed by bug.
    """

    def __init__(self, name, solve, objective, bound, state=None):
        self.name, self.solve, self.objective, self.bound = name, solve, objective, bound
        self.state = {} if state is None else state
        self.bugs = []

    def bug(self, about):
        """Register the bug named after the decorated generator.

        The generator gets a random state, yields each call's arguments and is sent its answer.
        """

        def register(calls):
            self.bugs.append(Bug(self, calls, about))
            return calls

        return register


class Bug:
    """A solver with one bug switched on."""

    def __init__(self, problem, calls, about):
        self._problem, self._calls, self._switch = problem, calls, calls.__name__
        self.name = f"{problem.name}/{self._switch}"
        self.problem = problem.name
        self.solver = partial(problem.solve, bug=self._switch)
        self.about = about

    def __repr__(self):
        return f"Bug({self.name!r})"

    def witness(self):
        """True if the bug shows on its calls and the correct solver is right on them."""
        right, wrong = self._replay(None), self._replay(self._switch)
        if not all(value <= bound + 1e-5 * abs(bound) for value, bound in right):
            return False
        return any(not bad <= 1.01 * good for (bad, _), (good, _) in zip(wrong, right))

    def _replay(self, switch):
        """The objective and the bound for each call, from a clean state."""
        problem, scores, answer = self._problem, [], None
        problem.state.pop(switch, None)
        calls = self._calls(np.random.RandomState(0))
        try:
            while True:
                args = calls.send(answer)
                before = deepcopy(args)
                try:
                    with np.errstate(all="ignore"):
                        answer = problem.solve(**args, bug=switch)
                except Exception:
                    return scores + [(np.inf, 0.0)]
                if not all(np.array_equal(args[key], before[key]) for key in args):
                    return scores + [(np.inf, 0.0)]
                exact = {key: np.asarray(value, float) for key, value in before.items()}
                bound = problem.bound(answer, **exact) if switch is None else 0.0
                scores.append((problem.objective(answer, **exact), bound))
        except StopIteration:
            return scores
        finally:
            problem.state.pop(switch, None)
