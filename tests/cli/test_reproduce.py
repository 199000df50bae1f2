import json

import pytest

from mossart_opt.cli.app import run


@pytest.mark.parametrize("arguments", [["--list"], []])
def test_the_list_names_each_experiment(arguments, capsys):
    assert run(["reproduce", *arguments, "--json", "-"]) == 0
    names = {entry["name"] for entry in json.loads(capsys.readouterr().out)}
    assert names >= {"classification", "fair-sampling", "pose-coverage", "pose-generation"}


def test_a_run_prints_its_findings_and_writes_each_seeds_values(tmp_path, capsys):
    record = tmp_path / "poses.json"
    assert (
        run(["reproduce", "Pose_Coverage", "--quick", "--seeds", "1", "--json", str(record)]) == 0
    )
    assert "undecided" in capsys.readouterr().out
    cell = json.loads(record.read_text())["tables"][0]["cells"][0]
    assert (cell["values"], cell["error"]) == ([cell["mean"]], None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table1"], "Choose from"),
        (["runtime", "--quick", "--seeds", "0"], "above 0"),
        (["runtime", "--data", "nowhere"], "not a folder"),
        (["runtime", "--data", ".", "--quick"], "either"),
        (["runtime", "--weights", "."], "uses no pretrained network"),
        (["pose-generation", "--weights", "nowhere"], "holds model.safetensors"),
        (["pose-generation", "--weights", ".", "--quick"], "either --quick or --weights"),
        (["pose-generation", "--weights", ".", "--json", "model.safetensors"], "is an input"),
        (["runtime", "--data", "."], "mnist.npz does not exist"),
        (["runtime", "--data", ".", "--json", "coil20.npz"], "coil20.npz"),
    ],
)
def test_bad_arguments_get_a_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "coil20.npz").write_text("kept")
    (tmp_path / "model.safetensors").touch()
    assert run(["reproduce", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "coil20.npz").read_text() == "kept"
