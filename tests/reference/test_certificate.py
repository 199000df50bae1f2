import subprocess
import sys
import tracemalloc
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from scipy.sparse import coo_matrix, csc_array, csr_array, csr_matrix

from mossart_opt import lambda_max, solve
from mossart_opt.problem import (
    FactoredTheta,
    Formulation,
    InputError,
    Solution,
    SparseTheta,
    Status,
)
from mossart_opt.reference import (
    blocks,
    evaluate,
    lower_bound_of,
    objective_of,
    recheck,
    solve_reference,
)
from mossart_opt.reference.evaluate import Evaluator
from mossart_opt.reference.rounding import Arithmetic

FEATURES = np.random.default_rng(0).normal(size=(9, 3))
WEIGHTS = np.arange(1.0, 10)


def honest(features, theta, dual, lam, formulation, affine_dual=None, weights=None):
    """Return a solution that reports what its arrays give."""
    norms = Evaluator.checked(features, lam, formulation, weights).primal(theta).row_norms
    extras = {"affine_dual": affine_dual, "sample_weight": weights}
    objective = objective_of(features, theta, lam, formulation, sample_weight=weights)
    bound = lower_bound_of(features, dual, lam, formulation, **extras)
    support = np.flatnonzero(norms)
    return Solution(
        status=Status.OPTIMAL,
        objective=objective,
        lower_bound=bound,
        theta=theta,
        dual=dual,
        support=support,
        row_norms=norms[support],
        lam=lam,
        formulation=formulation,
        method="",
        iterations=0,
        seconds=0,
        **extras,
    )


def optimal(formulation):
    best = solve_reference(FEATURES, 4.0, formulation, sample_weight=WEIGHTS)
    theta = FactoredTheta(np.arange(9), best.theta, np.eye(9))
    return honest(FEATURES, theta, best.dual, 4.0, formulation, best.affine_dual, WEIGHTS)


def peak_bytes(features, solution):
    tracemalloc.start()
    try:
        assert recheck(features, solution).verdict == "inconclusive"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "formulation",
    [Formulation(), Formulation("huber", "l1inf", True), Formulation("exact", "l11", True)],
    ids=str,
)
def test_an_optimum_passes(formulation):
    checked = recheck(FEATURES, optimal(formulation), tol=1e-6)
    assert (checked.verdict, checked.reasons) == ("pass", ())


