"""Corruption is set aside and units are evened out, while clean data is left alone."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine

import mossart_opt
from mossart_opt import InputError
from mossart_opt.selection import corrupt

DIGITS = load_digits().data[:500]
RANDOM = np.random.default_rng(0)
CLEAN = {
    "pixels": DIGITS,
    "embeddings": RANDOM.normal(size=(500, 100)) * RANDOM.uniform(0.5, 1.5, 100),
    "heavy tails": RANDOM.exponential(size=(500, 100)),
    "counts": RANDOM.poisson(0.03, (500, 300)),
}


# These tests are about which rows are set aside, so the picks need no tight bound.
MoSSaRT = partial(mossart_opt.MoSSaRT, metric="euclidean", tol=0.2, max_samples=1000)


def normal(d, n=3000):
    return np.random.default_rng(1).normal(size=(n, d))


def clean_cost(picks):
    return cdist(DIGITS, DIGITS[picks]).min(axis=1).mean()


def test_corruption_has_the_stated_share_and_range():
    corrupted, mask = corrupt(DIGITS)
    assert mask.mean() == pytest.approx(0.05, abs=0.005)
    np.testing.assert_array_equal(corrupted != DIGITS, mask)
    assert 0 <= corrupted.min() < corrupted.max() <= 16
    corrupted, mask = corrupt(DIGITS, 0.1, rows=0.2, reach=20)
    assert mask.any(axis=1).mean() == pytest.approx(0.2, abs=0.05)
    assert np.ptp(corrupted) == pytest.approx(320, rel=0.02)
    with pytest.raises(InputError, match="chances"):
        corrupt(DIGITS, 5)


def test_gross_rows_are_reported_and_never_picked():
    samples, mask = corrupt(DIGITS, 0.1, rows=0.2, reach=20)
    damaged = mask.any(axis=1)
    model = MoSSaRT(25).fit(samples)
    assert not damaged[model.indices_].any()
    assert damaged[model.outliers_].all()
    assert len(model.outliers_) >= 0.98 * damaged.sum()
    assert damaged[MoSSaRT(25, robust=False).fit(samples).indices_].mean() > 0.3


def test_gross_cells_in_every_row_barely_move_the_picks():
    samples = corrupt(DIGITS, 0.04, reach=20)[0]
    best = clean_cost(MoSSaRT(25).fit(DIGITS).indices_)
    model = MoSSaRT(25).fit(samples)
    assert clean_cost(model.indices_) < 1.05 * best
    np.testing.assert_array_equal(model.predict(samples), model.labels_)
    assert clean_cost(MoSSaRT(25, robust=False).fit(samples).indices_) > 1.1 * best


@pytest.mark.parametrize(("n", "d"), [(1000, 4), (1000, 10), (30_000, 4), (30_000, 10)])
def test_gross_rows_that_meet_by_chance_are_no_group(n, d):
    clean = np.random.default_rng(0).normal(size=(n, d))
    samples, _ = corrupt(clean, 0.1, rows=0.2, reach=20)
    picks = MoSSaRT(50).fit(samples).indices_
    assert np.abs(samples[picks]).max() < 6


def test_an_error_code_that_recurs_in_every_column_is_no_group():
    generator = np.random.default_rng(0)
    mask = generator.random((1000, 10)) < 0.02
    model = MoSSaRT(20).fit(np.where(mask, -999, generator.normal(size=mask.shape)))
    np.testing.assert_array_equal(model.outliers_, np.flatnonzero(mask.any(axis=1)))


def test_a_row_that_is_far_as_a_whole_is_rare_unless_it_is_wild():
    samples = np.vstack([np.full(6, 25), np.random.default_rng(0).normal(size=(100, 6))])
    assert not len(MoSSaRT(5).fit(samples).outliers_)
    samples[0] = -999
    assert MoSSaRT(5).fit(samples).outliers_.tolist() == [0]
    assert 0 in MoSSaRT(5).fit(samples, sample_weight=np.r_[30, np.ones(100)], keep=[0]).indices_


def test_an_outlier_has_a_score_a_column_and_a_value():
    frame = pd.DataFrame(normal(3, 200) + 170, columns=["a", "height", "c"])
    frame.loc[[17, 90], "height"] = [17_000, -999]
    first, second = MoSSaRT(5).fit(frame).outlier_reasons_
    assert (first.row, first.column, first.value) == (17, "height", 17_000)
    assert (second.row, "height holds -999" in second.reason) == (90, True)
    assert first.score > 10 * second.score > 10


def test_a_gross_cell_in_a_new_row_can_be_seen():
    model, new = MoSSaRT(10, metric="auto").fit(DIGITS), DIGITS[[3, 3]].copy()
    new[1, 20] = 1e6
    assert model.transform(new)[1].min() > 1e5 > 100 > model.transform(new)[0].min()
    assert [(o.row, o.column, o.value) for o in model.find_outliers(new)] == [(1, 20, 1e6)]
    assert model.predict(new)[0] == model.predict(new)[1]


def rare_tables():
    generator = np.random.default_rng(0)
    patients = generator.normal([110, 9, 1.7, 1.3, 2.5], [8, 2, 0.5, 0.5, 1.9], (215, 5))
    patients[:30, 3:] = generator.lognormal([2.2, 2.5], 0.8, (30, 2))
    yield "a class with long tails", patients
    gains = generator.lognormal(8.7, 0.8, 3000) * (generator.random(3000) < 0.08)
    gains[:16] = 99_999
    yield "top-coded incomes", np.c_[gains, normal(3)]
    people = generator.lognormal(10.4, 1.2, (437, 1))
    people[0] = 5e6
    yield (
        "the largest counties",
        np.c_[people * generator.lognormal(0, 0.7, (437, 6)), normal(6, 437)],
    )
    body = generator.lognormal(0.8, 3.2, 83)
    brain = body**0.75 * generator.lognormal(-4.6, 0.6, 83)
    yield "elephants among mice", np.c_[body, brain, normal(3, 83)]


@pytest.mark.parametrize(
    ("name", "table"), rare_tables(), ids=lambda x: x if isinstance(x, str) else ""
)
def test_rare_is_not_corrupt(name, table):
    assert not len(MoSSaRT(1).fit(table).outliers_)
    table = table.copy()
    table[40, 2] = -1e3 * np.ptp(table[:, 2])
    assert MoSSaRT(1).fit(table).outliers_.tolist() == [40]


def test_outliers_fill_up_when_clean_rows_run_out():
    samples = np.random.default_rng(0).normal(size=(30, 3))
    samples[:2] = [[100], [-1e300]]
    model = MoSSaRT(29).fit(samples)
    assert model.outliers_.tolist() == [1]
    assert 1 in MoSSaRT(2, stratify=True).fit(samples, np.arange(30) == 1).indices_


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_data_of_one_unit_is_left_alone(kind):
    model = MoSSaRT(10).fit(CLEAN[kind])
    assert (model.column_scales_ == 1).all()
    assert len(model.outliers_) <= 5
    assert model.n_repaired_cells_ <= 5


@pytest.mark.parametrize("kind", CLEAN)
def test_one_column_of_dollars_is_damped_and_no_other(kind):
    dollars = np.random.default_rng(0).lognormal(11, 0.5, 500)
    scales = MoSSaRT(10).fit(np.c_[CLEAN[kind], dollars]).column_scales_
    assert (scales[:-1] == 1).all()
    assert scales[-1] > 1e3


def test_dollars_drown_the_pixels_only_without_scaling():
    samples = np.c_[DIGITS, np.random.default_rng(0).lognormal(11, 0.5, 500)]
    best = clean_cost(MoSSaRT(25).fit(DIGITS).indices_)
    assert clean_cost(MoSSaRT(25).fit(samples).indices_) < 1.02 * best
    assert clean_cost(MoSSaRT(25, scale="none").fit(samples).indices_) > 1.1 * best


def test_a_tables_picks_do_not_depend_on_any_columns_unit():
    wine = load_wine().data
    units = 10 ** np.random.default_rng(0).uniform(-6, 6, 13)
    np.testing.assert_array_equal(
        MoSSaRT(9).fit(wine * units).indices_, MoSSaRT(9).fit(wine).indices_
    )


@pytest.mark.parametrize("sigma", [1.5, 2])
def test_a_lognormal_tail_is_not_repaired_but_a_wrong_sign_is(sigma):
    samples = np.exp(sigma * normal(6))
    samples[:5, 0] = -500 * np.arange(1, 6)
    model = MoSSaRT(20).fit(samples)
    assert model.n_repaired_cells_ <= 25
    assert len(model.outliers_) <= 60
    assert set(range(5)) <= set(model.outliers_)


def test_a_rare_class_in_every_column_is_kept():
    samples = normal(8)
    samples[:240] += 30 * np.repeat(np.eye(8), 30, axis=0)
    model = MoSSaRT(20).fit(samples)
    assert set(range(8)) <= set(model.indices_ // 30)
    assert not np.any(model.outliers_ < 240)


@pytest.mark.parametrize(("d", "columns", "mean", "spread"), [(8, 2, 50, 10), (30, 8, 12, 5)])
def test_a_rare_class_may_be_looser_than_the_rest(d, columns, mean, spread):
    samples = normal(d)
    samples[:100, :columns] = mean + spread * samples[:100, :columns]
    model = MoSSaRT(20).fit(samples)
    assert np.any(model.indices_ < 100)
    assert np.sum(model.outliers_ < 100) <= 10


def test_many_small_states_beside_an_idle_one_are_kept():
    samples = normal(8) / 100
    samples[:400] = 15 * samples[:400] + 3 * np.repeat(normal(8, 20), 20, axis=0)
    assert len(MoSSaRT(30).fit(samples).outliers_) <= 40


def test_more_levels_than_measured_columns_are_not_repaired():
    samples = np.c_[normal(40) / 10, np.eye(60)[np.arange(3000) % 60]]
    assert MoSSaRT(20).fit(samples).n_repaired_cells_ <= 5


def test_gross_cells_are_found_beside_many_indicators():
    samples = np.c_[normal(5), np.eye(100)[np.arange(3000) % 100]]
    samples[:30, 0] = np.linspace(1e3, 1e6, 30)
    model = MoSSaRT(20).fit(samples)
    assert model.indices_.min() >= 30
    assert 30 <= model.n_repaired_cells_ <= 35


@pytest.mark.parametrize("count", [5, 200])
def test_an_error_code_in_one_column_is_no_group_but_a_rare_level_is(count):
    samples = normal(6)
    samples[:count, 0] = -999
    assert set(range(count)) <= set(MoSSaRT(20).fit(samples).outliers_)
    samples[count:, 0] = np.arange(3000 - count) % 3
    assert MoSSaRT(20).fit(samples).indices_.min() < count
