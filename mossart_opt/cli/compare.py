"""``mossart compare``: formulations side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, TypeVar

from mossart_opt.cli.console import exit_with, progress
from mossart_opt.cli.options import (
    DataPath,
    Features,
    HuberDelta,
    Outputs,
    Problem,
    Seed,
    Tol,
    option,
    positive,
)
from mossart_opt.cli.reading import Reader
from mossart_opt.problem import Formulation, InputError

_WHAT = "Problem"
_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True)
class Rivals:
    """Which formulations to compare."""

    names: Annotated[
        list[str] | None,
        option(
            _WHAT,
            "--formulation",
            "LOSS+PENALTY or LOSS+PENALTY+affine. Repeat it, or list several with commas.",
            "NAMES",
            show_default="l1+l12, l1+l11, l1+l1inf, squared+l12",
        ),
    ] = None
    losses: Annotated[
        list[str] | None,
        option(_WHAT, "--loss", "Or losses, each with every --penalty: l1,squared.", "NAMES"),
    ] = None
    penalties: Annotated[
        list[str] | None,
        option(_WHAT, "--penalty", "Penalties, each with every --loss: l12,l11.", "NAMES"),
    ] = None
    affine: Annotated[
        bool, option(_WHAT, "--affine", "Make every column of Θ sum to 1, in all of them.")
    ] = False
    huber_delta: HuberDelta = None

    def problems(self, default: tuple[Formulation, ...]) -> list[Problem]:
        """Return the problems that were asked for, each once."""
        specs = [name.split("+") for name in _items(self.names)]
        if self.losses or self.penalties:
            pairs = product(_items(self.losses) or ["l1"], _items(self.penalties) or ["l12"])
            specs += map(list, pairs)
        problems = []
        for spec in specs or [str(formulation).split("+") for formulation in default]:
            if len(spec) < 2 or [part.strip().lower() for part in spec[2:]] not in ([], ["affine"]):
                raise InputError(
                    f"--formulation {'+'.join(spec)!r} is not LOSS+PENALTY, such as l1+l12 or "
                    "squared+l12+affine."
                )
            affine = self.affine or len(spec) > 2
            problems.append(Problem(spec[0], spec[1], affine, self.huber_delta))
        return list(dict.fromkeys(problems))


def compare(
    path: DataPath,
    rivals: Rivals,
    reader: Reader,
    features: Features,
    outputs: Outputs,
    lam_ratios: Annotated[
        list[str] | None,
        option(
            _WHAT,
            "--lam-ratio",
            "Match at these shares of each λ_max.",
            "SHARES",
            show_default="0.95,0.6,0.3,0.1",
        ),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        option(_WHAT, "--support", "Or match at these support sizes: 10,40.", "SIZES"),
    ] = None,
    weights: Annotated[
        str | None, option(_WHAT, "--weights", "A column that counts each row's repeats.", "NAME")
    ] = None,
    max_samples: Annotated[
        int, option(None, "--max-samples", "Compare on this many random rows.", "N", min=1)
    ] = 300,
    time_limit: Annotated[
        float, option(None, "--time-limit", "For each formulation.", "SECONDS", callback=positive)
    ] = 60,
    tol: Tol = 1e-4,
    seed: Seed = 0,
) -> None:
    """Put formulations side by side, to see what a loss or a penalty changes.

    Add `--report FILE.html` for the paths, the pattern of Θ and a map of the picks.
    """
    from mossart_opt.report.comparison import comparison_document, comparison_record
    from mossart_opt.solver import comparison as solver

    problems = rivals.problems(solver.FORMULATIONS)
    sources: list[Path | None] = [file for problem in problems for file in problem.files]
    outputs.check(path, *sources)
    formulations = [problem.formulation() for problem in problems]
    ratios, counts = _numbers("--lam-ratio", lam_ratios, float), _numbers("--support", sizes, int)

    data = reader.read(path, *([] if weights is None else [weights]))
    n = len(data.samples)
    rows = solver.sample_rows(n, max_samples, seed)
    matrix, _ = features.make(data.samples[rows], seed)
    formulations = [problems[0].scaled(each, matrix) for each in formulations]
    with progress(f"Solving {len(formulations)} formulations on {len(rows):,} samples") as line:
        result = solver.compare(
            matrix,
            formulations,
            lam_ratios=ratios,
            support_sizes=counts,
            sample_weight=data.weights(weights)[rows] if weights else None,
            max_samples=None,
            tol=tol,
            time_limit=time_limit,
            callback=lambda point: line.advance(
                f"{point.solution.formulation} at {point.ratio:.3g} λ_max"
            ),
        )

    subset = f"{len(rows):,} of {n:,}, drawn at random with seed {seed} (see --max-samples)"
    facts = {
        "Samples": subset if len(rows) < n else f"all {n:,}",
        "Features": f"{matrix.shape[1]:,}: {features}",
    } | ({"Weights": data.name(weights)} if weights else {})
    record = {"data": path, "n_samples": n, "seed": seed, "columns": data.columns}
    record |= comparison_record(result, data.rows[rows])
    outputs.deliver(comparison_document(result, path.name, facts), record)
    exit_with("inconclusive" if result.uncertified else "pass")


def _items(values: list[str] | None) -> list[str]:
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def _numbers(
    flag: str, values: list[str] | None, kind: Callable[[str], _Number]
) -> list[_Number] | None:
    try:
        return [kind(item) for item in _items(values)] if values else None
    except ValueError:
        example = "10,40" if kind is int else "0.5,0.1"
        raise InputError(f"{flag} takes numbers such as {example}, not {values}.") from None
