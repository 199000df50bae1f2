"""The products that say what a stored Θ truly costs."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mossart_opt.solver.rounding import ACCURATE, EPSILON, accurate_product

exact = np.vectorize(Fraction, otypes=[object])


@given(st.integers(0, 10**6), st.integers(1, 70), st.booleans())
def test_an_accurate_product_agrees_with_fractions(seed, terms, positive):
    rng = np.random.default_rng(seed)
    rows, factor = rng.uniform(-1 + 1.9 * positive, 1, (2, 2, terms))
    units = 10 ** rng.uniform(-9, 9, terms)
    rows, factor = rows / units, (factor * units).T
    truth, allowed = exact(rows) @ exact(factor), ACCURATE * EPSILON * terms
    assert abs(sum(map(exact, accurate_product(rows, factor))) - truth).max() < allowed
    assert abs(exact(rows @ factor) - truth).max() > allowed
