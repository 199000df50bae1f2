"""What it costs to judge a problem, estimated from its expression tree before it is compiled."""

from typing import Any

import cvxpy as cp
from cvxpy.atoms import EXP_ATOMS, PSD_ATOMS, MulExpression, multiply

#: The cost of the largest instance, for each unit of the audit's option ``large``.
COST_A_UNIT = 200


def cost_of(problem: cp.Problem) -> float:
    """Return about the number of non-zeros in a sparse linear program of equal cost."""
    parts = [problem.objective, *problem.constraints]
    variables = problem.variables()
    cones = sum(_semidefinite(v.shape[-1]) for v in variables if v.is_psd() or v.is_nsd())
    return float(sum(map(_cost, parts)) + cones + 3 * sum(v.size for v in variables))


def _cost(node: Any) -> float:
    if not node.args or not node.variables():
        return 0.0
    arguments = node.args
    own, sizes = 0.0, [argument.size for argument in arguments]
    if isinstance(node, (cp.PSD, *PSD_ATOMS)):
        shape = max((argument.shape for argument in arguments), key=len)
        whole = isinstance(node, cp.PSD | cp.lambda_max)
        own = _semidefinite(shape[-1] if whole else sum(shape[-2:]))
    elif isinstance(node, MulExpression | cp.QuadForm) and not isinstance(node, multiply):
        constant = next(argument for argument in node.args if argument.is_constant())
        inner = node.args[0].shape[-1] if node.args[0].shape else 1
        entries = constant.size if isinstance(node, cp.QuadForm) else node.size * inner
        own = entries * (1 + min(constant.shape, default=1) / 100)  # a dense block fills in
    elif isinstance(node, (cp.ExpCone, *EXP_ATOMS)):
        own = 40.0 * max(sizes)
    elif isinstance(node, cp.Constraint | cp.atoms.atom.Atom):
        affine = isinstance(node, cp.atoms.affine.affine_atom.AffAtom)
        own = 0.0 if affine else 6.0 * max(sizes)
    return own + sum(map(_cost, node.args))


def _semidefinite(side: int) -> float:
    return side**4 / 8
