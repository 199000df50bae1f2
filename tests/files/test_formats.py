"""JSON, spreadsheets, Feather, ARFF, libsvm and unusual Parquet give what a CSV file would."""

import gzip
import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.feather import write_feather

from mossart_opt.files import read_data
from mossart_opt.problem import InputError

FRAME = pd.DataFrame(
    {
        "id": ["007", "008", "012", "013"],
        "town": ["Ulm", "Gent", "Ulm", "Gent"],
        "a": [1.5, None, -0.5, 2.0],
        "b": [3, 41000, 7, 1],
    }
)
ARFF = """% a remark
@relation shops
@attribute id string
@attribute town {Ulm, Gent}
@attribute a real
@attribute b integer
@data
007,Ulm,1.5,3
008,Gent,?,41000
{0 012, 2 -0.5, 3 7}
'013',Gent,2,1
"""
WRITERS = {
    **{
        f"{orient}.json": lambda path, orient=orient: FRAME.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lists.json": lambda path: path.write_text(json.dumps(FRAME.to_dict("list"))),
    "wrapped.json": lambda path: path.write_text(
        json.dumps({"count": 4, "results": FRAME.to_dict("records")})
    ),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.json.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "t.feather": FRAME.to_feather,
    "t.arff": lambda path: path.write_text(ARFF),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = read_data(tmp_path / name, mixed=True)
    np.testing.assert_array_equal(data.samples, FRAME[["a", "b"]])
    assert data.mixed.values["town"].to_pylist() == ["ulm", "gent"] * 2
    assert data.others["id"].tolist() == FRAME["id"].tolist()
    assert data.rows.tolist() == [0, 1, 2, 3]


def test_json_records_may_be_nested_and_uneven(tmp_path):
    records = [
        {"p": {"e": [1, 2], "x": 1.5}, "n": 2},
        {"n": "3", "p": {"e": [3, 4], "x": 0}, "z": 1},
    ]
    (path := tmp_path / "t.json").write_text(json.dumps(records))
    data = read_data(path, mixed=True)
    assert data.columns == ("p.e[0]", "p.e[1]", "p.x", "n", "z")
    np.testing.assert_array_equal(data.samples, [[1, 2, 1.5, 2, np.nan], [3, 4, 0, 3, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": 2}\n{"a": \n', "line 3, is not JSON"),
        ('[{"a": 1},]', "not valid JSON"),
        ("[[1, 2], [3]]", "differ in length"),
        ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "--array .* train, test"),
        ("7", "holds no table"),
    ],
)
def test_json_that_is_no_table(tmp_path, text, message):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path / "t.json")


def test_sheets_and_their_empty_rows(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Our shops"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.reindex([0, 9, 1, 2, 3]).to_excel(book, sheet_name="Shops", index=False)
        FRAME[:2].to_excel(book, sheet_name="Old", index=False)
    data = read_data(path, mixed=True)
    assert "Read the sheet 'Shops'" in data.notes[0]
    assert (
        pd.read_excel(path, "Shops", engine="openpyxl").iloc[data.rows]["b"].tolist()
        == FRAME["b"].tolist()
    )
    assert len(read_data(path, array="old", mixed=True).rows) == 2
    with pytest.raises(InputError, match=r"no sheet 'New'\. It has: Cover, Shops, Old"):
        read_data(path, array="New")


@pytest.mark.parametrize("name", ["heart_scale", "t.txt", "t.libsvm", "t.svm.gz"])
def test_libsvm(tmp_path, name):
    text = b"# a remark\n+1 1:0.5 3:-1 \n-1 2:2e1\n+1\n"
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    data = read_data(tmp_path / name)
    assert data.samples.tolist() == [[0.5, 0, -1], [0, 20, 0], [0, 0, 0]]
    assert (data.columns, data.others["label"].tolist()) == (("1", "2", "3"), [1, -1, 1])


def test_wide_libsvm_stays_sparse_for_selection(tmp_path):
    (tmp_path / "t.svm").write_text("1 1:1 50000:2\n0 7:1\n")
    assert read_data(tmp_path / "t.svm", mixed=True).samples.nnz == 3


@pytest.mark.parametrize(
    ("name", "write", "text"),
    [
        ("t.parquet", pq.write_table, pa.large_string()),
        ("t.feather", write_feather, pa.string_view()),
    ],
)
def test_tables_of_unusual_types(tmp_path, name, write, text):
    images = np.arange(16.0).reshape(4, 2, 2)
    table = {
        "view": pa.array(["x", "y", "x", "y"], text),
        "map": pa.array([[("k", row)] for row in range(4)], pa.map_(pa.string(), pa.int64())),
        "times": pa.array(
            [[datetime(2024, 1, 1 + i)] for i in range(4)], pa.list_(pa.timestamp("ns"))
        ),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(images),
        "half": pa.array(np.float16([1.5, 2, 3, 1])),
        "level": pa.array([3, 1, 3, 1]).dictionary_encode(),
        "clock": pa.array([1, 2, 3, 4], pa.time64("ns")),
        "bytes": pa.array([b"\xff", b"\xff", b"a", b"a"]),
    }
    write(pa.table(table), tmp_path / name)
    data = read_data(tmp_path / name, mixed=True)
    assert data.left_out == {"map": "free text", "times": "free text"}
    np.testing.assert_array_equal(data.mixed.values["tensor"], images.reshape(4, 4))
    assert data.records(np.array([1]))["view"] == ["y"]
    assert read_data(tmp_path / name).samples.shape == (4, 4)
