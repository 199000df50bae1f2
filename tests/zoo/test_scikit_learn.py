"""The audit finds two defects of scikit-learn, for as long as scikit-learn has them."""

import numpy as np
import pytest
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import LogisticRegression

from mossart_opt.audit import audit

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit_saga(features, labels, lam):
    settings = {"l1_ratio": 1, "solver": "saga", "tol": 1e-10, "random_state": 0}
    return LogisticRegression(C=1 / lam, **settings).fit(features, labels)


def saga(features, labels, lam):
    model = fit_saga(features, labels, lam)
    status = "optimal" if model.n_iter_[0] < model.max_iter else "unfinished"
    return {"coef": model.coef_, "intercept": model.intercept_, "status": status}


def test_saga_stops_before_its_intercept_is_fitted():
    if abs(fit_saga([[0], [1]], [1, -1], 10.0).intercept_[0]) < 1e-3:
        pytest.skip("This scikit-learn fits the intercept.")
    options = {"checks": ["status"], "families": ["above-lambda-max"], "fail_fast": True}
    (failure,) = audit(saga, "logistic-l1", **options).failures

    model, labels = fit_saga(**failure.instance.data), failure.instance.labels
    log_odds = np.log((labels > 0).sum() / (labels < 0).sum())  # the best intercept with no coef
    assert model.n_iter_[0] == 1 and not model.coef_.any()
    assert model.intercept_[0] != pytest.approx(log_odds, abs=0.01)
    assert failure.better_point["intercept"] == pytest.approx(log_odds, abs=0.01)


def glasso(covariance, lam):
    return graphical_lasso(covariance, lam)[1]


def gives_up(covariance, lam):
    try:
        glasso(covariance, lam)
    except FloatingPointError:
        return True
    return False


def test_the_graphical_lasso_gives_up_on_a_well_conditioned_matrix():
    known = np.array([[17.0, 12, 0, 16], [12, 23, 13, 30], [0, 13, 14, 18], [16, 30, 18, 42]])
    if not gives_up(known, 0.1):
        pytest.skip("This scikit-learn solves it.")
    options = {"checks": ["runs"], "families": ["typical", "correlated"], "examples": 60}
    failures = audit(glasso, "graphical-lasso", **options).failures

    (data,) = (one.instance.data for one in failures if "FloatingPointError" in one.message)
    assert gives_up(**data) and np.linalg.cond(data["covariance"]) < 1e4
    assert not gives_up(np.diag(np.diag(data["covariance"])), data["lam"])
