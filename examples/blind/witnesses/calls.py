"""For each bug, a function that builds fresh arguments for the calls that expose it."""

import numpy as np


def _normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def _linear(x, *tasks):
    """Return the features with noisy linear targets."""
    return x, x @ _normal(x.shape[1], *tasks, seed=1) + 0.3 * _normal(len(x), *tasks, seed=2)


def _classes(x, noise=1.0):
    """Return the features with noisy linear labels."""
    score = x @ _normal(x.shape[1], seed=1)
    return x, np.where(score + noise * _normal(len(x), seed=2) > np.median(score), 1.0, -1.0)


def _with_column(column):
    return np.column_stack([_normal(len(column), 4), column])


def _edited_in_place():
    x, y = _linear(_normal(20, 5))
    yield x, y, 1.0
    x[:] = _normal(20, 5, seed=3)
    yield x, y, 1.0


def _suppressor():
    """Return data whose second feature only matters once the first is in the model."""
    x = np.array([[1.0, 5.0], [0.0, 5.0]])
    return [(x, np.array([1.0, -1.0]), 0.6)]


def _wrapping_product():
    x = np.repeat(np.eye(2, dtype=np.uint8), 16, axis=0) * np.uint8(4)
    return [(x, np.full(32, 4, dtype=np.uint8), 1.0, 1.0)]


def _collinear(lam, ridge):
    x = _normal(30, 3) @ _normal(3, 12, seed=3)
    return [(*_linear(x), lam, ridge)]


def _correlated_wide():
    x = np.cumsum(_normal(20, 40), axis=1)
    return [(x, _normal(20, seed=1), 0.1, 1e-4)]


def _mixed_units():
    x, y = _classes(_normal(16, 30, seed=3))
    x[:, 0] *= 1e6
    return [(x, y, 1.0)]


def _one_large_unit():
    x, y = _classes(_normal(40, 4))
    x[:, 0] *= 1e5
    return [(x, y, 1.0)]


def _full_range_bytes():
    x, y = _classes(_normal(60, 3))
    return [(np.clip(100 * x + 60, -128, 127).astype(np.int8), y, 0.01)]


def _rare_feature():
    """Return data with a rare feature whose effect the pilot sample gets backwards."""
    x, y = _classes(_normal(1200, 3), noise=0.1)
    rare = np.zeros(1200)
    rare[np.flatnonzero(y[1::2] > 0)[:20] * 2 + 1] = 10.0
    rare[np.flatnonzero(y[1::2] < 0)[:1] * 2 + 1] = 10.0
    far = np.argmin(x[1::2] @ _normal(3, seed=1)) * 2 + 1
    rare[far] = 1000.0
    return [(np.column_stack([x, rare]), y, 1.0)]


CALLS = {
    "lasso": {
        "empty_column": lambda: [(*_linear(_with_column(np.zeros(20))), 1.0)],
        "last_block": lambda: [(*_linear(_normal(1500, 5)), 500.0)],
        "stale_factor": _edited_in_place,
        "signed_lam_max": lambda: [(np.abs(_normal(20, 5)), -np.abs(_normal(20, seed=1)), 1.0)],
        "fortran_overwrite": lambda: [(*_linear(np.asfortranarray(_normal(20, 5))), 1.0)],
        "strong_rule": _suppressor,
        "pivot_limit": lambda: [(*_linear(_normal(400, 300)), 1.0)],
        "output_dtype": lambda: [(*_linear((3 * _normal(20, 5)).astype(int)), 1.0)],
    },
    "elastic-net": {
        "absolute_gap": lambda: [(_normal(20, 5), 1e-6 * _linear(_normal(20, 5))[1], 1e-6, 1.0)],
        "orthogonal_test": lambda: [
            (1e-6 * _normal(20, 5), _linear(_normal(20, 5))[1], 1e-6, 1e-12)
        ],
        "integer_product": _wrapping_product,
        "merged_ridge": lambda: [(*_linear(np.tile(_normal(20, 3), 3)), 1.0, 20.0)],
        "constant_column": lambda: [(*_linear(_with_column(np.ones(20))), 1.0, 1.0)],
        "memo_key": lambda: [(*_linear(_normal(20, 5)), 1.0, ridge) for ridge in (0.1, 30.0)],
        "unconverged": _correlated_wide,
        "singular_newton": lambda: _collinear(1.0, 1e-16),
    },
    "multitask-lasso": {
        "single_task": lambda: [(*_linear(_normal(20, 5), 1), 1.0)],
        "square_targets": lambda: [(*_linear(_normal(8, 5), 8), 1.0)],
        "entrywise_lam_max": lambda: [(np.eye(4), np.ones((4, 9)), 1.5)],
        "memory_order": lambda: [(_normal(20, 5), _normal(3, 20, seed=1).T, 1.0)],
        "working_set": lambda: [(*_linear(_normal(20, 300), 3), 1.0)],
        "task_pivots": lambda: [(*_linear(_normal(8, 5), 12), 1.0)],
        "absolute_prune": lambda: [(1e9 * _normal(20, 5), _linear(_normal(20, 5), 3)[1], 1e9)],
        "zero_sum_column": lambda: [(*_linear(_with_column(np.tile([1.0, -1.0], 10)), 3), 1.0)],
    },
    "svm": {
        "no_free_vectors": lambda: [
            (np.array([[5.0], [6.0], [8.0], [9.0]]) + 100, np.array([-1, -1, 1, 1]), 0.01)
        ],
        "duplicate_weight": lambda: [
            (*(np.repeat(a, 10, axis=0) for a in _classes(_normal(20, 5))), 0.05)
        ],
        "conflicting_labels": lambda: [(*_classes(np.sign(_normal(80, 3))), 1.0)],
        "narrow_shift": _full_range_bytes,
        "wide_rank": _mixed_units,
        "cost_cap": _one_large_unit,
        "shrinking": _rare_feature,
        "identical_samples": lambda: [(np.ones((5, 2)), np.array([1, 1, 1, 1, -1]), 1.0)],
    },
    "total-variation": {
        "unsigned_steps": lambda: [(np.array([9, 2, 7, 1, 8, 3], dtype=np.uint8), 1.0)],
        "single_sample": lambda: [(np.array([3.0]), 1.0)],
        "chunk_seam": lambda: [(_normal(9000) + np.linspace(0, 3, 9000), 500.0)],
        "monotone_ends": lambda: [(np.arange(20.0), 5.0)],
        "nearly_constant": lambda: [(1e6 + _normal(20), 1.0)],
        "run_lengths": lambda: [(np.repeat(_normal(10), 8), 2.0)],
        "shared_output": lambda: [(_normal(20, seed=seed), 0.5) for seed in (0, 1)],
        "single_precision": lambda: [((1e4 + _normal(3000)).astype(np.float32), 0.5)],
    },
    "project-simplex": {
        "sum_only": lambda: [(np.array([2.0, -1.5, 0.5]), 1.0)],
        "inside_ball": lambda: [(np.array([0.1, 0.2, 0.3]), 1.0)],
        "head_only": lambda: [(_normal(1000), 500.0)],
        "tied_entries": lambda: [(np.array([1.0, 1.0, 0.5, 0.0]), 1.0)],
        "large_offset": lambda: [(1e14 + _normal(50), 3.0)],
        "integer_output": lambda: [(np.array([3, 2, 0]), 2.0)],
        "vertex_radius": lambda: [(np.array([9.0, 1.0, 0.0]), 2.0)],
        "negative_support": lambda: [(np.array([0.2, -0.1, -0.2]), 1.0)],
    },
}
