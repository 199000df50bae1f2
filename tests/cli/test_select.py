"""``mossart select``, as a user runs it."""

import base64
import csv
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mossart_opt import Formulation, MoSSaRT
from mossart_opt.cli.app import run

RNG = np.random.default_rng(0)
BLOB = RNG.permutation(np.repeat([0, 1, 2], [40, 14, 6]))
POINTS = (10 * np.eye(3)[BLOB] + RNG.normal(size=(60, 3))).round(2)
WEIGHTS = RNG.integers(0, 4, 60)


def save(**changes):
    columns = {
        "ID": [f"{3 * row:04d}" for row in range(60)],
        **{name: [f"{x:.3f}" for x in POINTS[:, j]] for j, name in enumerate("abc")},
        "kind": BLOB * 1000,
    } | changes
    with Path("data.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def table(name):
    return list(csv.DictReader(io.StringIO(Path(name).read_text(encoding="utf-8"))))


def select(options):
    assert run(["select", "data.csv", "-o", "picks.csv", *options.split()]) == 0
    return table("picks.csv")


def rows_of(picks):
    return [int(pick["row"]) for pick in picks]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save()


def test_picks_come_back_as_typed(capsys):
    picks, source = select("-k 6 --id-column id --by KIND --json picks.json"), table("data.csv")
    model = MoSSaRT(6, stratify=True).fit(POINTS, BLOB)
    assert picks == [
        {"row": str(row), "represents": str(int(weight))} | source[row]
        for row, weight in zip(model.indices_, model.weights_, strict=True)
    ]
    assert "Features (3): a, b, c." in capsys.readouterr().err
    first = json.loads(Path("picks.json").read_text())["picks"][0]
    assert (first["row"], first["cells"]["ID"]) == (int(picks[0]["row"]), picks[0]["ID"])


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("--metric cosine", {"metric": "cosine"}),
        ("--recipe paper --seed 3", {"recipe": "paper", "random_state": 3}),
        ("--scale columns --no-robust", {"scale": "columns", "robust": False}),
        (
            "--recipe paper --loss squared",
            {"recipe": "paper", "formulation": Formulation("squared")},
        ),
        ("--metric manhattan --order coverage", {"metric": "manhattan", "order": "coverage"}),
        ("--max-samples 20", {"max_samples": 20}),
        ("--by kind --quotas equal", {"stratify": True, "quotas": "equal"}),
    ],
)
def test_options_reach_the_estimator(options, settings):
    expected = MoSSaRT(9, **settings).fit(POINTS, BLOB).indices_.tolist()
    assert expected != MoSSaRT(9).fit(POINTS).indices_.tolist()
    assert rows_of(select(f"-k 9 --ignore kind {options}")) == expected


def test_weights_and_kept_rows():
    save(n=WEIGHTS)
    picks = select("-k 5 --ignore kind --weights n --id-column ID --keep 0021,0003 --keep 0021")
    assert rows_of(picks)[:2] == [7, 1]
    assert sum(int(pick["represents"]) for pick in picks) == WEIGHTS.sum()


def test_rows_keep_their_numbers_when_some_are_dropped():
    save(a=["", "n/a", *POINTS[2:, 0]], row=["mine"] * 60)
    picks = select("-k 3 --by kind --missing drop --keep 9 --assignments all.csv")
    assert rows_of(picks)[0] == 9
    assert [(p["ID"], p["row_input"]) for p in picks] == [
        (f"{3 * row:04d}", "mine") for row in rows_of(picks)
    ]
    everyone = table("all.csv")
    assert rows_of(everyone) == list(range(2, 60))
    assert [BLOB[int(row["representative"])] for row in everyone] == BLOB[2:].tolist()


