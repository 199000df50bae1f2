"""Picking class by class, and giving every row a representative of its own class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from mossart_opt.features.samples import like
from mossart_opt.problem import Array, Floats, Indices, InputError, as_numpy
from mossart_opt.selection.duplicates import merge_duplicates
from mossart_opt.selection.metrics import Metric, Precomputed
from mossart_opt.selection.picking import Picked, Picker
from mossart_opt.selection.quotas import share_picks


@dataclass(frozen=True, eq=False)
class Rows:
    """What the user asks of n rows, once equal ones are merged.

    Attributes
    ----------
    weights : (n,) array
        The total weight of a distinct row's copies, and 0 for all other rows.
    classes : (n,) array of integers
    kept : array of integers
    pickable : (n,) array of bool
        The distinct rows that are not excluded.
    """

    weights: Floats
    classes: Indices
    kept: Indices
    pickable: NDArray[np.bool_]

    @classmethod
    def merged(
        cls,
        cells: Sequence[Array],
        classes: Indices,
        weights: Floats,
        kept: Indices,
        excluded: Indices,
        blank: Sequence[int],
    ) -> Self:
        """Merge the rows that have equal ``cells`` and class. Blank rows count for nothing."""
        counted = np.union1d(np.setdiff1d(np.flatnonzero(weights), blank), kept)
        if not len(counted):
            raise InputError("Every row is empty or, under the cosine metric, all zeros.")
        distinct, copy_of = merge_duplicates([*cells, classes[:, None]], counted, kept, excluded)
        merged = np.zeros(len(weights))
        # A kept row has at least a trace of weight.
        merged[distinct] = np.maximum(np.bincount(copy_of, weights[counted] / weights.max()), 1e-12)
        pickable = merged > 0
        pickable[excluded] = False
        return cls(merged, classes, kept, pickable)


def pick_by_class(
    picker: Picker,
    points: Array,
    rows: Rows,
    damaged: NDArray[np.bool_],
    k: int,
    rule: str | Mapping[Any, int],
    labels: Sequence[Any],
) -> tuple[list[Picked], Indices]:
    """Return the picks of each class that has a quota, and all picks with the kept rows first."""
    is_kept = np.isin(np.arange(len(damaged)), rows.kept)
    damaged = damaged & ~is_kept

    def tally(marked: NDArray[np.bool_]) -> Indices:
        return np.bincount(rows.classes[marked], minlength=len(labels))

    claims = np.bincount(rows.classes, rows.weights).astype(np.float64)
    sizes, undamaged = tally(rows.pickable), tally(rows.pickable & ~damaged)
    quotas = share_picks(k, rule, labels, claims, tally(is_kept), sizes, undamaged)
    picked, turns = [], []
    key = _tie_breaker(picker, points)
    for code, members in enumerate(_by_class(rows.classes, key)):
        if not quotas[code]:
            continue
        members = members[rows.weights[members] > 0]
        own, aside = members[~damaged[members]], members[damaged[members] & rows.pickable[members]]
        if (lacking := quotas[code] - undamaged[code]) > 0:  # the nearest outliers fill up
            remoteness = picker.metric.assign(points[aside], points[own if len(own) else aside[:1]])
            own = np.append(own, aside[remoteness[1].argsort(kind="stable")[:lacking]])
        kept, eligible = np.flatnonzero(is_kept[own]), (rows.pickable & ~is_kept)[own]
        picked.append(
            picker.pick(points[own], own, rows.weights[own], int(quotas[code]), kept, eligible)
        )
        # The classes take turns, each at the pace of its quota and the largest first.
        turns.append(np.arange(quotas[code]) / quotas[code] - 1e-9 * claims[code] / claims.sum())
    picks = np.concatenate([result.picks for result in picked])
    order = np.argsort(np.concatenate(turns) if picker.order == "coverage" else key[picks])
    return picked, np.append(rows.kept, picks[order][~is_kept[picks[order]]])


def assign(
    metric: Metric, points: Array, picks: Indices, classes: Indices
) -> tuple[Indices, Floats]:
    """Return each row's nearest pick of its own class, or of any if that has none, and how far."""
    n = len(classes)
    labels, distances = np.empty(n, np.intp), np.empty(n)
    for rows in filter(len, _by_class(classes, np.arange(n))):
        own = np.flatnonzero(classes[picks] == classes[rows[0]])
        own = own if len(own) else np.arange(len(picks))
        block = points if len(rows) == n else points[rows]
        nearest, distances[rows] = metric.assign(block, points[picks[own]])
        labels[rows] = own[nearest]
    labels[picks], distances[picks] = np.arange(len(picks)), 0
    return labels, distances


def _tie_breaker(picker: Picker, points: Array) -> Floats:
    """Return a key that orders the rows by their values, so that their order in X breaks no tie."""
    if isinstance(picker.metric, Precomputed):
        return np.asarray(points[:, 0], np.float64)
    direction = picker.generator.standard_normal(points.shape[1])
    return as_numpy(points @ (direction if issparse(points) else like(direction, points)))


def _by_class(classes: Indices, key: NDArray[Any]) -> list[Indices]:
    """Return the rows of each class, sorted by ``key``."""
    return np.split(np.lexsort((key, classes)), np.cumsum(np.bincount(classes))[:-1])
