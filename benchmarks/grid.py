"""Every formulation that is not trivial against CVXPY's best solver, at a recomputed gap of 1e-4.

CVXPY is stopped once it has lost by a factor of 20.
"""

from itertools import product

from benchmarks.harness import mnist, parser, table
from benchmarks.races import ours, race_cvxpy
from mossart_opt import Formulation, lambda_max
from mossart_opt.features import FourierFeatures
from mossart_opt.problem import LOSSES, PENALTIES


def rows(features, penalties):
    for penalty, affine, loss in product(penalties, (False, True), LOSSES):
        if affine and penalty == "l11":  # Θ = I is optimal
            continue
        # Huber's default threshold is above every Fourier feature, which would make it squared.
        form = Formulation(loss, penalty, affine, huber_delta=0.1)
        lam = 0.3 * lambda_max(features, form.unconstrained())
        seconds, solution = ours(features, lam, form, 1e-4, repeats=3)
        lap = race_cvxpy(features, lam, form, 1e-4, 20 * seconds)
        yield [str(form), seconds, solution.iterations, len(solution.support), *lap.cells(seconds)]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--penalty", choices=PENALTIES, nargs="+", default=PENALTIES)
    options = arguments.parse_args()
    n, r = (20, 4) if options.quick else (200, 20)
    features = FourierFeatures(r, dtype="float64").fit_transform(mnist(options.data, n))
    header = ["Formulation", "Ours (s)", "Iterations", "Support", "CVXPY", "CVXPY (s)", "Ratio"]
    table(f"n = {n}, r = {r}, λ = 0.3 λ_max", header, rows(features, options.penalty))
