"""The calls of each witness: a generator that yields one tuple of arguments for each call."""

import numpy as np

CALLS = {}


def _witness(problem):
    def register(calls):
        CALLS[f"{problem}/{calls.__name__}"] = calls
        return calls

    return register


lasso, net, nnls = _witness("lasso"), _witness("elastic-net"), _witness("nnls")
svm, variation, ball = _witness("svm"), _witness("total-variation"), _witness("project-l1-ball")


def _regression(rng, rows=30, cols=6):
    features = rng.normal(size=(rows, cols))
    return features, features @ rng.uniform(0.5, 2, cols) + 0.1 * rng.normal(size=rows)


def _classes(rng, rows=40, cols=3, shift=0.7):
    labels = np.resize([1.0, -1.0], rows)
    return rng.normal(size=(rows, cols)) + shift * labels[:, None], labels


@lasso
def zero_column(rng):
    features, targets = _regression(rng)
    features[:, 2] = 0
    yield features, targets, 1.0


@lasso
def unchecked_screening(rng):
    # The second column cancels the first one's noise but is orthogonal to the targets.
    yield np.array([[1.0, 0.0], [1.0, -10.0]]), np.array([1.0, 0.0]), 0.55


@lasso
def stale_design(rng):
    features, targets = _regression(rng)
    yield features, targets, 1.0
    features[:, 0] *= 3
    yield features, targets, 1.0


@lasso
def signed_lam_max(rng):
    features = rng.uniform(size=(30, 5))
    yield features, -features.sum(axis=1), 1.0


@lasso
def fortran_overwrite(rng):
    features, targets = _regression(rng)
    yield np.asfortranarray(features), targets, 1.0


@lasso
def no_exchange(rng):
    yield *_regression(rng, 10, 60), 0.01


@lasso
def absolute_tolerance(rng):
    features, targets = _regression(rng)
    yield features, 1e-8 * targets, 1e-8


@net
def integer_stack(rng):
    yield rng.integers(0, 2, (10, 8)), rng.normal(size=10), 0.01, 0.9


@net
def zero_ridge(rng):
    yield *_regression(rng, 8, 20), 0.5, 0.0


@net
def merged_twins(rng):
    features, targets = _regression(rng)
    yield np.hstack([features, features[:, :4]]), targets, 0.5, 30.0


@net
def constant_dropped(rng):
    features, targets = _regression(rng)
    yield np.column_stack([np.ones(30), features]), targets + 5, 0.5, 1.0


@net
def squared_damping(rng):
    yield *_regression(rng), 0.0, 10.0


@net
def round_limit(rng):
    yield *_regression(rng, 300, 160), 0.5, 1.0


@net
def memo_without_ridge(rng):
    features, targets = _regression(rng)
    yield features, targets, 0.5, 0.1
    yield features, targets, 0.5, 30.0


@nnls
def iteration_limit(rng):
    yield _regression(rng, 300, 130)


@nnls
def gram_cholesky(rng):
    # Two sets of indicator columns, one with a category that never occurs.
    rows = np.arange(16)
    yield np.hstack([np.eye(4)[rows % 4], np.eye(5)[rows // 4]]), rng.uniform(size=16)


@nnls
def single_step_back(rng):
    # Overlapping peaks make several coefficients leave at once.
    grid = np.linspace(0, 1, 40)
    features = np.exp(-(((grid[:, None] - grid[::2]) / 0.2) ** 2))
    for _ in range(3):
        yield features, features @ rng.uniform(size=20) + 0.01 * rng.normal(size=40)


@nnls
def square_transposed(rng):
    features = rng.normal(size=(8, 8))
    yield features, features @ np.resize([1.0, -1.0], 8)


@nnls
def shared_scale(rng):
    features, targets = _regression(rng)
    yield features * np.logspace(-4, 4, 6), targets


@nnls
def negative_targets(rng):
    features, targets = _regression(rng)
    yield features - 1, -np.abs(targets)


@nnls
def squeezed_axis(rng):
    yield _regression(rng, 10, 1)


@svm
def no_free_vectors(rng):
    yield *_classes(rng), 1e-3


@svm
def penalised_intercept(rng):
    features, labels = _classes(rng)
    yield features + 100, labels, 1.0


@svm
def duplicates_dropped(rng):
    features = np.array([[1.0], [-1.0], [1.0], [-1.0]])
    counts = [9, 9, 1, 1]
    yield np.repeat(features, counts, axis=0), np.repeat([1.0, -1.0, -1.0, 1.0], counts), 1.0


@svm
def one_class(rng):
    yield rng.normal(size=(10, 3)), np.ones(10), 1.0


@svm
def pruned_multipliers(rng):
    features, labels = _classes(rng, shift=3.0)
    yield 1e4 * features, labels, 1.0


@svm
def last_block_lost(rng):
    features, labels = _classes(rng, 1000, shift=0.4)
    order = np.argsort(labels, kind="stable")
    yield features[order], labels[order], 1.0


@svm
def variance_cutoff(rng):
    features, labels = _classes(rng, 12, 30)
    features[:, 0] *= 1000
    yield features, labels, 1.0


@variation
def unfused_ties(rng):
    yield np.repeat([0.0, 3.0, 1.0, 4.0], 5), 1.0


@variation
def unsigned_difference(rng):
    yield rng.integers(0, 256, 30).astype(np.uint8), 20.0


@variation
def single_sample(rng):
    yield np.array([2.0]), 1.0


@variation
def block_seams(rng):
    yield np.linspace(0, 1, 2000) + 0.01 * rng.normal(size=2000), 100.0


@variation
def early_mean(rng):
    yield np.linspace(0, 1, 100), 2.0


@variation
def close_is_equal(rng):
    yield 1e6 + rng.normal(size=30), 0.3


@variation
def shared_output(rng):
    yield rng.normal(size=20), 0.3
    yield rng.normal(size=20), 0.3


@ball
def inside_pushed_out(rng):
    yield rng.normal(size=10), 50.0


@ball
def zero_radius(rng):
    yield rng.normal(size=10), 0.0


@ball
def single_precision(rng):
    yield np.array([3e5, -1e5, 2e5], dtype=np.float32), 0.05


@ball
def partial_sort(rng):
    yield rng.normal(size=2000), 800.0


@ball
def ties_collapsed(rng):
    yield np.array([2.0, -2.0, 2.0, 0.5]), 1.0


@ball
def integer_output(rng):
    yield np.array([4, -3, 2, 1]), 4.0


@ball
def stale_threshold(rng):
    point = rng.normal(size=20)
    yield point, 1.0
    yield point, 8.0
