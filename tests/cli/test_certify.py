"""``mossart certify`` sets its own tolerance, and finds the columns of an answer of version 1."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mossart_opt.files import read_archive, write_archive
from mossart_opt.files.answer import Source
from mossart_opt.files.recovery import find_solved

SAMPLES = Path(__file__).parents[1] / "files" / "samples"
OPTIONS = {"columns": [], "ignore": [], "missing": "error", "encoding": "utf-8"}
OPTIONS |= dict.fromkeys(("array", "header", "decimal"))


def test_the_tolerance_in_the_file_is_not_believed(mossart):
    solved = mossart("solve", "data.npy", "-o", "a", "--tol", 0.9, "--max-iter", 1, "--json", "-")
    assert solved.status == 0
    assert 0.05 < solved.record["solution"]["gap"] < 0.9
    outcome = mossart("certify", "a", "data.npy", "--json", "-")
    assert (outcome.status, outcome.record["tol"]) == (3, 1e-4)
    assert "pass --tol" in " ".join(outcome.err.split())
    assert mossart("certify", "a", "data.npy", "--tol", 0.9).status == 0


def test_a_released_answer_whose_reader_guessed_at_ids_dates_and_labels(mossart):
    """The release left out cust, salary and churned, and dropped a row."""
    answer, data = SAMPLES / "guessed_v1.npz", SAMPLES / "guessed_data.csv"
    outcome = mossart("certify", answer, data)
    assert outcome.status == 0
    assert "solved on: a, rooms, b." in outcome.err
    frame = pd.read_csv(data)
    frame.loc[7, "rooms"] += 1
    frame.to_csv("edited.csv", index=False)
    outcome = mossart("certify", answer, "edited.csv")
    assert (outcome.status, "not the data that was solved" in outcome.err) == (2, True)


def test_a_new_answer_is_not_matched_to_some_of_a_files_columns(mossart):
    shutil.copy(SAMPLES / "answer_data.csv", "t.csv")
    assert mossart("solve", "t.csv", "-o", "a", "--n-features", 6).status == 0
    pd.read_csv("t.csv").assign(w=0.5).to_csv("t.csv", index=False)
    assert mossart("certify", "a", "t.csv").status == 2
    archive = read_archive("a", "answer")
    del archive.metadata["source"]["reader"]["day_first"]
    write_archive("a", "answer", archive.arrays, archive.metadata)
    assert mossart("certify", "a", "t.csv").status == 0


@pytest.mark.parametrize(
    ("text", "options", "samples"),
    [
        ("1,2,4,7\n1.5,2.5,3.5,1.5\n2.5,.5,1,3\n", {}, [[1.5, 2.5, 3.5, 1.5], [2.5, 0.5, 1, 3]]),
        ('v,n,w\n"[1, 2]",3,39 mm\n"[3, 4]",5,40 mm\n', {}, [[3], [5]]),
        ("ticket;a\n17;1,5\nPC 1;2\n19;\nA/5;4\n", {"missing": "drop"}, [[17, 1.5]]),
        (
            "a,day\n1.5,20240131\n,20240201\n2.5,20240202\n",
            {"missing": "median"},
            [[1.5], [2], [2.5]],
        ),
    ],
)
def test_other_readings_of_the_release_are_found(tmp_path, text, options, samples):
    (path := tmp_path / "t.csv").write_text(text)
    source = Source.of(np.array(samples, float), "t.csv")
    assert find_solved(path, source, OPTIONS | options)[0].tolist() == samples
    assert find_solved(path, Source.of(np.add(samples, 1.0), "t.csv"), OPTIONS | options) is None


def test_one_label_is_found_among_hundreds_of_whole_numbers(tmp_path):
    cells = np.random.default_rng(0).integers(0, 9, (30, 300))
    np.savetxt(path := tmp_path / "t.csv", cells, "%d", ",")
    assert find_solved(path, Source.of(cells[:, :-1], "t.csv"), OPTIONS)[1][-1] == "298"
