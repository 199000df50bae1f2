"""``mossart certify``: recheck a saved answer with the judge alone."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from mossart_opt.cli.console import exit_with, progress, say
from mossart_opt.cli.options import DataPath, Outputs, fraction, load_piece, option
from mossart_opt.cli.reading import Reader, announced
from mossart_opt.files import read_data, source_file
from mossart_opt.files.answer import Answer, load_answer
from mossart_opt.files.names import abridged
from mossart_opt.problem import Floats, InputError
from mossart_opt.report import Document
from mossart_opt.report.certificate import add_bounds, add_plots, describe_problem, solution_record


def certify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An answer from `mossart solve`.")],
    path: DataPath,
    reader: Reader,
    outputs: Outputs,
    tol: Annotated[
        float,
        option(None, "--tol", "The largest relative gap that passes.", "GAP", callback=fraction),
    ] = 1e-4,
    loss: Annotated[
        str | None,
        option(None, "--loss", "The loss it must be for. One of your own has to be named.", "NAME"),
    ] = None,
    penalty: Annotated[
        str | None, option(None, "--penalty", "The penalty it must be for, likewise.", "NAME")
    ] = None,
) -> None:
    """Recheck a saved answer with the judge alone.

    The features, the objective and the lower bound are all recomputed from DATA, in linear memory
    and without the solver. DATA is read as it was for the solve, unless you say otherwise.
    The tolerance is yours to set: the one in the file is not used.
    """
    from mossart_opt.reference import recheck

    outputs.check(file, path, source_file(loss), source_file(penalty))
    answer = load_answer(
        file, loss=loss and load_piece(loss), penalty=penalty and load_piece(penalty)
    )
    samples = _solved_samples(answer, path, _reader_for(answer, path, reader))
    with progress("Rechecking"):
        result = recheck(_features(answer, samples), answer.solution, tol=tol)

    proof = f"The optimum is proved to within {result.gap:.2e}; the tolerance is {tol:g}."
    summary = " ".join(result.reasons) or proof
    if result.verdict == "inconclusive" and answer.tol > tol:
        summary += f" It was solved to {answer.tol:g} only; pass --tol to accept that."
    document = Document(
        f"Certificate in {file.name}, for {path.name}",
        describe_problem(answer.solution),
        result.verdict,
        summary,
    )
    add_bounds(document, answer.solution, result)
    kind = answer.feature_map.get("kind")
    document.facts(
        {
            "Features": "the data as it is" if kind is None else f"from the saved {kind} map",
            "Data": f"SHA-256 {answer.source.sha256}",
        }
    )
    if result.verdict != "fail":
        add_plots(document, answer.solution)
    record = {"verdict": result.verdict, "tol": tol, "data": answer.source, "recheck": result}
    outputs.deliver(document, record | {"solution": solution_record(answer.solution, answer.rows)})
    exit_with(result.verdict)


def _reader_for(answer: Answer, path: Path, given: Reader) -> Reader:
    """Return the solve's own reading options, unless the user's or another format's apply."""
    if given != Reader() or path.suffix.lower() != Path(answer.source.name).suffix.lower():
        return given
    return Reader(**{name: answer.source.reader.get(name, v) for name, v in vars(given).items()})


def _solved_samples(answer: Answer, path: Path, reader: Reader) -> Floats:
    """Return the samples that the answer was solved on, or refuse the file."""
    try:
        data = read_data(path, **reader.keywords())
        answer.source.check(data.samples, str(path))
    except InputError:
        # An answer that records no date order is from a reader that chose other columns.
        if "day_first" in answer.source.reader:
            raise
        from mossart_opt.files.recovery import find_solved

        if (found := find_solved(path, answer.source, reader.keywords())) is None:
            raise
        say(f"Read the columns of {path.name} that the answer was solved on: {abridged(found[1])}.")
        return found[0]
    return announced(data).samples


def _features(answer: Answer, samples: Floats) -> Floats:
    if not answer.feature_map:
        return samples.astype(np.float32, copy=False) if answer.single else samples
    from mossart_opt.features import map_from_arrays

    feature_map = map_from_arrays(answer.feature_map)
    feature_map.set_params(dtype="float32" if answer.single else "float64")
    features: Floats = feature_map.transform(samples)
    return features
