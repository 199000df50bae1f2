import hashlib
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mossart_opt import InputError, lambda_max
from mossart_opt.audit import Model, draw_instance, model_named
from mossart_opt.audit.instances.signature import KINDS
from mossart_opt.audit.instances.traits import TRAITS, Stage, Trait
from mossart_opt.audit.judging.checks import checks_of
from mossart_opt.audit.tasks import Sample


def _distances(left, right):
    return np.linalg.norm(left[:, None] - right, axis=2) + np.eye(len(left))


TROUBLE = {
    "duplicates": lambda f, ratio: _distances(f, f).min() == 0,
    "near-duplicates": lambda f, ratio: any(0 < d < 0.1 for d in _distances(f, f).flat),
    "antipodal": lambda f, ratio: _distances(f, -f).min() == 0,
    "zero-samples": lambda f, ratio: not f.any(axis=1).all(),
    "ties": lambda f, ratio: len(np.unique(f)) <= 5,
    "orthogonal": lambda f, ratio: f[0] @ f[1] == 0,
    "rank-deficient": lambda f, ratio: np.linalg.matrix_rank(f) < min(f.shape),
    "wide": lambda f, ratio: f.shape[1] > f.shape[0],
    "one-sample": lambda f, ratio: len(f) == 1,
    "tiny-scale": lambda f, ratio: abs(f).max() < 1e-2,
    "huge-scale": lambda f, ratio: abs(f).max() > 1e3,
    "scaled-columns": lambda f, ratio: np.ptp(np.log10(abs(f).max(axis=0))) > 1,
    "small-lambda": lambda f, ratio: 0.99e-5 < ratio < 1.01e-3,
    "above-lambda-max": lambda f, ratio: ratio > 1 - 1e-5,
}


@pytest.mark.parametrize("family", TROUBLE)
@given(st.data())
def test_a_family_holds_the_trouble_that_it_names(family, source):
    features, lam = draw_instance(family, source.draw(st.integers(0, 10**6))).data.values()
    assume(min(features.shape) > 1 or family == "one-sample")
    assert TROUBLE[family](features, lam / (lambda_max(features) or 1))


def test_a_plain_seed_gives_the_same_instance():
    first, again, other = (draw_instance("ties", seed, weighted=True) for seed in (3, 3, 4))
    np.testing.assert_equal(first.data, again.data)
    assert first.lam != other.lam
    assert first.sample_weight.shape == first.shape[:1]


def sample_of(model, suite=1, seed=0):
    model = model_named(model) if isinstance(model, str) else model
    return Sample(model, model.generator.traits(suite), 300, seed, 300).tasks(checks_of(model))


def test_traits_combine_and_every_axis_runs_from_1_to_thousands():
    tasks = sample_of("lasso")
    lengths = np.array([task.instance.features.shape for task in tasks])
    assert (lengths.min(axis=0) == 1).all() and (lengths.max(axis=0) > 2000).all()
    assert np.mean([len(task.instance.traits) > 2 for task in tasks]) > 0.3


def fingerprint(tasks):
    return hashlib.sha256(" ".join(task.key for task in tasks).encode()).hexdigest()[:8]


@pytest.mark.parametrize(
    ("model", "expected"), [("qp", "b7c8bbdc"), ("lasso", "4cc110a7"), ("prox-l1", "aecbecd3")]
)
def test_suite_1_holds_still_when_a_trait_is_added(monkeypatch, model, expected):
    """Users' files of known failures name these instances. Put any change in a new suite."""
    monkeypatch.setitem(TRAITS, "later", Trait("", Stage.EDIT, lambda rng, m: m + 1, since=2))
    assert fingerprint(sample_of(model, suite=1)) == expected
    assert fingerprint(sample_of(model, suite=2)) != expected


def any_problem(values, other):
    return cp.Problem(cp.Minimize(cp.Variable() ** 2))


@pytest.mark.parametrize("kind", KINDS)
@given(st.data())
def test_hypothesis_draws_data_of_every_kind(kind, source):
    axes = {"values": "nn" if kind in ("symmetric", "psd", "definite") else "n", "other": "nr"}
    model = Model("any", any_problem, axes=axes, kinds={"values": kind})
    data = source.draw(st.one_of(*model.families.values()))
    assert model.signature.misfit(data) is None
    assert kind != "simplex" or data["values"].sum() == 1


@pytest.mark.parametrize("power", [1, -1])
def test_a_weight_lands_where_the_answer_is_not_trivial(power):
    def problem(X, y, weight):
        w = cp.Variable(X.shape[1])
        mean = cp.sum_squares(X @ w - y) / (2 * len(y))
        return cp.Problem(cp.Minimize(mean + 50 * weight**power * cp.norm1(w)))

    model = Model(
        "own", problem, axes={"X": "nr", "y": "n", "weight": ""}, kinds={"weight": "positive"}
    )
    shares = []
    for task in sample_of(model):
        X, y, weight = task.instance.data.values()
        if (largest := abs(X.T @ y).max() / len(y)) and not any(
            "lambda" in t for t in task.instance.traits
        ):
            shares.append(50 * weight**power / largest)
    assert np.mean((np.array(shares) > 1e-4) & (np.array(shares) < 1)) > 0.75


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"axes": None}, "Give the model axes"),
        ({"axes": {"values": "n"}}, "must name each argument"),
        ({"axes": {"values": ("n",), "other": "n"}}, "one letter an axis"),
        ({"kinds": {"value": "positive"}}, "not in axes"),
        ({"kinds": {"values": "big"}}, "Unknown kind"),
        ({"kinds": {"values": "psd"}}, '"nn"'),
    ],
)
def test_an_unfit_signature_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        replace(Model("any", any_problem, axes={"values": "n", "other": "n"}), **changes)
