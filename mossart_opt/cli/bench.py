"""``mossart bench``: time solvers side by side, and gate on their growth or their ratio."""

from contextlib import ExitStack
from typing import Annotated

import typer

from mossart_opt.cli.console import exit_with, progress
from mossart_opt.cli.options import Outputs, Problem, Seed, option, positive
from mossart_opt.cli.solvers import (
    SOLVER_HELP,
    Calling,
    Instances,
    Markdown,
    Target,
    Tolerances,
    files_of,
    typed_first,
)
from mossart_opt.files import source_file, write_text
from mossart_opt.problem import InputError

_GROWTH, _GATES = "Instances", "Gates"


def bench(
    context: typer.Context,
    calling: Calling,
    target: Target,
    problem: Problem,
    tolerances: Tolerances,
    outputs: Outputs,
    references: Annotated[
        list[str] | None, typer.Argument(metavar="SOLVER...", help=SOLVER_HELP)
    ] = None,
    commands: Annotated[
        list[str] | None,
        option("Solver", "--command", "Or a program, after those. Repeatable.", "TEXT"),
    ] = None,
    grow: Annotated[
        str | None,
        option(_GROWTH, "--grow", "The axis that grows.", "LETTER", show_default="the first"),
    ] = None,
    largest: Annotated[
        int | None,
        option(_GROWTH, "--largest", "Its last length.", "N", show_default="up to 10,000"),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        option(
            _GROWTH, "--size", "Another axis, as in r=50. Repeatable.", "AXIS=N", show_default="10"
        ),
    ] = None,
    examples: Annotated[
        int, option(_GROWTH, "--draws", "Instances of each size.", "N", callback=positive)
    ] = 2,
    repeats: Annotated[int, option(_GROWTH, "--repeats", "Timings on each instance.", "N")] = 5,
    instances: Instances = None,
    max_exponent: Annotated[
        float | None,
        option(
            _GATES, "--max-exponent", "Fail if time surely grows faster.", "X", callback=positive
        ),
    ] = None,
    max_slowdown: Annotated[
        float | None,
        option(
            _GATES,
            "--max-slowdown",
            "Fail if surely slower than X times the first.",
            "X",
            callback=positive,
        ),
    ] = None,
    seed: Seed = 0,
    markdown: Markdown = None,
) -> None:
    """Time solvers side by side as one axis grows. Only right answers count.

    It reports each solver's exponents of time and memory, its time over the first solver's, and a
    performance profile. Noise makes a gate inconclusive, and never fails it.
    """
    from mossart_opt.bench import bench as race
    from mossart_opt.report.bench import race_document, race_record
    from mossart_opt.report.markdown import to_markdown

    references, commands = typed_first(context, references=references, commands=commands)
    solvers = [*map(calling.function, references or ()), *map(calling.command, commands or ())]
    sources = [*map(source_file, [*(references or ()), target.model]), *problem.files]
    outputs.check(*sources, *files_of(solvers, instances), also=(markdown,))
    model = target.resolve(problem)
    with ExitStack() as stack:
        line = stack.enter_context(progress("Timing"))
        for solver in solvers[: len(references or ())]:
            stack.enter_context(solver)
        result = race(
            solvers,
            model,
            grow=grow,
            largest=largest,
            sizes=_lengths(sizes or []),
            instances=instances or (),
            examples=examples,
            repeats=repeats,
            seed=seed,
            max_exponent=max_exponent,
            max_slowdown=max_slowdown,
            callback=line.on_stage,
            **vars(tolerances),
        )
    document = race_document(result)
    if markdown:
        write_text(markdown, to_markdown(document))
    outputs.deliver(document, race_record(result))
    exit_with(result.verdict)


def _lengths(words: list[str]) -> dict[str, int]:
    pairs = [word.partition("=")[::2] for word in ",".join(words).replace(",", " ").split()]
    try:
        return {letter: int(length) for letter, length in pairs}
    except ValueError:
        raise InputError(f"--size takes an axis and its length, as in r=50, not {words}.") from None
