"""The child's side of `IsolatedSolver`: one line of JSON in and one out, with arrays in files."""

import faulthandler
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mossart_opt.audit.answers import flat_numbers
from mossart_opt.audit.candidate import (
    CandidateError,
    CandidateRaisedError,
    FunctionSolver,
    Measures,
    plain,
)
from mossart_opt.audit.external.isolated import ERRORS
from mossart_opt.audit.presentation import Presentation
from mossart_opt.files import load_object
from mossart_opt.files.answer import theta_to_arrays
from mossart_opt.problem import FactoredTheta, InputError, Solution, SparseTheta


def serve() -> None:
    """Answer requests until stdin closes."""
    # The candidate sees an empty stdin, and whatever it prints, from Python or C, goes to stderr.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    for line in requests:
        request, reply = json.loads(line), dict[str, Any]()
        try:
            if "load" in request:
                solver = FunctionSolver(load_object(request["load"]))
            else:
                reply = _solve(solver, **request)
        except (InputError, CandidateError) as error:
            kind = next(kind for kind in type(error).__mro__ if kind in ERRORS.values())
            more = [error.kind, error.words] if isinstance(error, CandidateRaisedError) else []
            reply = {"error": kind.__name__, "arguments": [str(error), *more]}
        replies.write(json.dumps(reply) + "\n")
        replies.flush()


def _solve(
    solver: FunctionSolver, file: str, shown: list[Any], measures: list[Any]
) -> dict[str, Any]:
    with np.load(file) as saved:
        data = {name: array if array.ndim else array.item() for name, array in saved.items()}
    reply = solver.ask(data, Presentation(*shown), Measures(*measures))
    measured = {"seconds": reply.seconds, "peak": reply.peak, "arcs": list(reply.arcs)}
    return {**measured, "overwrote": reply.overwrote, **_save(reply.value, Path(file))}


def _save(reply: Any, path: Path) -> dict[str, Any]:
    """Write the reply as plain arrays. A bare reply goes under the empty name."""
    bare = not isinstance(reply, Mapping | Solution)
    entries = {"": reply} if bare else vars(reply) if isinstance(reply, Solution) else reply
    arrays: dict[str, Any] = {}
    theta = None
    for name, value in entries.items():
        if isinstance(value, FactoredTheta | SparseTheta):
            theta = str(name)
            arrays |= theta_to_arrays(value)
        elif value is not None:
            arrays[str(name)] = _as_array(name, str(value) if name == "status" else value)
    np.savez(path, *arrays.values())
    return {"arrays": list(arrays), "bare": bare, "theta": theta}


def _as_array(name: str, value: Any) -> Any:
    """Return numbers as an array, and anything else as text for the judge to quote."""
    try:
        array = plain(value)
    except (TypeError, ValueError, RuntimeError):
        array = np.asarray(None)
    if name == "dual" and array.dtype.kind == "O":  # a list of multipliers of several shapes
        with suppress(CandidateError):
            return flat_numbers(name, value)
    if array.dtype.kind in "biufc" or isinstance(value, str):
        return array
    return np.asarray(repr(value)[:200])


if __name__ == "__main__":
    serve()
