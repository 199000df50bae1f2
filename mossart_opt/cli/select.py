"""``mossart select``: the few rows worth labelling, reading or keeping."""

import math
import os
import re
import sys
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from mossart_opt.cli.console import progress, say
from mossart_opt.cli.options import OUTPUT, DataPath, Device, Outputs, Problem, Seed, Tol, option
from mossart_opt.cli.reading import Reader, announced
from mossart_opt.cli.roles import Roles, classes_in, files_among, find_rows, guess_classes
from mossart_opt.files import Data, read_data, write_table, write_text
from mossart_opt.files.table import check_table_path, delimited_text
from mossart_opt.problem import LOSSES, InputError
from mossart_opt.report import count, printable, to_html
from mossart_opt.report.picks import picks_document, picks_summary
from mossart_opt.report.picks_tables import Picks, assignments_table, picks_record, picks_table

_HOW, _ROUNDS = "Selection", "The next round"
_ROWS = "ids with --id-column, else row numbers; or a file of earlier picks. Repeatable."
_TERMINAL_ROWS = 10
_DISTANCES = {
    "auto": "Euclidean",
    "euclidean": "Euclidean",
    "cosine": "Euclidean, at length 1",
    "manhattan": "Manhattan",
    "jaccard": "Jaccard",
    "precomputed": "as given",
}


@dataclass(frozen=True)
class Method:
    """The estimator's settings."""

    quotas: Annotated[
        Literal["proportional", "equal"],
        option(_HOW, "--quotas", "How --by shares the picks.", case_sensitive=False),
    ] = "proportional"
    metric: Annotated[
        Literal["auto", "euclidean", "cosine", "manhattan", "jaccard", "precomputed"],
        option(
            _HOW,
            "--metric",
            "auto, which is learnt; euclidean, cosine, manhattan, jaccard or precomputed.",
            "NAME",
            case_sensitive=False,
        ),
    ] = "auto"
    scale: Annotated[
        Literal["auto", "none", "columns"],
        option(_HOW, "--scale", "Whether to even out units and skew.", case_sensitive=False),
    ] = "auto"
    robust: Annotated[
        bool, option(_HOW, "--robust/--no-robust", "Ignore gross cells, and set their rows aside.")
    ] = True
    recipe: Annotated[
        Literal["coverage", "paper"],
        option(_HOW, "--recipe", "paper: Fourier features, then pruning.", case_sensitive=False),
    ] = "coverage"
    order: Annotated[
        Literal["weight", "coverage"],
        option(_ROUNDS, "--order", "coverage: stop anywhere in the list.", case_sensitive=False),
    ] = "weight"
    max_samples: Annotated[
        int | None,
        option(
            _HOW,
            "--max-samples",
            "Past this many rows, pick from and certify a sample.",
            "N",
            min=1,
            show_default="10,000, or 50 for each pick",
        ),
    ] = None


@dataclass(frozen=True)
class RecipeProblem(Problem):
    """The convex problem, whose loss depends on the recipe unless it is named."""

    loss: Annotated[
        str,
        option(
            "Problem",
            "--loss",
            f"{', '.join(LOSSES)}, or your own: FILE.py:NAME.",
            "NAME",
            show_default="squared, or l1 in the paper's recipe",
        ),
    ] = ""


