"""``mossart verify``: check our own solver against the CVXPY model, and on real data."""

from pathlib import Path
from typing import Annotated

import typer

from mossart_opt.cli.console import exit_with
from mossart_opt.cli.options import (
    DATA_HELP,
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
from mossart_opt.problem import Floats, Formulation, InputError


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
    ] = 200,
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

    from mossart_opt.cli.stages import Stages
    from mossart_opt.report.verify import verify_document, verify_record

    stages = Stages(tol, seed, device)
    if path is None or data is None:
        default = formulation == Formulation()
        formulations = [formulation, Formulation(penalty="l11")] if default else [formulation]
        stages.audit_maps(formulations)
        for audited in formulations:
            stages.audit_solver(audited, examples)
        if default:
            stages.check_claims()
        stages.certify("scikit-learn's digits", _digits(formulation), features, formulation, lam)
    else:
        stages.audit_maps([formulation], own_only=True)  # the certificate rests on them
        matrix = stages.certify(path.name, data.samples, features, formulation, lam, data.rows)
        stages.compare_subsamples(matrix, formulation)
    outputs.deliver(verify_document(stages.result), verify_record(stages.result))
    exit_with(stages.result.verdict)


def _digits(formulation: Formulation) -> Floats:
    """Return the 1,797 digits, or a tenth of them where the solver's time is quadratic."""
    from sklearn.datasets import load_digits

    samples: Floats = load_digits().data
    return samples if formulation.penalty == "l12" else samples[::10]
