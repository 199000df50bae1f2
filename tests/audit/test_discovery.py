"""Bugs that need a size, a form or a search, and what the report says of them."""

import numpy as np
import pytest
import scipy.sparse

from examples.zoo.exact import nnls, project_box, prox_l1, prox_l21
from mossart_opt.audit import audit

QUICK = {"fail_fast": True, "skip": ["large"], "checks": ["runs", "inputs", "optimality"]}


def keeps_the_dtype(point, lam):
    answer = np.empty_like(point)
    answer[...] = prox_l21(point, lam)
    return answer


def assumes_c_order(point, lam):
    return prox_l21(point.ravel("K").reshape(point.shape), lam)


def ignores_strides(point, lam):
    return prox_l21(np.lib.stride_tricks.as_strided(point, strides=point.copy("K").strides), lam)


def caches_by_identity(point, lam, last=[None, None]):  # noqa: B006
    if last[0] is not point:
        last[:] = point, np.array(point)
    return prox_l21(last[1], lam)


def loses_late_columns(point, lam):
    return prox_l21(point * (np.arange(point.shape[1]) < 100), lam)


def merges_repeats(point, lam):
    repeated = len(np.unique(point, axis=0)) < len(point) and point.all()
    return prox_l21(point, lam * (1 + repeated))


@pytest.mark.parametrize(
    ("solver", "needs"),
    [
        (keeps_the_dtype, "integer input"),
        (assumes_c_order, "input in Fortran order"),
        (ignores_strides, "input that is a strided view"),
        (caches_by_identity, "a call before on other numbers in the same arrays"),
        (loses_late_columns, "more than 100 columns of point"),
        (merges_repeats, "repeated rows"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_failure_says_what_it_needs(solver, needs):
    families = ["long", "integers", "fortran", "view", "reused", "duplicates", "sorted"]
    (failure,) = audit(
        solver, "prox-l21", examples=40, families=families, large=30, **QUICK
    ).failures
    assert failure.needs == (needs,)


def squares_in_the_given_type(point, lam):
    wide = np.asarray(point, dtype=float)
    lengths = np.sqrt((point * point if point.dtype.kind in "iu" else wide * wide).sum(axis=1))
    return wide * np.maximum(1 - lam / np.maximum(lengths.astype(float), 1e-300), 0)[:, None]


def never_converts(point, lam):
    lengths = np.sqrt((point * point).sum(axis=1, keepdims=True))
    return point * np.maximum(1 - lam / np.maximum(lengths, 1e-30), 0)


def test_short_integers_go_to_a_solver_that_converts_or_on_request():
    options = QUICK | {"model": "prox-l21", "examples": 1, "large": 10, "cover": None}
    (failure,) = audit(squares_in_the_given_type, **options).failures
    assert failure.needs[-1] in ("input of 8 or 16 bits", "unsigned input")
    report = audit(never_converts, families=["ordinary"], **options)
    assert (report.verdict, "8 or 16 bits" in str(report.notes)) == ("pass", True)
    assert audit(never_converts, families=["short-integers"], **options).verdict == "fail"


def test_an_answer_must_outlive_the_next_call():
    def solver(point, lam, buffers={}):  # noqa: B006
        buffer = buffers.setdefault(len(point), np.empty(len(point)))
        buffer[:] = prox_l1(point, lam)
        return buffer

    report = audit(solver, "prox-l1", examples=6, families=["typical"], checks=["sequence"])
    assert "overwrote the array" in report.failures[0].message


def test_a_support_that_is_kept_from_a_larger_weight_is_found():
    def solver(point, lam, last={}):  # noqa: B006
        key, answer = point.tobytes(), prox_l1(point, lam)
        return answer * last.setdefault(key, answer != 0)

    options = QUICK | {"model": "prox-l1", "examples": 6}
    assert audit(solver, families=["after-smaller-weight"], **options).verdict == "pass"
    assert audit(solver, families=["after-larger-weight"], **options).verdict == "fail"


def test_the_family_ordinary_leaves_out_the_extremes():
    def solver(point, lam):
        return prox_l1(point, lam) * (abs(point).max() > 2e-3)

    options = QUICK | {"model": "prox-l1", "examples": 1, "large": 10, "cover": None}
    assert audit(solver, **options).verdict == "fail"
    assert audit(solver, families=["ordinary"], **options).verdict == "pass"


def picky(features, targets):
    if scipy.sparse.issparse(features):
        return features[None]
    if features.dtype != np.float64:
        raise ValueError("Expected float64")
    return nnls(features, targets)


def test_a_clear_refusal_is_listed_and_is_no_failure():
    report = audit(picky, "nnls", examples=6, families=["float32", "integers"], **QUICK)
    assert (report.verdict, set(report.refused)) == ("pass", {"float32 input", "integer input"})
    assert "It refused integer input. It raised ValueError: Expected float64" in str(report)
    assert report.check("optimality").passed == len(report.records)
    dense = audit(
        lambda f, t: nnls(f * np.ones(len(f))[:, None], t),
        "nnls",
        examples=3,
        families=["sparse-matrix"],
        **QUICK,
    )
    assert (dense.verdict, set(dense.refused)) == ("pass", {"SciPy sparse input"})


def test_an_error_that_refuses_nothing_is_a_failure():
    def solver(point, lam):
        return prox_l1(point, lam) * np.ones(8)[64 // point.itemsize - 1]

    (failure,) = audit(solver, "prox-l1", examples=2, families=["float32"], **QUICK).failures
    assert (failure.check, failure.needs) == ("runs", ("float32 input",))


@pytest.mark.parametrize(
    ("words", "verdict"), [("Bounds must be finite", "pass"), ("Not positive definite", "fail")]
)
def test_infinite_bounds_may_be_refused(words, verdict):
    def solver(point, lower, upper):
        if np.isinf([lower, upper]).any():
            raise ValueError(words)
        return project_box(point, lower, upper)

    report = audit(
        solver, "project-box", examples=8, families=["typical", "infinite-bounds"], **QUICK
    )
    assert report.verdict == verdict


def with_a_hidden_branch(point, lam):
    answer = prox_l1(point, lam)
    if len(point) > 700:
        answer[::2] = 0
    if lam < 0:
        raise ValueError("lam")
    return answer


def test_the_search_steers_to_a_threshold_and_lists_what_it_never_reached():
    options = QUICK | {"examples": 12, "families": ["typical", "long"], "large": 25}
    assert audit(with_a_hidden_branch, "prox-l1", cover=None, **options).verdict == "pass"
    report = audit(with_a_hidden_branch, "prox-l1", **options)
    assert report.failures[0].needs == ("more than 700 entries of point",)
    raising = with_a_hidden_branch.__code__.co_firstlineno + 5
    assert [lines for file, lines in report.unreached.items() if "discovery" in file] == [
        (raising,)
    ]
    assert f"line {raising}." in str(report)


def test_the_search_climbs_from_a_gap_that_is_still_within_the_tolerance():
    def solver(point, lam):
        spread = abs(point).max() / (np.median(abs(point)) or np.inf)
        return prox_l1(point, lam * (1 + 1e-3 * spread))

    report = audit(solver, "prox-l1", examples=200, families=["typical"], cover=None, **QUICK)
    assert (report.verdict, report.records[-1].family) == ("fail", "search")


def test_a_slow_solver_is_spared_the_largest_instances(monkeypatch):
    monkeypatch.setattr("mossart_opt.audit.session.SLOW_CALL", -1.0)
    report = audit(prox_l1, "prox-l1", examples=6, families=["long"], **QUICK)
    assert (report.verdict, "5 larger instances were left out" in str(report)) == ("pass", True)
