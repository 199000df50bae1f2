"""Merge equal rows, so that a repeated row and a weighted one are the same thing."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, issparse

from mossart_opt.features.samples import dense_rows, namespace, precision
from mossart_opt.problem import Array, Indices, as_numpy
from mossart_opt.selection.metrics import each_block


def merge_duplicates(
    parts: Sequence[Array], rows: Indices, kept: Indices, excluded: Indices
) -> tuple[Indices, Indices]:
    """Find the distinct ones among ``rows``, which are equal if they are so in all ``parts``.

    Returns
    -------
    distinct : (m,) array
        One row of each set of copies: the first that is not excluded. Every kept row is among them.
    copy_of : (len(rows),) array
        Each row's position in ``distinct``.
    """
    keys = np.sum([_fingerprints(part, seed) for seed, part in enumerate(parts)], axis=0)[rows]
    order = np.argsort(np.isin(rows, excluded), kind="stable")
    _, first, inverse = np.unique(keys[order], return_index=True, return_inverse=True)
    leaders, group = rows[order[first]], np.empty_like(inverse)
    group[order] = inverse
    where_kept = np.searchsorted(rows, kept)
    leaders[group[where_kept]] = kept
    leader_of = leaders[group]
    leader_of[where_kept] = kept
    distinct, copy_of = np.unique(leader_of, return_inverse=True)
    return distinct, copy_of


def _fingerprints(samples: Array, seed: int) -> Indices:
    """Hash each row's bits to 64. Integer sums, unlike floating ones, are the same in any order."""
    xp, d = namespace(samples), samples.shape[1]
    exact = samples.dtype in (xp.float32, xp.uint8, xp.int8, xp.int16)
    dtype = "float32" if exact else precision(samples)
    factors = np.random.default_rng(seed).integers(2**63, size=2 * d + 2) | 1
    if issparse(samples):
        table = csr_array(samples, dtype=np.float64, copy=True)
        table.sum_duplicates()
        words = (table.data + 0.0).view(np.int32).reshape(-1, 2) @ factors[-2:]
        return np.asarray(
            csr_array((words, table.indices, table.indptr), table.shape) @ factors[:d]
        )

    def fingerprint(rows: slice) -> Indices:
        block = dense_rows(samples, rows, dtype) + 0.0  # −0 becomes 0
        words = xp.reshape(xp.reshape(block, (-1,)).view(xp.int32), (block.shape[0], -1))
        weights = xp.asarray(factors[: words.shape[1]], device=words.device)
        return as_numpy(xp.sum(words * weights, axis=1))

    return np.concatenate(each_block(fingerprint, samples, samples.shape[0], 8 * d))
