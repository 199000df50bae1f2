import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from mossart_opt.problem import InputError
from mossart_opt.proofs_numeric.experiments import (
    Dataset,
    Estimate,
    Grid,
    load_dataset,
    methods,
    pose_generation,
    reproduce,
)
from mossart_opt.proofs_numeric.experiments.datasets import turning_digits
from mossart_opt.proofs_numeric.experiments.pose_generation import (
    EVEN,
    INPUT,
    TEST,
    TRAINING,
    UNTRAINED,
    Split,
    generate_views,
    pick_views,
    turntable,
)
from mossart_opt.report import to_html

torch = pytest.importorskip("torch")
save_file = pytest.importorskip("safetensors.torch").save_file
_resnet = pytest.importorskip("mossart_opt.proofs_numeric.experiments._resnet")
_crgan = pytest.importorskip("mossart_opt.proofs_numeric.experiments._crgan")

SPLIT = Split.draw(5, np.random.default_rng(0))


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    def download(*_):
        raise ConnectionError("no network")

    monkeypatch.setattr(_resnet, "hf_hub_download", download)


@pytest.fixture(scope="module")
def digits():
    return turning_digits(5, 72)


@pytest.fixture(scope="module")
def images(digits):
    return turntable(digits)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A folder with a ResNet-18 of random weights."""
    rng, arrays = np.random.default_rng(0), {}
    for name, shape in sorted(_resnet.weight_shapes().items()):
        if len(shape) == 4:
            values = rng.uniform(-2, 2, shape) / np.sqrt(np.prod(shape[1:]))
        else:
            values = rng.uniform(-0.5, 0.5, shape) + name.endswith(("weight", "var"))
        arrays[name] = torch.tensor(values, dtype=torch.float32)
    folder = tmp_path_factory.mktemp("resnet")
    save_file(arrays, folder / "model.safetensors")
    return folder


def test_a_quick_run_learns_and_draws_the_views():
    result = reproduce("pose-generation", quick=True, seeds=1)
    for grid in result.grids:
        controls = [grid[control, TRAINING].mean for control in (UNTRAINED, INPUT)]
        trained = [grid[row, TRAINING].mean for row in (*methods.METHODS, EVEN)]
        assert max(trained) < 0.7 * min(controls)
    assert {finding.outcome for finding in result.findings} == {"undecided"}
    page = to_html(result.document())
    assert page.count("<img") == 2
    assert "0.537" in page


def test_a_full_run_scores_on_the_features_of_the_folders_network(
    digits, images, weights, tmp_path, monkeypatch
):
    for name, value in {"STEPS": 1, "METHODS": (), "findings": lambda grid: []}.items():
        monkeypatch.setattr(pose_generation, name, value)
    monkeypatch.setattr(pose_generation, "cpu_count", lambda: 1)
    monkeypatch.setattr(_resnet, "_SIDE", 32)
    np.savez(tmp_path / "coil20.npz", X=digits.samples, y=digits.labels, shape=(20, 20))
    identity = reproduce("pose-generation", data=tmp_path, weights=weights, seeds=1).grids[0]

    network, views = _resnet.ResNet18("", weights, "cpu"), images[SPLIT.test[0]]
    true, given = network(views[SPLIT.targets]), network(views[SPLIT.sources[SPLIT.test[0]]])
    cosines = (true * given).sum(axis=1, dtype=float) / np.linalg.norm(true, axis=1)
    cosines /= np.linalg.norm(given, axis=1)
    assert identity[INPUT, TEST].mean == pytest.approx(np.sqrt(2 - 2 * cosines).mean(), rel=1e-2)


def test_the_split_is_by_object_and_no_view_is_its_own_source():
    split = Split.draw(20, np.random.default_rng(1))
    assert (len(split.test), sorted([*split.test, *split.training])) == (4, list(range(20)))
    assert (np.diff(split.targets) % 72).tolist() == [6] * 11
    assert np.isin(split.sources, split.targets).all()
    assert (split.sources != split.targets).all()


@pytest.mark.parametrize("method", [methods.RANDOM, EVEN])
def test_each_object_gets_13_picks_of_its_own(method, images):
    picks = pick_views(method, images, 0)
    assert [len(set(row) & set(range(72))) for row in picks] == [13] * 5
    assert len(np.unique(picks, axis=0)) > 1
    widest = np.diff(picks, append=picks[:, :1] + 72).max()
    assert (widest <= 6) == (method == EVEN)


def test_only_the_picks_and_the_source_reach_a_generated_view(images):
    def generate(changed_objects, changed_views):
        changed = images.copy()
        changed[changed_objects, changed_views] = 0.5
        return generate_views(EVEN, changed, SPLIT, 3, 0, "cpu")[0][first, 0]

    first, picks = SPLIT.training[0], pick_views(EVEN, images[SPLIT.training], 0)[0]
    source, before = SPLIT.sources[first, 0], generate([], [])
    unpicked = np.setdiff1d(range(72), [*picks, source])
    assert SPLIT.targets[0] in unpicked
    np.testing.assert_array_equal(generate(SPLIT.test, slice(None)), before)
    np.testing.assert_array_equal(generate(first, unpicked), before)
    assert not np.array_equal(generate(first, np.setdiff1d(picks, source)), before)
    assert not np.array_equal(generate(first, source), before)


def test_both_paths_teach_the_generator_and_every_network_moves(images):
    def watch(_, codes, output):
        output.register_hook(gradients.append)

    gan, untrained, gradients = _crgan.CRGAN(400, seed=0), _crgan.CRGAN(400, seed=0), []
    gan.generator.register_forward_hook(watch)
    gan.fit(images, np.zeros((5, 72)), 1)
    reconstructed, generated = gradients[0].norm(dim=1).split([32, 16])
    assert reconstructed.min() > generated.max() >= generated.min() > 0
    for name in ("encoder", "generator", "discriminator"):
        assert not torch.equal(getattr(gan, name)[0].weight, getattr(untrained, name)[0].weight)


def test_training_leaves_pytorchs_settings_alone(images):
    state, threads = torch.random.get_rng_state(), torch.get_num_threads()
    torch.set_num_threads(2)
    generate_views(EVEN, images, SPLIT, 1, 7, "cpu")
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)
    assert torch.equal(torch.random.get_rng_state(), state)


def test_every_tensor_goes_to_the_device(images, weights, monkeypatch):
    # The meta device holds no numbers, and refuses to mix with the CPU as a GPU does.
    adam = torch.optim.Adam
    monkeypatch.setattr(torch.optim, "Adam", lambda *given, fused: adam(*given))
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: torch.zeros(tensor.shape))
    assert generate_views(EVEN, images, SPLIT, 1, 0, "meta")[0].shape == (5, 12, 20, 20)
    assert _resnet.ResNet18("", weights, "meta")(images[0, :2]).shape == (2, 512)
    for found, device in ((True, "cuda"), (False, "cpu")):
        monkeypatch.setattr(torch.cuda, "is_available", partial(bool, found))
        assert _crgan.best_device() == device


def test_the_resnet_computes_what_timms_does(weights):
    image = np.random.default_rng(0).random((1, 32, 32))
    features = _resnet.ResNet18("", weights, "cpu")(image)[0]
    # From the resnet18 of timm 1.0.15, given these weights and this image.
    expected = [9.29292, 8.69069, 1.38577, 2.66061, 5.42392]
    assert [*features[:4], features.mean()] == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_weights_that_cannot_be_used_get_a_remedy(tmp_path):
    def refuses(folder, cause):
        with pytest.raises(InputError, match=rf"{cause}.*--weights FOLDER"):
            _resnet.ResNet18("some/model", folder, "cpu")

    refuses(None, "Could not download some/model")
    torch.save({}, tmp_path / "pytorch_model.bin")
    refuses(tmp_path, "Cannot read")
    torch.save({}, tmp_path / "model.safetensors")
    refuses(tmp_path, "Cannot read")
    save_file({"conv1.weight": torch.zeros(64, 3, 3, 3)}, tmp_path / "model.safetensors")
    refuses(tmp_path, "is no ResNet-18")


def test_order_scale_and_size_of_the_images_change_nothing(digits, tmp_path):
    small = np.random.default_rng(0).integers(256, size=(360, 32, 32))
    rows = np.random.default_rng(0).permutation(360)
    large = small.repeat(2, axis=1).repeat(2, axis=2) / 127.5 - 1
    np.savez(tmp_path / "coil20.npz", X=large[rows], y=digits.labels[rows], angle=5 * (rows % 72))
    found = turntable(load_dataset("coil20", tmp_path))
    np.testing.assert_allclose(found, small.reshape(5, 72, 32, 32) / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "shape", "message"),
    [(360, None, "as shape"), (359, (20, 20), "71 to 72 views"), (288, (20, 20), "has 4 objects")],
)
def test_a_set_that_is_no_turntable_is_refused(rows, shape, message, digits):
    with pytest.raises(InputError, match=message):
        turntable(Dataset(digits.samples[:rows], digits.labels[:rows], shape))


@pytest.mark.parametrize(
    ("paper", "the_input", "outcomes"),
    [(0.3, 0.8, [True, True]), (0.7, 0.8, [True, False]), (0.3, 0.4, [False, None])],
)
def test_a_ranking_counts_only_where_the_network_has_learnt(paper, the_input, outcomes):
    means = dict.fromkeys((*methods.METHODS, EVEN), 0.5)
    means |= {methods.PAPER: paper, UNTRAINED: 1.0, INPUT: the_input}
    noise = np.random.default_rng(0).normal(0, 0.01, (len(means), 5))
    cells = {(row, TEST): Estimate(means[row] + noise[i]) for i, row in enumerate(means)}
    found = list(pose_generation.findings(Grid("", cells=cells)))
    assert [finding.holds for finding in found[:2]] == outcomes


def test_without_the_extra_the_list_works_and_the_run_names_it():
    script = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "safetensors", "huggingface_hub"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
from mossart_opt.cli.app import run
sys.exit(run(["reproduce", "--list"]) or run(["reproduce", "pose-generation", "--quick"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pose-generation" in done.stdout
    assert done.returncode == 2
    assert "torch is not installed. Install mossart-opt with its [gan] extra." in done.stderr
