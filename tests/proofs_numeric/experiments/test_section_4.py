import multiprocessing
from contextlib import closing

import numpy as np
import pytest

from mossart_opt.problem import InputError
from mossart_opt.proofs_numeric.experiments import (
    Dataset,
    Estimate,
    Grid,
    classification,
    datasets,
    fair_sampling,
    manifolds,
    methods,
    pose_coverage,
    reproduce,
    runtime,
)
from mossart_opt.report import to_html, to_json

NOISE = np.array([0.0, 0.01, -0.01, 0.02, -0.02, 0.0])


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(datasets, "_FETCHERS", {})


def grid_of(means, columns=("x", "y")):
    cells = {
        (row, column): Estimate(mean + np.roll(NOISE, shift))
        for shift, (row, values) in enumerate(means.items())
        for column, mean in zip(columns, values, strict=True)
    }
    return Grid("", cells=cells)


@pytest.mark.parametrize("name", ["classification", "fair-sampling", "pose-coverage", "runtime"])
def test_a_quick_run_measures_every_method_and_draws(name):
    result = reproduce(name, quick=True, seeds=1)
    grid = result.grids[0]
    assert all(
        grid[method, column].mean >= 0 for method in methods.METHODS for column in grid.columns
    )
    assert not result.omissions
    assert {finding.outcome for finding in result.findings} == {"undecided"}
    assert to_html(result.document()).count("<img") == len(result.figures) > 0
    assert name in to_json(result.to_dict())


@pytest.mark.parametrize(
    ("name", "sizes", "ranks", "dimension"),
    [
        ("5Spirals", [100] * 5, [2] * 5, 10),
        ("3Spirals-2Knots", [100] * 5, [2, 2, 2, 3, 3], 10),
        ("Sphere-SwissRoll", [100, 150], [3, 3], 30),
    ],
)
def test_the_synthetic_sets_are_the_papers(name, sizes, ranks, dimension):
    clean = manifolds.SYNTHETIC[name](np.random.default_rng(0))
    parts = [clean.samples[clean.labels == label] for label in range(len(sizes))]
    assert [part.shape for part in parts] == [(size, dimension) for size in sizes]
    assert [np.linalg.matrix_rank(part - part.mean(axis=0), 1e-9) for part in parts] == ranks
    corrupted = manifolds.corrupted_set(name, np.random.default_rng(0))
    assert (corrupted.samples != clean.samples).mean() == pytest.approx(0.05, abs=0.01)


def test_the_spiral_is_the_involute_of_a_circle():
    x, y = manifolds.spiral(np.random.default_rng(0), 50).T
    angle = np.sqrt(x**2 + y**2 - 1)
    np.testing.assert_allclose(x * np.cos(angle) + y * np.sin(angle), 1)


def test_the_split_is_70_20_10_and_test_labels_choose_nothing():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(200, 3))
    split = classification.Holdout(Dataset(samples, (samples[:, 0] > 0).astype(int)), rng)
    parts = split.train, split.test, split.validation
    assert [len(part) for part in parts] == [140, 40, 20]
    assert len(np.unique(np.concatenate(parts))) == 200
    validation, test = split.accuracies(np.arange(30))
    assert test > 0.8
    split.labels[split.test] ^= 1
    assert split.accuracies(np.arange(30)) == pytest.approx((validation, 1 - test))
    assert split.accuracies(np.arange(1))[0] < 0.8


@pytest.mark.parametrize(
    ("ours", "higher", "holds"),
    [((2, 2), True, True), ((2, 0), True, False), ((2, 1), True, None), ((2, 2), False, False)],
)
def test_a_lead_needs_every_win_and_falls_to_one_loss(ours, higher, holds):
    grid = grid_of({"ours": ours, "theirs": (1, 1)})
    assert methods.beats_all("", grid, "ours", ["theirs"], higher=higher).holds is holds


@pytest.mark.parametrize(("ours", "holds"), [((1, 1), True), ((1, 0), False), ((1, 0.75), None)])
def test_the_other_findings_can_hold_or_fail(ours, holds):
    grid = grid_of({"ours": ours, methods.RANDOM: (0, 0), methods.EVERYTHING: (0.75, 0.75)})
    assert fair_sampling.is_fair(grid, "ours").holds is holds
    assert classification.beats_no_selection(grid, "ours").holds is holds


