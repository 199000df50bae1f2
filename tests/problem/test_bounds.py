import math

import pytest

from mossart_opt.problem import Bounds


@pytest.mark.parametrize(
    ("objective", "lower_bound", "gap"),
    [
        (4, 3, 0.25),
        (4, -4, 2),
        (-4, -5, 0.25),
        (0, 0, 0),
        (1, 1 + 1e-12, 0),
        (-1, -1 + 1e-12, 0),
        (math.inf, 3, 1),
    ],
)
def test_the_gap_is_a_share_of_the_objective(objective, lower_bound, gap):
    bounds = Bounds(objective, lower_bound)
    assert bounds.gap == gap and not bounds.crossed


@pytest.mark.parametrize(
    "pair", [(20.7, 22.0), (1, 1 + 1e-8), (0, 1e-300), (-2, -1), (1, math.inf)]
)
def test_crossed_bounds_meet_no_tolerance(pair):
    assert Bounds(*pair).crossed and Bounds(*pair).gap == math.inf


@pytest.mark.parametrize(
    "pair", [(math.nan, 1), (1, math.nan), (0, -1), (math.inf, math.inf), (math.inf, -math.inf)]
)
def test_bounds_that_prove_nothing_meet_no_tolerance(pair):
    assert Bounds(*pair).gap == math.inf
