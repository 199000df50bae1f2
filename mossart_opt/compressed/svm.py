"""The linear SVM of Definition 1.1, with its dual weights and a duality gap."""

import warnings
from dataclasses import dataclass

import clarabel
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mossart_opt.compressed.inputs import check_labels, check_samples, shape_of
from mossart_opt.compressed.measurement import measure
from mossart_opt.problem import Bounds, ConvergenceWarning, Floats, InputError, check_positive


@dataclass(frozen=True, eq=False)
class Svm(Bounds):
    """A classifier ω = Σ α_i y_i x_i, whose optimal loss lies in [lower_bound, objective].

    Attributes
    ----------
    coef : (d,) array
        ω.
    alphas : (n,) array
        Each in [0, C/n].
    """

    coef: Floats
    alphas: Floats

    def decision_function(self, samples: ArrayLike) -> Floats:
        """Return ⟨ω, x⟩, which is positive for the class +1: (n, d) to (n,)."""
        if (shape := shape_of(samples, "samples"))[1:] != self.coef.shape:
            raise InputError(
                f"samples has shape {shape}. Pass (n, {len(self.coef)}), as in the fit."
            )
        return measure(self.coef[None], samples)[:, 0]


def fit_svm(samples: ArrayLike, labels: ArrayLike, C: float = 1.0, *, tol: float = 1e-6) -> Svm:
    """Minimise mean(max(0, 1 − y⟨ω, x⟩)) + ‖ω‖² / (2C), which has no intercept.

    Parameters
    ----------
    samples : (n, d) array, dense or sparse
    labels : (n,) array
        ±1, or two classes of which the later in sort order becomes +1.
    C : float
        n times the C of scikit-learn's ``LinearSVC``, which does not return the weights α.
    tol : float
        A `ConvergenceWarning` is raised if the relative duality gap is above this.
    """
    rows = check_samples(samples)
    n = rows.shape[0]
    signed = sparse.diags_array(check_labels(labels, n)) @ rows
    C, tol = check_positive("C", C), check_positive("tol", tol)
    radius = float(np.sqrt(signed.power(2).sum(axis=1).max())) or 1.0
    used = signed[:, np.unique(signed.indices)] / radius
    alphas = np.clip(_solve_dual(used, C * radius**2 / n) / radius**2, 0.0, C / n)
    coef = signed.T @ alphas
    ridge = float(coef @ coef) / (2 * C)
    hinge = float(np.maximum(0.0, 1.0 - signed @ coef).mean())
    svm = Svm(hinge + ridge, float(alphas.sum()) / C - ridge, coef, alphas)
    if not svm.gap <= tol:
        message = f"The SVM's duality gap is {svm.gap:.1e}, above {tol:g}. A smaller C is easier."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return svm


def _solve_dual(signed: sparse.csr_array, cap: float) -> Floats:
    """Minimise ½‖w‖² − Σα over w = Σ α_i z_i and 0 ≤ α ≤ cap, for rows z_i of norm at most 1."""
    n, d = signed.shape
    unit = min(cap, 1.0)  # α and w are solved for in this unit, which keeps them near 1
    eye = sparse.eye_array(n)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    settings.tol_infeas_abs = settings.tol_infeas_rel = 0.0  # the box is feasible and bounded
    solver = clarabel.DefaultSolver(
        sparse.diags_array(np.repeat([0.0, unit], [n, d]), format="csc"),
        np.repeat([-1.0, 0.0], [n, d]),
        sparse.block_array(
            [[signed.T, -sparse.eye_array(d)], [-eye, None], [eye * (unit / cap), None]]
        ).tocsc(),
        np.repeat([0.0, 1.0], [d + n, n]),
        [clarabel.ZeroConeT(d), clarabel.NonnegativeConeT(2 * n)],
        settings,
    )
    return np.asarray(unit * np.array(solver.solve().x[:n]))
