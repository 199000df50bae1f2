"""Auditing a loss or a penalty: finding the maps that disagree with its CVXPY expression."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mossart_opt.audit.failures.shrinking import shrink
from mossart_opt.audit.results import Data, Failure, Instance, Record, Report, Verdict
from mossart_opt.audit.tally import tally, worst_of
from mossart_opt.problem import (
    Array,
    Formulation,
    InputError,
    Loss,
    Penalty,
    check_count,
    check_positive,
    check_weights,
)
from mossart_opt.reference.evaluate import checked_features
from mossart_opt.reference.expressions import PieceExpression, Role, size_of
from mossart_opt.reference.pieces import CHECKS, TOLERANCE, Probe, probes_for
from mossart_opt.reference.probes import small_rows


def map_names(role: str) -> dict[str, str]:
    """Return the description of each check of a "loss" or a "penalty", by name."""
    return {f"{role}.{name}": description for name, description in CHECKS[role].items()}


def audit_maps(
    piece: Loss | Penalty,
    against: Formulation | None = None,
    *,
    examples: int = 28,
    seed: int = 0,
    features: Array | None = None,
    lam: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> Report:
    """Hold each map of a loss or a penalty to its CVXPY expression, with one check a map.

    Parameters
    ----------
    piece : Loss or Penalty
    against : Formulation, optional
        Whose loss or penalty the piece is meant to be. By default it is the piece's own
        ``expression``.
    examples : int
        The number of small instances.
    seed : int
    features : (n, r) array, optional
    lam : float
    sample_weight : (n,) array, optional
        In place of small instances, try those that a certificate for this problem is guarded by,
        which have its width and its scales.
    """
    started = time.monotonic()
    if isinstance(piece, str):
        raise InputError(f"Pass a loss or penalty object, not the name {piece!r}.")
    role: Role = "penalty" if hasattr(piece, "dual_norm") or hasattr(piece, "prox") else "loss"
    pieces: dict[str, Any] = {role: piece}
    own = Formulation(**pieces)  # names any map that is missing
    formulation = own if against is None else against
    if features is None:
        count, seed = check_count("examples", examples), check_count("seed", seed, 0)
        probes = list(_small_probes(piece, role, formulation, count, seed))
    else:
        features = checked_features(features)
        weights = check_weights(sample_weight, features.shape[0])
        probes = probes_for(piece, role, formulation, features, check_positive("lam", lam), weights)

    checks, failures = [], []
    verdicts: dict[Probe, list[Verdict]] = {probe: [] for probe in probes}
    for name, description in CHECKS[role].items():
        findings = {probe: probe.finding(name) for probe in probes if probe.serves(name)}
        outcomes = [(found.verdict, found.message) for found in findings.values()]
        checks.append(tally(f"{role}.{name}", description, outcomes, ""))
        if wrong := [probe for probe, found in findings.items() if found.verdict == Verdict.FAIL]:
            failures.append(_shrunk_failure(min(wrong, key=lambda probe: probe.rows.size), name))
        for probe, found in findings.items():
            verdicts[probe].append(found.verdict)
    records = tuple(
        Record(probe.family, probe.rows.shape, worst_of(verdicts[probe]), None) for probe in probes
    )
    model, seconds = "its CVXPY expression", time.monotonic() - started
    return Report(
        model, piece.name, seed, TOLERANCE, tuple(checks), tuple(failures), records, (), seconds
    )


def _small_probes(
    piece: Loss | Penalty, role: Role, formulation: Formulation, count: int, seed: int
) -> Iterator[Probe]:
    sizes = cycle([1, 1e-6, 1, 1e3, 1e-3])
    for family, rng, rows in small_rows(count, seed):
        weights = np.ones(rows.shape[1])
        if role == "loss":  # a loss has a scale of its own, most often near 1
            rows *= 10 ** rng.uniform(-1, 1.5)
        else:
            rows *= next(sizes)
            weights += rng.integers(4, size=len(weights)) * (rng.random() < 0.7)
        expression = PieceExpression(role, formulation, weights)
        step = expression.telling_step(rows) * 10 ** rng.uniform(-1, 0.5)
        yield Probe(piece, expression, rows, step, family)


def _shrunk_failure(start: Probe, name: str) -> Failure:
    """Return the failure on the simplest instance found on which the map fails in the same way."""
    role, first = start.expression.role, start.finding(name)

    def probe_of(data: Data) -> Probe:
        weights = check_weights(data.get("weights"), data["rows"].shape[1])
        expression = replace(start.expression, weights=weights)
        return replace(start, expression=expression, rows=data["rows"], step=data["step"])

    def fails(data: Data) -> bool:
        with suppress(ValueError):  # a weight of 0, or a width that the expression does not take
            found = probe_of(data).finding(name)
            same_way = (found.returned is None) == (first.returned is None)
            return found.verdict == Verdict.FAIL and same_way
        return False

    data: dict[str, Any] = {"rows": start.rows, "step": start.step}
    axes = {"rows": "mn"}
    if role == "penalty":
        data["weights"], axes["weights"] = start.expression.weights, "n"
    found = probe_of(shrink(data, axes, fails)).finding(name)
    failure = Failure(f"{role}.{name}", found.message, Instance(found.arguments, start.family))
    if found.returned is None or found.expected is None:
        return failure
    unit = 10.0 ** np.ceil(np.log10(size_of(np.append(found.returned, found.expected))))
    tidy = np.round(found.expected / unit, 7) * unit + 0.0
    return replace(failure, point={found.method: found.returned}, better_point={found.method: tidy})
