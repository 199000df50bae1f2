"""The exact stage accepts a true certificate, and refuses a perturbed one."""

import numpy as np
import pytest
from flint import ctx
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mossart_opt.reference.proof.cones import Exponential, Orthant, Power, Semidefinite, as_balls
from mossart_opt.reference.proof.exact import enclose, product
from mossart_opt.reference.proof.repair import Repaired, System


def batch(kind, size, dual, *alpha):
    return kind(np.arange(size)[None], dual, *alpha)


#: A cone, a point on its boundary, and a coordinate whose increase leads inside.
BOUNDARY = [
    (batch(Orthant, 1, False), [0], 0),
    (batch(Power, 3, False, (1.0,)), [5, 3, 4], 0),
    (batch(Power, 3, False, (0.5, 0.5)), [2, 8, 4], 0),
    (batch(Power, 3, True, (0.5, 0.5)), [1, 4, 4], 0),
    (batch(Power, 3, False, (0.25, 0.75)), [16, 1, -2], 1),
    (batch(Power, 3, True, (0.25, 0.75)), [4, 0.75, 2], 1),
    (batch(Exponential, 3, False), [2, 1, np.exp(2)], 2),
    (batch(Exponential, 3, True), [-1, 1, np.exp(-2)], 2),
    (batch(Semidefinite, 3, False), [1, 2, 4], 2),
    (batch(Semidefinite, 3, True), [1, 4, 4], 2),
]


@pytest.mark.parametrize(("cone", "point", "place"), BOUNDARY)
@pytest.mark.parametrize("side", [1e-13, -1e-13])
def test_a_cone_tells_its_sides_apart(cone, point, place, side):
    point = np.array([point], dtype=float)
    point[0, place] += side
    with ctx.workprec(128):
        assert cone.contains(as_balls(point)) == (side > 0)
    assert cone.inside(point)[0] == (side > 0)


def enclosed(matrix, target, point):
    matrix, point = sparse.csr_array(np.array(matrix, dtype=float)), np.array(point, dtype=float)
    cones = (Orthant(np.arange(len(point))[:, None], False),)
    system = System(matrix, np.array(target, dtype=float), np.zeros(0), cones, 0)
    return enclose(system, Repaired(point, point, lambda residual: 0 * point))


@given(st.integers(0, 10**6), st.floats(0.1, 1))
def test_the_balls_hold_an_exact_solution(seed, density):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(5, 12)) * (rng.random((5, 12)) < density)
    matrix[:, :5] += np.eye(5)
    point = rng.uniform(1, 2, 12)
    balls = enclosed(matrix, matrix @ point, point)
    with ctx.workprec(256):
        misses = product(sparse.csr_array(matrix), balls) - as_balls(matrix @ point)
    assert all(miss.contains(0) and abs(miss) < 1e-40 for miss in misses)


@pytest.mark.parametrize("width", [2, 3])  # by sparse and by dense elimination
def test_dependent_equations_must_agree_exactly(width):
    matrix = np.ones((width, 2)) * 2.0 ** np.arange(width)[:, None]
    target = matrix @ [0.5, 0.5]
    assert enclosed(matrix, target, [0.4, 0.6]) is not None
    target[-1] = np.nextafter(target[-1], 9)
    assert enclosed(matrix, target, [0.4, 0.6]) is None


def test_a_perturbed_certificate_is_refused():
    matrix = [[1, 1], [1, -1]]
    assert enclosed(matrix, [1, 1], [1, 0]) is not None
    assert enclosed(matrix, [1, 1 + 2**-52], [1, 0]) is None
    assert enclosed(matrix, [1, 1 + 2**-52], [1, 1e-20]) is None
    assert enclosed(matrix, [1, 1 - 2**-52], [1, 1e-20]) is not None
