from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import binom

from mossart_opt.proofs_numeric.algorithm import Algorithm
from mossart_opt.proofs_numeric.evidence import (
    FALSE_ALARM,
    Check,
    Evidence,
    Undecided,
    Verdict,
    always,
    at_most,
    negligible,
    rare,
)
from mossart_opt.proofs_numeric.rationals import (
    inverse,
    is_at_most,
    rational,
    singular_values,
    sum_of_row_norms,
)

YES, NO, UNSURE = (Check("s", verdict, "d", "exact") for verdict in Verdict)


@pytest.mark.parametrize(
    ("evidence", "verdict"),
    [
        (Evidence([YES, YES], [NO]), "holds"),
        (Evidence([YES, NO], [NO], [YES], [YES]), "refuted"),
        (Evidence([UNSURE, NO], [NO]), "refuted"),
        (Evidence([YES], [NO], remarks=[NO, UNSURE]), "holds"),
        (Evidence([YES, UNSURE], [NO]), "inconclusive"),
        (Evidence([YES], [NO, YES]), "inconclusive"),
        (Evidence([YES], []), "inconclusive"),
        (Evidence([], [NO]), "inconclusive"),
        (Evidence([NO], [NO], repairs=[NO]), "inconclusive"),
        (Evidence([NO], [NO], premises=[NO]), "inconclusive"),
    ],
)
def test_how_checks_add_up(evidence, verdict):
    assert evidence.verdict == verdict
    assert bool(evidence.doubts) == (verdict == "inconclusive")


def test_an_inequality_reports_its_worst_margin():
    check = at_most("s", [(1, 4), (3, 4), (0, 4)])
    assert (check.verdict, check.trials, check.margin, check.median_margin) == (
        "holds",
        3,
        0.25,
        0.75,
    )
    assert at_most("s", (1 + 1e-12, 1)).verdict == "holds"
    assert at_most("s", (1e-20 + 1e-26, 1e-20)).verdict == "refuted"
    assert negligible("s", [0, -2], 1).verdict == "refuted"


def test_nothing_holds_on_no_trials_or_on_nan():
    checks = [at_most("s", []), at_most("s", (np.nan, 1)), negligible("s", [], 1), always("s", [])]
    assert {check.verdict for check in checks} == {"inconclusive"}


@pytest.mark.parametrize(("draws", "bound", "events"), [(100, 0.3, 1), (1000, 0.001, 5)])
def test_the_false_alarm_rate_is_the_stated_one(draws, bound, events):
    verdicts = (rare("s", [k] + [0] * (events - 1), draws, bound).verdict for k in range(draws))
    first = next(k for k, verdict in enumerate(verdicts) if verdict == "refuted")
    chances = events * binom.sf([first - 1, first - 2], draws, bound)
    assert chances[0] <= FALSE_ALARM < chances[1]


def test_balls_refuse_a_comparison_that_they_cannot_settle():
    two_roots, one_root = (sum_of_row_norms(rational(m)) for m in ([[1, 1], [1, 1]], [[2, 2]]))
    assert is_at_most(two_roots, 3) and not is_at_most(two_roots, 2)
    assert is_at_most(sum_of_row_norms(rational([[3, 4]])), 5)
    with pytest.raises(Undecided):
        is_at_most(two_roots, one_root)


@given(st.lists(st.integers(-2, 2), min_size=12, max_size=12))
@example([2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0])
def test_singular_values_and_inverses_agree_with_floating_point(entries):
    matrix = np.reshape(entries, (3, 4))
    exact, rank = rational(matrix) / 3, np.linalg.matrix_rank(matrix)
    values = [float(value) for value in singular_values(exact)]
    assert values == pytest.approx(np.linalg.svd(matrix / 3, compute_uv=False)[:rank].tolist())
    system = exact.T @ exact + np.eye(4, dtype=int)
    assert (inverse(system) @ system == np.eye(4)).all()


def test_algorithm_1_stays_exact_and_agrees_with_its_run_in_floats():
    count, exact = Algorithm(rational([[2, 1]]), Fraction(1)).until_printed_stop()
    assert all(isinstance(x, Fraction | int) for part in vars(exact).values() for x in part.flat)
    same_count, rounded = Algorithm(np.array([[2.0, 1.0]]), 1.0).until_printed_stop()
    assert count == same_count
    assert np.allclose(exact.theta.astype(float), rounded.theta, rtol=0, atol=1e-12)
