"""Definition 1.1: the SVM's weights and norm.

The dual of mean hinge + ‖ω‖²/(2C) gives ω = Σ α_i y_i x_i with 0 ≤ α_i ≤ C/M. A sample with
α_i > 0 has margin at most 1, so ‖ω‖² = Σ α_i y_i⟨ω, x_i⟩ ≤ Σ α_i ≤ C. The square is needed
when C < 1. The regulariser of Eq. 4 needs its square too, or ω has no such weights. The
counterexample's ω is optimal with or without it. The hinge is read as max(0, 1 − y⟨ω, x⟩).
"""

from fractions import Fraction

from mossart_opt.compressed import fit_svm
from mossart_opt.proofs_numeric.claim import COMPRESSED_SVM, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, at_most, instance, negligible
from mossart_opt.proofs_numeric.sparse_cases import draw_cases


def check(run: Run) -> Evidence:
    """Refute the unsquared bound on one sample, and check the squared one on trained SVMs."""
    x, C, omega = Fraction(2), Fraction(1, 4), Fraction(1, 2)
    alpha = omega / x
    gap = max(Fraction(0), 1 - omega * x) + omega**2 / C - alpha / C
    costs = 10 ** run.rng.uniform(-2, 2, run.count(50))
    cases = draw_cases(run.rng, len(costs))
    svms = [
        (fit_svm(case.samples, case.labels, c), c) for case, c in zip(cases, costs, strict=True)
    ]
    norms = [(svm.coef @ svm.coef, cost) for svm, cost in svms]
    tight = fit_svm([[float(x)]], [1], float(C)).coef[0] ** 2
    return Evidence(
        premises=[
            always("The counterexample's duality gap is 0", [gap == 0 and alpha <= C], "exact"),
            negligible("The trained SVMs are optimal", [svm.gap for svm, _ in svms], 1e-6),
        ],
        printed=[
            instance(
                "‖ω‖ ≤ C", omega <= C, f"‖ω‖ is {omega}, and C is {C}.", x=x, y=1, C=C, ω=omega
            )
        ],
        repairs=[at_most("‖ω‖² ≤ C", norms, tol=1e-5)],
        controls=[at_most("‖ω‖² ≤ 0.99 C, on the counterexample", (tight, 0.99 * C), tol=1e-5)],
    )


CLAIM = Claim(
    id="svm-definition11",
    paper=COMPRESSED_SVM,
    source="Definition 1.1",
    statement="The SVM is ω = Σ α_i y_i x_i with 0 ≤ α_i ≤ C/M, and ‖ω‖ ≤ C.",
    hypotheses="ω minimises the mean hinge loss plus ‖ω‖²/(2C).",
    repair="‖ω‖² ≤ C. The printed bound follows when C ≥ 1.",
    check=check,
)
