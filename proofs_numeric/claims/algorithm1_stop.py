"""Algorithm 1: the stopping test in steps 9 to 13.

Its typos (ε_p2 is unused and has Q for B; U₁ and U₂ are swapped) matter little. Its scale does: an
iteration moves Θ by about λ/ρ, so for small λ, the regime of Theorem 2, the residuals are below
their absolute tolerance long before the optimum. A duality gap has no such scale. Take H = −ρU₂,
clip it to [−1, 1], and shrink it until each row of ΦᵀH has dual norm at most λ.
"""

from fractions import Fraction

from mossart_opt.problem import PENALTIES, Formulation
from mossart_opt.proofs_numeric.algorithm import Algorithm
from mossart_opt.proofs_numeric.claim import MOSSART, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, at_most, instance, negligible
from mossart_opt.proofs_numeric.optima import l11_objective
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.reference import solve_reference
from mossart_opt.solver import solve


def check(run: Run) -> Evidence:
    """Run the printed test in exact arithmetic, and compare the duality gap with the true one."""
    phi, lam = rational([[2, 1]]), Fraction(1, 100_000)
    admm = Algorithm(phi, lam)
    count, end = admm.until_printed_stop()
    value = min(l11_objective(phi, theta, lam) for theta in (end.theta, end.B))
    better = rational([[1, "1/2"], [0, 0]])
    best = l11_objective(phi, better, lam)
    bounded, ends = [], []
    for trial in range(run.count(10, least=2)):
        features, penalty = run.rng.normal(size=(8, 3)), PENALTIES[trial % 2]
        form, early = Formulation("l1", penalty), Algorithm(features.T, float(lam), penalty)
        reference = solve_reference(features, early.lam, form).objective
        stop = early.until_printed_stop()[1]
        bounded.append((1 - reference / early.objective(stop.B), early.gap(stop)))
        solution = solve(features, early.lam, form, method="dense", tol=1e-4)
        ends.append(early.objective(solution.theta.toarray()) / reference - 1)
    detail = (
        f"It stops after {count} iterations, at {float(value / best):.3g} times the cost of this Θ."
    )
    statement = "The test stops within 1% of the optimum"
    return Evidence(
        printed=[
            instance(statement, 100 * value <= 101 * best, detail, Φ=phi, λ=lam, ρ=1, Θ=better)
        ],
        repairs=[
            at_most("At the printed stop, the duality gap covers the true one", bounded),
            negligible("The dense method, which stops on that gap, reaches 10⁻⁴", ends, 1.01e-4),
        ],
        controls=[negligible("The gap at the printed stop is below 1%", admm.gap(end), 0.01)],
    )


CLAIM = Claim(
    id="algorithm1-stop",
    paper=MOSSART,
    source="Algorithm 1",
    statement="When the test of step 13 passes, Θ is near the optimum.",
    hypotheses="Step 6 and the inverse repaired; the paper's tolerances of 10⁻⁵.",
    repair="Stop on the duality gap, with −ρU₂ as the dual point.",
    check=check,
    released_code="It has none of the typos, but it too stops on residuals.",
)