def _moved(solution, **changes):
    return {"theta": replace(solution.theta, **changes)}


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (lambda s: {"objective": s.objective * 0.9999}, "objective of Θ"),
        (lambda s: {"objective": np.nan}, "objective of Θ"),
        (lambda s: {"lower_bound": s.lower_bound * 1.0001}, "proves a lower bound"),
        (lambda s: {"objective": s.lower_bound * (1 - 1e-7)}, "bounds cross"),
        (lambda s: {"dual": -s.dual}, "proves a lower bound"),
        (lambda s: {"affine_dual": None}, "proves a lower bound"),
        (lambda s: {"dual": s.dual * np.nan}, "not finite"),
        (lambda s: {"dual": s.dual[1:]}, "shape of the dual point"),
        (lambda s: {"lam": 3.9}, "objective of Θ"),
        (lambda s: {"sample_weight": None}, "objective of Θ"),
        (lambda s: {"support": s.support[::-1]}, "support"),
        (lambda s: {"support": s.support + 1}, "outside 0 to 8"),
        (lambda s: _moved(s, left=s.theta.left * 0.999), "infeasible"),
        (lambda s: _moved(s, left=s.theta.left * np.inf), "not finite"),
        (lambda s: _moved(s, indices=np.zeros(9, dtype=int)), "repeats a sample"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_tampered_solution_fails_with_the_reason(tamper, reason):
    solution = optimal(Formulation(affine=True))
    checked = recheck(FEATURES, replace(solution, **tamper(solution)))
    assert checked.verdict == "fail"
    assert reason in " ".join(checked.reasons)


@pytest.mark.parametrize("features", [FEATURES[:-1], FEATURES[:, :2], FEATURES + 0.01])
def test_other_data_fail(features):
    assert recheck(features, optimal(Formulation())).verdict == "fail"


def test_an_honest_wide_gap_is_inconclusive():
    solution = honest(FEATURES, SparseTheta(csr_array((9, 9))), np.sign(FEATURES), 1, Formulation())
    checked = recheck(FEATURES, solution)
    assert (checked.verdict, checked.gap > 0.5) == ("inconclusive", True)


def test_gaining_from_a_tiny_violation_is_inconclusive():
    features, exact = np.array([[1, 0], [1, 1e-8]]), Formulation("exact")
    theta = SparseTheta(csr_array(np.full((2, 2), 0.5)))
    cheat = honest(features, theta, features * [0.5**0.5, 0], 1, exact)
    assert (cheat.objective, cheat.lower_bound) == pytest.approx((2**0.5, 2**0.5))
    checked = recheck(features, cheat)
    assert checked.verdict == "inconclusive" and "meeting them exactly" in checked.reasons[0]
    assert checked.lower_bound <= 2 <= checked.objective  # the optimum


def test_mapped_single_precision_input_is_never_copied_whole(tmp_path):
    n, r, rng = 200_000, 32, np.random.default_rng(0)
    np.save(tmp_path / "features.npy", rng.standard_normal((n, r), dtype=np.float32))
    features = np.load(tmp_path / "features.npy", mmap_mode="r")
    theta = FactoredTheta(np.arange(50), rng.normal(size=(50, r)), features)
    solution = honest(features, theta, features, 1.0, Formulation())
    assert peak_bytes(features, solution) < 0.6 * 8 * n * r


@pytest.mark.parametrize(
    "formulation",
    [Formulation(), Formulation("exact"), Formulation("squared", "l11", True)],
    ids=str,
)
@pytest.mark.parametrize(("n", "r"), [(20, 4000), (60, 7178)])
def test_wide_features_take_memory_in_proportion(n, r, formulation):
    features = np.random.default_rng(0).normal(size=(n, r))
    identity = FactoredTheta(np.arange(n), np.linalg.pinv(features).T, features)
    solution = honest(features, identity, features / r**2, 1.0, formulation)
    assert peak_bytes(features, solution) < 16 * features.nbytes < 8 * r * r / 3


def test_sparse_features_are_never_made_dense():
    n, r, rng = 20_000, 150, np.random.default_rng(0)
    features = csr_array(rng.normal(size=(n, r)) * (rng.random((n, r)) < 0.02))
    dual = np.broadcast_to(np.float32(1), (n, r))
    theta = FactoredTheta(np.arange(5), np.ones((5, 1)), np.ones((n, 1)))
    assert peak_bytes(features, honest(features, theta, dual, 1.0, Formulation())) < 4 * n * r


def test_recheck_and_the_result_types_load_neither_cvxpy_nor_the_solver():
    script = (
        "import sys; from mossart_opt.reference import recheck;"
        "from mossart_opt.audit import Report;"
        "sys.exit(bool({'cvxpy', 'mossart_opt.solver'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_gain_from_slightly_wrong_column_sums_does_not_pass():
    # This far from the origin, sums within 1e-6 of 1 rebuild every sample from the first.
    features, form = 1e7 + np.arange(6.0)[:, None], Formulation(affine=True)
    theta = FactoredTheta(np.array([0]), np.ones((1, 1)), features / 1e7)
    cheat = honest(features, theta, np.zeros((6, 1)), 1.0, form, np.full(6, 6**-0.5))
    assert cheat.gap < 1e-4
    assert solve_reference(features - 1e7, 1.0, form).lower_bound > 1.2 * cheat.objective
    assert recheck(features, cheat).verdict == "inconclusive"


def plain_float64():
    return mock.patch.object(evaluate, "_ARITHMETICS", [Arithmetic()])


@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
@pytest.mark.parametrize("sign", [1, -1])
def test_factors_that_cancel_cannot_hide_the_cost_of_the_identity(sign, penalty):
    features, form = np.repeat(10 * np.eye(3), 2, axis=0), Formulation(penalty=penalty)
    one, big = np.eye(6), np.full((6, 6), sign * 1e20)
    theta = FactoredTheta(np.arange(6), np.hstack([big, one, big]), np.hstack([one, one, -one]))
    cheat = replace(honest(features, theta, 0 * features, 4.25, form), objective=0.0)
    checked = recheck(features, cheat)
    assert checked.verdict == "fail" and checked.objective == pytest.approx(25.5, rel=1e-9)
    assert 25.5 <= objective_of(features, theta, 4.25, form) == pytest.approx(25.5, rel=1e-9)
    with plain_float64():
        assert recheck(features, cheat).verdict == "inconclusive"


def test_rounding_counts_against_an_answer_until_more_digits_clear_it():
    solution = optimal(Formulation())
    left, right, big = solution.theta.left, solution.theta.right, np.full((9, 1), 1e12)
    padded = FactoredTheta(np.arange(9), np.hstack([big, left, -big]), np.hstack([big, right, big]))
    checked = recheck(FEATURES, replace(solution, theta=padded), tol=1e-6)
    assert (checked.verdict, checked.rounding < 1e-7) == ("pass", True)
    with plain_float64():
        checked = recheck(FEATURES, replace(solution, theta=padded), tol=1e-6)
    assert checked.verdict == "inconclusive" and "own rounding" in checked.reasons[0]


def test_digits_are_added_when_the_verdict_hangs_on_them():
    features = np.eye(4)
    left = np.hstack([np.eye(4), np.full((4, 2), [1000, -1000])])
    theta = FactoredTheta(np.arange(4), left, np.hstack([np.eye(4), np.ones((4, 2))]))
    solution = honest(features, theta, features / 2, 0.5, Formulation())
    assert 1e-10 < recheck(features, solution).rounding < 1e-7
    assert recheck(features, solution, tol=1e-10).verdict == "pass"


def test_finite_arrays_that_overflow_prove_nothing():
    solution = optimal(Formulation())
    huge = FactoredTheta(np.arange(9), np.full((9, 9), 1e200), np.full((9, 9), 1e200))
    checked = recheck(FEATURES, replace(solution, theta=huge))
    assert (checked.verdict, checked.gap) == ("inconclusive", np.inf)


def test_a_proved_bound_above_the_objective_fails_whatever_is_reported():
    solution = optimal(Formulation())
    value = Evaluator.checked(FEATURES, 4.0, Formulation(), WEIGHTS).dual(solution.dual)
    too_high = replace(value, lower_bound=1.000001 * solution.objective)
    with mock.patch.object(Evaluator, "dual", return_value=too_high):
        checked = recheck(FEATURES, solution)
    assert checked.verdict == "fail" and "bounds cross" in checked.reasons[0]


@pytest.mark.parametrize("kind", [csr_matrix, coo_matrix, csc_array])
@pytest.mark.parametrize("penalty", ["l12", "l11", "l1inf"])
def test_any_sparse_type_of_theta_and_features_gives_the_same_verdict(kind, penalty):
    solution = optimal(Formulation("huber", penalty, affine=True))
    stored = replace(solution, theta=SparseTheta(kind(solution.theta.toarray())))
    checked = recheck(kind(FEATURES), stored, tol=1e-6)
    assert checked.verdict == "pass"
    assert checked.objective == pytest.approx(solution.objective, rel=1e-12)


def test_entries_of_theta_that_are_stored_twice_are_added_up():
    twice = csr_array(([0.25, 0.25], [0, 0], [0, 2]), shape=(1, 1))
    assert objective_of([[4.0]], SparseTheta(twice), 1.0) == pytest.approx(2.5)
    assert twice.nnz == 2


def test_a_row_of_theta_that_is_listed_twice_is_refused():
    theta = FactoredTheta(np.zeros(2, dtype=int), np.ones((2, 1)), np.ones((9, 1)))
    with pytest.raises(InputError, match="repeats a sample"):
        objective_of(FEATURES, theta, 1.0)


def test_a_sparse_cell_that_is_not_finite_is_named():
    with pytest.raises(InputError, match="row 1, column 2"):
        recheck(csr_array(([np.nan], ([1], [2])), shape=(9, 3)), optimal(Formulation()))


def test_a_frame_may_have_a_column_named_dtype():
    frame = pytest.importorskip("pandas").DataFrame(FEATURES, columns=["dtype", "shape", "b"])
    assert recheck(frame, optimal(Formulation())).verdict == "pass"


def test_tensors_are_read_whatever_their_type():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(FEATURES, dtype=torch.bfloat16, requires_grad=True)
    assert recheck(tensor, solve(tensor.detach().double().numpy(), 2.0)).verdict == "pass"


def rng(seed):
    return np.random.default_rng(seed)


DECADES = rng(2).normal(size=(1500, 12)) * 10 ** rng(7).uniform(-6, 6, 12)
TIMESTAMPS = np.column_stack(
    [1.7e12 + rng(0).uniform(0, 3e10, 500).round(), rng(1).normal(size=(500, 4))]
)
SQUARED, AFFINE = Formulation("squared"), Formulation("squared", affine=True)


@pytest.mark.parametrize(
    ("features", "lam", "formulation", "tol"),
    [
        (DECADES, 1.0, SQUARED, 1e-4),
        (DECADES, 1.0, AFFINE, 1e-8),
        (DECADES, 1.0, Formulation("exact"), 1e-8),
        (DECADES[:60], 1e4, Formulation(penalty="l11"), 1e-8),
        (TIMESTAMPS, 1.0, SQUARED, 1e-5),
        (TIMESTAMPS, 0.01, AFFINE, 1e-4),
        (TIMESTAMPS, 1.0, Formulation("exact"), 1e-8),
        (rng(0).normal(size=(70_000, 8)), 400.0, SQUARED, 1e-8),
        (1e-40 * FEATURES, 1e-80, SQUARED, 1e-8),
        (1e40 * FEATURES, 1e40, Formulation("l21"), 1e-8),
        (0 * FEATURES, 1.0, Formulation("l21"), 1e-8),
    ],
)
def test_honest_answers_on_hard_data_pass(features, lam, formulation, tol):
    checked = recheck(features, solve(features, lam, formulation, tol=tol), tol=tol)
    assert (checked.verdict, checked.reasons) == ("pass", ())


def test_ordinary_data_are_read_a_few_times_in_plain_float64():
    features, cells = rng(0).normal(size=(20_000, 10)).astype(np.float32), []
    solution = solve(features, 0.3 * lambda_max(features))

    def count(block):
        cells.append(block.size)
        return block

    with mock.patch.object(blocks, "as_numpy", count):
        assert recheck(features, solution).verdict == "pass"
    assert sum(cells) < 9.5 * features.size  # the features 4 times, the dual 3 and Θ's factor 2
