"""What steps cost, from shapes alone, so that every machine makes the same choice.

The unit is one elementwise operation on one cell. A call into NumPy costs as much as 2,000 of
those, and a multiplication and an addition inside a matrix product a tenth of one.
"""

import math

CALL, PRODUCT = 2000.0, 0.1


def first_rows(support: int, n: int) -> int:
    """Return how many rows the method starts with: the support, and some that may join it."""
    return min(n, support + max(6, support // 4))


def interior_cells(n: int, rows: int, width: int) -> int:
    """Return how many cells the method holds."""
    return n * (min(rows, width) ** 2 + 30 * (rows + width))


def interior_cost(n: int, rows: int, width: int, cells: float) -> float:
    """Return the cost of one interior-point step, or infinity if it would hold over ``cells``."""
    k, longer = sorted((rows, width))
    if interior_cells(n, rows, width) > cells:
        return math.inf
    products = k * k * longer + k * rows * (k + rows / 2) + 3 * k**3
    each = 100 * (rows + width) + 3 * k * longer + 200 * k + PRODUCT * products
    return (300 + 6 * k) * CALL + n * each
