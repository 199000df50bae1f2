"""Solvers side by side as one axis grows, with only the right answers counted.

Names are imported on first use, so the result types load without CVXPY.
"""

from typing import TYPE_CHECKING

from mossart_opt.lazy import lazy_names

if TYPE_CHECKING:
    from mossart_opt.bench.race import bench as bench
    from mossart_opt.bench.standings import Race as Race

_HOMES = {"Race": "standings", "bench": "race"}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