def test_a_mixed_table_gives_the_estimators_picks_at_pandas_positions():
    days = pd.date_range("2024-01-01", periods=60)[RNG.permutation(60)]
    save(
        kind=np.array(["x", "y", "z"])[BLOB],
        day=days.date,
        paid=WEIGHTS > 1,
        a=["", *POINTS[1:, 0]],
    )
    lines = Path("data.csv").read_text().splitlines()
    Path("data.csv").write_text("\n".join([*lines[:3], ",,,,,,", "", *lines[3:]]))
    picks, frame = select("-k 7 --json out.json"), pd.read_csv("data.csv", dtype={"ID": str})
    assert frame["ID"].iloc[rows_of(picks)].tolist() == [pick["ID"] for pick in picks]
    assert set(rows_of(picks)) == set(MoSSaRT(7).fit(frame).indices_)
    record = json.loads(Path("out.json").read_text())
    assert record["columns"] == ["a", "b", "c", "kind", "day", "paid"]
    assert record["roles"][0] == {"name": "ID", "role": "left out", "reason": "named like an id"}
    assert 0 < record["coverage"]["lower_bound"] <= record["coverage"]["mean_distance"]


@pytest.mark.parametrize("by", ["--by kind --by paid", "--by KIND,paid"])
def test_classes_within_classes(by):
    save(paid=np.arange(60) % 2)
    picks = select(f"-k 6 {by}")
    assert len({(pick["kind"], pick["paid"]) for pick in picks}) == 6


@pytest.mark.parametrize("name", ["first.csv", "first.tsv", "first.parquet"])
def test_the_next_round_keeps_or_excludes_earlier_picks(name):
    first = rows_of(select("-k 4"))
    assert run(["select", "data.csv", "-k", "4", "-o", name]) == 0
    second = rows_of(select(f"-k 7 --keep {name}"))
    assert (second[:4], len(set(second))) == (first, 7)
    assert not set(rows_of(select(f"-k 7 --exclude {name} --exclude 0,1"))) & {*first, 0, 1}
    assert run(["select", "data.csv", "-k", "7", "--keep", name, "-o", name]) == 2


def test_earlier_picks_may_be_edited_but_need_ids_if_the_data_moved(capsys):
    save(ID=[f"={row}" for row in range(60)])
    first = select("-k 4")
    edited = pd.read_csv("picks.csv").assign(kind="relabelled", checked=True)
    edited.to_csv("first.csv", index=False, sep=";", decimal=",")
    assert rows_of(select("-k 5 --keep first.csv"))[:4] == rows_of(first)
    pd.read_csv("data.csv")[::-1].to_csv("data.csv", index=False)
    assert run(["select", "data.csv", "-k", "5", "--keep", "first.csv"]) == 2
    assert "pass --id-column" in capsys.readouterr().err
    second = select("-k 5 --keep first.csv --id-column ID")
    assert [pick["ID"] for pick in second[:4]] == [pick["ID"] for pick in first]


@pytest.mark.parametrize("options", ["", "--id-column ID"])
@pytest.mark.parametrize("name", ["first.csv", "first.xlsx"])
def test_earlier_picks_survive_pandas_and_a_spreadsheet(name, options):
    first = rows_of(select("-k 4"))
    edited = pd.read_csv("picks.csv").astype({"row": float})  # and the id 0042 is 42
    (edited.to_csv if name.endswith("csv") else edited.to_excel)(name)
    assert rows_of(select(f"-k 5 --keep {name} {options}"))[:4] == first


@pytest.mark.parametrize("rows", [[7], [7, 2]])
def test_a_bare_list_of_rows_needs_no_header(rows):
    Path("rows.txt").write_text("".join(f"{row}\n" for row in rows))
    assert rows_of(select("-k 4 --keep rows.txt"))[: len(rows)] == rows


def test_a_class_that_is_wholly_excluded_is_named(capsys):
    select("-k 4 --by kind")
    assert "No pick" not in capsys.readouterr().out
    select(f"-k 4 --by kind --exclude {','.join(map(str, np.flatnonzero(BLOB == 2)))}")
    assert re.search(r"No pick.*2000", capsys.readouterr().out)


def test_a_terminal_gets_text_and_a_pipe_the_exact_cells(capsys, monkeypatch):
    save(ID=[f"\x1b[2J{row}" for row in range(60)])
    before = set(Path().iterdir())
    assert run(["select", "data.csv", "-k", "2", "-o", "-"]) == 0
    (header, *rows), err = (text.splitlines() for text in capsys.readouterr())
    assert (header, len(rows)) == ("row,represents,ID,a,b,c,kind", 2)
    assert "\x1b[2J" in rows[0]
    assert "\x1b[2J" not in "".join(err)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["select", "data.csv", "-k", "2", "-o", "-"]) == 0
    out = capsys.readouterr().out
    assert ("\x1b" in out, r"\x1b[2J" in out) == (False, True)
    assert set(Path().iterdir()) == before


