"""Regression, covariance selection and transport, for samples X (n, r) and targets y (n,)."""

import cvxpy as cp
import numpy as np

from mossart_opt.problem import Floats


def nnls(features: Floats, targets: Floats) -> cp.Problem:
    """Minimise ½‖y − X coef‖² subject to coef ≥ 0."""
    coef = cp.Variable(features.shape[1], name="coef")
    return cp.Problem(cp.Minimize(cp.sum_squares(targets - features @ coef) / 2), [coef >= 0])


def elastic_net(features: Floats, targets: Floats, lam: float, ridge: float) -> cp.Problem:
    """Minimise ½‖y − X coef‖² + λ‖coef‖₁ + ½ ridge ‖coef‖²."""
    coef = cp.Variable(features.shape[1], name="coef")
    squares = cp.sum_squares(targets - features @ coef) + ridge * cp.sum_squares(coef)
    return cp.Problem(cp.Minimize(squares / 2 + lam * cp.norm1(coef)))


def logistic(features: Floats, labels: Floats, lam: float) -> cp.Problem:
    """Minimise Σ log(1 + exp(−y(X coef + intercept))) + ½λ‖coef‖², for y = ±1."""
    coef, scores = _linear_model(features)
    loss = cp.sum(cp.logistic(-cp.multiply(labels, scores)))
    return cp.Problem(cp.Minimize(loss + lam * cp.sum_squares(coef) / 2))


def logistic_l1(features: Floats, labels: Floats, lam: float) -> cp.Problem:
    """Minimise Σ log(1 + exp(−y(X coef + intercept))) + λ‖coef‖₁, for y = ±1."""
    coef, scores = _linear_model(features)
    loss = cp.sum(cp.logistic(-cp.multiply(labels, scores)))
    return cp.Problem(cp.Minimize(loss + lam * cp.norm1(coef)))


def quantile_regression(features: Floats, targets: Floats, quantile: float) -> cp.Problem:
    """Minimise Σ max(τe, (τ − 1)e), for the errors e = y − X coef − intercept and quantile τ."""
    errors = targets - _linear_model(features)[1]
    return cp.Problem(cp.Minimize(cp.sum(cp.scalene(errors, quantile, 1 - quantile))))


def graphical_lasso(covariance: Floats, lam: float) -> cp.Problem:
    """Minimise ⟨S, precision⟩ − log det precision + λ Σ_{i≠j} |precision_ij|."""
    precision = cp.Variable(covariance.shape, name="precision", symmetric=True)
    fit = cp.sum(cp.multiply(covariance, precision)) - cp.log_det(precision)
    coupling = cp.norm1(cp.upper_tri(precision)) if len(covariance) > 1 else 0
    return cp.Problem(cp.Minimize(fit + 2 * lam * coupling))


def transport(sources: Floats, sinks: Floats, costs: Floats) -> cp.Problem:
    """Minimise ⟨costs, plan⟩ over plans ≥ 0 whose rows and columns sum to the two distributions."""
    plan = cp.Variable(np.shape(costs), name="plan", nonneg=True)
    marginals = [cp.sum(plan, axis=1) == sources, cp.sum(plan, axis=0) == sinks]
    return cp.Problem(cp.Minimize(cp.sum(cp.multiply(costs, plan))), marginals)


def entropic_transport(sources: Floats, sinks: Floats, costs: Floats, lam: float) -> cp.Problem:
    """Minimise ⟨costs, plan⟩ + λ Σ plan log plan, over the same plans."""
    exact = transport(sources, sinks, costs)
    (plan,) = exact.variables()
    return exact + cp.Problem(cp.Minimize(-lam * cp.sum(cp.entr(plan))))


def _linear_model(features: Floats) -> tuple[cp.Variable, cp.Expression]:
    coef = cp.Variable(features.shape[1], name="coef")
    return coef, features @ coef + cp.Variable(name="intercept")
