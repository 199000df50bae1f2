"""A model of one's own, non-negative least squares, and an audit of SciPy's solver against it."""

import cvxpy as cp
import scipy.optimize

from mossart_opt.audit import Model, audit


def problem(matrix, target):
    x = cp.Variable(matrix.shape[1], name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(matrix @ x - target)), [x >= 0])


NNLS = Model("nnls", problem, axes={"matrix": "mn", "target": "m"})


def solver(matrix, target):
    return scipy.optimize.nnls(matrix, target)[0]


if __name__ == "__main__":
    print(audit(solver, NNLS))
