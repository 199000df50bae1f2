"""A path of 20 values of λ against 20 cold solves, at a gap of 1e-4."""

from sklearn.datasets import load_breast_cancer

from benchmarks.harness import mnist, parser, table, timed
from mossart_opt import Formulation, solve, solve_path
from mossart_opt.features import FourierFeatures


def row(samples, r, form, min_ratio):
    features = FourierFeatures(r, dtype="float64").fit_transform(samples) if r else samples
    warm, path = timed(lambda: solve_path(features, form, min_ratio=min_ratio))
    cold, each = timed(lambda: [solve(features, point.lam, form) for point in path])
    assert all(solution.status == "optimal" for solution in path + each)
    counts = [sum(solution.iterations for solution in run) for run in (path, each)]
    return [str(form), *features.shape, min_ratio, warm, cold, warm / cold, *counts]


if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    samples = mnist(options.data, 50 if options.quick else 1000)
    cases = [
        (samples, 100, Formulation(), 0.1),
        (samples, 100, Formulation(), 0.01),
        (load_breast_cancer().data, None, Formulation(), 0.01),
        (samples, 100, Formulation("squared"), 0.01),
        (samples, 50, Formulation(penalty="l11"), 0.01),
        (samples[:200], 20, Formulation(penalty="l1inf"), 0.01),
    ]
    header = ["Formulation", "n", "r", "Down to", "Path (s)", "Cold (s)", "Ratio"]
    header += ["Path iterations", "Cold iterations"]
    table("Warm against cold", header, (row(*case) for case in cases))
