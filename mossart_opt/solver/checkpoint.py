"""A checkpoint of `solve`, which holds the best solution so far beside the method's state.

The solution is the warm start for a solve that cannot use the state: one by another method, or by
a release that lays the state out otherwise. Version 1 of the format holds only the solution.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mossart_opt.core.checkpoint import Checkpoint, Named
from mossart_opt.core.method import AnyMethod, AnyRun
from mossart_opt.files.answer import theta_from_arrays, theta_to_arrays
from mossart_opt.files.archive import fingerprint
from mossart_opt.problem import Array, Bounds, Solution, as_numpy, row_blocks
from mossart_opt.solver.task import Task

_ARRAYS = ("support", "row_norms", "dual", "affine_dual")


def describe(task: Task) -> dict[str, object]:
    """Return all that a checkpoint must agree on with the call that resumes it."""
    digest = hashlib.sha256()
    for rows in row_blocks(task.features.shape[0], task.features.shape[1], 2**21):
        digest.update(fingerprint(as_numpy(task.features[rows])).encode())
    return {
        "features": digest.hexdigest(),
        "sample_weight": fingerprint(task.weights),
        "lam": task.lam,
        "formulation": str(task.formulation),
        "huber_delta": task.formulation.huber_delta,
    }


class SolveCheckpoint(Checkpoint):
    """A checkpoint whose summary is the best solution, under the array names of an answer."""

    def summarise(self, method: AnyMethod, run: AnyRun, arrays: Named) -> Named:
        assert run.best is not None
        solution = method.finish(run.state, run.best)
        named = {key: getattr(solution, key) for key in _ARRAYS} | theta_to_arrays(solution.theta)
        arrays |= {name: as_numpy(array) for name, array in named.items() if array is not None}
        rho = None if solution.rho is None else solution.rho.tolist()
        return {"objective": solution.objective, "lower_bound": solution.lower_bound, "rho": rho}

    def warm_start(self, task: Task, given: Sequence[Solution]) -> Sequence[Solution]:
        """Return the saved solution if it is all that can be used, and else what was given."""
        if self.resumable or not self.arrays:
            return given
        saved, metadata = self.arrays, self.metadata
        bounds = Bounds(metadata["objective"], metadata["lower_bound"])
        arrays: list[Array] = [saved.get(name) for name in _ARRAYS]
        solution = task.solution(bounds, theta_from_arrays(saved), *arrays)
        return [replace(solution, rho=np.ravel(metadata["rho"]) if metadata["rho"] else None)]
