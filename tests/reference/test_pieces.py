"""No certificate rests on a user's own piece until its maps have matched its expression."""

from dataclasses import dataclass, replace
from unittest import mock

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import xlogy

from examples.custom_pieces import PinballLoss, SparseGroupPenalty
from mossart_opt import Formulation, InputError, lambda_max, solve
from mossart_opt.audit import audit_maps
from mossart_opt.reference import (
    expressions,
    lower_bound_of,
    objective_of,
    pieces,
    recheck,
    solve_reference,
)
from mossart_opt.reference.pieces import check_pieces

FEATURES = np.random.default_rng(0).normal(size=(15, 4))
PINBALL, GROUP = PinballLoss(), SparseGroupPenalty()


def altered(piece, **maps):
    return type("Altered", (piece,), maps)()


def check(piece, features=FEATURES, lam=1.0, weights=None):
    role = "penalty" if hasattr(piece, "prox") else "loss"
    weights = np.ones(features.shape[0]) if weights is None else weights
    check_pieces(Formulation(**{role: piece}), features, lam, weights)


class Adjustable(PinballLoss):
    box = (-0.2, 0.8)

    def conjugate_prox(self, point, step):
        return point.clip(*self.box)


@pytest.fixture
def widened():
    """A right answer for the pinball loss, whose dual box has since been made too wide."""
    form = Formulation(Adjustable())
    solution = solve(FEATURES, 0.5 * lambda_max(FEATURES, form), form)
    assert recheck(FEATURES, solution).verdict == "pass"
    form.loss.box = (-0.8, 0.8)
    return solution


@pytest.mark.parametrize(
    "judge",
    [
        lambda s: recheck(FEATURES, s),
        lambda s: lower_bound_of(FEATURES, s.dual, s.lam, s.formulation),
        lambda s: objective_of(FEATURES, s.theta, s.lam, s.formulation),
        lambda s: solve_reference(FEATURES, s.lam, s.formulation),
    ],
)
def test_the_pinball_loss_with_a_wide_box_is_refused_though_it_passed_before(widened, judge):
    with pytest.raises(InputError) as refusal:
        judge(widened)
    for words in ("'pinball'", "conjugate_prox([[", "gives -0.8", "not -0.2", "audit_maps"):
        assert words in str(refusal.value)


def test_a_wrong_piece_that_slipped_through_would_fail_on_its_crossed_bounds(widened):
    dual = 0.8 * solve(FEATURES, widened.lam / 0.8).dual  # the best point in the wide box
    with mock.patch.object(pieces, "check_pieces"):
        checked = recheck(FEATURES, replace(widened, dual=dual))
    assert checked.lower_bound > checked.objective
    assert checked.verdict == "fail" and "bounds cross" in checked.reasons[0]


def test_a_second_check_solves_nothing_until_the_expression_changes():
    features = np.ones((3, 11))
    check(PinballLoss(0.7), features)
    with mock.patch.object(expressions, "approximate", wraps=expressions.approximate) as solver:
        check(PinballLoss(0.7), 1.5 * features)
        assert not solver.called
        check(PinballLoss(0.6), features)
        assert solver.called


def test_an_expression_that_changes_under_its_maps_is_caught():
    slopes = [0.8, -0.2]

    def expression(_, x):
        return cp.sum(cp.maximum(slopes[0] * x, slopes[1] * x), axis=1)

    piece = altered(PinballLoss, expression=expression)
    check(piece)
    slopes[0] = 0.9
    with pytest.raises(InputError, match="its value is off"):
        check(piece)


CAPPED = altered(PinballLoss, value=lambda _, x: PINBALL.value(x.clip(-1e5, 1e5)))
BLUNT = altered(
    PinballLoss,
    value=lambda _, x: PINBALL.value(x),
    gradient=lambda _, x: PINBALL.gradient(x) * (abs(x) > 1e-7),
)
NARROW = altered(
    PinballLoss,
    conjugate_prox=lambda _, y, step: np.where(np.arange(y.shape[1]) < 64, y.clip(-0.2, 0.8), y),
)
SHORT = altered(SparseGroupPenalty, dual_norm=lambda _, y, c: GROUP.dual_norm(y[:, :64], c[:64]))
FLOORED = altered(SparseGroupPenalty, dual_norm=lambda _, y, c: GROUP.dual_norm(y, c).round(12))
ROUNDED = altered(SparseGroupPenalty, value=lambda _, rows, c: GROUP.value(rows, c.round()))


