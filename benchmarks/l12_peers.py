"""ℓ1,2 against CVXPY, the dense method and multi-task Lasso solvers, at equal recomputed gap.

A peer is stopped once it has lost by a factor of some hundreds.
"""

import numpy as np

from benchmarks.harness import mnist, parser, table
from benchmarks.races import ours, race, race_cvxpy
from mossart_opt import Formulation, lambda_max, solve
from mossart_opt.features import FourierFeatures
from mossart_opt.problem import relative_gap
from mossart_opt.reference import lower_bound_of, objective_of


def multi_task_lassos(features, lam):
    """Return each peer as a function from its own tolerance to Θ."""
    import celer.homotopy
    import skglm
    import sklearn.linear_model

    data, alpha = np.asfortranarray(features.T), lam / features.shape[1]

    def fit(model, **options):
        return model(alpha=alpha, fit_intercept=False, **options).fit(data, data).coef_.T

    # Compile skglm's kernels off the clock.
    corner = np.asfortranarray(data[:5, :9])
    skglm.MultiTaskLasso(alpha=1e-4, fit_intercept=False).fit(corner, corner)
    return {
        "scikit-learn": lambda tol: fit(
            sklearn.linear_model.MultiTaskLasso, tol=tol, max_iter=10**5
        ),
        "skglm": lambda tol: fit(skglm.MultiTaskLasso, tol=tol, max_iter=1000),
        "celer": lambda tol: (
            celer.homotopy.mtl_path(data, data, alphas=[alpha], tol=tol)[1][..., 0].T
        ),
    }


def rows(folder, shrink):
    def instance(n, r, form, share):
        features = FourierFeatures(r, dtype="float64").fit_transform(mnist(folder, n // shrink))
        return features, share * lambda_max(features, form)

    form = Formulation()
    features, lam = instance(400, 50, form, 0.3)
    seconds, solution = ours(features, lam, form, 1e-4, repeats=15)
    lap = race_cvxpy(features, lam, form, 1e-4, 2000 * seconds / shrink)
    yield ["ℓ1, n = 400, r = 50", "1e-4", seconds, solution.iterations, *lap.cells(seconds)]

    for n in (1000, 5000):
        features, lam = instance(n, 100, form, 0.3)
        seconds, solution = ours(features, lam, form, 1e-4)

        def dense(tol, features=features, lam=lam):
            answer = solve(features, lam, method="dense", tol=tol)
            print(f"<!-- the dense method took {answer.iterations} iterations -->", flush=True)
            return lambda: answer.gap

        lap = race("dense method", dense, [1e-4], 1e-4, 500 * seconds)
        cells = [seconds, solution.iterations, *lap.cells(seconds)]
        yield [f"ℓ1, n = {n:,}, r = 100", "1e-4", *cells]

    form = Formulation("squared")
    features, lam = instance(1000, 100, form, 0.1)
    seconds, solution = ours(features, lam, form, 1e-6)

    def gap_of(theta):
        bound = lower_bound_of(features, features - theta.T @ features, lam, form)
        return lambda: relative_gap(objective_of(features, theta, lam, form), bound)

    for name, peer in multi_task_lassos(features, lam).items():
        settings = 10.0 ** np.arange(-5, -12, -1)
        lap = race(name, lambda tol, peer=peer: gap_of(peer(tol)), settings, 1e-6, 300 * seconds)
        cells = [seconds, solution.iterations, *lap.cells(seconds)]
        yield ["squared, n = 1,000, r = 100", "1e-6", *cells]


if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    header = ["Instance", "Gap", "Ours (s)", "Iterations", "Peer", "Peer (s)", "Ratio"]
    table("ℓ1,2 against its peers", header, rows(options.data, 20 if options.quick else 1))