def test_a_narrow_miss_on_one_set_of_several_does_not_refute_fairness():
    means = {"ours": (0.733, 1, 1), methods.RANDOM: (0, 0, 0)}
    served = grid_of(means, "xyz")
    assert fair_sampling.is_fair(served, "ours").holds is None
    served.cells = {key: cell for key, cell in served.cells.items() if key[1] == "x"}
    assert fair_sampling.is_fair(served, "ours").holds is False


def test_fairness_accepts_equal_and_proportional_shares_alone():
    present = np.array([0.2, 0.8])
    assert fair_sampling.fairness(present, present) == pytest.approx((1, 0.3))
    assert fair_sampling.fairness(np.array([0.5, 0.5]), present) == (1, 0)
    assert fair_sampling.fairness(np.array([0.0, 1.0]), present) == (0, 0.5)


def test_the_pose_gap_is_1_for_even_picks_and_goes_round_on_a_turntable():
    even = np.array([0, 4, 8])
    assert pose_coverage.pose_gap(even, 12, circular=True) == 1
    assert pose_coverage.pose_gap(even, 12, circular=False) > 1
    assert pose_coverage.pose_gap(np.arange(3), 12, circular=True) > 2


def test_a_full_run_reads_the_folder_and_says_what_it_left_out(tmp_path):
    with pytest.raises(InputError, match=r"coil20\.npz does not exist"):
        reproduce("pose-coverage", data=tmp_path)
    digits = datasets.turning_digits(subjects=1, views=12)
    np.savez(tmp_path / "umist.npz", X=digits.samples, y=digits.labels)
    result = reproduce("pose-coverage", data=tmp_path, seeds=1)
    assert result.grids[0].columns == ["UMIST"]
    assert "coil20.npz" in result.omissions[0]
    assert to_html(result.document()).count("<img") == 2  # with no shape, the picks are not drawn
    np.savez(tmp_path / "umist.npz", X=digits.samples, y=np.arange(12))
    with pytest.raises(InputError, match="has one view"):
        reproduce("pose-coverage", data=tmp_path)


def test_a_short_set_is_reported_and_a_tiny_one_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(classification.Holdout, "accuracy", lambda *_: 0.5)
    np.savez(tmp_path / "mnist.npz", X=np.eye(12), y=np.arange(12) % 2)
    omissions = reproduce("classification", data=tmp_path, seeds=1).omissions
    assert "mnist has only 12 of the 2,000 rows to be drawn." in omissions
    np.savez(tmp_path / "mnist.npz", X=np.eye(4), y=np.arange(4) % 2)
    with pytest.raises(InputError, match="too few"):
        reproduce("classification", data=tmp_path, seeds=1)


def test_a_fit_past_the_limit_is_stopped_with_its_process():
    before = set(multiprocessing.active_children())
    with closing(runtime.Stopwatch(limit=0.02)) as stopwatch:
        assert stopwatch.seconds("DS3", np.random.default_rng(0).random((2000, 2)), 0) is None
        assert set(multiprocessing.active_children()) == before


@pytest.mark.parametrize(("slow", "near_linear"), [(14, False), (runtime.LIMIT, None)])
def test_runtime_findings_judge_order_and_growth(slow, near_linear):
    means = dict.fromkeys(methods.METHODS, (5, 10))
    means |= {methods.PAPER: (1, 4), methods.DEFAULT: (1, slow)}
    found = runtime.findings(grid_of(means, ("n = 1", "n = 4")), (1, 4))
    assert [finding.holds for finding in found] == [True, True, False, near_linear]


def test_a_stopped_fit_leaves_the_other_seeds_their_times(monkeypatch):
    def seconds(self, method, samples, seed):
        return None if (method, len(samples), seed) == ("DS3", 300, 1) else 2.0

    monkeypatch.setattr(runtime.Stopwatch, "seconds", seconds)
    result = reproduce("runtime", quick=True, seeds=3)
    assert result.grids[0]["DS3", "n = 300"].values == [2, runtime.LIMIT, 2]
    assert len(result.omissions) == 1
