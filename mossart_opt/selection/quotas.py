"""Share k picks among classes."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mossart_opt.problem import Floats, Indices, InputError, check_choice, check_count


def encode_classes(y: Any, n: int) -> tuple[list[Any], Indices]:
    """Return the labels in order of first appearance, and each row's position among them.

    If ``y`` has several columns, a label is a tuple of them.
    """
    if y is None:
        raise InputError("stratify=True requires y to be passed, but the target y is None.")
    labels = np.asarray(y.tolist() if hasattr(y, "tolist") else y, dtype=object)
    if labels.ndim not in (1, 2) or len(labels) != n:
        raise InputError(f"y has shape {labels.shape}. Pass one label a row: ({n},).")
    labels, positions = labels.reshape(n, -1), dict[Any, int]()
    keys = labels[:, 0] if labels.shape[1] == 1 else map(tuple, labels)
    codes = np.array([positions.setdefault(label, len(positions)) for label in keys])
    for label, code in positions.items():
        for part in label if isinstance(label, tuple) else [label]:
            if part is None or str(part == part) != "True":  # NaN and pandas.NA
                row = np.argmax(codes == code)
                raise InputError(f"y has no label in row {row} (counted from 0). Give it one.")
    return list(positions), codes


def share_picks(
    k: int,
    rule: str | Mapping[Any, int],
    labels: Sequence[Any],
    weights: Floats,
    kept: Indices,
    sizes: Indices,
    inliers: Indices,
) -> Indices:
    """Return each class's number of picks, which add up to k.

    ``weights``, ``kept``, ``sizes`` and ``inliers`` hold, for each class, its total weight and its
    numbers of kept rows, of distinct rows that may be picked, and of those that are not outliers.
    """
    if isinstance(rule, Mapping):
        return _given(k, rule, labels, kept, sizes)
    check_choice("quotas", rule, ("proportional", "equal"))
    quotas = np.maximum(kept, sizes > 0)
    if quotas.sum() > k:
        raise InputError(
            f"Giving each of the {np.count_nonzero(sizes):,} classes a pick"
            f"{', and keeping the rows asked for,' if kept.any() else ''} takes {quotas.sum():,} "
            f"picks, but only {k:,} were asked for. Ask for more, or merge classes."
        )
    claims = weights if rule == "proportional" else np.ones(len(weights))

    def turn(code: int) -> tuple[bool, float, int]:
        """Rank by Sainte-Laguë's divisors, with classes that have only outliers left last."""
        return quotas[code] >= inliers[code], -claims[code] / (quotas[code] + 0.5), code

    queue = sorted(turn(int(code)) for code in np.flatnonzero(quotas < sizes))
    for _ in range(k - quotas.sum()):
        code = heapq.heappop(queue)[-1]
        quotas[code] += 1
        if quotas[code] < sizes[code]:
            heapq.heappush(queue, turn(code))
    return np.asarray(quotas)


def _given(
    k: int, rule: Mapping[Any, int], labels: Sequence[Any], kept: Indices, sizes: Indices
) -> Indices:
    if unknown := rule.keys() - set(labels):
        raise InputError(f"quotas names the class {unknown.pop()!r}, which y does not hold.")
    quotas = np.array([check_count(f"quotas[{x!r}]", rule.get(x, 0), 0) for x in labels])
    if quotas.sum() != k:
        raise InputError(
            f"quotas add up to {quotas.sum():,}, but n_representatives is {k:,}. Make them equal."
        )
    for code in np.flatnonzero((quotas < kept) | (quotas > sizes)).tolist():
        raise InputError(
            f"The class {labels[code]!r} has {kept[code]:,} kept and {sizes[code]:,} distinct "
            f"rows. Give it a quota between these, not {quotas[code]:,}."
        )
    return quotas
