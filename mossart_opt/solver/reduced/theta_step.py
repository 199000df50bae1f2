"""The Θ-step, min λ Σ_i ‖θ_i‖ + ½ Σ_j ρ_j ‖(V − ΘᵀF)_j‖², as a smooth problem in one weight a row.

Since ‖θ‖ = min over w ≥ 0 of (‖θ‖²/w + w)/2, Θ solves a ridge regression and can be eliminated
(Bach, Jenatton, Mairal and Obozinski, 2012, "Optimization with sparsity-inducing penalties",
Found. Trends Mach. Learn. 4). With the diagonal matrix μ = λ/ρ and C = VᵀV,

    M = (Fᵀ diag(w) F + μ)⁻¹         minimise h(w) = (tr(MC) + Σ w_i)/2 over w ≥ 0
    q_i = f_iᵀ M C M f_i             ∇h = (1 − q)/2,   ∇²h = (F M Fᵀ) ∘ (F M C M Fᵀ)
    Θ = diag(w) F M Vᵀ               so the support is w > 0, and row i has norm w_i √q_i
    V − ΘᵀF = V M μ

At the optimum q_i = 1 on the support and q_i ≤ 1 elsewhere, so a row with q_i > 1 is a violator.
Only a working set of rows of F is held here, in float64. C comes as a root R, with RᵀR = C.
"""

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dpotrf, dtrtri

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.backends.linear import Linear
from mossart_opt.solver.backends.sums import triangle_of
from mossart_opt.solver.reduced.newton_step import newton_target

#: Past this condition number, with its columns levelled, a Gram matrix loses too many digits.
_CONDITION = 1e6


def squared_norms(rows: Floats) -> Floats:
    """Return each row's squared 2-norm."""
    return np.asarray(np.vecdot(rows, rows))


class Inverse(Saved):
    """M for s rows of F at any weights, factored in their span where that is much smaller.

    ``basis`` (k, t), unless it is None, takes a sample to its coordinates in the rows' span, in
    which μ is I; outside that span M is μ⁻¹. In those coordinates the rows are ``rows``, and M is
    ``factor @ factor.T``.
    """

    def __init__(self, rows: Floats, w: Floats, mu: Floats) -> None:
        self.mu, self.basis, self._ridge = mu, None, mu
        if len(mu) > max(96, 1.5 * len(rows)):
            units = mu[:, None] ** -0.5
            self.basis = units * qr(rows.T * units, mode="economic", check_finite=False)[0]
            self._ridge = np.ones(len(rows))
        self.rows = self.restrict(rows)
        self.factor = self.factor_at(w)

    def restrict(self, matrix: Floats) -> Floats:
        """Return a matrix with k columns in the basis."""
        return matrix if self.basis is None else matrix @ self.basis

    def factor_at(self, w: Floats) -> Floats:
        """Return what ``factor`` would be at other weights."""
        if not (width := len(self._ridge)):
            return np.zeros((0, 0))
        scaled = self.rows * np.sqrt(w)[:, None]
        gram = scaled.T @ scaled
        gram.flat[:: width + 1] += self._ridge
        lower, singular = dpotrf(gram.T, lower=True)
        factor: Floats = dtrtri(lower, lower=True, overwrite_c=True)[0].T
        if singular or not (squared_norms(factor) * gram.diagonal()).max() < _CONDITION:
            triangle = triangle_of(np.vstack([scaled, np.diag(np.sqrt(self._ridge))]))
            factor = dtrtri(triangle.T, lower=True, overwrite_c=True)[0].T
        return factor

    def applied_to(self, matrix: Floats, in_span: bool = False) -> Floats:
        """Return ``matrix @ M``. Say if its rows are ``in_span`` of those of M."""
        inside = self.restrict(matrix)
        image = inside @ self.factor @ self.factor.T
        if self.basis is None:
            return image
        if in_span:
            return np.asarray(image @ self.basis.T)
        return np.asarray(matrix / self.mu + (image - inside) @ self.basis.T)

    def residual_map(self) -> Linear:
        """Return Mμ, which takes V to the residual V − ΘᵀF."""
        if self.basis is None:
            return Linear(self.factor, self.factor.T * self.mu)
        change = self.factor @ self.factor.T - np.eye(len(self.factor))
        return Linear(self.basis, change @ self.basis.T * self.mu, np.ones(len(self.mu)))


