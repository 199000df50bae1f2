"""What it costs to judge a problem, estimated from its expression tree before it is compiled."""

import math
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms import EXP_ATOMS, PSD_ATOMS, MulExpression, multiply
from scipy import sparse

#: The cost of the largest instance, for each unit of the audit's option ``large``.
COST_A_UNIT = 200
#: A zero costs this share of an entry, as the solver and CVXPY still pass over it.
_EMPTY_CELL = 1 / 8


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
        density, width = _filling(constant.value)
        width *= math.sqrt(min(node.shape) if node.ndim == 2 else 1)  # other atoms tie its columns
        own = entries * max(density * (1 + width / 100), _EMPTY_CELL)  # a dense block fills in
    elif isinstance(node, (cp.ExpCone, *EXP_ATOMS)):
        own = 40.0 * max(sizes)
    elif isinstance(node, cp.Constraint | cp.atoms.atom.Atom):
        affine = isinstance(node, cp.atoms.affine.affine_atom.AffAtom)
        own = 0.0 if affine else 6.0 * max(sizes)
    return own + sum(map(_cost, node.args))


def _filling(matrix: Any) -> tuple[float, float]:
    """Return the share of a matrix that its factors may fill, and the width of their blocks."""
    if np.ndim(matrix) != 2 or sparse.issparse(matrix) or not (used := matrix != 0).any():
        return 1.0, min(np.shape(matrix), default=1)
    used = used if len(used) > used.shape[1] else used.T
    spans = used.shape[1] - used[:, ::-1].argmax(axis=1) - used.argmax(axis=1)
    width = int(spans[used.any(axis=1)].max())
    return width / used.shape[1], width


def _semidefinite(side: int) -> float:
    return side**4 / 8
