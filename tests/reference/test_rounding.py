"""The judge's bounds on its own rounding, against python-flint at 9,000 bits."""

from unittest import mock

import numpy as np
import pytest
from flint import arb, arb_mat, ctx
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from mossart_opt.problem import LOSSES, PENALTIES, FactoredTheta, Formulation, SparseTheta
from mossart_opt.reference import blocks, evaluate, rounding
from mossart_opt.reference.evaluate import Evaluator
from mossart_opt.reference.rounding import Arithmetic, Ball

generators = st.integers(0, 10**9).map(np.random.default_rng)
many = settings(max_examples=5 * settings().max_examples)
#: The decades that the scales of rows and columns span. The last two underflow and overflow.
SPREADS = (0, 0, 6, 6, 40, 110, 160)


@pytest.fixture(autouse=True)
def exact_arithmetic():
    with ctx.workprec(9000), np.errstate(all="ignore"):
        yield


def exact(array):
    return np.frompyfunc(lambda x: arb(float(x)), 1, 1)(array)


def scales(rng, size, spread):
    return 10.0 ** rng.uniform(-spread, spread, size)


def awkward(rng, m, k, spread):
    """A matrix in mixed units, with zeros, near-copies, an offset or single precision."""
    matrix = rng.normal(size=(m, k)) + rng.choice([0, 0, 1e6, 1.7e12])
    if rng.random() < 0.3 and k:
        matrix[:, -1] = matrix[:, 0] * (1 + 1e-9 * rng.normal(size=m))
    matrix *= rng.random((m, k)) > rng.choice([0, 0, 0.5])
    matrix *= scales(rng, (m, 1), spread * rng.random()) * scales(rng, k, spread)
    matrix = np.clip(matrix, -1e300, 1e300)
    return matrix.astype(np.float32) if spread < 10 and rng.random() < 0.3 else matrix


