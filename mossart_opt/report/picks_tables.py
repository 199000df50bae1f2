"""A selection from a file, and its tables: for `write_table`, and as a JSON record."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mossart_opt.files import Data
from mossart_opt.problem import Floats, Indices, as_numpy

if TYPE_CHECKING:
    from mossart_opt.selection import MoSSaRT, Outlier


@dataclass(frozen=True, eq=False)
class Classes:
    """Labels, or their combinations in several columns: each sample's place in ``names``."""

    columns: list[str]
    names: list[str]
    codes: Indices


@dataclass(frozen=True, eq=False)
class Picks:
    """A fitted estimator, beside the file that it was fitted to.

    Attributes
    ----------
    data : Data
    model : MoSSaRT
    weights : (n,) array
    n_kept : int
    id_column : str or None
    classes : Classes or None
    """

    data: Data
    model: "MoSSaRT"
    weights: Floats
    n_kept: int = 0
    id_column: str | None = None
    classes: Classes | None = None

    @property
    def indices(self) -> Indices:
        """The picked samples, in order."""
        return np.asarray(self.model.indices_)

    @property
    def ordinary(self) -> Indices:
        """The samples that count, and are not set aside."""
        return np.setdiff1d(np.flatnonzero(self.weights), self.model.outliers_)

    def outliers(self) -> list["Outlier"]:
        """Return the samples that were set aside, with their columns under the file's names."""

        def named(outlier: "Outlier") -> "Outlier":
            if not isinstance(place := outlier.column, int):
                return outlier
            name = self.data.columns[place]
            reason = outlier.reason.replace(f"column {place} ", f"column {name} ", 1)
            return replace(outlier, column=name, reason=reason)

        return [named(outlier) for outlier in self.model.outlier_reasons_]

    def distances(self, samples: Indices, others: Indices) -> Floats:
        """Return the distances from some samples to others, as selection measured them."""
        features = self.data.features
        if self.model.metric == "precomputed":
            return np.asarray(features[np.ix_(samples, others)], np.float64)
        return as_numpy(self.model.pairwise_distances(features[samples], features[others]))


def picks_table(picks: Picks) -> dict[str, list[Any]]:
    """Return a row for each pick, with the file's own cells as they were typed."""
    weights, cells = picks.model.weights_.tolist(), picks.data.records(picks.indices)
    ours = {
        "row": picks.data.rows[picks.indices].tolist(),
        "represents": [*map(int, weights)] if all(w.is_integer() for w in weights) else weights,
    }
    return _beside(ours, cells)


def assignments_table(picks: Picks) -> dict[str, list[Any]]:
    """Return a row for each sample."""
    data, model = picks.data, picks.model
    chosen = picks.indices[model.labels_]
    ours = {
        "row": data.rows.tolist(),
        "representative": data.rows[chosen].tolist(),
        "distance": model.distances_.tolist(),
        "outlier": np.isin(np.arange(len(chosen)), model.outliers_).tolist(),
    }
    if not (name := picks.id_column):
        return ours
    ids = data.others[name]
    return _beside(ours, {name: ids.tolist(), f"representative_{name}": ids[chosen].tolist()})


def picks_record(picks: Picks) -> dict[str, object]:
    """Return what ``--json`` writes."""
    data, model = picks.data, picks.model

    def plain(cell: object) -> object:
        return cell if cell is None or isinstance(cell, str | int | float) else str(cell)

    rows = data.rows[picks.indices].tolist()
    cells = {name: values[picks.indices].tolist() for name, values in data.others.items()}
    return {
        "data": data.path,
        "n_samples": len(data.rows),
        "columns": [column.name for column in data.roles if column.used],
        "left_out": data.left_out,
        "roles": [{"name": c.name, "role": c.role, "reason": c.reason} for c in data.roles],
        "seed": model.random_state,
        "picks": [
            {"row": row, "represents": weight, "cells": {n: plain(c[i]) for n, c in cells.items()}}
            for i, (row, weight) in enumerate(zip(rows, model.weights_, strict=True))
        ],
        "outliers": data.rows[model.outliers_],
        "outlier_reasons": [replace(o, row=int(data.rows[o.row])) for o in picks.outliers()],
        "coverage": model.coverage_,
        "gaps": [shortlist.solution.gap for shortlist in model.solutions_],
    }


def _beside(ours: dict[str, list[Any]], theirs: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Append the file's columns to ours, renaming one whose name is taken."""
    table = dict(ours)
    for name, cells in theirs.items():
        label = name
        while label in table or (label != name and label in theirs):
            label += "_input"
        table[label] = cells
    return table
