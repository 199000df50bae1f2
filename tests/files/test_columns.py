"""A column's role follows from its type, name and spelling, and never from its numbers' size."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mossart_opt.files import read_data
from mossart_opt.problem import InputError

N = 60
RNG = np.random.default_rng(0)
MEASURED = {"a": RNG.normal(size=N), "b": RNG.normal(size=N)}
CODES = RNG.integers(0, 3, N)
DAYS = pd.date_range("2024-01-05", periods=N)
PROSE = [f"The parcel number {row} came late again" for row in range(N)]


@pytest.fixture(params=["csv", "parquet"])
def read(request, tmp_path):
    def read_frame(table, mixed=True, **options):
        path = tmp_path / f"data.{request.param}"
        getattr(pd.DataFrame(table), f"to_{request.param}")(path, index=False)
        return read_data(path, mixed=mixed, **options)

    return read_frame


def test_what_is_left_out(read):
    expected = {
        **dict.fromkeys(("ID", "PassengerId", "user_id", "InvoiceNo", "PID"), "named like an id"),
        **dict.fromkeys(("movieid", "Unnamed: 0", "rownames"), "named like an id"),
        **dict.fromkeys(("Label", "class", "y", "Label2", "target"), "named like a label"),
    }
    table = dict.fromkeys(expected, CODES) | {
        "n": np.arange(1, N + 1),
        "filtered": np.delete(np.arange(N + 2), [7, 30]),
        "who": [f"Ann {row}" for row in range(N)],
        "blank": [np.nan] * N,
    }
    expected |= dict.fromkeys(("n", "filtered"), "counts the rows")
    data = read(table | MEASURED | {f"x{j}": RNG.normal(size=N) for j in range(5)})
    assert data.left_out == expected | {"who": "free text", "blank": "empty"}
    assert all(name in data.describe()[1] and len(data.others[name]) == N for name in table)


def test_numbers_are_features_whatever_their_size(read):
    table = MEASURED | {
        **dict.fromkeys(("children", "acid", "body mass index", "lines of code", "NO"), CODES),
        "salary": RNG.integers(41_000, 47_000, N),
        "population": RNG.choice(9 * 10**6, N, replace=False) + 10**6,
        "size": RNG.integers(1, 7, N),
        "rank": RNG.permutation(N),
        "sorted": np.cumsum(RNG.integers(1, 50, N)),
        "when": 20240301 + RNG.integers(0, 28, N),
        "x": np.arange(N),
        "y": CODES,
        **{name: RNG.normal(size=N) for name in ("distance to target", "ID mm", "index")},
        "mass": 2.0 ** RNG.integers(200, 300, N),
        "churned": CODES % 2,
    }
    data = read(table, mixed=False)
    assert data.columns == tuple(table)
    np.testing.assert_array_equal(data.samples, np.column_stack(list(table.values())))
    assert read(MEASURED | {"churned": CODES % 2}).columns == ("a", "b", "churned")


def test_categories_booleans_and_codes(read):
    words = np.array(["red", "green", "blue"])[CODES]
    tickets = [f"PC {row % 4}" if row % 10 == 0 else str(1000 + row % 12) for row in range(N)]
    table = {
        "colour": words,
        "typed": [f" {w.upper()}." if row % 2 else w for row, w in enumerate(words)],
        "zip": 10_000 + 50 * CODES,
        "branch": [f"{code:03d}" for code in CODES],
        "doors": np.array(["2", "4", "5+"])[CODES],
        "band": np.array(["(0, 10]", "(10, 20]", "[20, 30]"])[CODES],
        "ticket": tickets,
        "flag": CODES > 0,
    }
    data = read(table | MEASURED, missing="drop")
    assert [column.role for column in data.roles] == ["category"] * 7 + ["boolean"] + ["number"] * 2
    assert data.mixed.values["typed"].to_pylist() == words.tolist()
    assert len(data.rows) == N
    numeric = read(table | MEASURED, mixed=False, missing="drop")
    assert (numeric.columns, len(numeric.rows)) == (("a", "b"), N)
    assert numeric.left_out["ticket"] == "categories, which only select uses"


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%SZ"),
        *("%Y%m%dT%H%M%SZ", "%d/%b/%Y:%H:%M:%S +0000", "%Y-%m-%d %H:%M PST", "%Y年%m月%d日"),
    ],
)
def test_dates_in_any_spelling(read, spelling):
    data = read({"text": DAYS.strftime(spelling), "typed": DAYS} | MEASURED)
    for name in "text", "typed":
        np.testing.assert_array_equal(data.mixed.values[name], 19_727 + np.arange(N))


@pytest.mark.parametrize(
    ("unit", "spelling"),
    [("M", "%m/%Y"), ("M", "%Y/%m"), ("M", "%YM%m"), ("Q", None), ("Q", "Q%q %Y"), ("W", None)],
)
def test_a_period_counts_from_its_start(read, unit, spelling):
    periods = pd.period_range("2019-01-01", periods=N, freq=unit)
    data = read({"when": periods.strftime(spelling)} | MEASURED)
    days = (periods.start_time - pd.Timestamp(0)).days
    np.testing.assert_array_equal(data.mixed.values["when"], days)


@pytest.mark.parametrize(
    "seconds",
    [
        {"1 days 00:00:07": 86_407, "0 days 02:00:00.5": 7200.5, "-1 days +23:00:00": -3600},
        {"1 day, 0:01:00": 86_460, "0:00:09": 9, "52:00:07": 187_207},
        {"12:30": 750, "52:42": 3162, "1:02:10": 3730},
        {"12:30": 45_000, "12:30 AM": 1800, "1:02:10 pm": 46_930},
    ],
)
def test_times_and_durations(read, seconds):
    data = read({"took": [*seconds] * (N // 3)} | MEASURED)
    np.testing.assert_allclose(86_400 * data.mixed.values["took"][:3], [*seconds.values()])


def test_an_order_of_day_and_month_in_doubt_is_not_guessed(read):
    table = {"when": ["01/02/2024", "03/02/2024"] * 30} | MEASURED
    with pytest.raises(InputError, match=r"'01/02/2024'.*--day-first"):
        read(table)
    steps = [np.diff(read(table, day_first=x).mixed.values["when"][:2]) for x in (True, False)]
    assert steps == [2, 60]
    assert read(table, mixed=False).columns == ("a", "b")


def test_units_are_used_or_refused_by_name(read):
    lengths = RNG.uniform(30, 60, N).round(1)
    data = read({"bill": [f"{x} mm" for x in lengths], "a": MEASURED["a"]})
    np.testing.assert_array_equal(data.samples[:, 0], lengths)
    assert data.roles[0].reason == "numbers in mm"
    with pytest.raises(InputError, match="'bill' holds numbers in several units: cm, mm"):
        read({"bill": [f"{x} {'cm' if x < 40 else 'mm'}" for x in lengths]} | MEASURED)


@pytest.mark.parametrize("spelling", ["USD {}", "R$ {}", "₩{}", "Rs. {}", "${}K", "{} ₽"])
def test_an_amount_in_any_currency_is_a_number(read, spelling):
    amounts = MEASURED["a"].round(2)
    data = read({"price": [*map(spelling.format, amounts)], "b": MEASURED["b"]})
    np.testing.assert_array_equal(data.samples[:, 0], amounts)
    mixed = [(spelling if x > 0 else "JPY {}").format(x) for x in amounts]
    with pytest.raises(InputError, match="'price' holds numbers in several units"):
        read({"price": mixed} | MEASURED)


def test_row_numbers_that_other_programs_add_are_left_out(read):
    sparse = dict.fromkeys(("Unnamed: 0.1", "Sl. No.", "OBJECTID"), 7 * np.arange(N))
    assert read(sparse | {"X": np.arange(N), "y": CODES} | MEASURED).columns == ("a", "b")
    assert read({"X": np.arange(N), "Y": CODES}).columns == ("X", "Y")


def test_a_stray_word_among_numbers_is_missing_and_is_named(read):
    data = read({"dose": ["<0.1", *map(str, MEASURED["a"][1:])], "b": MEASURED["b"]})
    assert np.isnan(data.samples).sum() == 1
    assert "'<0.1'" in data.roles[0].reason


@pytest.mark.parametrize("spell", [lambda x: x.tolist(), lambda x: str(x.tolist()), str])
def test_vectors_beside_a_number(read, spell):
    vectors = RNG.normal(size=(N, 3)).round(3)
    table = {"e": [*map(spell, vectors)], "a": MEASURED["a"]}
    assert [column.role for column in read(table).roles] == ["vector", "number"]
    np.testing.assert_array_equal(read(table).mixed.values["e"], vectors)
    alone = read(table, mixed=False)
    assert (alone.columns, alone.left_out) == (("e[0]", "e[1]", "e[2]"), {"a": "beside e"})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[1, 2]", "[3]", "[5, 6]"], r"'e', row 1 .* 1 numbers where others have 2"),
        (["[1. 2. ... 8. 9.]"] * 3, "'e' holds vectors that were cut short"),
    ],
)
def test_broken_vectors_are_refused_by_name(read, cells, message):
    with pytest.raises(InputError, match=message):
        read({"e": cells, "a": [1.5, 2, 3]})


def test_it_stops_if_what_is_left_out_is_the_data(read):
    with pytest.raises(InputError, match=r"free text in column 'review'.*--ignore 'review'"):
        read({"review": PROSE, "stars": CODES})
    assert read({"review": PROSE, "stars": CODES}, ignore=["review"]).columns == ("stars",)
    assert read({"review": PROSE} | MEASURED).left_out == {"review": "free text"}
    labels = {f"label_{j}": CODES for j in range(9)} | {"a": MEASURED["a"]}
    with pytest.raises(InputError, match=r"few features.*label_0.*--columns"):
        read(labels)
    assert len(read(labels, columns=["*"]).columns) == 10


def test_the_user_overrules_every_rule(read):
    table = {"id": np.arange(N), "flag": CODES > 0, "name": ["Ann"] * N, "note": PROSE} | MEASURED
    data = read(table, mixed=False, columns=["ID,flag", "[ab]"], ignore=["b"])
    np.testing.assert_array_equal(data.samples, np.c_[np.arange(N), CODES > 0, MEASURED["a"]])
    with pytest.raises(InputError, match=r"column 'b', row 0 .* a weight is a number above 0"):
        data.weights("B")
    with pytest.raises(InputError, match=r"'name' .* holds no numbers"):
        read(table, mixed=False, columns=["a", "name"])
    with pytest.raises(InputError, match="'note' is free text"):
        read(table, columns=["a", "note"])
    with pytest.raises(InputError, match=r"no column 'c'\. It has: id, flag, name, note, a, b"):
        read(table, ignore=["c"])


def test_every_feature_is_named_and_only_a_long_numbered_run_is_abridged(read):
    names = [f"{letter}{letter}" for letter in "abcdefghijklmnop"] + [f"px{j}" for j in range(400)]
    line = read(dict.fromkeys(names, MEASURED["a"])).describe()[0]
    assert line.endswith(f"Features (416): {', '.join(names[:16])}, px0 to px399.")


def test_parquet_keeps_its_types(tmp_path):
    path = tmp_path / "data.PARQUET"
    frame = pd.DataFrame({"a": [1.5, 2], "id": [2**62 + 1, 5]}, index=[70, 3])
    frame.astype({"a": np.float32}).to_parquet(path)
    data = read_data(path)
    assert (data.samples.dtype, data.columns) == (np.float32, ("a",))
    assert data.records(np.array([0]))["id"] == [2**62 + 1]
    pl.DataFrame({"a": [Decimal("1.5"), None], "b": [1, 2]}).write_parquet(path)
    with pytest.raises(InputError, match=r"column 'a', row 1 .* is empty"):
        read_data(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="as Parquet"):
        read_data(path)


def test_a_missing_vector(tmp_path):
    path, table = tmp_path / "data.parquet", {"words": [7, 9, 4], "text": ["a", "b", "c"]}
    pl.DataFrame(table | {"e": [[1.0, 2.0], None, [5.0, 6.0]]}).write_parquet(path)
    data = read_data(path, missing="drop")
    assert (data.samples.tolist(), data.columns) == ([[1, 2], [5, 6]], ("e[0]", "e[1]"))
    assert data.records(np.array([1])) == {"words": [4], "text": ["c"]}
    assert read_data(path, missing="median", mixed=True).mixed.values["e"][1].tolist() == [3, 4]


def test_amounts_in_two_currencies_are_not_merged(read):
    prices = [f"{'$€'[row % 2]}{value}" for row, value in enumerate(MEASURED["a"])]
    with pytest.raises(InputError, match="several units"):
        read({"price": prices, "b": MEASURED["b"]})