def test_labels_that_only_look_alike(capsys):
    labels = np.array(["café", "tea", "milk"], object)[BLOB]
    labels[np.flatnonzero(BLOB == 0)[:2]] = [" café\xa0", "cafe\u0301"]
    save(kind=labels)
    assert len(select("-k 3 --by kind")) == 3
    labels[np.flatnonzero(BLOB == 1)[0]] = "Tea"
    save(kind=labels)
    select("-k 4 --by kind")
    assert "both 'Tea' and 'tea'" in capsys.readouterr().err


def test_users_text_stays_text(capsys):
    hostile = "=HYPERLINK(1)<script>[bold]$\\x$\x1b[2J"
    save(ID=[f"{hostile}{row}" for row in range(60)], kind=[f"<b>$\\{blob}$" for blob in BLOB])
    picks = select("-k 3 --id-column ID --by kind --report out.html --json out.json")
    assert [pick["ID"] for pick in picks] == [f"'{hostile}{row}" for row in rows_of(picks)]
    assert json.loads(Path("out.json").read_text())["picks"][0]["cells"]["ID"].startswith(hostile)
    out, err = capsys.readouterr()
    assert "apostrophe before 3 cells" in err
    assert "[bold]" in out
    assert "\x1b[2J" not in out + err
    page = Path("out.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not re.search('<script|<b>|(src|href)="(?!data:)', page)


def test_the_report_of_images_shows_picks_classes_and_outliers():
    images = np.repeat(POINTS, 4, axis=1) + RNG.normal(size=(60, 12))
    images[17] = 500 * RNG.normal(size=12)
    np.savez("data.npz", X=images, y=BLOB, shape=[3, 4])
    options = "-k 6 --by y --report out.html --json out.json"
    assert run(["select", "data.npz", *options.split()]) == 0
    record = json.loads(Path("out.json").read_text())
    assert 17 in record["outliers"]
    page = Path("out.html").read_text(encoding="utf-8")
    _, sheet, members, worst, outliers = (
        re.findall(r">(\d+)</text>", base64.b64decode(image).decode())
        for image in re.findall('base64,([^"]+)"', page)
    )
    assert sheet == [str(pick["row"]) for pick in record["picks"]]
    assert outliers[0] == "17"
    assert set(sheet) < set(members)
    assert set(worst[1::2]) <= set(sheet)
    assert "3 of 3 classes have a pick" in page
    assert f"against {record['coverage']['random_mean_distance']:,.4g}" in page


@pytest.mark.parametrize("text", ["a\n1.5\n", "a\n1.5\n2.5\n9\n", "a,b\n1.5,2\n1.5,2\n"])
def test_the_smallest_inputs_have_a_report(text):
    Path("data.csv").write_text(text)
    (pick,) = select("-k 1 --report out.html")
    assert int(pick["represents"]) == text.count("\n") - 1
    assert "<img" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 61", "61 representatives from 60"),
        ("-k 2 --by kind", "3 classes"),
        ("-k 3 --by colour", "no column 'colour'. It has: ID, a, b, c, kind"),
        ("-k 3 --id-column ID --keep 21", "no rows have ID '21'"),
        ("-k 3 --id-column kind --keep 0", "40 rows have kind '0'"),
        ("-k 3 --weights a", "a weight is a number"),
        ("-k 3 --keep 4 --exclude 4,5", "Row 4 is in both"),
        ("-k 3 --keep absent.csv", "absent.csv does not exist"),
        ("-k 3 --keep data.csv", "no column 'row'"),
        ("-k 3 --quotas equal", "--by"),
        ("-k 3 --image-shape 8x8", "64 values, but a row has 3"),
        ("-k 3 --device tpu", "Unknown device"),
        ("-k 3 -o data.csv", "is an input"),
        ("-k 3 -o picks.xlsx", ".csv"),
        ("-k 3 -o - --json -", "standard output"),
    ],
)
def test_bad_input_changes_nothing(capsys, options, message):
    before = Path("data.csv").read_bytes()
    assert run(["select", "data.csv", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert {file.name: file.read_bytes() for file in Path().iterdir()} == {"data.csv": before}
