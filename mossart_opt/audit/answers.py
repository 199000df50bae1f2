"""Reading a solver's reply as a point and its claims."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mossart_opt.audit.candidate import CandidateError, Shapes, plain
from mossart_opt.problem import FactoredTheta, Floats, Solution, SparseTheta

Claim = Literal["optimal", "infeasible", "unbounded", "no optimum", "unfinished", "unread"]

_SUCCESS = re.compile(r"optimal|solved|succe(ss|eded)|converged|^true$")
_RESERVATION = re.compile(
    r"not|non|no[\W_]|un(solv|succ|conv)|almost|near|inacc|sub|accept|max|limit|fail"
)


@dataclass(frozen=True, eq=False)
class Answer:
    """A candidate's finite point of the right shape, and what else it claims.

    ``duals`` holds a declared dual's variables, or else all multipliers in one vector, as "dual".
    """

    point: Mapping[str, Any]
    duals: Mapping[str, Any]
    objective: float | None
    lower_bound: float | None
    #: Whether the point came in float32.
    single: bool


def as_mapping(reply: Any, variables: Shapes) -> Mapping[str, Any]:
    """Return any kind of reply as a mapping by name, without its empty entries."""
    if isinstance(reply, Solution):
        reply = vars(reply)
    elif not isinstance(reply, Mapping):
        reply = dict.fromkeys(variables, reply) if len(variables) == 1 else {}
    return {name: value for name, value in reply.items() if value is not None}


def claim_of(reply: Mapping[str, Any]) -> Claim | None:
    """Return what the reply's status says, or None if it has none."""
    if "status" not in reply:
        return None
    status = str(reply["status"]).strip().lower()
    # An infeasible dual is the solvers' way to say that the objective has a ray of descent.
    status = re.sub(r"dual[\W_]*infeasible", "unbounded", status)
    if "infeasible" in status:
        return "no optimum" if "unbounded" in status else "infeasible"
    if "unbounded" in status:
        return "unbounded"
    if _RESERVATION.search(status):
        return "unfinished"
    if _SUCCESS.search(status):
        return "optimal"
    return "unread" if status[-1:].isdigit() else "unfinished"  # codes differ between solvers


def read(
    reply: Mapping[str, Any],
    variables: Shapes,
    duals: Shapes | None = None,
    complex_valued: Collection[str] = (),
) -> Answer:
    """Return the answer in a reply, or raise `CandidateError` with what is wrong with it."""
    if missing := [name for name in variables if name not in reply]:
        only = f", only {', '.join(map(str, reply)):.200}" if reply else ""
        only += "" if reply or len(variables) == 1 else ". Return a mapping by those names"
        raise CandidateError(f"It returned no {' and no '.join(missing)}{only}.")
    point = {
        name: numbers(name, reply[name], shape, name in complex_valued)
        for name, shape in variables.items()
    }
    stored = [getattr(reply[name], "right", reply[name]) for name in variables]
    single = any("float32" in str(getattr(array, "dtype", "")) for array in stored)
    objective, lower_bound = (
        float(numbers(name, reply[name], ())) if name in reply and name not in variables else None
        for name in ("objective", "lower_bound")
    )
    shapes = {name: shape for name, shape in (duals or {}).items() if name in reply}
    found = {name: numbers(name, reply[name], shape) for name, shape in shapes.items()}
    if duals is None and "dual" in reply and "dual" not in variables:
        found["dual"] = flat_numbers("dual", reply["dual"])
    return Answer(point, found, objective, lower_bound, single)


def flat_numbers(name: str, value: Any) -> Floats:
    """Return all the entries of an array, or of nested lists of arrays, in one vector."""
    nested = isinstance(value, list | tuple) or getattr(value, "dtype", None) == object  # noqa: E721
    if nested:
        parts = value.flat if isinstance(value, np.ndarray) else value
        return np.concatenate(
            [[], *(flat_numbers(name, part) for part in parts if part is not None)]
        )
    return np.ravel(numbers(name, value, None))


def numbers(
    name: str, value: Any, shape: tuple[int, ...] | None, complex_valued: bool = False
) -> Any:
    """Return a finite copy in double precision; a large Θ stays factored or sparse."""
    if isinstance(value, FactoredTheta | SparseTheta) and value.shape == shape and shape[0] > 100:
        return value
    try:
        array = plain(value)
        if array.dtype.kind not in "biuf" + "c" * complex_valued:
            raise TypeError
    except (TypeError, ValueError, IndexError, RuntimeError):
        raise CandidateError(
            f"Its {name} is not an array of real numbers: {value!r:.200}"
        ) from None
    shape = array.shape if shape is None else shape
    # Other languages add and drop axes of length 1.
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise CandidateError(f"Its {name} has shape {array.shape}, not {shape}.")
    if not np.isfinite(array).all() and not (name == "lower_bound" and array.item() == -np.inf):
        raise CandidateError(f"Its {name} holds {array[~np.isfinite(array)].flat[0]}.")
    return array.astype(np.complex128 if complex_valued else np.float64).reshape(shape)
