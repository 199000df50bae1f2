from pathlib import Path

import numpy as np
import pytest

from mossart_opt import Formulation, InputError, solve
from mossart_opt.audit import audit, load_counterexample, replay

SAMPLE = Path(__file__).parent / "samples" / "counterexample-v1.npz"
QUICK = {"examples": 2, "families": ["typical"], "checks": ["optimality"]}


def transposed(features, lam):
    return solve(features, lam).theta.toarray().T


def test_the_committed_sample_opens_and_replays():
    case = load_counterexample(SAMPLE)
    assert (case.model, case.check, case.instance.lam) == ("l1+l12", "optimality", 1.0)
    np.testing.assert_array_equal(case.instance.features, [[0.2], [1.0]])
    assert replay(solve, SAMPLE).verdict == "pass"
    failure = replay(transposed, SAMPLE).failures[0]
    assert failure.objective == pytest.approx(1.44, rel=1e-3)
    assert failure.better_objective == pytest.approx(1.04**0.5)


def test_a_sample_of_version_2_replays_in_its_form():
    def truncating(point, lam):
        answer = np.empty_like(point)
        answer[:] = point - point.clip(-lam, lam)
        return answer

    path = SAMPLE.with_name("counterexample-v2.npz")
    assert "integers" in load_counterexample(path).instance.traits
    assert replay(truncating, path).verdict == "fail"
    assert replay(lambda point, lam: truncating(1.0 * point, lam), path).verdict == "pass"


def test_a_failure_is_saved_and_tried_first_next_time(tmp_path):
    folder = tmp_path / "new" / "cases"
    (failure,) = audit(transposed, cases=folder, **QUICK).failures
    assert list(folder.iterdir()) == [failure.path]
    seen = []

    def fixed(features, lam):
        seen.append((features, lam))
        return solve(features, lam)

    report = audit(fixed, cases=folder, seed=5, **QUICK)
    assert (report.verdict, len(report.records)) == ("pass", 1 + 3)
    np.testing.assert_equal(seen[0], (failure.instance.features, failure.instance.lam))
    assert len(audit(solve, cases=folder, weighted=True, **QUICK).records) == 3


def test_the_file_names_its_model(tmp_path):
    form = Formulation("huber", "l11", affine=True, huber_delta=0.25)
    path = (
        audit(solve, form, weighted=True, cases=tmp_path, **QUICK | {"checks": None})
        .failures[0]
        .path
    )
    report = replay(lambda **data: solve(**data, formulation=form), path)
    assert (report.model, report.verdict) == ("huber+l11+affine+delta=0.25+weighted", "pass")
    with pytest.raises(InputError, match="not of lasso"):
        replay(solve, path, "lasso")


def test_bad_files_are_refused(tmp_path):
    (tmp_path / "cut.npz").write_bytes(SAMPLE.read_bytes()[:-50])
    with pytest.raises(InputError, match="truncated"):
        replay(solve, tmp_path / "cut.npz")
    with pytest.raises(InputError, match="Cannot open"):
        replay(solve, tmp_path / "absent.npz")
    with pytest.raises(InputError, match="Cannot keep"):
        audit(solve, cases=tmp_path / "cut.npz", **QUICK)
