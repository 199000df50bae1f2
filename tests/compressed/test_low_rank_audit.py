import numpy as np
import pytest

from mossart_opt.audit import audit
from mossart_opt.compressed import complete_matrix, recover_low_rank, robust_pca


def decompose(matrix, lam):
    return vars(robust_pca(matrix, lam, tol=1e-6))


def recover(operator, values, noise):
    return vars(recover_low_rank(operator, values, noise, tol=1e-6))


def complete(cells, known, noise):
    return vars(complete_matrix(np.where(known, cells, np.nan), noise, tol=1e-6))


def least_squares(operator, values, noise):
    rows = operator.reshape(len(operator), -1)
    return np.linalg.lstsq(rows, values)[0].reshape(operator.shape[1:])


@pytest.mark.parametrize(
    ("model", "solver"),
    [("robust-pca", decompose), ("nuclear-norm", recover), ("matrix-completion", complete)],
)
def test_our_solvers_pass(model, solver):
    report = audit(solver, model, examples=52, tol=1e-5, large=25, cover=None)
    assert report.verdict == "pass", str(report)
    assert {c.verdict for c in report.checks if c.name != "point"} == {"pass"}, str(report)


@pytest.mark.parametrize(
    ("model", "solver"),
    [
        ("robust-pca", lambda matrix, lam: robust_pca(matrix, 1.3 * lam).low_rank),
        ("nuclear-norm", least_squares),
        ("matrix-completion", lambda cells, known, noise: cells * known),
    ],
)
def test_wrong_solvers_fail(model, solver):
    report = audit(
        solver, model, examples=4, families=["square"], checks=["optimality"], cover=None
    )
    assert report.verdict == "fail"
