"""The right solvers pass a short audit. `benchmarks/audit_false_alarms.py` runs the whole one."""

import pytest

from examples.zoo import active_set, conic, own_models, shortest_paths, taut_string
from mossart_opt.audit import audit

OUTCOMES = ["typical", "degenerate", "infeasible", "unbounded"]
PLAIN = ["typical", "ties", "integers", "other-scale"]
RIGHT = {
    "total-variation": (taut_string.solve, "total-variation", PLAIN),
    "nnls": (active_set.solve, "nnls", PLAIN),
    "transport": (shortest_paths.solve, "transport", PLAIN),
    **{name: (getattr(conic, name), name, OUTCOMES) for name in ("lp", "qp", "socp", "sdp")},
    **{name: (*pair, PLAIN) for name, pair in own_models.PAIRS.items()},
}


def short_audit(solver, model, families):
    return audit(solver, model, examples=8, families=families, skip=["large"], cover=None)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_solver_passes(name):
    assert short_audit(*RIGHT[name]).verdict == "pass"


def test_so_short_an_audit_can_fail():
    def doubled(point, lam):
        return taut_string.solve(point, 2 * lam)

    assert short_audit(doubled, "total-variation", PLAIN).verdict == "fail"
