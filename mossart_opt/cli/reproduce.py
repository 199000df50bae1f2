"""``mossart reproduce``: run one of the papers' experiments."""

from pathlib import Path
from typing import Annotated

import typer

from mossart_opt.cli.console import progress
from mossart_opt.cli.options import Outputs, option, positive
from mossart_opt.report import Document


def reproduce(
    outputs: Outputs,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The experiment: see --list.")
    ] = None,
    listing: Annotated[bool, option(None, "--list", "List the experiments.")] = False,
    quick: Annotated[
        bool, option(None, "--quick", "Use small stand-ins for the data: no download.")
    ] = False,
    data: Annotated[
        Path | None,
        option(None, "--data", "Read the real sets from FOLDER/SET.npz: no download.", "FOLDER"),
    ] = None,
    weights: Annotated[
        Path | None,
        option(
            None,
            "--weights",
            "Read the ResNet-18 of pose-generation from FOLDER/model.safetensors: no download.",
            "FOLDER",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        option(None, "--seeds", "How many seeds to average over.", "N", callback=positive),
    ] = None,
) -> None:
    """Run one of the papers' experiments, and show the paper's numbers beside ours.

    The figures are in the page that --report writes. The exit status is 0 whether or not the
    paper's findings hold.
    """
    from mossart_opt.proofs_numeric import experiments

    outputs.check(
        *(data.glob("*.npz") if data else ()), *(weights.glob("*.safetensors") if weights else ())
    )
    if listing or name is None:
        records = [
            {"name": e.name, "source": e.source, "summary": e.summary, "datasets": e.datasets}
            for e in experiments.list_experiments()
        ]
        rows = [(r["name"], r["source"], r["summary"], ", ".join(r["datasets"])) for r in records]
        document = Document("Experiments").table(["Name", "Source", "Measures", "Real sets"], rows)
        outputs.deliver(document.note("Try one: mossart reproduce NAME --quick"), records)
        return
    experiment = experiments.find_experiment(name)
    with progress(f"Reproducing {experiment.name}") as step:
        result = experiments.reproduce(
            experiment, quick=quick, data=data, weights=weights, seeds=seeds, on_step=step.update
        )
    outputs.deliver(result.document(), result.to_dict())
