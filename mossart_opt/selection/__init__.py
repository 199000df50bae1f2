"""Picking representatives from real data."""

from mossart_opt.selection.corruption import corrupt
from mossart_opt.selection.coverage import Certificate, Coverage
from mossart_opt.selection.estimator import METRICS, ORDERS, RECIPES, SCALES, MoSSaRT
from mossart_opt.selection.geometry import Shortlist
from mossart_opt.selection.outliers import Outlier

__all__ = [
    "METRICS",
    "ORDERS",
    "RECIPES",
    "SCALES",
    "Certificate",
    "Coverage",
    "MoSSaRT",
    "Outlier",
    "Shortlist",
    "corrupt",
]
