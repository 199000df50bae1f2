"""Holding the maps of a loss or a penalty to its CVXPY expression.

`check_pieces` guards every certificate that rests on a user's own piece, and the audit's
`audit_maps` reports on the same comparisons. They sample, so a pass is evidence and no proof.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from mossart_opt.problem import Array, Floats, Formulation, InputError, as_numpy
from mossart_opt.reference.expressions import NoAnswerError, PieceExpression, Role, size_of
from mossart_opt.reference.probes import power_of_two, residual_scales, rows_of_every_kind
from mossart_opt.reference.verdict import Verdict

Arguments: TypeAlias = dict[str, Any]

#: Relative. A minimiser from an interior-point solver has only half of the digits of its minimum.
TOLERANCE = 1e-4
#: The checks of each role, with what they hold.
CHECKS: dict[str, dict[str, str]] = {
    "loss": {
        "value": "value is the expression",
        "gradient": "gradient is a subgradient of the expression",
        "conjugate_prox": "conjugate_prox is the prox of the expression's conjugate",
        "conjugate": "conjugate is that conjugate",
        "projection": "conjugate_prox at a step of 0 is the limit of small steps",
    },
    "penalty": {
        "value": "value is the expression",
        "dual_norm": "dual_norm is the expression's dual norm",
        "prox": "prox is the expression's proximal map",
    },
}
#: The sizes of the entries of Θ at which a penalty is tried.
_SCALES_OF_THETA = (1.0, 2.0**-8)


@dataclass(frozen=True, eq=False)
class Finding:
    """The verdict on one call of a map. ``returned`` is None if the call gave no usable array."""

    verdict: Verdict
    message: str
    method: str
    arguments: Arguments
    returned: Floats | None = None
    expected: Floats | None = None


class _UnusableResultError(Exception):
    """A map raised, changed its arguments, or returned something else than the array due."""

    def __init__(self, message: str, arguments: Arguments) -> None:
        super().__init__(message)
        self.arguments = arguments


@dataclass(frozen=True, eq=False)
class Probe:
    """A piece, the expression that it is held to, and one instance.

    Attributes
    ----------
    rows : (m, k) array
    step : float
        The step of the expression's proximal map at those rows.
    family : str
        Where the instance comes from, for a report.
    only : str or None
        The one check that it is for, if it is not for all.
    """

    piece: Any
    expression: PieceExpression
    rows: Floats
    step: float
    family: str
    only: str | None = None

    def serves(self, check: str) -> bool:
        """Return whether the probe is for this check."""
        return self.only in (None, check)

    def finding(self, check: str) -> Finding:
        """Return the verdict of one of `CHECKS`."""
        method = "conjugate_prox" if check == "projection" else check
        try:
            with np.errstate(all="ignore"):
                if not np.isfinite(self._values).all():
                    raise NoAnswerError("The expression is not finite there.")
                found: Finding = getattr(self, f"_check_{check}")()
        except _UnusableResultError as error:
            return Finding(Verdict.FAIL, f"{method} {error}", method, error.arguments)
        except NoAnswerError as error:
            return Finding(Verdict.INCONCLUSIVE, str(error), method, {"rows": self.rows})
        return found

    @cached_property
    def _values(self) -> Floats:
        return self.expression.at(self.rows)

    @property
    def _weights(self) -> Arguments:
        return {"weights": self.expression.weights} if self.expression.role == "penalty" else {}

    @property
    def _slope(self) -> float:
        """The size of the dual points that go with these rows and this step."""
        return size_of(self.rows) / self.step

    def _check_value(self) -> Finding:
        self.expression.check_role(self.rows)
        arguments, allowed = {"rows": self.rows, **self._weights}, 1e-8 * size_of(self._values)

        def excused(returned: Floats) -> bool:
            return bool(abs(returned - self._values).max() <= self.expression.rounding(self.rows))

        return self._compare("value", arguments, self._values, allowed, excused)

    def _check_gradient(self) -> Finding:
        # g is a subgradient at x exactly if x is the prox of x + step · g. If it is not, then what
        # that prox leaves over is a subgradient nearby, and is shown in its place.
        arguments = {"rows": self.rows}
        centre = self.rows + self.step * self._call("gradient", arguments, self.rows.shape)
        nearest = self.expression.prox(centre, self.step)
        if self.expression.is_constraint:  # every g is a subgradient at 0
            nearest = self.rows
        return self._compare(
            "gradient",
            arguments,
            (centre - nearest) / self.step,
            TOLERANCE * size_of(centre) / self.step,
            lambda _: self.expression.no_worse(self.rows, nearest, centre, self.step),
        )

    def _check_conjugate_prox(self) -> Finding:
        # Moreau's identity gives the conjugate's prox from the loss's own.
        rows, step = self.rows, self.step
        nearest = self.expression.prox(rows, step)
        return self._compare(
            "conjugate_prox",
            {"rows": rows / step, "step": 1 / step},
            (rows - nearest) / step,
            TOLERANCE * self._slope,
            lambda dual: self.expression.no_worse(rows - step * dual, nearest, rows, step),
        )

    def _check_conjugate(self) -> Finding:
        # At a subgradient y of x, the conjugate is ⟨y, x⟩ − loss(x). The piece's own y is used,
        # once it has passed, because a solver's may lie just outside the conjugate's domain.
        found = self.finding("conjugate_prox")
        if found.verdict != Verdict.PASS or (dual := found.returned) is None:
            raise NoAnswerError("It is checked at the results of conjugate_prox, once those pass.")
        point = self.rows - self.step * dual
        expected = (point * dual).sum(axis=1) - self.expression.at(point)
        allowed = TOLERANCE * self._slope * abs(self.rows).sum(axis=1).max()
        allowed += self.expression.rounding(point)
        return self._compare("conjugate", {"rows": dual}, expected, allowed)

    def _check_projection(self) -> Finding:
        points, allowed = self.rows / self.step, TOLERANCE * self._slope

        def at_step(step: float) -> Floats:
            return self._call("conjugate_prox", {"rows": points, "step": step}, points.shape)

        def reached_later(returned: Floats) -> bool:
            return bool(abs(returned - at_step(1e-36 / self.step)).max() <= allowed)

        arguments, limit = {"rows": points, "step": 0.0}, at_step(1e-12 / self.step)
        return self._compare("conjugate_prox", arguments, limit, allowed, reached_later)

    def _check_dual_norm(self) -> Finding:
        # A point proves that a result is too low. One that seems too high may be the solver's
        # fault, and then the prox at a step just short of it is a better point.
        rows, expected = self.rows, self.expression.dual_norm(self.rows)
        allowed = TOLERANCE * size_of(expected)

        def attained(returned: Floats) -> bool:
            best = expected.copy()
            for i in np.flatnonzero(returned > expected + allowed):
                row, step = rows[i : i + 1], float(returned[i] - allowed / 2)
                with suppress(_UnusableResultError):
                    point = self._call(
                        "prox", {"rows": row, "step": step, **self._weights}, row.shape
                    )
                    best[i] = max(best[i], *self.expression.gain(row, point))
            return bool(abs(returned - best).max() <= allowed)

        arguments = {"rows": rows, **self._weights}
        return self._compare("dual_norm", arguments, expected, allowed, attained)

    def _check_prox(self) -> Finding:
        nearest = self.expression.prox(self.rows, self.step)
        return self._compare(
            "prox",
            {"rows": self.rows, "step": self.step, **self._weights},
            nearest,
            TOLERANCE * size_of(self.rows),
            lambda point: self.expression.no_worse(point, nearest, self.rows, self.step),
        )

    def _compare(
        self,
        method: str,
        arguments: Arguments,
        expected: Floats,
        allowed: float,
        excused: Callable[[Floats], bool] = lambda _: False,
    ) -> Finding:
        """Fail a result that is too far from the expected one, unless that may be the wrong one."""
        returned = self._call(method, arguments, expected.shape)
        distance = float(abs(returned - expected).max())
        verdict = Verdict.PASS if distance <= allowed or excused(returned) else Verdict.FAIL
        message = f"{method} is off by {distance:.3g} from what the expression gives."
        return Finding(verdict, message, method, arguments, returned, expected)

    def _call(self, method: str, arguments: Arguments, shape: tuple[int, ...]) -> Floats:
        """Call a map by position on copies of its arguments, and return its checked result."""
        copies = [np.copy(value) if np.ndim(value) else value for value in arguments.values()]
        try:
            result = np.asarray(getattr(self.piece, method)(*copies), dtype=np.float64)
        except Exception as error:
            message = f"raised {type(error).__name__}: {error}"
            raise _UnusableResultError(message, arguments) from None
        if not all(map(np.array_equal, copies, arguments.values())):
            raise _UnusableResultError("changed its arguments.", arguments)
        if result.shape != shape:
            raise _UnusableResultError(
                f"returned the shape {result.shape}, not {shape}.", arguments
            )
        if not np.isfinite(result).all():
            raise _UnusableResultError(f"returned {result[~np.isfinite(result)][0]}.", arguments)
        return result


def probes_for(
    piece: Any, role: Role, formulation: Formulation, features: Array, lam: float, weights: Floats
) -> list[Probe]:
    """Return probes of the width and the scales at which a problem calls a piece."""
    weights = np.ones(features.shape[1]) if role == "loss" else np.array(as_numpy(weights), float)
    expression, rows = PieceExpression(role, formulation, weights), rows_of_every_kind(len(weights))

    def probe(scale: float, only: str | None = None) -> Probe:
        step = expression.telling_step(scale * rows)
        return Probe(piece, expression, scale * rows, step, f"entries up to {scale:.3g}", only)

    if role == "loss":
        return [probe(scale) for scale in residual_scales(features)]
    # A dual point is feasible where dual norms are at most λ. This one is near λ by Hölder.
    dual_size = (rows**2 @ weights).max() / size_of(expression.at(rows))
    return [*map(probe, _SCALES_OF_THETA), probe(power_of_two(lam / dual_size), "dual_norm")]


def check_pieces(formulation: Formulation, features: Array, lam: float, weights: Floats) -> None:
    """Refuse a user's own loss or penalty whose maps disagree with its CVXPY expression.

    A loss is tried at the width and the scales of these features, and a penalty at these weights
    and at λ. Only what the expression implies is cached. The maps themselves are called afresh, so
    a piece that has changed since it passed is caught.

    Parameters
    ----------
    formulation : Formulation
    features : (n, r) array or SciPy sparse matrix
    lam : float
    weights : (n,) array

    Raises
    ------
    InputError
        Naming the map, the arguments at which it is wrong, and the remedy.
    """
    roles: tuple[Role, ...] = ("loss", "penalty")
    for role in roles:
        if not isinstance(piece := getattr(formulation, role), str):
            probes = probes_for(piece, role, formulation, features, lam, weights)
            for check in CHECKS[role]:
                _refuse_faults(piece.name, [p.finding(check) for p in probes if p.serves(check)])


def _refuse_faults(name: str, findings: list[Finding]) -> None:
    """Raise if a map failed anywhere, or could be judged nowhere."""
    for found in findings:
        if found.verdict == Verdict.FAIL:
            raise InputError(
                f"No certificate can rest on {name!r}: its {found.message} {_instance(found)} Mend "
                "the map or the expression. mossart_opt.audit.audit_maps finds the smallest such "
                "call, given the piece and these features, lam and sample_weight."
            )
    if all(found.verdict != Verdict.PASS for found in findings):
        raise InputError(
            f"No certificate can rest on {name!r}: its {findings[0].method} could not be checked "
            f"at the scale of these data. {findings[0].message} Rescale the features."
        )


def _instance(found: Finding) -> str:
    """Describe the row and the entry at which a map is most wrong."""
    rows, *others = found.arguments.values()
    place: tuple[Any, ...] = (0,)
    outcome = ""
    if found.returned is not None and found.expected is not None:
        place = np.unravel_index(
            abs(found.returned - found.expected).argmax(), found.expected.shape
        )
        entry = f" in entry {place[1]}" if len(place) > 1 else ""
        outcome = f" gives {found.returned[place]:.6g}{entry}, not {found.expected[place]:.6g}"
    shown = [
        np.array2string(np.asarray(value), 10_000, precision=6, separator=", ", threshold=12)
        for value in (rows[place[0]][None] if outcome else rows, *others)
    ]
    call = " ".join(f"{found.method}({', '.join(shown)})".split())
    return f"{call}{outcome}." if outcome else f"The call was {call}."
