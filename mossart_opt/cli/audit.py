"""``mossart audit``: audit someone's solver, which runs in a process of its own."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from mossart_opt.cli.console import exit_with, progress, say
from mossart_opt.cli.options import OUTPUT, Outputs, Problem, Seed, option, positive
from mossart_opt.cli.solvers import (
    SOLVER_HELP,
    Calling,
    Instances,
    Markdown,
    Target,
    Tolerances,
    as_words,
    files_of,
    typed_first,
)
from mossart_opt.files import source_file, write_text
from mossart_opt.problem import InputError
from mossart_opt.report import Document

_CHECKS, _CASES = "Checks", "Failures"


@dataclass(frozen=True)
class Suite:
    """Which checks run, and on how much."""

    checks: Annotated[
        list[str] | None, option(_CHECKS, "--check", "Run only these. Repeatable.", "NAMES")
    ] = None
    skip: Annotated[list[str] | None, option(_CHECKS, "--skip", "Leave these out.", "NAMES")] = None
    families: Annotated[
        list[str] | None, option(_CHECKS, "--family", "Draw only these traits.", "NAMES")
    ] = None
    examples: Annotated[
        int, option(_CHECKS, "--examples", "How many instances to draw.", "N", callback=positive)
    ] = 300
    large: Annotated[
        int, option(_CHECKS, "--large", "Rows of the large instance.", "N", callback=positive)
    ] = 300
    time_limit: Annotated[
        float | None,
        option(_CHECKS, "--time-limit", "The whole audit's budget.", "SECONDS", callback=positive),
    ] = None
    fail_fast: Annotated[bool, option(_CHECKS, "--fail-fast", "Stop at the first failure.")] = False
    suite: Annotated[
        int | None,
        option(
            _CHECKS,
            "--suite",
            "Leave out what later releases added.",
            "N",
            show_default="that of --known, or the newest",
        ),
    ] = None
    cover: Annotated[
        list[str] | None,
        option(_CHECKS, "--cover", "Measure the lines of these modules too.", "NAMES"),
    ] = None
    jobs: Annotated[
        int, option(_CHECKS, "--jobs", "How many calls run at once.", "N", callback=positive)
    ] = 1

    def keywords(self) -> dict[str, Any]:
        """Return the keywords of `audit`."""
        lists = {"checks": self.checks, "skip": self.skip, "families": self.families}
        plain = {k: v for k, v in vars(self).items() if k not in lists}
        return (
            plain
            | {"cover": ",".join(self.cover or ()).replace(",", " ").split()}
            | {
                key: ",".join(values).lower().replace(",", " ").split()
                for key, values in lists.items()
                if values
            }
        )


def audit(
    context: typer.Context,
    calling: Calling,
    target: Target,
    problem: Problem,
    tolerances: Tolerances,
    suite: Suite,
    outputs: Outputs,
    reference: Annotated[str | None, typer.Argument(metavar="SOLVER", help=SOLVER_HELP)] = None,
    command: Annotated[
        str | None,
        option(
            "Solver",
            "--command",
            "Or a program, which reads the file {input} and writes the file {output}.",
            "TEXT",
        ),
    ] = None,
    instances: Instances = None,
    seed: Seed = 0,
    list_checks: Annotated[
        bool, option(None, "--list", "List the model's checks and families, and exit.")
    ] = False,
    cases: Annotated[
        Path, option(_CASES, "--cases", "Failures are saved here, and tried first.", "FOLDER")
    ] = Path(".mossart/cases"),
    no_cases: Annotated[bool, option(_CASES, "--no-cases", "Neither save nor try any.")] = False,
    replay: Annotated[
        Path | None, option(_CASES, "--replay", "Try this saved failure alone.", "FILE")
    ] = None,
    known: Annotated[
        Path | None, option(_CASES, "--known", "Failures listed here do not count.", "FILE")
    ] = None,
    accept: Annotated[
        bool, option(_CASES, "--accept", "Write today's failures to that file.")
    ] = False,
    markdown: Markdown = None,
    junit: Annotated[Path | None, option(OUTPUT, "--junit", "Write JUnit XML.", "FILE")] = None,
) -> None:
    """Audit a solver, in any language, against a CVXPY model.

    It fails on a witness, shrunk to a tiny instance, and passes on a proved bound. A crash, a hang
    or a garbled answer is a finding too.
    """
    from mossart_opt import audit as judge
    from mossart_opt.report.audit import audit_document, audit_record
    from mossart_opt.report.junit import to_junit
    from mossart_opt.report.markdown import to_markdown

    reference, command = typed_first(context, reference=reference, command=command)
    no_cases, _ = typed_first(context, no_cases=no_cases, cases=cases)
    sources = source_file(reference), source_file(target.model), *problem.files
    if list_checks:
        outputs.check(*sources)
        _list_checks(target.resolve(problem), outputs)
        return
    if (reference is None) == (command is None):
        raise InputError('Name one solver: either FILE.py:FUNC, or --command "PROGRAM ...".')
    if accept and (known is None or replay):
        raise InputError(
            "--accept needs --known FILE to write to, and a whole audit, not a replay."
        )
    solver = calling.function(reference) if reference else calling.command(str(command))
    read = [replay, None if accept else known, *files_of([solver], instances), *sources]
    outputs.check(*read, also=(junit, markdown, known if accept else None))
    chosen = as_words(vars(target), Target) + as_words(vars(problem), Problem)
    model: Any = None if replay and not chosen else target.resolve(problem)

    with ExitStack() as stack:
        line = stack.enter_context(progress("Auditing"))
        if reference is not None:
            stack.enter_context(solver)
        if replay:
            if known:
                say(f"A replay shows every failure, whether or not {known} lists it.")
            report = judge.replay(solver, replay, model, **vars(tolerances))
        else:
            report = judge.audit(
                solver,
                model,
                seed=seed,
                cases=None if no_cases else cases,
                callback=line.on_stage,
                instances=instances or (),
                known=known,
                accept=accept,
                **vars(tolerances),
                **suite.keywords(),
            )

    again = ["mossart", "audit", *([reference] if reference else ["--command", str(command)])]
    again += [*as_words(vars(calling), Calling), *chosen, *as_words(vars(tolerances), Tolerances)]
    document = audit_document(report, again)
    if accept:
        say(f"Wrote the known failures to {known}. Give each a reason there.")
    if junit:
        write_text(junit, to_junit(report))
    if markdown:
        write_text(markdown, to_markdown(document))
    outputs.deliver(document, audit_record(report))
    exit_with(report.verdict)


def _list_checks(model: Any, outputs: Outputs) -> None:
    from mossart_opt.audit import check_names

    checks, families = check_names(model), list(model.families)
    document = Document(f"The audit of {model.name}").table(["Check", "About"], checks.items())
    document.facts({"Families": ", ".join(families)})
    outputs.deliver(document, {"model": model.name, "checks": checks, "families": families})
