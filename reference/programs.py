"""Linear, quadratic, second-order and semidefinite programs, in their usual forms.

Any group of constraints may be empty. A solver's ``dual`` holds their multipliers, in this order.
"""

import cvxpy as cp

from mossart_opt.problem import Floats


def lp(q: Floats, G: Floats, h: Floats, A: Floats, b: Floats) -> cp.Problem:
    """Minimise ⟨q, x⟩ subject to Gx ≤ h and Ax = b."""
    x = cp.Variable(len(q), name="x")
    return cp.Problem(cp.Minimize(q @ x), ([G @ x <= h] if len(h) else []) + _equal(A, x, b))


def qp(P: Floats, q: Floats, G: Floats, h: Floats, A: Floats, b: Floats) -> cp.Problem:
    """Minimise ½xᵀPx + ⟨q, x⟩ subject to Gx ≤ h and Ax = b."""
    linear = lp(q, G, h, A, b)
    (x,) = linear.variables()
    return linear + cp.Problem(cp.Minimize(cp.quad_form(x, P, assume_PSD=True) / 2))


def socp(q: Floats, G: Floats, h: Floats, A: Floats, b: Floats) -> cp.Problem:
    """Minimise ⟨q, x⟩ subject to Ax = b, and s[0] ≥ ‖s[1:]‖ for each s = h[k] − G[k] @ x."""
    x = cp.Variable(len(q), name="x")
    slacks = cp.reshape(h.ravel() - G.reshape(h.size, -1) @ x, h.shape, order="C")
    cones = cp.SOC(slacks[:, 0], slacks[:, 1:], axis=1) if h.shape[1] > 1 else slacks >= 0
    return cp.Problem(cp.Minimize(q @ x), [cones, *_equal(A, x, b)])


def sdp(C: Floats, A: Floats, b: Floats) -> cp.Problem:
    """Minimise ⟨C, X⟩ subject to ⟨A[k], X⟩ = b[k] for each k, and X ⪰ 0."""
    X = cp.Variable(C.shape, name="X", symmetric=True)
    entries = cp.vec(X, order="C")
    return cp.Problem(
        cp.Minimize(C.ravel() @ entries), [A.reshape(len(b), -1) @ entries == b, X >> 0]
    )


def _equal(A: Floats, x: cp.Variable, b: Floats) -> list[cp.Constraint]:
    return [A @ x == b] if len(b) else []
