"""The Θ-step, min λ Σ_i ‖θ_i‖ + (ρ/2) ‖V − ΘᵀF‖², as a smooth problem in one weight a row.

Since ‖θ‖ = min over w ≥ 0 of (‖θ‖²/w + w)/2, Θ solves a ridge regression and can be eliminated
(Bach, Jenatton, Mairal and Obozinski, 2012, "Optimization with sparsity-inducing penalties",
Found. Trends Mach. Learn. 4). With μ = λ/ρ and C = VᵀV,

    M = (Fᵀ diag(w) F + μI)⁻¹        minimise h(w) = (tr(MC) + Σ w_i)/2 over w ≥ 0
    q_i = f_iᵀ M C M f_i             ∇h = (1 − q)/2,   ∇²h = (F M Fᵀ) ∘ (F M C M Fᵀ)
    Θ = diag(w) F M Vᵀ               so the support is w > 0, and row i has norm w_i √q_i
    V − ΘᵀF = V · μM

At the optimum q_i = 1 on the support and q_i ≤ 1 elsewhere, so a row with q_i > 1 is a violator.
Only a working set of rows of F is held here, in float64. C comes as a root R, with RᵀR = C.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from mossart_opt.core import Saved
from mossart_opt.problem import Floats, Indices
from mossart_opt.solver.backends.sums import triangle_of
from mossart_opt.solver.reduced.newton_step import newton_target


def squared_norms(rows: Floats) -> Floats:
    """Return each row's squared 2-norm."""
    return np.asarray(np.vecdot(rows, rows))


class Inverse(Saved):
    """M for s rows of F at any weights, factored in their span where that is much smaller.

    ``basis`` (k, s), unless it is None, has orthonormal columns that span the rows; outside their
    span M is I/μ. In that basis the rows are ``rows``, and M is ``factor @ factor.T``.
    """

    def __init__(self, rows: Floats, w: Floats, mu: float, factor: Floats | None = None) -> None:
        """Factor M, unless its ``factor`` in the standard basis is known."""
        self.mu, self.basis = mu, None
        if rows.shape[1] > max(128, 1.5 * len(rows)) and len(rows):
            self.basis, factor = np.linalg.qr(rows.T)[0], None
        self.rows = self.restrict(rows)
        self.factor = self.factor_at(w) if factor is None else factor

    def restrict(self, matrix: Floats) -> Floats:
        """Return a matrix with k columns in the basis."""
        return matrix if self.basis is None else matrix @ self.basis

    def factor_at(self, w: Floats) -> Floats:
        """Return what ``factor`` would be at other weights."""
        used = w > 0
        scaled = self.rows[used] * np.sqrt(w[used])[:, None]
        width = scaled.shape[1]
        if np.vdot(scaled, scaled) < 1e6 * self.mu:
            gram = scaled.T @ scaled
            gram.flat[:: width + 1] += self.mu
            triangle = dpotrf(gram.T, lower=True, overwrite_a=True)[0].T
        else:  # forming the Gram matrix would square a large condition number
            triangle = triangle_of(np.vstack([scaled, np.sqrt(self.mu) * np.eye(width)]))
        return np.asarray(dtrtri(triangle.T, lower=True, overwrite_c=True)[0].T)

    def applied_to(self, matrix: Floats) -> Floats:
        """Return ``matrix @ M``."""
        inside = self.restrict(matrix)
        image = inside @ self.factor @ self.factor.T
        if self.basis is None:
            return image
        return np.asarray(matrix / self.mu + (image - inside / self.mu) @ self.basis.T)

    def residual_map(self) -> Floats:
        """Return μM, of shape (k, k), which takes V to the residual V − ΘᵀF."""
        inside = self.mu * self.factor @ self.factor.T
        if self.basis is None:
            return inside
        change = self.basis @ (inside - np.eye(len(inside))) @ self.basis.T
        return np.asarray(np.eye(len(change)) + change)


class WorkingSet(Saved):
    """A working set of samples: their ``indices`` (m,), ``rows`` of F (m, k) and weights ``w``.

    ``inverse`` is M at these weights, and ``violation`` the last Newton step's largest |q_i − 1|.
    """

    def __init__(self, indices: Indices, rows: Floats, mu: float) -> None:
        self.indices, self.rows = indices, rows
        self.w: Floats = np.zeros(len(indices))
        self.violation = np.inf
        self._random = np.random.default_rng(0)
        self.set_mu(mu)

    @property
    def support(self) -> Indices:
        """The positions in the working set with w > 0."""
        return np.flatnonzero(self.w)

    def set_mu(self, mu: float) -> None:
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

    def seed(self, indices: Indices, rows: Floats, w: Floats, mu: float) -> None:
        """Start from these rows and weights, keeping the rest of the working set."""
        before = self.indices, self.rows
        self.indices, self.rows, self.w = indices, rows, w
        self.refill(*before)
        self.set_mu(mu)

    def left(self) -> Floats:
        """Return diag(w) F M on the support, of shape (s, k): Θ is this times Vᵀ."""
        support = self.support
        return self.inverse.applied_to(self.w[support, None] * self.rows[support])

    def newton_step(self, root: Floats, grow: bool, exactly: bool) -> None:
        """Take one damped Newton step on the support and, if ``grow``, on some rows with q > 1.

        ``exactly`` says that V will not move, so that the step is worth more work.
        """
        free = self.support
        if grow or not len(free):
            free = np.concatenate([free, self._entering(self.inverse.applied_to(root).T)])
        if not len(free):
            self.violation = 0.0
            return
        w, known = self.w[free], self.inverse.factor if self.inverse.basis is None else None
        inverse = self.inverse = Inverse(self.rows[free], w, self.inverse.mu, known)
        rows, root = inverse.rows, inverse.restrict(root)
        whitened = rows @ inverse.factor
        correlations = whitened @ (inverse.factor.T @ root.T)  # row i is R M f_i
        leverage = np.maximum(squared_norms(whitened), 1e-300)
        q = np.maximum(squared_norms(correlations), 1e-20)
        self.violation = float(np.abs(1 - q).max())
        # Scale the Hessian so that the step solves 1/√q = 1, which is nearly linear in w.
        scale = np.sqrt(leverage * (np.sqrt(q) + 1) / 2)
        unit_rows = whitened / np.sqrt(leverage)[:, None], correlations / np.sqrt(q)[:, None]
        damping, gradient = min(max(0.05 * self.violation, 1e-10), 1e-2), (1 - q) / (2 * scale)
        target = newton_target(*unit_rows, damping, gradient, w * scale, exactly) / scale
        for _ in range(20):
            factor = inverse.factor_at(target)
            # h(target) − h(w), by the resolvent identity: h itself would cancel to noise.
            overlap = np.vecdot(rows @ (factor @ (factor.T @ root.T)), correlations)
            if (target - w) @ (1 - overlap) <= 1e-13 * np.abs(target - w).sum():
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