class WorkingSet(Saved):
    """A working set of samples: their ``indices`` (m,), ``rows`` of F (m, k) and weights ``w``.

    ``inverse`` is M at these weights, and ``violation`` the last Newton step's largest |q_i − 1|.
    """

    def __init__(self, indices: Indices, rows: Floats, mu: Floats) -> None:
        self.indices, self.rows = indices, rows
        self.w: Floats = np.zeros(len(indices))
        self.violation = np.inf
        self._random = np.random.default_rng(0)
        self.set_mu(mu)

    @property
    def support(self) -> Indices:
        """The positions in the working set with w > 0."""
        return self.w.nonzero()[0]

    def set_mu(self, mu: Floats) -> None:
        """Change μ, or take a change to w into account."""
        support = self.support
        self.inverse = Inverse(self.rows[support], self.w[support], mu)

    def refill(self, indices: Indices, rows: Floats) -> None:
        """Replace the working set's rows of zero weight."""
        kept = self.support
        new = ~np.isin(indices, self.indices[kept])
        self.indices = np.concatenate([self.indices[kept], indices[new]])
        self.rows = np.concatenate([self.rows[kept], rows[new]])
        self.w = np.concatenate([self.w[kept], np.zeros(np.count_nonzero(new))])

    def seed(self, indices: Indices, rows: Floats, w: Floats, mu: Floats) -> None:
        """Start from these rows and weights, keeping the rest of the working set."""
        before = self.indices, self.rows
        self.indices, self.rows, self.w = indices, rows, w
        self.refill(*before)
        self.set_mu(mu)

    def left(self) -> Floats:
        """Return diag(w) F M on the support, of shape (s, k): Θ is this times Vᵀ."""
        support = self.support
        return self.inverse.applied_to(self.w[support, None] * self.rows[support], in_span=True)

    def newton_step(self, root: Floats, grow: bool, exactly: bool) -> None:
        """Take one damped Newton step on the support and, if ``grow``, on some rows with q > 1.

        Unless it may grow, only the part of the root in the basis of M counts. ``exactly`` says
        that V will not move, so that the step is worth more work.
        """
        free = self.support
        new = self._entering(self.inverse.applied_to(root).T) if grow else free[:0]
        if not len(free := np.concatenate([free, new])):
            self.violation = 0.0
            return
        w, inverse = self.w[free], self.inverse
        if inverse.basis is None or not len(new):
            inverse.rows = inverse.restrict(self.rows[free])  # the span and M stay as they are
        else:
            inverse = self.inverse = Inverse(self.rows[free], w, inverse.mu)
        rows, root = inverse.rows, inverse.restrict(root)
        if len(root) > 2 * root.shape[1]:
            root = triangle_of(root)
        whitened = rows @ inverse.factor
        correlations = whitened @ (inverse.factor.T @ root.T)  # row i is R M f_i
        leverage = np.maximum(squared_norms(whitened), 1e-300)
        q = np.maximum(squared_norms(correlations), 1e-20)
        excess, norms = 1 - q, np.sqrt(q)
        self.violation = min(float(abs(excess).max()), 1e100)
        # Scale the Hessian so that the step solves 1/√q = 1, which is nearly linear in w.
        scale = np.sqrt(leverage * (norms + 1) / 2)
        unit_rows = whitened / np.sqrt(leverage)[:, None], correlations / norms[:, None]
        damping, gradient = min(max(0.05 * self.violation, 1e-10), 1e-2), excess / (2 * scale)
        target = newton_target(*unit_rows, damping, gradient, w * scale, exactly) / scale
        for _ in range(20):
            factor, step = inverse.factor_at(target), target - w
            # h(target) − h(w), by the resolvent identity: h itself would cancel to noise.
            overlap = np.vecdot(rows @ (factor @ (factor.T @ root.T)), correlations)
            if step @ (1 - overlap) <= 1e-13 * abs(step).sum():
                self.w[free], inverse.factor = target, factor
                return
            target = (target + w) / 2

    def _entering(self, to_correlations: Floats) -> Indices:
        """Choose rows with q > 1: the worst, and as many at random, as the worst are neighbours."""
        excess = squared_norms(self.rows @ to_correlations) - 1
        violators = np.flatnonzero((excess > 0) & (self.w == 0))
        count = max(20, len(self.support) // 2)
        if len(violators) <= count:
            return violators
        violators = violators[np.argsort(-excess[violators])]
        worst, rest = violators[: count // 2], violators[count // 2 :]
        draws = self._random.exponential(size=len(rest)) / excess[rest] ** 2
        return np.concatenate([worst, rest[np.argsort(draws)[: count // 2]]])
