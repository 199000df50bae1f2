"""A checkpoint is the state of a solve, so one that resumes takes the very same steps."""

import math
import time
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse

from mossart_opt.core.method import AnyMethod, AnyRun, Run, Saved
from mossart_opt.files.archive import read_archive, write_archive
from mossart_opt.files.atomic import PathLike
from mossart_opt.problem import InputError

#: Raise the version with any change to a method's state. The state in an older file is then
#: passed over, and `solve` starts from the solution that is saved beside it.
KIND, VERSION = "checkpoint", 2
Named: TypeAlias = dict[str, Any]


class Checkpoint:
    """A file to resume from if it exists, and to save to.

    A file that differs in any entry of ``problem`` is refused. Its state is passed over if it is
    another ``method``'s, or if a number differs by rounding, as λ_max may between machines.
    """

    def __init__(self, path: PathLike, problem: Mapping[str, object], method: str = "") -> None:
        self.path, self._header = path, {"problem": problem, "method": method}
        self.arrays: Named = {}
        self.metadata: Named = {}
        self.resumable = False
        if Path(path).exists():
            archive = read_archive(path, KIND, version=VERSION, mapped=True)
            self.arrays, self.metadata = archive.arrays, archive.metadata
            same = all(self.metadata[key] == value for key, value in self._header.items())
            self.resumable = same and archive.version == VERSION
            saved = self.metadata["problem"]
            if other := [key for key, value in problem.items() if not _near(saved.get(key), value)]:
                raise InputError(
                    f"The checkpoint {path} is for another problem: it differs in "
                    f"{', '.join(other)}. Name another file, or delete this one to start afresh."
                )

    def resume(self, method: AnyMethod, tol: float) -> AnyRun:
        """Return the saved run, or else a new one."""
        run: AnyRun
        if self.resumable:
            copy: Named = {"array": np.array, "held": method.from_host}
            run = _rebuild(self.metadata["run"], cache(lambda how, k: copy[how](self.arrays[k])))
        else:
            run = Run.of(method, tol)
            run.earlier = self.metadata.get("iterations", 0)
        self.arrays.clear()  # Windows cannot replace a file that is mapped
        self._plan(run, 0.0)
        return run

    def due(self, run: AnyRun) -> bool:
        """Return whether enough work has been done to be worth saving."""
        return run.iterations >= self._next_iteration or time.monotonic() >= self._next_time

    def save(self, method: AnyMethod, run: AnyRun) -> None:
        """Replace the file. A failure only warns, as the progress in memory is still good."""
        started, arrays = time.monotonic(), Named()
        try:
            metadata = self.summarise(method, run, arrays) | self._header
            metadata["iterations"] = run.earlier + run.iterations
            metadata["run"] = _flatten(run, arrays, method)
            write_archive(self.path, KIND, arrays, metadata, version=VERSION)
        except OSError as error:
            message = f"The checkpoint {self.path} is unchanged, and the solve goes on: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        arrays.clear()  # or they would wait for the garbage collector
        self._plan(run, time.monotonic() - started)

    def summarise(self, method: AnyMethod, run: AnyRun, arrays: Named) -> Named:
        """Add arrays, and return metadata, for readers who cannot use the state."""
        return {}

    def _plan(self, run: AnyRun, seconds_to_save: float) -> None:
        self._next_iteration = run.iterations + max(10, run.iterations // 2)
        self._next_time = time.monotonic() + max(60.0, 20 * seconds_to_save)


def _near(saved: Any, value: Any) -> bool:
    return math.isclose(saved, value) if type(saved) is type(value) is float else saved == value


def _flatten(run: AnyRun, arrays: Named, method: AnyMethod) -> Any:
    """Return a run as JSON, bit for bit, and add to ``arrays`` those of its own that it lacks."""
    names = {str(array.__array_interface__): name for name, array in arrays.items()}
    held: dict[int, Any] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, bool | int | float | str | np.generic | None):
            return value
        if isinstance(value, list | tuple):
            return ["list" if isinstance(value, list) else "tuple", *map(visit, value)]
        if isinstance(value, Saved):
            return ["object", value.saved_as, {k: visit(v) for k, v in vars(value).items()}]
        if isinstance(value, np.random.Generator):
            return ["generator", value.bit_generator.state]
        if issparse(value):
            csr = value.tocsr()
            return ["sparse", value.format, csr.shape, visit((csr.data, csr.indices, csr.indptr))]
        if isinstance(value, np.ndarray):
            name = names.setdefault(str(value.__array_interface__), f"state_{len(arrays)}")
            arrays.setdefault(name, value)
            return ["array", name]
        if id(value) not in held:
            held[id(value)] = visit(method.to_host(value))[1]
        return ["held", held[id(value)]]

    return visit(run)


def _rebuild(tree: Any, load: Callable[[str, str], Any]) -> Any:
    """Return what `_flatten` was given. ``load`` returns an array, given its kind and name."""
    match tree:
        case ["list" | "tuple" as kind, *items]:
            return (list if kind == "list" else tuple)(_rebuild(item, load) for item in items)
        case ["object", name, fields]:
            value = object.__new__(Saved.classes[name])
            vars(value).update({key: _rebuild(field, load) for key, field in fields.items()})
            return value
        case ["generator", state]:
            (generator := np.random.default_rng()).bit_generator.state = state
            return generator
        case ["sparse", layout, shape, parts]:
            return csr_array(_rebuild(parts, load), shape=tuple(shape)).asformat(layout)
        case ["array" | "held" as kind, name]:
            return load(kind, name)
    return tree
