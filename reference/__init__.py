"""Ground truth: each convex model in CVXPY, and a NumPy recheck of certificates at any size.

Nothing here shares numerical code with the solver. Names are imported on first use, so `recheck`
does not load CVXPY.
"""

from typing import TYPE_CHECKING

from mossart_opt.lazy import lazy_names

if TYPE_CHECKING:
    from mossart_opt.reference.certificate import Recheck as Recheck
    from mossart_opt.reference.certificate import recheck as recheck
    from mossart_opt.reference.evaluate import Bounds as Bounds
    from mossart_opt.reference.evaluate import lower_bound_of as lower_bound_of
    from mossart_opt.reference.evaluate import objective_of as objective_of
    from mossart_opt.reference.mossart import declare as declare
    from mossart_opt.reference.proof.bound import Proof as Proof
    from mossart_opt.reference.proof.bound import bound_optimum as bound_optimum
    from mossart_opt.reference.solving import solve_reference as solve_reference
    from mossart_opt.reference.verdict import Verdict as Verdict

_HOMES = {
    "Bounds": "evaluate",
    "Proof": "proof.bound",
    "Recheck": "certificate",
    "Verdict": "verdict",
    "bound_optimum": "proof.bound",
    "declare": "mossart",
    "lower_bound_of": "evaluate",
    "objective_of": "evaluate",
    "recheck": "certificate",
    "solve_reference": "solving",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
