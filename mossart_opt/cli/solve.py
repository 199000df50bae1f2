"""``mossart solve``: solve a problem, and save the answer with its certificate."""

import re
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from mossart_opt.cli.console import exit_with, progress
from mossart_opt.cli.options import (
    OUTPUT,
    DataPath,
    Device,
    Features,
    Lam,
    Outputs,
    Problem,
    Seed,
    Tol,
    option,
    positive,
)
from mossart_opt.cli.reading import Reader
from mossart_opt.files.answer import Answer, Source, save_answer
from mossart_opt.files.atomic import scratch_file
from mossart_opt.problem import (
    Array,
    ConvergenceWarning,
    Floats,
    Formulation,
    InputError,
    Progress,
    Solution,
    Status,
    row_blocks,
)
from mossart_opt.report import Document
from mossart_opt.report.certificate import (
    add_bounds,
    add_plots,
    add_run,
    describe_problem,
    solution_record,
)

_SOLVER = "Solver"
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_REMEDIES = {
    Status.ITERATION_LIMIT: "Raise --max-iter. ",
    Status.TIME_LIMIT: "Raise --time-limit. ",
    Status.STALLED: "Rounding limits it: raise --tol or λ, or use --dtype float64. ",
}


def parse_size(text: str) -> int:
    """Return the bytes in a size such as 500MB, 2G or 1.5GiB."""
    if match := _SIZE.fullmatch(text):
        power = "_kmgt".index((match[2] or "_").lower())
        if size := int(float(match[1]) * (1024 if match[3] else 1000) ** power):
            return size
    raise typer.BadParameter(f"{text!r} is not a size. Write one such as 500MB or 2GiB.")


@dataclass(frozen=True)
class Solver:
    """How and where the solver runs."""

    method: Annotated[
        Literal["auto", "reduced", "columnwise", "dense"],
        option(_SOLVER, "--method", "auto, reduced, columnwise or dense.", "NAME"),
    ] = "auto"
    max_iter: Annotated[
        int | None,
        option(_SOLVER, "--max-iter", "Stop after N iterations.", "N", callback=positive),
    ] = None
    time_limit: Annotated[
        float | None,
        option(_SOLVER, "--time-limit", "Stop after this long.", "SECONDS", callback=positive),
    ] = None
    max_memory: Annotated[
        int | None,
        option(
            _SOLVER,
            "--max-memory",
            "Keep to this much memory, such as 2GB, with the large arrays on disk.",
            "SIZE",
            parser=parse_size,
        ),
    ] = None
    checkpoint: Annotated[
        Path | None,
        option(_SOLVER, "--checkpoint", "Save progress here, and resume from it.", "FILE"),
    ] = None
    scheduler: Annotated[
        str | None, option(_SOLVER, "--scheduler", "Solve on this Dask cluster.", "ADDRESS")
    ] = None

    def run(
        self, features: Floats, lam: Lam, formulation: Formulation, tol: float, device: str
    ) -> tuple[Solution, list[Progress]]:
        """Return the solution, in NumPy arrays, and the bounds on the way to it.

        An unfinished solve does not warn here: the command's verdict and exit status say it.
        """
        from mossart_opt.solver import placement, solve

        given: dict[str, Any] = {k: v for k, v in vars(self).items() if v is not None}
        history: list[Progress] = []
        with ExitStack() as stack:
            stack.enter_context(
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
            )
            line = stack.enter_context(progress("Solving"))
            placed: Array = (
                stack.enter_context(placement.on_cluster(features, given.pop("scheduler")))
                if "scheduler" in given
                else placement.to_device(features, device)
            )

            def watch(bounds: Progress) -> None:
                history.append(bounds)
                line.on_iteration(bounds)

            value = lam.value(placed, formulation)
            solution = solve(placed, value, formulation, tol=tol, callback=watch, **given)
            return placement.to_host(solution), history

    def check(self, device: str) -> None:
        """Refuse, before any work, a place where the solver cannot run."""
        from mossart_opt.solver import placement

        if self.scheduler is not None and device != "cpu":
            raise InputError("--scheduler and --device both say where to solve. Give one of them.")
        placement.to_device(np.zeros((1, 1)), device)


def solve(
    path: DataPath,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="Where to save the answer.",
            metavar="FILE",
            rich_help_panel=OUTPUT,
        ),
    ],
    reader: Reader,
    features: Features,
    problem: Problem,
    lam: Lam,
    solver: Solver,
    outputs: Outputs,
    tol: Tol = 1e-4,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Solve, and save the answer with its certificate.

    `mossart certify` rechecks the file. If a limit ends the solve first, the best point is saved
    with its true gap, and the exit status is 3.
    """
    outputs.check(path, *problem.files, also=(output, solver.checkpoint))
    if output.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet", ".json", ".npy", ".mat"):
        raise InputError(f"An answer is a .npz file, so name it {output.with_suffix('.npz')}.")
    solver.check(device)
    formulation = problem.formulation()
    data = reader.read(path)
    with progress("Making features"):
        source = Source.of(data.samples, path.name, reader.keywords())
        if solver.max_memory is None:
            matrix, feature_map = features.make(data.samples, seed)
        else:
            matrix, feature_map = _make_on_disk(features, data.samples, seed)
    formulation = problem.scaled(formulation, matrix)
    solution, history = solver.run(matrix, lam, formulation, tol, device)

    dropped = data.rows[-1] != len(data.rows) - 1
    single = matrix.dtype == np.float32
    rows = data.rows if dropped else None
    save_answer(output, Answer(solution, tol, source, _map_arrays(feature_map), single, rows))

    optimal = solution.status == Status.OPTIMAL
    verdict = "pass" if optimal else "inconclusive"
    document = Document(
        f"Solution for {path.name}",
        describe_problem(solution),
        verdict,
        f"The gap is {'within' if optimal else 'still above'} {tol:g}. "
        f"{_REMEDIES.get(solution.status, '')}Saved as {output}.",
    )
    add_bounds(document, solution)
    add_run(document, solution, rows)
    add_plots(document, solution, history)
    record = {"verdict": verdict, "answer": output, "tol": tol, "data": source}
    outputs.deliver(document, record | {"solution": solution_record(solution, rows)})
    exit_with(verdict)


def _make_on_disk(features: Features, samples: Floats, seed: int) -> tuple[Floats, Any]:
    """Do what `Features.make` does, into a temporary file that vanishes with the array."""
    if features.kind == "none" and features.dtype in (None, samples.dtype.name):
        return samples, None
    feature_map = features.fit(samples, seed)
    n, d = samples.shape
    first = features.apply(feature_map, samples[:1])
    with scratch_file(n * first.nbytes) as scratch:
        # Written as a file, since pages written through a memory map would stay resident.
        for rows in row_blocks(n, max(d, first.size)):
            scratch.write(features.apply(feature_map, samples[rows]).tobytes())
        scratch.flush()
        return np.memmap(scratch, first.dtype, "r", shape=(n, first.size)), feature_map


def _map_arrays(feature_map: Any) -> dict[str, Any]:
    if feature_map is None:
        return {}
    from mossart_opt.features import map_to_arrays

    return map_to_arrays(feature_map)
