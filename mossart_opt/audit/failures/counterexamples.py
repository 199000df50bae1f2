"""Saving a failing instance's arrays, which replay under any version of anything."""

import re
from dataclasses import dataclass
from pathlib import Path

from mossart_opt.audit.instances.drawing import digest
from mossart_opt.audit.instances.traits import FORMS
from mossart_opt.audit.results import Failure, Instance
from mossart_opt.files import PathLike, read_archive, write_archive
from mossart_opt.problem import InputError

KIND = "counterexample"
VERSION = 2


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A saved instance, the name of its model, and the check that it failed when it was saved."""

    model: str
    instance: Instance
    check: str
    message: str


def save_counterexample(folder: PathLike, model: str, failure: Failure) -> Path:
    """Save a failure's instance under a name made of its content, and return the path."""
    data = failure.instance.data
    forms = dict.fromkeys(sorted(FORMS.intersection(failure.instance.traits)), 0)
    path = Path(folder) / f"{_stem(model)}-{digest({**data, **forms})[:12]}.npz"
    if not path.exists():
        metadata = {
            "model": model,
            "arguments": list(data),
            "family": failure.instance.family,
            "traits": list(failure.instance.traits),
            "check": failure.check,
            "message": failure.message,
        }
        write_archive(path, KIND, data, metadata, version=VERSION)
    return path


def load_counterexample(path: PathLike) -> Counterexample:
    """Open a saved counterexample."""
    try:
        archive = read_archive(path, KIND, version=VERSION)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the file's name.") from None
    about, arrays = archive.metadata, archive.arrays
    data = {
        name: arrays[name] if arrays[name].ndim else arrays[name].item()
        for name in about["arguments"]
    }
    instance = Instance(data, about["family"], tuple(about.get("traits", ())))  # new in version 2
    return Counterexample(about["model"], instance, about["check"], about["message"])


def saved_instances(folder: PathLike, model: str) -> list[Instance]:
    """Return the instances of a model that a folder holds, making the folder if need be."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot keep counterexamples in {folder}: {error.strerror}. Name a folder that can be "
            "written to."
        ) from None
    paths = sorted(Path(folder).glob(f"{_stem(model)}-{'[0-9a-f]' * 12}.npz"))
    return [case.instance for case in map(load_counterexample, paths) if case.model == model]


def _stem(model: str) -> str:
    return re.sub(r"[^\w+]+", "_", model)[:100]
