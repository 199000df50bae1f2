"""Iterations and seconds on the other benchmarks' instances, beside an earlier checkout.

python -m benchmarks.iterations --data FOLDER --against CHECKOUT
"""

import math
import re
from functools import partial
from itertools import chain, product

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks import checkouts
from benchmarks.harness import mnist, parser, table
from mossart_opt import Formulation, lambda_max, solve, solve_path
from mossart_opt.compressed import complete_matrix, recover_low_rank, robust_pca
from mossart_opt.features import FourierFeatures
from mossart_opt.selection.baselines import solve_ds3

LOSSES = ("l1", "squared", "huber", "l21", "exact")


def solving(features, form, share=0.3, **options):
    lam = share * lambda_max(features, form.unconstrained())
    name = f"{form}, {len(features):,} × {len(features.T)}, {features.dtype}, {share:g} λ_max"
    name += "".join(f", {key} {value}" for key, value in options.items())
    return name, partial(solve, features, lam, form, **options)


def selections(images):
    def fourier(n, r, dtype="float64", **options):
        return FourierFeatures(r, dtype=dtype, **options).fit_transform(images[:n])

    for n, r in ((400, 50), (1000, 100), (5000, 100)):
        yield solving(fourier(n, r), Formulation())
    yield solving(fourier(1000, 100), Formulation(), method="dense")
    yield solving(fourier(1000, 100), Formulation("squared"), 0.1, tol=1e-6)
    for penalty, affine, loss in product(("l12", "l11", "l1inf"), (False, True), LOSSES):
        if not (affine and penalty == "l11"):
            yield solving(fourier(200, 20), Formulation(loss, penalty, affine, huber_delta=0.1))
    rng, l11 = np.random.default_rng(0), Formulation(penalty="l11")
    uneven = rng.normal(size=fourier(1000, 50).shape)
    uneven *= rng.lognormal(size=(len(uneven), 1))
    for features, share in ((fourier(1000, 50), 0.3), (uneven, 0.03), (uneven, 0.003)):
        yield solving(features, l11, share)
    for n in (700, 7000, 70_000):
        single = fourier(n, 100, "float32")
        for form in (*(Formulation(x, huber_delta=0.05) for x in LOSSES), Formulation(affine=True)):
            yield solving(single, form)
        yield solving(single, Formulation(), 0.05)
        yield solving(single[: n // 10], l11)
        yield solving(single[: n // 100 + 10], Formulation(penalty="l1inf"))
    for n in (700, 7000):
        yield solving(fourier(n, 1000, "float32"), Formulation())
    name, job = solving(fourier(70_000, 100, "float32", bandwidth=0.35), Formulation())
    yield f"{name}, σ = 0.35", job
    for n, r, form, min_ratio in (
        (1000, 100, Formulation(), 0.1),
        (1000, 100, Formulation(), 0.01),
        (1000, 100, Formulation("squared"), 0.01),
        (1000, 50, l11, 0.01),
        (200, 20, Formulation(penalty="l1inf"), 0.01),
    ):
        job = partial(solve_path, fourier(n, r), form, min_ratio=min_ratio)
        yield f"path, {form}, down to {min_ratio:g}", job


def low_rank_tools(images):
    def low_rank(n, rank):
        left, right = np.random.default_rng(n).normal(size=(2, n, rank))
        return left @ right.T / math.sqrt(rank)

    for n in (60, 500):
        rng = np.random.default_rng(0)
        errors = (rng.random((n, n)) < 0.05) * rng.uniform(-10, 10, (n, n))
        yield f"robust_pca, planted {n}", partial(robust_pca, low_rank(n, n // 20) + errors)
    yield "robust_pca, digits", partial(robust_pca, images[:126].astype(float))
    for n in (60, 300):
        known = np.random.default_rng(0).random((n, n)) < 0.4
        cells = np.where(known, low_rank(n, n // 30 + 1), np.nan)
        yield f"complete_matrix, {n}", partial(complete_matrix, cells)
    operator = np.random.default_rng(0).normal(size=(504, 36, 36)) / 36
    values = np.tensordot(operator, low_rank(36, 2))
    yield "recover_low_rank, 36", partial(recover_low_rank, operator, values)
    for n, (penalty, lam) in product((150, 400), (("l1inf", 1.2), ("l12", 1.3))):
        costs = cdist(images[:n], images[:n])
        yield f"DS3, {penalty}, {n}", partial(solve_ds3, costs / costs.mean(), lam, penalty=penalty)


def rows(images, options):
    earlier = options.against and checkouts.Earlier(options.against, options.clock)
    for name, job in chain(selections(images), low_rank_tools(images)):
        if re.search(options.only, name):
            ours, theirs = [], []
            while len(ours) < options.turns and sum(lap[0] for lap in ours + theirs) < 4:
                theirs.append(earlier.lap(job, 600) if earlier else (math.nan, 0, ""))
                ours.append(checkouts.lap(job, options.clock)[:3])
            (seconds, iterations, status), (then, took, _) = min(ours), min(theirs)
            assert status == "optimal"
            yield [name, iterations, took, seconds, seconds / then]


if __name__ == "__main__":
    arguments = parser(__doc__)
    checkouts.add_arguments(arguments)
    arguments.add_argument("--turns", type=int, default=2)
    arguments.add_argument("--only", default="", help="a pattern in the names of the instances")
    options = arguments.parse_args()
    images = mnist(options.data, 60 if options.quick else 70_000)
    header = ["Instance", "Iterations", "Earlier", "Seconds", "Seconds / earlier"]
    table("To a certified gap", header, rows(images, options))
