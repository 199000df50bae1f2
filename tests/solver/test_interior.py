"""The interior-point method, which finishes what an ADMM would take thousands of steps over."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from mossart_opt import ConvergenceWarning, Formulation, solve
from mossart_opt.reference import recheck
from mossart_opt.solver.interior import cost
from mossart_opt.solver.interior.iterate import Interior
from mossart_opt.solver.interior.system import invert_lower
from tests.solver.columns import share

IRIS = load_iris().data
CASES = pytest.mark.parametrize(
    ("form", "ratio"), [(Formulation(), 0.99), (Formulation(penalty="l1inf"), 0.01)], ids=str
)


@CASES
def test_it_reaches_a_tight_gap_sooner_than_the_admm_alone(monkeypatch, form, ratio):
    lam = share(IRIS, form, ratio)
    solution = solve(IRIS, lam, form, tol=1e-8, max_iter=80)
    assert recheck(IRIS, solution, tol=1e-8).verdict == "pass"
    monkeypatch.setattr(cost, "interior_cost", lambda *_: np.inf)
    with pytest.warns(ConvergenceWarning):
        solve(IRIS, lam, form, tol=1e-8, max_iter=80)


@CASES
@pytest.mark.filterwarnings("ignore::mossart_opt.ConvergenceWarning")
def test_a_checkpoint_in_the_middle_of_it_resumes_with_the_same_bits(tmp_path, form, ratio):
    lam, saved = share(IRIS, form, ratio), {"tol": 1e-8, "checkpoint": tmp_path / "run"}
    whole = solve(IRIS, lam, form, tol=1e-8)
    solve(IRIS, lam, form, max_iter=whole.iterations - 2, **saved)
    assert Interior.saved_as.encode() in (tmp_path / "run").read_bytes()
    assert (solve(IRIS, lam, form, **saved).dual == whole.dual).all()


@CASES
def test_a_method_whose_every_step_fails_costs_only_time(monkeypatch, form, ratio):
    def singular(*_):
        failures.append(1)
        raise np.linalg.LinAlgError

    features, failures = IRIS[::5], []
    monkeypatch.setattr("mossart_opt.solver.interior.iterate.Newton", singular)
    solution = solve(features, share(features, form, ratio), form, tol=1e-6)
    assert failures and recheck(features, solution, tol=1e-6).verdict == "pass"


def test_smooth_and_nearly_collinear_features_are_finished():
    centres, widths = np.random.default_rng(7).uniform([0, 0.05], [1, 0.3], (120, 2)).T[..., None]
    features = np.exp(-(((np.linspace(0, 1, 30) - centres) / widths) ** 2) / 2)
    form = Formulation(penalty="l1inf")
    solution = solve(features, share(features, form, 0.001), form, max_iter=500)
    assert recheck(features, solution).verdict == "pass"


@pytest.mark.parametrize("size", [1, 2, 7])
def test_a_stack_of_triangles_is_inverted(size):
    triangles = np.tril(np.random.default_rng(0).uniform(1, 2, (3, size, size)))
    assert np.allclose(invert_lower(triangles.copy()) @ triangles, np.eye(size))


def test_a_point_that_has_run_away_does_not_replace_the_admms_own(monkeypatch):
    def run_away(self, problem):
        self.steps, self.gap, self.y = self.steps + 1, 1e3, 1e30 * self.y
        self.ridge = 1.0

    monkeypatch.setattr(Interior, "step", run_away)
    assert solve(IRIS, share(IRIS, Formulation(), 0.99), tol=1e-8, max_iter=500).status == "optimal"
