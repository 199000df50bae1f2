"""Features as people have them: in mixed units, nearly of low rank, wide or sparse."""

import numpy as np
import pytest
from scipy.sparse import coo_matrix, csc_array, csr_array, random_array
from sklearn.datasets import load_breast_cancer, load_wine

from mossart_opt import Formulation, lambda_max, solve, solve_path
from mossart_opt.features import FourierFeatures
from mossart_opt.problem import LOSSES, PENALTIES
from mossart_opt.reference import recheck
from tests.solver.columns import peak_bytes, share

rng, SQUARED = np.random.default_rng, Formulation("squared")


def confirmed(features, lam, form=None, tol=1e-4, **options):
    solution = solve(features, lam, form, tol=tol, **options)
    judged = recheck(features, solution, tol=tol)
    assert (solution.status, judged.verdict) == ("optimal", "pass"), judged.reasons
    return solution


def with_timestamps(n):
    """A table of ages, prices and flags, beside a month of times in milliseconds."""
    draw = rng(0)
    times = 1.7e12 + draw.integers(0, 2_600_000_000, n)
    ages, prices = draw.integers(18, 90, n), draw.lognormal(3, 1, n).round(2)
    return np.column_stack([times, ages, prices, draw.integers(0, 2, n)])


def test_small_columns_count_beside_large_ones():
    features = rng(2).normal(size=(1500, 12)) * 10 ** rng(7).uniform(-6, 6, 12)
    solution = confirmed(features, 0.001 * lambda_max(features), tol=1e-6)
    assert solution.objective == pytest.approx(recheck(features, solution).objective, rel=1e-9)


@pytest.mark.parametrize("tol", [1e-4, 1e-6])
def test_nine_decades_do_not_stall(tol):
    features = rng(9).normal(size=(300, 6)) * np.geomspace(1, 1e9, 6)
    confirmed(features, 0.3 * lambda_max(features), tol=tol, max_iter=100)


@pytest.mark.parametrize("ratio", [0.3, 0.003])
def test_a_low_rank_that_was_rounded_does_not_stall(ratio):
    features = (rng(0).normal(size=(500, 3)) @ rng(1).normal(size=(3, 12))).round(6)
    confirmed(features, ratio * lambda_max(features), tol=1e-6, max_iter=100)


@pytest.mark.parametrize(
    ("form", "lam"),
    [(Formulation(), 1.0), (Formulation("squared", affine=True), 0.01), (Formulation("l21"), 1.0)],
    ids=str,
)
def test_timestamps_in_milliseconds_are_confirmed(form, lam):
    confirmed(with_timestamps(300), lam, form, max_iter=200)


@pytest.mark.parametrize("ratio", [0.3, 0.03, 0.003])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_raw_tables_take_few_iterations(load, ratio):
    features = load().data
    confirmed(features, ratio * lambda_max(features), max_iter=80)
    confirmed(features, ratio * lambda_max(features), tol=1e-8, max_iter=400)


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_formulation_is_confirmed_on_twelve_decades(loss, penalty, affine):
    features = (rng(3).normal(size=(40, 5)) + 2) * np.geomspace(1e-6, 1e6, 5)
    form, weights = Formulation(loss, penalty, affine), np.arange(40) % 3 + 1
    confirmed(features, share(features, form, 1e-3), form, 1e-8, sample_weight=weights)


@pytest.mark.parametrize("form", [Formulation(), Formulation("huber", affine=True)], ids=str)
def test_wide_features_need_no_square_matrix(form):
    features = rng(0).normal(size=(20, 4000))
    lam = share(features, form, 0.3)
    solution, peak = peak_bytes(lambda: solve(features, lam, form))
    assert peak < 30 * features.nbytes and recheck(features, solution).verdict == "pass"


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("layout", [csr_array, csc_array, coo_matrix])
def test_sparse_features_give_the_bits_of_dense_ones(layout, penalty):
    dense, form = rng(0).poisson(0.4, (50, 8)), Formulation(penalty=penalty)
    lam = 0.3 * lambda_max(layout(dense), form)
    assert lam == 0.3 * lambda_max(dense, form)
    assert (confirmed(layout(dense), lam, form).dual == solve(dense, lam, form).dual).all()


def test_sparse_features_are_never_dense_all_at_once(monkeypatch):
    features, rows = random_array((20_000, 20), density=0.1, format="csr", rng=rng(0)), []
    toarray = csr_array.toarray
    monkeypatch.setattr(csr_array, "toarray", lambda a: rows.append(a.shape[0]) or toarray(a))
    solution = solve(features, 0.5 * lambda_max(features), SQUARED)
    assert solution.status == "optimal" and 0 < max(rows) < 10_000


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_scaled_huber_loss_is_not_the_squared_loss_in_any_unit(unit):
    features = unit * FourierFeatures(50).fit_transform(load_wine().data)
    form = Formulation("huber").scaled_to(features)
    assert np.mean(abs(features) > 2 * form.huber_delta) == pytest.approx(0.5, abs=0.01)
    lam = 0.5 * lambda_max(features, form)
    huber, squared = (confirmed(features, lam, each).objective for each in (form, SQUARED))
    assert huber < 0.98 * squared
    assert SQUARED.scaled_to(features) == SQUARED


def test_a_path_on_heavy_tails_takes_fewer_iterations_than_cold_solves():
    features = csr_array(rng(5).standard_cauchy((400, 8)))
    path = solve_path(features)
    cold = sum(solve(features, point.lam).iterations for point in path)
    assert sum(point.iterations for point in path) < 0.7 * cold
