"""Checks of what `MoSSaRT.fit` takes besides the samples."""

from typing import Any

import numpy as np

from mossart_opt.problem import Floats, Indices, InputError, as_numpy, check_weights


def check_repeats(sample_weight: Any, n: int) -> Floats:
    """Return weights of shape (n,). Unlike the solver's, they may be 0, which leaves a row out."""
    if sample_weight is None:
        return np.ones(n)
    weights = as_numpy(sample_weight)
    zero = weights == 0
    weights = np.where(zero, 0.0, check_weights(np.where(zero, np.ones_like(weights), weights), n))
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def check_rows(name: str, given: Any, n: int) -> Indices:
    """Return the distinct row numbers that are given, in their order, or those a mask marks."""
    given = [] if given is None else list(given) if isinstance(given, set) else given
    rows = np.ravel(as_numpy(given))
    if rows.dtype == bool and len(rows) == n:
        rows = np.flatnonzero(rows)
    if len(rows) and rows.dtype.kind not in "iu":
        raise InputError(f"{name} must hold row numbers, or be a mask of {n:,} booleans.")
    rows = np.array([*dict.fromkeys(rows.tolist())], dtype=np.intp)
    if len(outside := rows[(rows < 0) | (rows >= n)]):
        raise InputError(f"{name} holds row {outside[0]}, but the rows run from 0 to {n - 1}.")
    return rows


def check_kept(kept: Indices, excluded: Indices, k: int) -> None:
    """Refuse kept rows that cannot all be picked."""
    if len(kept) > k:
        raise InputError(
            f"keep holds {len(kept):,} rows, more than the {k:,} picks that they count towards. "
            "Ask for more picks."
        )
    if len(both := np.intersect1d(kept, excluded)):
        raise InputError(f"Row {both[0]} is both kept and excluded. Take it out of one of them.")


def check_enough(k: int, n: int, n_distinct: int) -> None:
    """Refuse more picks than there are rows to pick."""
    if k > n:
        raise InputError(
            f"Cannot pick {k} representatives from {n} samples (n_samples={n}). Ask for fewer."
        )
    if k > n_distinct:
        raise InputError(
            f"Cannot pick {k} representatives: there are only {n_distinct} distinct rows to "
            f"choose from. Ask for at most {n_distinct}."
        )