@pytest.mark.parametrize(
    ("piece", "wrong", "problem"),
    [
        (CAPPED, "value", {"features": FEATURES + 1e6 * np.eye(15, 4)}),
        (BLUNT, "gradient", {"features": 1e-6 * FEATURES}),
        (NARROW, "conjugate_prox", {"features": csr_array(np.eye(2, 65))}),
        (SHORT, "dual_norm", {"features": np.ones((100, 1))}),
        (FLOORED, "dual_norm", {"features": FEATURES, "lam": 1e-10}),
        (ROUNDED, "value", {"features": FEATURES, "weights": np.full(15, 1.3)}),
    ],
)
def test_a_piece_that_is_wrong_only_for_these_data_is_refused_for_them(piece, wrong, problem):
    check(piece)
    with pytest.raises(InputError, match=f"its {wrong} is off"):
        check(piece, **problem)
    options = {name.replace("weights", "sample_weight"): value for name, value in problem.items()}
    (failure,) = audit_maps(piece, **options).failures
    assert failure.check.endswith(wrong) and len(failure.instance.rows) == 1


@dataclass
class ByColumn:
    """Squares with a factor for each column, which makes sense at one width only."""

    factors: np.ndarray
    name: str = "by-column"

    def expression(self, x):
        return cp.square(x) @ self.factors / 2

    def value(self, x):
        return x**2 @ self.factors / 2

    def gradient(self, x):
        return x * self.factors

    def conjugate(self, y):
        return y**2 @ (1 / self.factors) / 2

    def conjugate_prox(self, y, step):
        return y / (1 + step / self.factors)


class DeadZone:
    name = "dead-zone"

    def expression(self, x):
        return cp.sum(cp.pos(cp.abs(x) - 9), axis=1)

    def value(self, x):
        return (abs(x) - 9).clip(0).sum(axis=1)

    def gradient(self, x):
        return np.sign(x) * (abs(x) > 9)

    def conjugate(self, y):
        return 9 * abs(y).sum(axis=1)

    def conjugate_prox(self, y, step):
        return (y - y.clip(-9 * step, 9 * step)).clip(-1, 1)


class LogCosh:
    """Its expression cancels near 0, and its conjugate is NaN just outside its domain."""

    name = "log-cosh"

    def expression(self, x):
        return cp.sum(cp.logistic(2 * x) - x - np.log(2), axis=1)

    def value(self, x):
        return (np.logaddexp(x, -x) - np.log(2)).sum(axis=1)

    def gradient(self, x):
        return np.tanh(x)

    def conjugate(self, y):
        return (xlogy(1 + y, 1 + y) + xlogy(1 - y, 1 - y)).sum(axis=1) / 2

    def conjugate_prox(self, y, step):
        low, high = y.clip(-1, 0), y.clip(0, 1)
        for _ in range(60):
            middle = (low + high) / 2
            below = step * np.arctanh(middle) + middle < y
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return middle


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1e12])
@pytest.mark.parametrize(
    "loss",
    [PINBALL, ByColumn(np.array([1, 10, 0.1, 3])), DeadZone(), LogCosh()],
    ids=lambda p: p.name,
)
def test_right_losses_are_accepted_in_any_units(loss, unit):
    check(loss, unit * FEATURES)


@pytest.mark.parametrize("loss", [ByColumn(np.array([1, 10, 0.1, 3])), DeadZone()])
def test_a_right_loss_is_certified(loss):
    assert recheck(FEATURES, solve(FEATURES, 2.0, Formulation(loss))).verdict == "pass"


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        (altered(PinballLoss, expression=lambda _, x: PINBALL.expression(x) + 1), "no loss"),
        (altered(PinballLoss, expression=lambda _, x: cp.sum(x, axis=1)), "no loss"),
        (altered(SparseGroupPenalty, expression=lambda _, x, c: cp.square(x) @ c), "no norm"),
        (altered(PinballLoss, conjugate=lambda _, y: 1 / 0), "raised ZeroDivisionError"),
        (altered(PinballLoss, conjugate=lambda _, y: np.full(len(y), np.nan)), "returned nan"),
        (altered(PinballLoss, conjugate=lambda _, y: np.full(len(y), -0.01)), "conjugate is off"),
        (altered(PinballLoss, conjugate=lambda _, y: np.full(len(y), 0.01)), "conjugate is off"),
        (
            altered(SparseGroupPenalty, dual_norm=lambda _, *a: 1.001 * GROUP.dual_norm(*a)),
            "dual_norm is off",
        ),
    ],
)
def test_other_faults_are_named(piece, message):
    with pytest.raises(InputError, match=message):
        check(piece)


def test_a_piece_that_cannot_be_checked_is_not_trusted():
    with (
        mock.patch.object(expressions, "_solve", return_value=None),
        pytest.raises(InputError, match="gradient could not be checked"),
    ):
        check(PINBALL)
