"""The entry point. Each command has a module, and imports what is heavy only when it runs."""

import io
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated, Any, NoReturn, cast

import typer

from mossart_opt.cli.audit import audit
from mossart_opt.cli.bench import bench
from mossart_opt.cli.certify import certify
from mossart_opt.cli.compare import compare
from mossart_opt.cli.console import ExitStatus, say
from mossart_opt.cli.groups import spread_groups
from mossart_opt.cli.prove import prove
from mossart_opt.cli.reproduce import reproduce
from mossart_opt.cli.select import select
from mossart_opt.cli.settings import defaults_of
from mossart_opt.cli.solve import solve
from mossart_opt.cli.verify import verify
from mossart_opt.problem import InputError

# In the order of `mossart --help`.
COMMANDS: list[Callable[..., None]] = [
    verify,
    audit,
    bench,
    prove,
    solve,
    certify,
    compare,
    select,
    reproduce,
]

# The library's messages name its keywords, which have other names here.
_OPTIONS = {"n_components": "--n-features", "max_memory": "--max-memory"}
_KEYWORD = re.compile(rf"(?<= )({'|'.join(_OPTIONS)})(?=[ .])")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 passed, 1 failed, 2 bad input or usage, 3 inconclusive.",
)
for command in COMMANDS:
    app.command()(spread_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mossart {version('mossart-opt')}")
        raise typer.Exit


@app.callback()
def _mossart(
    context: typer.Context,
    _version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Certified row-sparse self-representation, and an auditor for convex solvers."""
    name, group = str(context.invoked_subcommand), cast(Any, context.command)
    context.default_map = {name: defaults_of(name, group.commands)}


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line in this process, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow")
            typer.main.get_command(app).main(arguments, prog_name="mossart")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else ExitStatus.INTERNAL_ERROR
    except (InputError, OSError, MemoryError) as error:
        say(f"Error: {_explain(error)}", "bold red")
        return ExitStatus.BAD_INPUT
    except Exception:
        say(traceback.format_exc(), "none")
        say("This is a bug in mossart, or in a loss, penalty or model of your own.", "bold red")
    return ExitStatus.INTERNAL_ERROR


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory. Use fewer samples or features. {error}"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return _KEYWORD.sub(lambda match: _OPTIONS[match[0]], str(error))


def main() -> NoReturn:
    """Run ``mossart``."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # λ and Θ on a console that lacks them
    # Unwind as Ctrl-C does, so that drafts are removed and child processes ended.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.exit(run())
