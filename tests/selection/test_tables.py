"""Data frames as data scientists have them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer

from mossart_opt import InputError, MoSSaRT

RNG = np.random.default_rng(0)
GROUP = RNG.permutation(np.repeat([0, 1, 2], [60, 25, 15]))
NOISE = RNG.normal(size=100)
TELLING = {
    "category": np.array(["red", "green", "blue"])[GROUP],
    "declared": pd.Categorical(GROUP * 1000),
    "date": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(400 * GROUP + NOISE**2, "D"),
    "date as text": np.array(["2020-01-31", "2021-01-31", "2022-01-31"])[GROUP],
    "vector": list(np.eye(3)[GROUP] + 0.05 * RNG.normal(size=(100, 3))),
    "missing": np.where(GROUP == 2, np.nan, 4.0 * GROUP),
}
FRAME = pd.DataFrame(
    {
        "id": np.arange(100),
        "colour": np.where(NOISE > 1.5, None, TELLING["category"]),
        "paid": GROUP == 1,
        "day": TELLING["date"],
        "amount": np.where(NOISE < -1.5, np.nan, np.exp(RNG.normal(size=100))),
        "age": RNG.integers(20, 70, 100),
        "label": GROUP,
    }
)


@pytest.fixture(scope="module")
def model():
    return MoSSaRT(8).fit(FRAME)


@pytest.mark.parametrize("kind", TELLING)
def test_each_kind_of_column_counts_beside_a_number_in_large_units(kind):
    frame = pd.DataFrame({"telling": TELLING[kind], "dollars": 1e6 * NOISE})
    model = MoSSaRT(9).fit(frame)
    assert np.mean(GROUP[model.indices_][model.labels_] == GROUP) > 0.95
    blind = MoSSaRT(9, columns=frame.columns[1:]).fit(frame)
    assert np.mean(GROUP[blind.indices_][blind.labels_] == GROUP) < 0.7


def test_only_categories():
    frame = pd.DataFrame({"a": TELLING["category"], "b": NOISE > 0})
    assert len(MoSSaRT(6).fit(frame).representatives_.drop_duplicates()) == 6
    assert MoSSaRT(6, metric="jaccard").fit(frame).coverage_.mean_distance == 0


def test_roles_are_shown_and_ids_and_labels_change_nothing(model):
    roles = ["left out", "category", "boolean", "date", "number", "number", "left out"]
    assert [column.role for column in model.columns_] == roles
    assert model.columns_[0].reason == "named like an id"
    pd.testing.assert_frame_equal(model.representatives_, FRAME.iloc[model.indices_])
    bare = MoSSaRT(8).fit(FRAME.drop(columns=["id", "label"]))
    np.testing.assert_array_equal(bare.indices_, model.indices_)
    assert set(MoSSaRT(8, columns="*").fit(FRAME).indices_) != set(model.indices_)
    assert not len(model.outliers_)


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes, lambda frame: frame.astype(object)],
)
def test_every_library_gives_the_same_picks(model, convert):
    np.testing.assert_array_equal(MoSSaRT(8).fit(convert(FRAME)).indices_, model.indices_)
    np.testing.assert_array_equal(model.predict(convert(FRAME)), model.labels_)


def test_new_rows_are_read_as_the_old_were(model):
    new = FRAME.iloc[[3, 3, 3]].copy()
    new["colour"] = [FRAME["colour"][3].upper(), "mauve", None]
    new["age"] = [str(FRAME["age"][3]), "?", "40"]
    distances = pickle.loads(pickle.dumps(model)).transform(new)
    np.testing.assert_allclose(distances[0], model.transform(FRAME)[3], atol=1e-6)
    assert np.isfinite(distances).all()


def test_missing_cells_in_an_array_are_those_of_a_frame():
    X = np.random.default_rng(1).normal(size=(100, 3))
    X[::7, 1], X[50] = np.nan, np.nan
    model = MoSSaRT(6).fit(X)
    for same in pd.DataFrame(X), np.ma.masked_invalid(X), np.where(np.isnan(X), None, X).tolist():
        np.testing.assert_array_equal(MoSSaRT(6).fit(same).indices_, model.indices_)
    assert [(o.row, o.reason) for o in model.outlier_reasons_] == [(50, "every feature is missing")]


def test_typos_in_the_only_number_are_damage_and_an_open_date_is_not():
    amounts = np.r_[4e3, 9e4, -7e5, 2e6, NOISE[4:]]
    ends = np.where(
        np.arange(100) % 20, np.datetime64("2020-01-01") + GROUP, np.datetime64("9999-12-31")
    )
    frame = pd.DataFrame({"colour": TELLING["category"], "amount": amounts, "end": ends})
    assert MoSSaRT(5).fit(frame).outliers_.tolist() == [0, 1, 2, 3]


def test_rows_with_many_gaps_are_not_favoured():
    with_gaps = with_zeros = 0
    for generator in map(np.random.default_rng, range(5)):
        X = generator.normal(size=(300, 10))
        X[:15][generator.random((15, 10)) < 0.8] = np.nan
        with_gaps += np.sum(MoSSaRT(10).fit(X).indices_ < 15)
        with_zeros += np.sum(MoSSaRT(10).fit(np.nan_to_num(X)).indices_ < 15)
    assert with_gaps <= 5 < with_zeros  # their share of the 50 picks is 2.5


def test_a_skewed_column_does_not_take_over():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[:, 0] = np.exp(2.5 * X[:, 0])

    def among_the_top_tenth(**settings):
        return np.mean(X[MoSSaRT(20, **settings).fit(X).indices_, 0] > np.quantile(X[:, 0], 0.9))

    assert among_the_top_tenth() <= 0.3 < among_the_top_tenth(scale="none")


def test_top_coded_gains_that_are_mostly_zero_do_not_take_over():
    generator = np.random.default_rng(0)
    gains = generator.lognormal(8.7, 0.6, 2000) * (generator.random(2000) < 0.08)
    gains[:10] = 99_999
    X = np.c_[gains, generator.normal(size=2000)]
    spreads = MoSSaRT(1).fit(X).embed(X).std(axis=0)
    assert spreads[0] < 1.5 * spreads[1]


def test_under_cosine_a_number_does_not_drown_the_embeddings():
    lengths = np.random.default_rng(0).lognormal(size=(100, 1))
    vectors = np.repeat(np.stack(TELLING["vector"]), 8, axis=1) * lengths
    frame = pd.DataFrame({"e": list(vectors), "tokens": 1e4 * NOISE})
    assert sorted(GROUP[MoSSaRT(3, metric="cosine").fit(frame).indices_]) == [0, 1, 2]


def test_free_text_needs_a_transformer():
    frame = pd.DataFrame(
        {"text": [f"{w} is {w} in row {i}" for i, w in enumerate(TELLING["category"])]}
    )
    with pytest.raises(InputError, match="free text in column 'text'"):
        MoSSaRT(3).fit(frame)
    model = MoSSaRT(3, features=make_column_transformer((TfidfVectorizer(), "text"))).fit(frame)
    np.testing.assert_array_equal(GROUP[model.indices_][model.predict(frame)], GROUP)


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize("settings", [{}, {"recipe": "paper"}, {"metric": "jaccard"}])
def test_scikit_learns_output_setting(library, settings):
    frame = FRAME[["colour", "paid"]] if "metric" in settings else FRAME
    expected = MoSSaRT(4, **settings).fit_transform(frame)
    with sklearn.config_context(transform_output=library):
        distances = MoSSaRT(4, **settings).fit_transform(frame)
    assert type(distances).__module__.startswith(library)
    np.testing.assert_array_equal(distances, expected)


def test_real_values_among_rounding_residue_are_no_damage():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(400, 4))
    X[60:, 0] *= 1e-12
    assert not len(MoSSaRT(5).fit(X).outliers_)
    X[[70, 80], 1] = 1e9
    assert MoSSaRT(5).fit(X).outliers_.tolist() == [70, 80]
