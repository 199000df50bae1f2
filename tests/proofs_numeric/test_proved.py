"""Statements about every optimum, on instances whose sets of optima are known."""

from dataclasses import replace

import numpy as np
import pytest

from mossart_opt import Formulation
from mossart_opt.proofs_numeric import prove, proved
from mossart_opt.proofs_numeric.evidence import Undecided
from mossart_opt.proofs_numeric.proved import AllOptima, stay, vanish

L11, L12 = Formulation("exact", "l11"), Formulation("exact", "l12")


def third_row(size, form):
    optima = AllOptima(np.array([[1, 0], [0, 1], [size, size]]), form)
    return [(optima, optima.rows(2))]


@pytest.mark.parametrize(
    ("size", "form", "vanishes", "stays"),
    [
        (0.45, L11, "holds", "refuted"),
        (0.55, L11, "refuted", "holds"),
        (0.6, L12, "holds", "refuted"),
        (0.63, L12, "refuted", "holds"),
        # In an edge, some optima select the point and some do not. One solve would not show that.
        (0.5, L11, "inconclusive", "inconclusive"),
    ],
)
def test_a_point_is_dropped_or_selected_in_every_optimum_or_in_some(size, form, vanishes, stays):
    trials = third_row(size, form)
    assert (vanish("s", trials).verdict, stay("s", trials).verdict) == (vanishes, stays)


def test_the_bound_on_an_entry_covers_the_optimum_in_which_it_is_largest():
    ((optima, row),) = third_row(0.5, L11)  # Θ = I is one optimum
    assert 1 <= optima.largest(row) < 1.001


def test_a_row_that_no_feasible_point_does_without_is_needed():
    optima = AllOptima(np.eye(2), L12)
    assert optima.need(optima.rows(0))
    assert not optima.need(optima.beside_diagonal([0, 1]))


def test_a_bound_in_float64_decides_nothing(monkeypatch):
    bound = proved.bound_optimum
    monkeypatch.setattr(
        proved, "bound_optimum", lambda *a, **k: replace(bound(*a, **k), rigorous=False)
    )
    with pytest.raises(Undecided):
        vanish("s", third_row(0.45, L11))
    assert prove("corollary1-l11", quick=True).outcome == "inconclusive"


@pytest.mark.parametrize("name", ["theorem2-l11", "corollary1-l11", "interior-points"])
def test_theorem_2_rests_on_proved_bounds_alone(name):
    printed = prove(name, quick=True).results[0].evidence.printed
    assert {(check.method, check.verdict) for check in printed} == {("interval", "holds")}