def cancelling(rng, m, p, k):
    """Factors (m, k) and (p, k), whose products cancel by up to 25 digits."""
    spread, pairs = rng.choice(SPREADS), rng.integers(k // 2 + 1)
    a, b = (awkward(rng, rows, k, spread).astype(float) for rows in (m, p))
    a[:, :pairs] *= 10 ** rng.uniform(0, 25) if spread < 100 else 1
    a[:, pairs : 2 * pairs] = a[:, :pairs] * (1 + rng.choice([0, 1e-15]) * rng.normal(size=(m, 1)))
    b[:, pairs : 2 * pairs] = -b[:, :pairs]
    levels = 2.0 ** rng.integers(-300, 300, k) if spread < 10 and rng.random() < 0.5 else 1
    return a * levels, b / levels


def holds(ball, truth):
    """Whether every entry that the ball bounds at all is inside it."""
    low = np.zeros(ball.mid.shape) if ball.low is None else ball.low
    radius = np.broadcast_to(ball.radius, ball.mid.shape)
    bounded = np.isfinite(ball.mid + low + radius)
    distances = abs(exact(ball.mid[bounded]) + exact(low[bounded]) - truth[bounded])
    return all(d <= r for d, r in zip(distances, exact(radius[bounded]), strict=True))


def blurred(rng, matrix, splits):
    """A ball around a matrix, and a corner of that ball."""
    if rng.random() < 0.5:
        return Ball(matrix), exact(matrix)
    radius = abs(matrix) * 10 ** rng.uniform(rng.choice([-30, 2]), 3, matrix.shape)
    low = matrix * 1e-16 * rng.normal(size=matrix.shape) * bool(splits)
    corner = exact(matrix) + exact(low) + exact(radius / 2 * rng.choice([-1, 1], matrix.shape))
    return Ball(matrix, radius, low if splits else None), corner


@pytest.mark.parametrize("splits", range(4))
@many
@given(generators)
def test_every_kind_of_product_encloses_the_exact_one(splits, rng):
    arithmetic, (m, k) = Arithmetic(splits), rng.integers(1, [5, 12])
    a, b = cancelling(rng, m, m, k)
    (x, true_x), (y, true_y) = blurred(rng, a, splits), blurred(rng, b, splits)
    truth, weights = true_x @ true_y.T, scales(rng, m, rng.choice(SPREADS))
    with mock.patch.multiple(rounding, _LONGEST_SUM=rng.choice([3, 4096]), _SPARSE_ROWS=2):
        for pairing in (rounding.ALL_PAIRS, rounding.ALL_PAIRS_ALIKE, rounding.ALL_PAIRS_BY_ROW):
            assert holds(arithmetic.inner(x, y, pairing), truth)
        assert holds(arithmetic.inner(x, y, rounding.SAME_ROW), truth.diagonal())
        assert holds(arithmetic.inner(Ball(csr_array(a)), y), exact(a) @ true_y.T)
    assert holds(arithmetic.add(x, y.negated()), true_x - true_y)
    if (weights != 1).any():
        assert holds(arithmetic.scale_rows(x, weights), true_x * exact(weights)[:, None])


def test_the_leading_bits_multiply_exactly_at_the_longest_sum():
    rng = np.random.default_rng(0)
    a, b = 1 - rng.uniform(0, 1e-3, (2, 3, 4096))
    product = Arithmetic(2).inner(Ball(a), Ball(b))
    assert holds(product, exact(a) @ exact(b).T)
    assert product.radius.max() < 1e-20


def test_each_split_gains_digits_whatever_the_units():
    rng = np.random.default_rng(0)
    a, b, levels = *rng.normal(size=(2, 6, 50)), scales(rng, 50, 30)
    a, b = a * scales(rng, (6, 1), 30) * levels, b * scales(rng, (6, 1), 30) / levels
    for splits, share in enumerate([1e-13, 1e-18, 1e-23, 1e-28]):
        radius = Arithmetic(splits).inner(Ball(a), Ball(b)).radius
        assert (radius <= share * (abs(a) @ abs(b).T)).all()


@pytest.mark.parametrize(
    ("name", "broken", "a"),
    [("gamma", lambda _: 0.0, [1.0, 1e-20, 0]), ("TINY", 0.0, [1e-200, 0, 0])],
)
def test_control_each_allowance_is_needed(name, broken, a):
    a, b = np.array([a]), np.full((1, 3), a[0])
    truth = (exact(a) @ exact(b).T)[0]
    assert holds(Arithmetic().inner(Ball(a), Ball(b), rounding.SAME_ROW), truth)
    with mock.patch.object(rounding, name, broken):
        assert not holds(Arithmetic().inner(Ball(a), Ball(b), rounding.SAME_ROW), truth)


def largest(values):
    return max(values, key=arb.mid)


def true_norms(name, rows, weights):
    if name == "l12":
        return [total.sqrt() for total in (rows * rows) @ weights]
    return abs(rows) @ weights if name == "l11" else [largest(row) for row in abs(rows)]


def true_objective(problem, theta):
    features, weights, form = exact(problem.features), exact(problem.weights), problem.formulation
    sizes, delta = abs(features - theta.T @ features), arb(form.huber_delta)
    huber = np.frompyfunc(lambda x: x * x / 2 if x < delta else delta * (x - delta / 2), 1, 1)
    losses = {
        "l1": lambda: sizes.sum(axis=1),
        "squared": lambda: (sizes * sizes).sum(axis=1) / 2,
        "huber": lambda: huber(sizes).sum(axis=1),
        "l21": lambda: [total.sqrt() for total in (sizes * sizes).sum(axis=1)],
        "exact": lambda: 0 * weights,
    }[form.loss]()
    return weights @ losses + arb(problem.lam) * sum(true_norms(form.penalty, theta, weights))


def draw_problem(rng, losses=LOSSES, spreads=SPREADS):
    (n, r), spread = rng.integers(1, 8, 2), rng.choice(spreads)
    form = Formulation(
        str(rng.choice(losses)),
        str(rng.choice(PENALTIES)),
        rng.random() < 0.5,
        scales(rng, 1, 3)[0],
    )
    weights = scales(rng, n, rng.choice([0, 1, spread]))
    return Evaluator(awkward(rng, n, r, spread), scales(rng, 1, spread)[0], form, weights), spread


def only(splits, rng):
    """Allow one arithmetic, and blocks of one row or of all."""
    return (
        mock.patch.object(evaluate, "_ARITHMETICS", [Arithmetic(splits)]),
        mock.patch.object(blocks, "CELLS_A_BLOCK", rng.choice([1, 1000])),
    )


@pytest.mark.parametrize("splits", range(4))
@many
@given(generators)
def test_the_objective_is_enclosed(splits, rng):
    problem, _ = draw_problem(rng)
    n = len(problem.weights)
    indices = rng.permutation(n)[: rng.integers(n + 1)]
    left, right = cancelling(rng, len(indices), n, rng.integers(10))
    if rng.random() < 0.4:  # Θ = I but for rounding, so that the residual cancels
        indices, right = np.arange(n), awkward(rng, n, n, 0) + np.eye(n)
        left = np.linalg.pinv(right.astype(float)).T
    theta = FactoredTheta(indices, left, right)
    true_theta = exact(np.zeros((n, n)))
    true_theta[indices] += exact(left) @ exact(right).T
    if rng.random() < 0.5 and np.isfinite(dense := theta.toarray()).all():
        theta, true_theta = rng.choice([SparseTheta(csr_array(dense)), None]) or dense, exact(dense)
    arithmetic, block_size = only(splits, rng)
    with arithmetic, block_size:
        value = problem.primal(theta)
    if np.isfinite(value.objective):
        excess = arb(value.objective) - true_objective(problem, true_theta)
        assert 0 <= excess <= arb(value.rounding)
    else:
        assert value.objective == value.rounding == np.inf


@pytest.mark.parametrize("splits", range(4))
@many
@given(generators)
def test_the_scaled_dual_point_is_feasible_and_proves_its_bound(splits, rng):
    problem, spread = draw_problem(rng)
    form, (n, r) = problem.formulation, problem.features.shape
    dual = awkward(rng, n, r, spread).astype(float)
    if rng.random() < 0.5:
        dual, problem.features[:] = np.clip(cancelling(rng, n, n, r), -1e38, 1e38)
    points = problem.loss.project(dual)
    shift = np.nan_to_num(-points @ problem.features.mean(axis=0, dtype=float)) * form.affine
    arithmetic, block_size = only(splits, rng)
    with arithmetic, block_size:
        value = problem.dual(dual, shift)
    if not value.scale:
        assert value.lower_bound in (0, -np.inf)
        return
    points, weights, lam = exact(points), exact(problem.weights), arb(problem.lam)
    prices = exact(problem.features) @ points.T + exact(shift)
    dual_name = {"l12": "l12", "l11": "l1inf", "l1inf": "l11"}[form.penalty]
    reach, squares = largest(true_norms(dual_name, prices, weights)), (points * points).sum(axis=1)

    def bound(scale):
        quadratic = form.loss in ("squared", "huber")
        return weights @ (scale * prices.diagonal() - quadratic * scale * scale * squares / 2)

    scale = arb(value.scale)
    assert scale * reach <= lam
    assert form.loss != "l21" or scale * scale * largest(squares) <= 1
    assert value.lower_bound <= bound(scale)
    if np.isfinite(value.rounding):
        assert bound(lam / largest([reach, lam])) <= arb(value.lower_bound) + arb(value.rounding)


@pytest.mark.parametrize("splits", [0, 2])
@many
@given(generators)
def test_the_cost_of_repair_covers_an_exactly_feasible_point(splits, rng):
    problem, _ = draw_problem(rng, ["exact", "exact", "exact", *LOSSES], [0, 6, 40])
    form, n = problem.formulation, len(problem.weights)
    constrained = [form.loss == "exact"] * problem.features.shape[1] + [form.affine]
    basis = problem.lifted.read(slice(None))[:, constrained]
    if not 0 < problem.whitener.shape[1] == min(basis.shape):  # the rank is in doubt
        return
    problem.whitener *= rng.choice([1, 0.6])  # the bound must not rest on an orthonormal basis
    theta = problem.repair(rng.normal(size=(n, n)) * rng.choice([0, 1]))
    theta += rng.choice([0, 1e-12, 1e-6]) * rng.normal(size=(n, n))
    arithmetic, block_size = only(splits, rng)
    with arithmetic, block_size:
        promised = problem.primal(theta).objective + problem.repair_cost(theta)
    basis = exact(basis if basis.shape[1] < n else np.eye(n))
    missed = basis - exact(theta).T @ basis
    change = arb_mat((basis.T @ basis).tolist()).solve(arb_mat(missed.T.tolist()))
    feasible = exact(theta) + basis @ np.array(change.tolist())
    assert not true_objective(problem, feasible) > promised


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("feature", "left", "right"),
    [(1e-170, [0.0], [0.0]), (0.0, [1e-170], [1.0]), (1.0, [1e40, 1e20, 1e40, 1], [1, 1, -1, 1])],
    ids=["tiny features", "tiny theta", "a residual that rounds to 0"],
)
def test_what_plain_arithmetic_loses_entirely_is_still_counted(loss, penalty, feature, left, right):
    problem = Evaluator(np.full((1, 1), feature), 1e-30, Formulation(loss, penalty), np.ones(1))
    left, right = np.array([left]), np.array([right], dtype=float)
    truth = true_objective(problem, exact(left) @ exact(right).T)
    with mock.patch.object(evaluate, "_ARITHMETICS", [Arithmetic()]):
        for theta in (FactoredTheta(np.arange(1), left, right), left * right)[
            : 1 + (left.size == 1)
        ]:
            assert problem.primal(theta).objective >= truth