def select(
    path: DataPath,
    k: Annotated[int, typer.Option("-k", help="How many rows to pick.", metavar="N", min=1)],
    roles: Roles,
    method: Method,
    reader: Reader,
    problem: RecipeProblem,
    outputs: Outputs,
    keep: Annotated[
        list[str] | None,
        option(_ROUNDS, "--keep", f"Rows to pick, which count towards k: {_ROWS}", "A,B|FILE"),
    ] = None,
    exclude: Annotated[
        list[str] | None, option(_ROUNDS, "--exclude", "Rows not to pick, likewise.", "A,B|FILE")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            *("-o", "--output"),
            help="Write the picks as .csv, .tsv or .parquet; - is standard output.",
            metavar="FILE",
            rich_help_panel=OUTPUT,
        ),
    ] = None,
    assignments: Annotated[
        Path | None,
        option(OUTPUT, "--assignments", "Write every row's representative, and outliers.", "FILE"),
    ] = None,
    image_shape: Annotated[
        str | None, option(OUTPUT, "--image-shape", "Show rows as images, such as 28x28.", "HxW")
    ] = None,
    tol: Tol = 1e-2,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Pick k rows that stand for all the others, even if some are corrupted.

    Example: `mossart select data.csv -k 50 --id-column id --by label -o picks.csv`
    """
    keep, exclude, tables = keep or [], exclude or [], [*filter(None, (output, assignments))]
    _check_tables(tables, outputs)
    on_disk = tuple(file for file in tables if not _is_stdout(file))
    outputs.check(path, *problem.files, *files_among(keep + exclude), also=on_disk)
    if method.quotas != "proportional" and not roles.by:
        raise InputError("--quotas shares the picks among classes. Name their column with --by.")
    loss = problem.loss or ("l1" if method.recipe == "paper" else "squared")
    delta = problem.huber_delta or 0.05  # the solver sees rows of length 1
    formulation = replace(problem, loss=loss, huber_delta=delta).formulation()
    data, roles = _read(path, reader, roles, image_shape)
    classes = classes_in(data, roles.by) if roles.by else guess_classes(data)
    n = len(data.rows)
    weights = data.weights(roles.weights, allow_zero=True) if roles.weights else np.ones(n)
    kept = find_rows(data, roles.id_column, "--keep", keep)
    excluded = find_rows(data, roles.id_column, "--exclude", exclude)
    for row in data.rows[np.intersect1d(kept, excluded)]:
        raise InputError(f"Row {row} is in both --keep and --exclude. Take it out of one of them.")

    with progress(f"Picking {k:,} of {n:,} rows"):
        from mossart_opt.selection import MoSSaRT

        model = MoSSaRT(k, formulation=formulation, tol=tol, random_state=seed, **asdict(method))
        model.set_params(stratify=bool(roles.by))
        model.fit(_on_device(data, device), classes and classes.codes, weights, kept, excluded)

    picks = Picks(data, model, weights, len(kept), roles.id_column, classes)
    if output:
        _write(output, "the picks", picks_table(picks))
    if assignments:
        _write(assignments, "every row's representative", assignments_table(picks))
    facts = _facts(picks, roles, len(excluded))
    with redirect_stdout(sys.stderr if len(on_disk) < len(tables) else sys.stdout):
        brief = picks_summary(picks, facts, _TERMINAL_ROWS if output else max(k, _TERMINAL_ROWS))
        replace(outputs, report=None).deliver(brief, picks_record(picks))
    if outputs.report:
        facts = ({"Reading": " ".join(data.notes)} if data.notes else {}) | facts
        write_text(outputs.report, to_html(picks_document(picks, facts)))
        say(f"Wrote the report to {outputs.report}")


def _is_stdout(path: Path | None) -> bool:
    return path in (Path("-"), Path("/dev/stdout"))


def _check_tables(tables: list[Path], outputs: Outputs) -> None:
    for file in tables:
        check_table_path(file)
    if sum(map(_is_stdout, [*tables, outputs.json])) > 1:
        raise InputError("Two outputs would go to standard output. Give one of them a file.")


def _read(path: Path, reader: Reader, roles: Roles, image_shape: str | None) -> tuple[Data, Roles]:
    """Return the data, and the roles as it spells them."""
    data = read_data(path, **reader.keywords(*roles.names), mixed=True)
    roles = roles.spelled(data)
    reasons = roles.reasons()
    columns = tuple(replace(c, reason=reasons.get(c.name, c.reason)) for c in data.roles)
    shape = _parse_shape(image_shape, data) if image_shape else data.image_shape
    return announced(replace(data, roles=columns, image_shape=shape)), roles


def _parse_shape(text: str, data: Data) -> tuple[int, ...]:
    shape = tuple(map(int, re.findall(r"[0-9]{1,9}", text)))
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"--image-shape takes HxW or HxWx3, such as 28x28, not {text!r}.")
    if math.prod(shape) != len(data.columns):
        raise InputError(
            f"--image-shape {text} has {math.prod(shape):,} values, but a row has "
            f"{len(data.columns):,} features. Check the shape, and --columns."
        )
    return shape


def _on_device(data: Data, device: str) -> Any:
    from mossart_opt.solver.placement import to_device

    if isinstance(data.features, np.ndarray):
        return to_device(data.features, device)
    to_device(np.zeros((1, 1)), device)
    if device != "cpu":
        say(f"Warning: only dense numbers run on {device}. This runs on the CPU.", "yellow")
    return data.features


def _write(path: Path, what: str, table: dict[str, list[Any]]) -> None:
    if _is_stdout(path):
        text, guarded = delimited_text(table)
        _print_table(text)
    else:
        guarded = write_table(path, table)
        say(f"Wrote {what} to {path}")
    if guarded:
        say(
            f"Put an apostrophe before {guarded:,} cells that a spreadsheet would run as formulas. "
            "A .parquet file or --json holds them exactly.",
            "yellow",
        )


def _print_table(text: str) -> None:
    """Give a pipe the exact bytes, and a terminal text in which control codes are spelled out."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(printable(text))
        return
    try:
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; the files are still to be written
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _classes_without_picks(picks: Picks) -> str:
    """Name the classes none of whose rows could be picked."""
    assert picks.classes
    codes = picks.classes.codes
    lacking = np.setdiff1d(codes[picks.weights > 0], codes[picks.model.indices_])
    return ", ".join(picks.classes.names[code] for code in lacking)


def _facts(picks: Picks, roles: Roles, n_excluded: int) -> dict[str, object]:
    model, coverage = picks.model, picks.model.coverage_
    distance, solved = _DISTANCES[model.metric], ""
    if gaps := [shortlist.solution.gap for shortlist in model.solutions_]:
        rows = count(sum(len(shortlist.rows) for shortlist in model.solutions_), "row")
        solved = f"{model.formulation} on {rows}, to a gap of {max(gaps):.1e}"
    if model.recipe == "paper":
        distance += ", between Fourier features"
    elif solved:
        distance += ", between the rows and between their columns of Θ"
    if len(set(model.column_scales_)) > 1:
        distance += "; units are evened out"
    bound = f"{coverage.lower_bound:,.4g}, a gap of {coverage.gap:.2%}"
    if coverage.sample_size:
        bound += f", on a sample of {coverage.sample_size:,} rows (see --max-samples)"
    facts = {
        "Recipe": f"{model.recipe}, seed {model.random_state}",
        "Distance": distance,
        "Convex problem": solved,
        "Mean distance": f"{coverage.mean_distance:,.4g}",
        "Lower bound": bound,
        "Classes": roles.by and f"{' and '.join(roles.by)}, with {model.quotas} quotas",
        "No pick, so not in these distances": roles.by and _classes_without_picks(picks),
        "Weights": roles.weights,
        "Kept rows": picks.n_kept,
        "Excluded rows": n_excluded,
        "Gross cells ignored": model.n_repaired_cells_,
    }
    return {name: value for name, value in facts.items() if value}
