"""Which lines of a Python solver have run, by coverage.py, and what might reach the others."""

import ast
import inspect
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import coverage

from mossart_opt.problem import InputError

#: A step from one line of a file to another. A negative line enters or leaves a function.
Arc: TypeAlias = tuple[str, int, int]


class Meter:
    """Measures the solver's own package, or its file and those beside it, and ``modules``."""

    def __init__(self, solver: Callable[..., Any], modules: Sequence[str] = ()) -> None:
        homes = [*_home_of(solver), *map(_home_of_module, modules)]
        self.include = [str(home / "**/*.py" if home.is_dir() else home) for home in homes]
        # An environment inside a project's folder is not part of the project.
        environments = [Path(sys.prefix), Path(sys.base_prefix)]
        outside = [e for e in environments if not any(home.is_relative_to(e) for home in homes)]
        self.omit = [str(folder / "**") for folder in (*outside, Path(__file__).parent)]

    @contextmanager
    def measuring(self, arcs: set[Arc]) -> Iterator[None]:
        """Add the arcs that run inside the block. A debugger or another meter is left in place."""
        if not self.include or sys.gettrace() is not None:
            yield
            return
        if not hasattr(self, "_coverage"):
            self._coverage = _coverage(include=self.include, omit=self.omit)
        with self._coverage.collect():
            yield
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = self._coverage.get_data()
        arcs.update((file, *arc) for file in data.measured_files() for arc in data.arcs(file) or ())
        data.erase()


def unreached(arcs: Iterable[Arc]) -> dict[str, tuple[int, ...]]:
    """Return the statements of each file that never ran, in the functions that did."""
    ran: dict[str, set[int]] = defaultdict(set)
    for file, start, end in arcs:
        ran[file] |= {start, end}
    missed = {}
    for file, lines in sorted(ran.items()):
        statements = _statements(file)
        found = {
            first
            for function in ast.walk(_tree(file))
            if isinstance(function, ast.FunctionDef)
            and not lines.isdisjoint(_span(function.body[0], function.body[-1]))
            for first, own_lines in _own_statements(function)
            if first in statements and lines.isdisjoint(own_lines)
        }
        if found:
            missed[file] = tuple(sorted(found))
    return missed


def constants(arcs: Iterable[Arc]) -> list[float]:
    """Return the numbers in the files that ran, first those that guard unreached lines.

    They are the likely thresholds on a size or a magnitude.
    """
    guarding, others, missed = [], [], unreached(arcs)
    for file in sorted({arc[0] for arc in arcs}):
        others += _numbers(_tree(file))
        for node in ast.walk(_tree(file)):
            if isinstance(node, ast.If | ast.While) and not set(missed.get(file, ())).isdisjoint(
                range(node.lineno, (node.end_lineno or 0) + 2)
            ):
                guarding += _numbers(node.test)
    # A large whole number is more likely a size than a small one is.
    others.sort(key=lambda number: not (isinstance(number, int) and number >= 16))
    return list(dict.fromkeys(guarding + others))


def _coverage(**options: Any) -> coverage.Coverage:
    meter = coverage.Coverage(data_file=None, branch=True, config_file=False, **options)
    meter.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
    return meter


def _home_of(solver: Any) -> list[Path]:
    function = inspect.unwrap(getattr(solver, "func", solver))  # see through functools.partial
    module = inspect.getmodule(function if inspect.isroutine(function) else type(function))
    with suppress(TypeError):  # built in, or typed at a prompt
        file = Path(inspect.getfile(function if inspect.isroutine(function) else type(function)))
        if file.suffix == ".py" and file.is_file():
            package = sys.modules.get((getattr(module, "__package__", "") or "").partition(".")[0])
            folders = list(getattr(package, "__path__", ()))
            return [Path(folders[0]).resolve() if folders else file.resolve().parent]
    return []


def _home_of_module(name: str) -> Path:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None or not spec.origin:
        raise InputError(f"There is no module {name!r} to cover. Give a name that can be imported.")
    origin = Path(spec.origin).resolve()
    return origin.parent if spec.submodule_search_locations else origin


@cache
def _tree(file: str) -> ast.Module:
    return ast.parse(Path(file).read_bytes())


@cache
def _statements(file: str) -> set[int]:
    """Return the first line of each statement, but for those marked "pragma: no cover"."""
    return set(_coverage().analysis2(file)[1])


def _span(first: ast.stmt, last: ast.stmt) -> range:
    return range(first.lineno, (last.end_lineno or last.lineno) + 1)


def _own_statements(function: ast.FunctionDef) -> Iterator[tuple[int, range]]:
    """Yield the first line of each statement in a function, and all of its lines."""
    for part in function.body:
        for node in ast.walk(part):
            if isinstance(node, ast.stmt):
                yield node.lineno, _span(node, node)


def _numbers(node: ast.AST) -> list[float]:
    values = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
    return [value for value in values if isinstance(value, int | float) and value not in (0, 1)]
