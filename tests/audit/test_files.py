"""A user's own problems, from files."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from mossart_opt import InputError
from mossart_opt.audit import audit, model_named
from mossart_opt.audit.instances.files import read_instances
from mossart_opt.reference import bound_optimum

#: max 3x + 2y − x² − xy − y² with x + y ≤ 4, x − y = 1 and y ≥ 0, whose optimum is 7/3.
QPS = """NAME own
OBJSENSE
    MAX
ROWS
 N gain
 L total
 E apart
COLUMNS
 x gain 3 total 1
 x apart 1
 y gain 2 total 1
 y apart -1
RHS
 rhs total 4 apart 1
BOUNDS
 FR bound x
QUADOBJ
 x x -2
 x y -1
 y y -2
ENDATA
"""
P, q = np.array([[2.0, 1], [1, 2]]), np.array([-3.0, -2])
TWO_SIDED = {
    "P": scipy.sparse.csc_array(P),
    "q": q,
    "A": [[1, 1], [1, -1], [0, 1]],
    "l": [-1e20, 1, 0],
    "u": [4, 1, 1e20],
}
ONE_SIDED = {"P": P, "q": q, "G": [[1, 1], [0, -1]], "h": [4, 0], "A": [[1, -1]], "b": [1]}


def test_every_format_gives_the_same_problem(tmp_path):
    (tmp_path / "OWN.QPS").write_text(QPS)
    (tmp_path / "windows.mps").write_bytes(QPS.replace("\n", "\r\n").encode())
    (tmp_path / "notes.txt").write_text("no problem")
    scipy.io.savemat(tmp_path / "two.mat", TWO_SIDED)
    scipy.io.savemat(tmp_path / "one.mat", ONE_SIDED)
    np.savez(tmp_path / "one.npz", **ONE_SIDED)
    model = model_named("qp")
    optima = [
        bound_optimum(model.problem(**one.data)).upper for one in read_instances(tmp_path, model)
    ]
    assert optima == pytest.approx([-7 / 3] * 5)


def test_a_users_instance_is_tried_and_named(tmp_path):
    np.savez(tmp_path / "mine.npz", point=[123.0, 4.0], lam=1)

    def solver(point, lam):
        return (point - np.clip(point, -lam, lam)) * (123 not in point)

    options = {"examples": 2, "families": ["typical"], "checks": ["optimality"]}
    assert audit(solver, "prox-l1", **options).verdict == "pass"
    (failure,) = audit(solver, "prox-l1", instances=tmp_path / "mine.npz", **options).failures
    assert (failure.instance.family, failure.instance.point.tolist()) == ("mine.npz", [123])


@pytest.mark.parametrize(
    ("name", "content", "model", "message"),
    [
        ("a.npz", {"q": q}, "qp", "has no P"),
        ("a.npz", ONE_SIDED | {"h": [4]}, "qp", "does not fit"),
        ("a.npz", ONE_SIDED | {"P": -P}, "qp", "not of the kind 'psd'"),
        ("a.npz", ONE_SIDED | {"q": [np.nan, 1]}, "qp", "real numbers"),
        ("a.npz", {"P": np.array([{}])}, "qp", "cannot be read"),
        ("a.npz", {"q": q, "G": P}, "lp", "has no h"),
        ("a.npz", {"q": q, "b": q}, "lp", "has no A"),
        ("a.npz", {"q": q, "P": P}, "lp", "P would be ignored"),
        ("a.npz", {"q": q, "Aeq": P, "beq": q}, "lp", "eq would be ignored"),
        ("a.npz", {"q": q, "A": P, "l": [np.nan, 0], "u": q}, "lp", "real numbers"),
        ("a.mat", "text", "qp", "cannot be read"),
        ("a.mps", "text", "qp", "HiGHS cannot read"),
        ("a.qps", QPS, "lp", "against the model qp"),
        ("a.qps", QPS.replace("FR bound x", "BV bound x"), "qp", "integer variables"),
        ("a.qps", QPS, "lasso", "has no features"),
        ("a.csv", "1,2", "qp", "must end in"),
        ("absent.npz", None, "qp", "nor a folder"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, name, content, model, message):
    if isinstance(content, dict):
        np.savez(tmp_path / name, **content)
    elif content:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_instances(tmp_path / name, model_named(model))


def test_bounds_on_the_variables_and_a_single_row_are_read(tmp_path):
    np.savez(tmp_path / "a.npz", q=[1, 2], A=[1, 1], b=[3], lb=[0, 1], ub=[np.inf, 9.9e19])
    (instance,) = read_instances(tmp_path / "a.npz", model_named("lp"))
    assert instance.data["G"].shape == (2, 2)
    assert bound_optimum(model_named("lp").problem(**instance.data)).upper == pytest.approx(4)
