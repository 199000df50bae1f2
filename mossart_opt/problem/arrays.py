"""Arrays of any library: moving them to the host, and cutting their rows into blocks."""

from itertools import pairwise
from typing import Any

import array_api_compat
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from mossart_opt.problem.pieces import Array


def namespace(array: Array) -> Any:
    """Return an array's functions under the array API's names. NumPy needs no wrapper."""
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)


def as_numpy(array: Array) -> NDArray[Any]:
    """Return an array of any library as a NumPy array, without a copy where it is one."""
    if type(array) is np.ndarray:
        return array
    if issparse(array):
        return np.asarray(array.toarray())
    if array_api_compat.is_torch_array(array):
        return np.asarray(array.detach().cpu())
    return np.asarray(array.get() if array_api_compat.is_cupy_array(array) else array)


def row_blocks(n_rows: int, width: int = 1, cells: int = 2**20, even: bool = False) -> list[slice]:
    """Cut ``n_rows`` rows of ``width`` cells into the fewest blocks of at most ``cells`` cells.

    A block holds at least one row. All but the last are full, or if ``even`` differ in length by
    one row at most, which suits threads.
    """
    length = max(1, cells // max(1, width))
    starts = list(range(0, n_rows, length))
    if even and starts:
        starts = [n_rows * i // len(starts) for i in range(len(starts))]
    return [slice(start, stop) for start, stop in pairwise([*starts, n_rows])]
