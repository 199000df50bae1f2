"""Find the experiments, and run one."""

import importlib
import os
import pkgutil
from collections.abc import Callable
from pathlib import Path

from mossart_opt.problem import InputError, check_choice, check_count
from mossart_opt.proofs_numeric.experiments.experiment import Experiment, Result, Run


def list_experiments() -> list[Experiment]:
    """Return the ``EXPERIMENT`` of each module in this package that has one, by source.

    Modules named with a leading underscore are not imported, as they may need an optional extra.
    """
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in found if not module.name.startswith("_")]
    modules = [importlib.import_module(f"{__package__}.{name}") for name in names]
    experiments = [module.EXPERIMENT for module in modules if hasattr(module, "EXPERIMENT")]
    return sorted(experiments, key=lambda experiment: experiment.source)


def find_experiment(name: str) -> Experiment:
    """Return the experiment of this name."""
    experiments = {experiment.name: experiment for experiment in list_experiments()}
    name = name.strip().lower().replace("_", "-")
    check_choice("experiment", name, experiments)
    return experiments[name]


def reproduce(
    experiment: str | Experiment,
    *,
    quick: bool = False,
    data: str | os.PathLike[str] | None = None,
    weights: str | os.PathLike[str] | None = None,
    seeds: int | None = None,
    on_step: Callable[[str], object] = lambda _: None,
) -> Result:
    """Run an experiment.

    Parameters
    ----------
    experiment : str or Experiment
    quick : bool
        Use small stand-ins for the data: seconds, and no download.
    data : path, optional
        A folder of ``NAME.npz`` files. Without one, a full run downloads what it can.
    weights : path, optional
        A folder with the ``model.safetensors`` of the experiment's pretrained network. Without
        one, a full run takes that file from the Hugging Face hub.
    seeds : int, optional
        How many seeds, counted from 0. Each experiment has a default.
    on_step : callable
        Called with a few words before each step.
    """
    if isinstance(experiment, str):
        experiment = find_experiment(experiment)
    if seeds is None:
        seeds = experiment.quick_seeds if quick else experiment.seeds
    if weights is not None and experiment.pretrained is None:
        raise InputError(f"{experiment.name} uses no pretrained network. Leave out --weights.")
    run = Run(
        experiment,
        quick,
        range(check_count("seeds", seeds)),
        folder=_check_folder(data, "--data", "the .npz files", quick),
        weights=_check_folder(weights, "--weights", "model.safetensors", quick),
        step=on_step,
    )
    experiment.conduct(run)
    return run


def _check_folder(
    path: str | os.PathLike[str] | None, option: str, contents: str, quick: bool
) -> Path | None:
    if path is None:
        return None
    if quick:
        raise InputError(f"A quick run reads no files. Give either --quick or {option}.")
    if not Path(path).is_dir():
        raise InputError(f"{path} is not a folder. Name the folder that holds {contents}.")
    return Path(path)
