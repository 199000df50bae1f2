from urllib.error import URLError

import numpy as np
import pytest
from scipy import stats
from sklearn.utils import Bunch

from mossart_opt.problem import InputError
from mossart_opt.proofs_numeric.experiments import (
    Estimate,
    Experiment,
    Grid,
    MissingDataError,
    compare,
    datasets,
    load_dataset,
    reproduce,
)


def test_an_estimate_is_a_mean_and_its_standard_error():
    values = [1.0, 2.0, 4.0]
    assert Estimate(values).error == pytest.approx(stats.sem(values))
    assert f"{Estimate(values):.2f}" == "2.33 ± 0.88"
    assert f"{Estimate([0.5]):.0%}" == "50%"


def test_compare_is_the_paired_t_test():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(60):
        first = 100 * rng.normal(size=5)
        second = first + rng.normal(rng.normal(), 1, 5)
        test = stats.ttest_rel(first, second)
        for among in (1, 4):
            side = "above" if test.statistic > 0 else "below"
            expected = side if test.pvalue * among < 0.05 else "level"
            assert compare(Estimate(first), Estimate(second), among=among) == expected
            seen.add(expected)
    assert seen == {"above", "below", "level"}


@pytest.mark.parametrize(
    ("values", "other", "side"),
    [
        ([9.0], 0, "level"),
        ([1.0] * 2, 0, "level"),
        ([1.0] * 6, 0, "above"),
        ([1.0] * 6 + [np.nan], 0, "level"),
        ([0.1 + 0.2] * 9, 0.3, "level"),
    ],
)
def test_one_seed_a_coincidence_or_rounding_is_no_evidence(values, other, side):
    assert compare(Estimate(values), other) == side


def test_a_grid_shows_the_papers_numbers_under_ours():
    grid = Grid("", paper={("a", "x"): 0.9}, spec=".1f")
    for row, column, value in (("a", "x", 1), ("a", "x", 3), ("b", "y", 5)):
        grid.add(row, column, value)
    lines = [[getattr(cell, "text", cell) for cell in line] for line in grid.lines()]
    assert lines == [["a", "2.0 ± 1.0", "–"], ["↳ published", "0.9", "–"], ["b", "–", "5.0"]]


def test_sets_come_from_the_folder_and_missing_ones_are_reported(tmp_path):
    np.savez(tmp_path / "here.npz", X=np.eye(6, dtype=np.uint8), y=np.arange(6), shape=[2, 3])
    found = {}
    experiment = Experiment("e", "", "", lambda run: found.update(run.available("here", "mnist")))
    result = reproduce(experiment, data=tmp_path)
    assert list(found) == ["here"]
    assert found["here"].image_shape == (2, 3)
    assert "mnist.npz does not exist" in result.omissions[0]


def test_a_set_without_labels_is_an_error_and_not_an_omission(tmp_path):
    np.savez(tmp_path / "mnist.npz", X=np.eye(3))
    with pytest.raises(InputError, match="no array y"):
        reproduce(Experiment("e", "", "", lambda run: list(run.available("mnist"))), data=tmp_path)


def test_rows_follow_their_angles_which_must_be_numbers(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(3, 4), y=[7, 8, 9], angle=[10, 0, 5])
    data = load_dataset("a", tmp_path)
    assert (data.samples.argmax(axis=1).tolist(), data.labels.tolist()) == ([1, 2, 0], [8, 9, 7])
    np.savez(tmp_path / "a.npz", X=np.eye(3, 4), y=[7, 8, 9], angle=["10", "0", "5"])
    with pytest.raises(InputError, match="finite number"):
        load_dataset("a", tmp_path)


def test_openml_sets_are_fetched_and_joined(monkeypatch):
    asked = []

    def fetch(name, **options):
        asked.append(name)
        return np.full((3, 2), float(len(asked))), np.array(["1", "2", "10"], dtype=object)

    monkeypatch.setattr(datasets.datasets, "fetch_openml", fetch)
    features = load_dataset("mfeat")
    assert features.samples[0].tolist() == np.arange(1, 7).repeat(2).tolist()
    assert features.labels.tolist() == [1, 2, 10]
    assert load_dataset("mnist").image_shape == (28, 28)
    assert asked[-1] == "mnist_784"


def test_lfw_is_cut_to_the_twenty_people_with_the_most_images(monkeypatch):
    target = np.repeat(np.arange(23), 35 + np.arange(23))
    faces = Bunch(
        images=np.ones((len(target), 2, 2)), data=np.ones((len(target), 4)), target=target
    )
    monkeypatch.setattr(datasets.datasets, "fetch_lfw_people", lambda **options: faces)
    data = load_dataset("lfw20")
    assert np.bincount(data.labels).tolist() == [0] * 3 + [35] * 20
    assert data.samples.max() == 255


def test_a_failed_download_names_the_remedy(monkeypatch):
    def fetch(*args, **options):
        raise URLError("no network")

    monkeypatch.setattr(datasets.datasets, "fetch_openml", fetch)
    for name in ("mnist", "coil20"):
        with pytest.raises(MissingDataError, match="--data FOLDER"):
            load_dataset(name)
