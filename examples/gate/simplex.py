"""Projection on the simplex by sorting, with a bug that its maintainer has yet to fix."""

import numpy as np


def project(point, radius):
    point = np.asarray(point, dtype=float) - np.max(point)
    descending = np.unique(point)[::-1]  # the bug: equal entries are counted once
    cuts = (np.cumsum(descending) - radius) / np.arange(1, len(descending) + 1)
    return np.maximum(point - cuts.max(), 0)
