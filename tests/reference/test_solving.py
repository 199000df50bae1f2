import numpy as np
import pytest

from mossart_opt.audit import as_model, draw_instance
from mossart_opt.problem import LOSSES, PENALTIES, Formulation, InputError
from mossart_opt.reference import declare, solve_reference

FAMILIES = [name for name in as_model(Formulation()).families if name != "long"]
FEATURES = np.random.default_rng(0).normal(size=(8, 3))


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_bounds_close_on_hard_instances(loss, penalty, affine):
    formulation = Formulation(loss, penalty, affine)
    start = LOSSES.index(loss) + PENALTIES.index(penalty) + affine
    for place, family in enumerate(FAMILIES[start % 6 :: 6]):
        instance = draw_instance(family, start, formulation, weighted=place % 2 == 1)
        bounds = solve_reference(**instance.data, formulation=formulation, tol=1e-5)
        assert bounds.lower_bound <= bounds.objective * (1 + 1e-9), family
        # The audit needs a tenth of its own tolerance. Near the rank threshold it is not decided.
        assert bounds.gap <= 1e-4 or (loss, family) == ("exact", "near-duplicates"), family


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_do_not_matter(unit):
    squared = Formulation("squared")
    plain = solve_reference(FEATURES, 1.0, squared)
    scaled = solve_reference(unit * FEATURES, unit**2, squared)
    assert scaled.gap < 1e-6
    assert scaled.objective / unit**2 == pytest.approx(plain.objective, rel=1e-6)


def test_the_bounds_expose_a_false_status():
    declared = declare(1e-6 * FEATURES, 1e-12, Formulation("squared"))
    declared.problem.solve(solver="SCS")
    assert declared.problem.status == "optimal"
    assert declared.bounds().gap > 0.1


def test_a_wrong_guess_at_the_support_leaves_true_bounds():
    truth, guess = solve_reference(FEATURES, 1.0), solve_reference(FEATURES, 1.0, rows=np.arange(1))
    assert guess.lower_bound < truth.objective < guess.objective


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": [[1, 2], [3, np.nan]]}, "row 1, column 1"),
        ({"features": np.array([[1, np.inf]])}, "row 0, column 1"),
        ({"features": np.ones(3)}, "Reshape"),
        ({"lam": 0}, "above 0"),
        ({"formulation": "l1"}, "Formulation"),
        ({"sample_weight": [1]}, "one number a sample"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        solve_reference(**{"features": FEATURES, "lam": 1.0} | arguments)
