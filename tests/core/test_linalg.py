import numpy as np
import pytest

from mossart_opt.core.linalg import whiten


@pytest.mark.parametrize("reduce", [np.asarray, lambda matrix: np.linalg.qr(matrix, "r")])
def test_whitening_keeps_the_rank_whatever_the_units(reduce):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 5)) * [1e-20, 1e-10, 0, 1e10, 1e20]
    forward, backward, _ = whiten(reduce(matrix), abs(matrix).max(axis=0))
    white = matrix @ forward
    np.testing.assert_allclose(white.T @ white, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(white @ backward, matrix, rtol=1e-9)
    assert whiten(reduce(matrix), np.ones(5))[0].shape[1] < 3
