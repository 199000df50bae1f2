"""Text tables as people save them: the same numbers, or a message that names the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossart_opt.files import read_data, write_table
from mossart_opt.problem import InputError

CLEAN = "id,name,a,b\n007,Zoë Ng,1.5,-1200.25\n008,O'Hara,2.25,3\n012,Ann,-0.5,41000\n"
SAMPLES = [[1.5, -1200.25], [2.25, 3], [-0.5, 41000]]
SEMICOLONS = CLEAN.replace(",", ";")
COMMA_MARK = SEMICOLONS.replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n008", "\n\n  \n,,,\n008") + "\n,,,\n",
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": COMMA_MARK,
    "thousands points": COMMA_MARK.replace("1200", "1.200").replace("41000", "41.000"),
    "thousands spaces": COMMA_MARK.replace("1200", "1\xa0200").replace("41000", "41 000"),
    "thousands commas": CLEAN.replace("-1200.25", '"-1,200.25"').replace("41000", '"41,000"'),
    "money": CLEAN.replace("-1200.25", '"-$1,200.25"').replace("41000", "$41000"),
    "per cent": CLEAN.replace("1.5", "150%").replace("2.25", "225 %"),
    "accountants": CLEAN.replace("-1200.25", "(1200.25)").replace("-0.5", "0.5-"),
    "typographic minus": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("2.25", "２．２５"),
    "exponents": CLEAN.replace("-0.5", " -5E-01").replace("41000", "+4.1e4"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "remarks": "# Exported: today, at noon\n# By: me\n" + CLEAN + "# end\n",
    "header as a remark": "# " + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "group names": "Who,,What,\n" + CLEAN,
    "code fence": "```csv\n" + CLEAN + "```\n",
    "totals": CLEAN + "Total,,3.25,39802.75\n",
    "totals without a label": CLEAN + ",,3.25,39802.75\n",
    "means": CLEAN + "Average,,1.08,13267.58\n",
    "settings": "Report,Sales,,\nYear,2024,,\n,,,\n" + CLEAN,
    "footnotes": CLEAN + '\nSource: our survey\n"Rounded, not cut"\n',
    "padded footnotes": CLEAN + "Total,,3.25,39802.75\n,,,\nSource: our survey,,,\n,,,\n",
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after each sample": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces around names": " id , name , a , b \n" + BODY,
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="data.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_data(tmp_path / name, **options)

    return read_text


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_data(read, form):
    data = read(SAME[form])
    assert data.samples.tolist() == SAMPLES
    assert data.columns == ("a", "b")
    assert data.rows.tolist() == ([0, 2, 3] if form == "empty rows" else [0, 1, 2])
    assert data.others["id"].tolist() == ["007", "008", "012"]
    assert data.others["name"].tolist() == ["Zoë Ng", "O'Hara", "Ann"]


@pytest.mark.parametrize(
    ("between", "options"),
    [
        (",,,\n", {}),
        ("\n \n", {}),
        ('\n,,,\n"",,,\n\n', {}),
        ("# a remark\n", {}),
        ("# a remark\n", {"comment": "#"}),
        (HEADER + "\n", {}),
        ('009,"two\n\nlines",1,2\n,,,\n', {}),
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_rows_are_the_positions_that_pandas_gives(read, between, options, separator):
    text = "# Made today\n" * bool(options) + CLEAN.replace("008", between + "008")
    text = text.replace(",", separator)
    data, frame = read(text), pd.read_csv(io.StringIO(text), sep=separator, dtype=str, **options)
    assert frame["id"].iloc[data.rows].tolist() == data.others["id"].tolist()
    assert data.samples[-2:].tolist() == SAMPLES[1:]


@pytest.mark.parametrize(
    "first", ["1,2,4,7", "1,2,3,4", "10,20,30,40", "1,2,3,4,5", "3,1,4,1", "1,2,4"]
)
def test_whole_numbers_above_decimals_are_kept_or_asked_about(read, first):
    below = np.random.default_rng(0).uniform(0, 50, (20, first.count(",") + 1)).round(2)
    text = first + "\n" + pd.DataFrame(below).to_csv(index=False, header=False)
    try:
        assert len(read(text).samples) == 21
    except InputError as error:
        assert "--no-header" in str(error)
        assert len(read(text, header=False).samples) == 21


def test_a_table_of_words_loses_no_record_as_a_header(read):
    body = "red,small\nblue,large\nred,large\nblue,small\n"
    assert (
        len(read(body, mixed=True).rows) == len(read("colour,size\n" + body, mixed=True).rows) == 4
    )
    assert len(read("x,red,\ny,red,1.5\nx,blue,2\ny,blue,4\n", mixed=True).rows) == 4


@pytest.mark.parametrize("cell", ["New York", "2024-01-31 09:30:00", "39.3 mm"])
def test_one_column_with_spaces_in_its_cells_is_not_two(read, cell):
    assert read("a\n" + f"{cell}\n" * 4, mixed=True).records(np.arange(4)) == {"a": [cell] * 4}


def test_names_of_files_and_columns_in_any_case(read):
    assert read(CLEAN, "DATA.CSV", ignore=["A"]).columns == ("b",)
    assert read(gzip.compress(CLEAN.encode()), "data.csv.GZ").samples.tolist() == SAMPLES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_not_guessed(read, encoding):
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding).others["name"][0] == "Zoë Ng"


def test_utf_16_without_a_mark_is_no_utf_8(read):
    with pytest.raises(InputError, match=r"line 1, holds a NUL.*--encoding utf-16"):
        read("a,b\n1,2\n".encode("utf-16-le"))


@pytest.mark.parametrize(
    "options",
    [{}, {"delimiter": ","}, {"fmt": "%14.7f"}, {"header": "a b c"}, {"header": "made by a test"}],
)
@pytest.mark.parametrize("width", [1, 3])
def test_what_numpy_writes(tmp_path, options, width):
    samples = np.random.default_rng(0).normal(size=(7, width))
    np.savetxt(tmp_path / "data.txt", samples, **options)
    np.testing.assert_allclose(read_data(tmp_path / "data.txt").samples, samples, atol=1e-7)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3, 30])
def test_what_pandas_writes_without_names(tmp_path, index, header, width):
    samples = np.random.default_rng(0).normal(size=(9, width))
    pd.DataFrame(samples).to_csv(tmp_path / "data.csv", index=index, header=header)
    np.testing.assert_array_equal(read_data(tmp_path / "data.csv").samples, samples)


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("1,2,3\n4,5,6\n7,8,10\n", "0 1 2", [1, 2, 3]),
        ("5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n", "0 1 2", [5.1, 3.5, 1.4]),
        ("1,5;2,5\n3,5;4,25\n", "0 1", [1.5, 2.5]),
        ("land,2019,2020,2021\nA,1.5,2,1\nB,3,1,2\n", "2019 2020 2021", [1.5, 2, 1]),
        ("400,402,404,406,408\n1,7,2,5,3\n9,8,4,4,1\n", "400 402 404 406 408", [1, 7, 2, 5, 3]),
        (",0,1\n0,7,3\n1,2,9\n", "0 1", [7, 3]),
        ('"a" "b"\n"r1" 1.5 2\n"r2" 3 4\n"r3" 1 2\n', "a b", [1.5, 2]),
        ("land,1990,2015\nA,15,2\nB,3,1\n", "1990 2015", [15, 2]),
        ("#1,2.5,3\n#2,4,1.5\n", "1 2", [2.5, 3]),
        ("a\n1.5\n2.5\n", "a", [1.5]),
        ("a,a\n1.5,2\n", "a a_2", [1.5, 2]),
    ],
)
def test_the_first_row(read, text, columns, first):
    data = read(text)
    assert data.columns == tuple(columns.split())
    assert data.samples[0].tolist() == first


def test_a_first_row_in_doubt_is_not_guessed(read):
    text = "land,10,20,30\nA,15,2,7\nB,3,1,1\n"
    with pytest.raises(InputError, match=r"--header.*--no-header"):
        read(text)
    assert len(read(text, header=True).samples) == 2
    assert len(read(text, header=False).samples) == 3


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ('a,b\n"1,234",5\n"2,500",9\n', 1234, 1.234),
        ("a;b\n1.234;5\n987;9\n", 1.234, 1234),
        ("a\tb\n1.234\t5\n987\t9\n12.500\t2\n", 1.234, 1234),
    ],
)
def test_a_decimal_mark_in_doubt_is_not_guessed(read, text, point, comma):
    with pytest.raises(InputError, match=r"'a' holds '1.234'.*--decimal"):
        read(text)
    assert read(text, decimal=".").samples[0, 0] == point
    assert read(text, decimal=",").samples[0, 0] == comma


def test_one_column_with_decimal_commas_is_not_two(read):
    text = "a\n1,5\n2\n3,25\n"
    with pytest.raises(InputError, match="--decimal ,"):
        read(text)
    assert read(text, decimal=",").samples.tolist() == [[1.5], [2], [3.25]]


@pytest.mark.parametrize(
    "text",
    [
        "n,a\nx,1.5\ny,2.5\nz,2\nMean,7\n",
        "n,a\nx,1.5\ny,2.5\nz,2\n,7\n",
        'a,note\n1.5,x\n2.5,y\n2,z\n7,"one line\n\nand one more"\n',
    ],
)
def test_a_last_sample_is_not_taken_for_a_margin(read, text):
    assert read(text).samples.ravel().tolist() == [1.5, 2.5, 2, 7]


@pytest.mark.parametrize("cell", ["", "n/a", "NaN", "inf", "#DIV/0!", "about 2", "1e999", '"2,2"'])
def test_a_cell_without_a_number(read, cell):
    text = CLEAN.replace("2.25", cell).replace("\n008", "\n\n008")
    with pytest.raises(InputError, match=r"column 'a', row 1 .*line 4 .*--missing drop"):
        read(text)
    dropped = read(text, missing="drop")
    assert dropped.rows.tolist() == [0, 2]
    assert dropped.others["id"].tolist() == ["007", "012"]
    assert dropped.records(np.array([1]))["b"] == ["41000"]
    assert read(text, missing="median").samples[1].tolist() == [0.5, 3]
    assert read(text, ignore=["a"]).samples.shape == (3, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "only separators"),
        (HEADER, "no rows"),
        (HEADER + "\n,,,\n", "no rows"),
        ("name,town\nAnn,Oslo\nBo,Rome\n", "no feature .* name .free text"),
        ("town\nOslo\nRome\nRome\nOslo\n", "no column of numbers"),
        (CLEAN + "013,Bo", "line 5, has 2 cells"),
        (CLEAN + "013,Ng, Bo,1,2\n", "line 5, has 5 cells"),
        ("a,b\n1,5,2,5\n3,5,4,25\n", "2 cells above rows of 4"),
        ("1.5,2\n1,2,3\n4,5,6.5\n7,8,9\n", "2 cells above rows of 3"),
        ('a,note\n1,ok\n2,"open\n3,lost\n4,lost\n', "line 3, opens a quote"),
        ("NA,NA\n1.5,2\n3,4\n", "row 0"),
        ("x,NA,NA\ny,1.5,2\nz,3,4\n", "row 0"),
        ("firm,a\nShell,1.5\nEni,2\nTotal,2.2\n", "line 4, is labelled 'Total'"),
        ("n,a\nx,1.5\ny,2\nSubtotal,3.5\nz,1\nTotal,8\n", "any subtotals"),
        ("?,7\n1.5,2\n3,4\n", "row 0"),
        ("1.5x,7,3\n1.5,2,4\n3,4,1\n", "--no-header"),
        (HEADER + "\n,,cm,kg\n" + BODY, "line 2 of the file.*'cm'"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@settings(max_examples=40)
@given(st.lists(st.text("ab ,;'\"\\\n\t=é#", max_size=6).map("k{}".format), min_size=3, max_size=6))
def test_any_id_comes_back_as_typed(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    numbers = np.arange(len(ids)) + 0.5
    write_table(path, {"a": numbers.tolist(), "id": ids, "b": (-numbers).tolist()})
    data = read_data(path)
    assert data.others["id"].tolist() == ids
    assert data.samples[:, 0].tolist() == numbers.tolist()
