"""Section 5.2: the classifier can be rewritten in terms of the aligned samples.

That needs ω to lie in the span of V, which lowering the rank tends to prevent. If one
permutation P serves all samples, the Gram matrix is unchanged, and the SVM of V is Pω.
"""

import numpy as np

from mossart_opt.compressed import fit_svm, pack_left
from mossart_opt.proofs_numeric.claim import COMPRESSED_SVM, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, always, instance, negligible
from mossart_opt.proofs_numeric.permuted import Pair, alignment_premise
from mossart_opt.proofs_numeric.rationals import rational
from mossart_opt.proofs_numeric.sparse_cases import draw_cases


def check(run: Run) -> Evidence:
    """Separate ω from the span of V, and check the case of one permutation."""
    pair = Pair.of([[1, 0], [0, 1]], [[1, 1], [0, 0]])
    alphas, normal = rational(["1/2", "1/2"]), rational([0, 1])
    omega = pair.X @ alphas  # for C = 1 and labels +1, both weights are at their cap
    separated = not (normal @ pair.V).any() and normal @ omega != 0
    shared, own = [], []
    for case in draw_cases(run.rng, run.count(20)):
        order = run.rng.permutation(case.samples.shape[1])
        coef, moved, packed = (
            fit_svm(samples, case.labels).coef
            for samples in (case.samples, case.samples[:, order], pack_left(case.samples))
        )
        shared.append(np.abs(moved - coef[order]).max())
        own.append(np.abs(np.sort(packed) - np.sort(coef)).max())
    detail = "Every v_i has a second entry of 0, and ω does not."
    margins = omega @ pair.X
    return Evidence(
        premises=[
            alignment_premise(pair),
            always("ω is the SVM: every margin is below 1", [(margins < 1).all()], "exact"),
        ],
        printed=[instance("ω is in V's span", not separated, detail, X=pair.X, V=pair.V, ω=omega)],
        repairs=[negligible("Under one permutation, the SVM is ω permuted", shared, 1e-4)],
        controls=[negligible("Likewise under one permutation a sample", own, 1e-4)],
    )


CLAIM = Claim(
    id="svm-same-classifier",
    paper=COMPRESSED_SVM,
    source="Section 5.2",
    statement="The classifier ω of X can be rewritten as Σ β_i y_i v_i.",
    hypotheses="Each v_i permutes the entries of x_i, so as to lower the rank.",
    repair="Eq. 12 bounds another classifier: that of V. Under one shared permutation P, it is Pω.",
    check=check,
)
