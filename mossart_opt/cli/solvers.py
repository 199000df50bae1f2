"""The options that ``audit`` and ``bench`` share: how to call a solver, and what to hold it to."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mossart_opt.audit.external import DEFAULT_TIMEOUT
from mossart_opt.cli.options import OUTPUT, Problem, fraction, option, positive
from mossart_opt.cli.settings import FILE
from mossart_opt.files import load_object
from mossart_opt.problem import InputError

SOLVER_HELP = "A Python function: FILE.py:FUNC or module:func."
Instances = Annotated[
    list[Path] | None,
    option(
        "Instances", "--instances", "Your own problems: .npz, .mat, MPS, QPS, or a folder.", "PATH"
    ),
]
Markdown = Annotated[
    Path | None, option(OUTPUT, "--markdown", "Write a summary for a CI job's page.", "FILE")
]


@dataclass(frozen=True)
class Calling:
    """How solvers are called. The adapters that it returns have not started anything yet."""

    format: Annotated[
        Literal["json", "npz", "mat"],
        option(
            "Solver",
            "--format",
            "Of those files: json, npz or mat.",
            "NAME",
            case_sensitive=False,
        ),
    ] = "json"
    timeout: Annotated[
        float,
        option("Solver", "--timeout", "A longer call is a hang.", "SECONDS", callback=positive),
    ] = DEFAULT_TIMEOUT

    def function(self, reference: str) -> Any:
        """Return the adapter of a Python function, which needs a ``with`` block."""
        from mossart_opt.audit.external import IsolatedSolver

        return IsolatedSolver(reference, self.timeout)

    def command(self, text: str) -> Any:
        """Return the adapter of a program."""
        from mossart_opt.audit.external import CommandSolver

        return CommandSolver(text, self.format, self.timeout)


@dataclass(frozen=True)
class Tolerances:
    """What counts as right."""

    tol: Annotated[
        float,
        option(None, "--tol", "The relative suboptimality to allow.", "GAP", callback=fraction),
    ] = 1e-3
    feasibility_tol: Annotated[
        float,
        option(None, "--feasibility-tol", "Likewise for constraints.", "GAP", callback=fraction),
    ] = 1e-6


@dataclass(frozen=True)
class Target:
    """The problem that the solver claims to solve, if it is not just a formulation."""

    model: Annotated[
        str | None,
        option(
            "Problem",
            "--model",
            "In place of MoSSaRT: one such as lasso, svm or robust-pca, or yours as FILE.py:NAME.",
            "NAME",
        ),
    ] = None
    weighted: Annotated[
        bool, option("Problem", "--weighted", "Pass the solver a sample_weight too.")
    ] = False

    def resolve(self, problem: Problem) -> Any:
        """Return the audit's model."""
        from mossart_opt.audit import as_model

        if self.model is None:
            return as_model(problem.formulation(), weighted=self.weighted)
        if problem != Problem():
            raise InputError(
                "--model replaces --loss, --penalty and --affine. Give one or the other."
            )
        named = load_object(self.model) if ":" in self.model else self.model.strip().lower()
        return as_model(named, weighted=self.weighted)


def typed_first(context: typer.Context, **values: Any) -> list[Any]:
    """Return options that exclude each other, without those from the settings if any was typed."""
    typed = [
        name
        for name in values
        if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE" and values[name]
    ]
    return [value if name in typed or not typed else None for name, value in values.items()]


def files_of(solvers: Iterable[Any], instances: list[Path] | None) -> list[Path]:
    """Return the scripts, settings and instances that are read, which no output may overwrite."""
    words = [word for solver in solvers for word in getattr(solver, "words", ())]
    inside = [file for path in instances or () for file in (path, *path.rglob("*"))]
    return [*(Path(word) for word in (*words, FILE) if os.access(word, os.F_OK)), *inside]


def as_words(values: dict[str, Any], defaults: type) -> list[str]:
    """Return the options that differ from a group's defaults, as they are typed."""
    changed = {name: value for name, value in values.items() if value != getattr(defaults, name)}
    flags = [(f"--{name.replace('_', '-')}", value) for name, value in changed.items()]
    return [str(word) for flag in flags for word in flag if word is not True]
