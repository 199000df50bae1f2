"""``mossart select``: the few rows worth labelling, reading or keeping."""

import math
import re
import sys
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import typer

from mossart_opt.cli.console import progress, say
from mossart_opt.cli.options import (
    OUTPUT,
    DataPath,
    Device,
    Outputs,
    Problem,
    Seed,
    Tol,
    option,
)
from mossart_opt.cli.reading import Reader
from mossart_opt.cli.roles import Roles, classes_in, find_rows, guess_classes
from mossart_opt.files import Data, write_table, write_text
from mossart_opt.files.table import check_table_path
from mossart_opt.problem import InputError
from mossart_opt.report import to_html
from mossart_opt.report.picks import Picks, picks_document
from mossart_opt.report.picks_tables import assignments_table, picks_table

if TYPE_CHECKING:
    from mossart_opt.selection import MoSSaRT

_HOW = "Selection"
_STDOUT = Path("/dev/stdout")
_TERMINAL_ROWS = 10


@dataclass(frozen=True)
class Method:
    """The estimator's settings."""

    quotas: Annotated[
        Literal["proportional", "equal"],
        option(_HOW, "--quotas", "How --by shares the picks.", case_sensitive=False),
    ] = "proportional"
    metric: Annotated[
        Literal["euclidean", "cosine"],
        option(_HOW, "--metric", "Use cosine for embeddings.", case_sensitive=False),
    ] = "euclidean"
    scale: Annotated[
        Literal["auto", "none", "columns"],
        option(_HOW, "--scale", "Whether to even out the columns' units.", case_sensitive=False),
    ] = "auto"
    robust: Annotated[
        bool, option(_HOW, "--robust/--no-robust", "Ignore gross cells, and set outliers aside.")
    ] = True
    recipe: Annotated[
        Literal["coverage", "paper"],
        option(_HOW, "--recipe", "paper: Fourier features, then pruning.", case_sensitive=False),
    ] = "coverage"


def select(
    path: DataPath,
    k: Annotated[int, typer.Option("-k", help="How many rows to pick.", metavar="N", min=1)],
    roles: Roles,
    method: Method,
    reader: Reader,
    problem: Problem,
    outputs: Outputs,
    keep: Annotated[
        list[str] | None,
        option(
            _HOW, "--keep", "Rows to pick in any case: ids with --id-column, else numbers.", "A,B"
        ),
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
    output, assignments = (_STDOUT if str(file) == "-" else file for file in (output, assignments))
    _check_tables(output, assignments, outputs)
    outputs.check(path, *problem.files, also=(output, assignments))
    if method.quotas != "proportional" and not roles.by:
        raise InputError("--quotas shares the picks among classes. Name their column with --by.")
    formulation = problem.formulation()
    data = reader.read(path, *(name for name in asdict(roles).values() if name is not None))
    data = replace(data, image_shape=_parse_shape(image_shape, data)) if image_shape else data
    roles = roles.spelled(data)
    classes = classes_in(data, roles.by) if roles.by else guess_classes(data)
    weights = data.weights(roles.weights, allow_zero=True) if roles.weights else None
    kept = find_rows(data, roles.id_column, keep or [])

    with progress(f"Picking {k:,} of {len(data.samples):,} rows"):
        from mossart_opt.selection import MoSSaRT
        from mossart_opt.solver.placement import as_numpy, to_device

        labels = np.array(classes.names, object)[classes.codes] if classes and roles.by else None
        model = MoSSaRT(k, formulation=formulation, tol=tol, random_state=seed, **asdict(method))
        model.set_params(stratify=labels is not None)
        model.fit(to_device(data.samples, device), labels, weights, kept)

    picks = Picks(
        data,
        indices=model.indices_,
        represents=np.asarray(model.weights_, float),
        distances=model.distances_,
        outliers=model.outliers_,
        mean_distance=model.coverage_.mean_distance,
        random_distance=model.coverage_.random_mean_distance,
        random_spread=model.coverage_.random_spread,
        embed=lambda samples: as_numpy(model.embed(to_device(samples, device))),
        id_column=roles.id_column,
        classes=classes,
    )
    if output:
        _write(output, "the picks", picks_table(picks))
    if assignments:
        _write(assignments, "every row's representative", assignments_table(picks, model.labels_))
    facts = _facts(model, roles, len(kept))
    with redirect_stdout(sys.stderr if _STDOUT in (output, assignments) else sys.stdout):
        brief = picks_document(picks, facts, _TERMINAL_ROWS if output else max(k, _TERMINAL_ROWS))
        replace(outputs, report=None).deliver(brief, _record(picks, model))
    if outputs.report:
        facts = {"Data": " ".join(data.describe())} | facts
        write_text(outputs.report, to_html(picks_document(picks, facts)))
        say(f"Wrote the report to {outputs.report}")


def _check_tables(output: Path | None, assignments: Path | None, outputs: Outputs) -> None:
    for file in filter(None, (output, assignments)):
        check_table_path(file)
    if sum(str(file) in ("-", str(_STDOUT)) for file in (output, assignments, outputs.json)) > 1:
        raise InputError("Two outputs would go to standard output. Give one of them a file.")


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


def _write(path: Path, what: str, table: dict[str, list[Any]]) -> None:
    guarded = write_table(path, table)
    say(f"Wrote {what} to {path}")
    if guarded:
        say(
            f"Put an apostrophe before {guarded:,} cells that a spreadsheet would run as formulas. "
            "A .parquet file or --json holds them exactly.",
            "yellow",
        )


def _facts(model: "MoSSaRT", roles: Roles, n_kept: int) -> dict[str, object]:
    gaps = [shortlist.solution.gap for shortlist in model.solutions_]
    shortlisted = sum(len(shortlist.solution.support) for shortlist in model.solutions_)
    solved = f"{shortlisted:,} rows by {model.formulation}, to a gap of {max(gaps, default=0):.1e}"
    scaled = ", with the columns' units evened out" * bool(np.ptp(model.column_scales_))
    facts = {
        "Recipe": f"{model.recipe}, seed {model.random_state}",
        "Distance": f"{model.metric}{scaled}",
        "Shortlist": solved if gaps else "none was needed",
        "Classes": roles.by and f"{roles.by}, with {model.quotas} quotas",
        "Weights": roles.weights,
        "Kept rows": n_kept,
        "Gross cells ignored": model.n_repaired_cells_,
    }
    return {name: value for name, value in facts.items() if value}


def _record(picks: Picks, model: "MoSSaRT") -> dict[str, object]:
    data = picks.data

    def plain(cell: object) -> object:
        return cell if cell is None or isinstance(cell, str | int | float) else str(cell)

    rows = data.rows[picks.indices].tolist()
    cells = {name: values[picks.indices].tolist() for name, values in data.others.items()}
    return {
        "data": data.path,
        "n_samples": len(data.samples),
        "columns": data.columns,
        "left_out": data.left_out,
        "seed": model.random_state,
        "picks": [
            {"row": row, "represents": weight, "cells": {n: plain(c[i]) for n, c in cells.items()}}
            for i, (row, weight) in enumerate(zip(rows, picks.represents, strict=True))
        ],
        "outliers": data.rows[picks.outliers],
        "coverage": model.coverage_,
        "gaps": [shortlist.solution.gap for shortlist in model.solutions_],
    }
