"""``mossart verify``: check our own solver against the CVXPY model, and on real data."""

from pathlib import Path
from typing import Annotated

import typer

from mossart_opt.cli.console import exit_with, progress
from mossart_opt.cli.options import (
    DATA_HELP,
    DEFAULT_LAM_RATIO,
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
from mossart_opt.cli.solve import Solver
from mossart_opt.problem import InputError


def verify(
    reader: Reader,
    features: Features,
    problem: Problem,
    lam: Lam,
    outputs: Outputs,
    path: Annotated[Path | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None,
    tol: Tol = 1e-4,
    seed: Seed = 0,
    device: Device = "cpu",
    examples: Annotated[
        int, option(None, "--examples", "Instances in each audit.", "N", callback=positive)
    ] = 140,
) -> None:
    """Check the solver against the CVXPY model, and certify real data.

    Without DATA, this audits the solver, checks the papers' claims, solves scikit-learn's digits
    and has the judge recheck the certificate. With DATA, it certifies that instead, and compares
    small subsamples with CVXPY. A loss or penalty of your own has its maps audited too.
    """
    outputs.check(path, *problem.files)
    if path is None and reader != Reader():
        raise InputError("There are options for reading DATA, but no DATA. Name a file.")
    Solver().check(device)
    formulation = problem.formulation()
    data = None if path is None else reader.read(path)
    if data is not None and formulation.loss == "huber":
        some = data.samples[:: len(data.samples) // 1000 + 1]
        formulation = problem.scaled(formulation, features.make(some, seed)[0])

    from mossart_opt import verification
    from mossart_opt.report.verify import verify_document, verify_record

    with progress("Verifying") as line:
        result = verification.verify(
            None if data is None else data.samples,
            formulation,
            feature_map=lambda samples: features.make(samples, seed)[0],
            lam=lam.lam,
            lam_ratio=lam.ratio or DEFAULT_LAM_RATIO,
            tol=tol,
            examples=examples,
            seed=seed,
            device=device,
            callback=line.on_stage,
        )
    name = "scikit-learn's digits" if path is None else path.name
    rows = None if data is None else data.rows
    outputs.deliver(verify_document(result, name, rows), verify_record(result, rows))
    exit_with(result.verdict)
