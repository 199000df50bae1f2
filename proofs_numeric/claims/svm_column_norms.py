"""Section 5.2: the sum of the columns' norms is the Frobenius norm.

They are the 1-norm and the 2-norm of the same M numbers. The first paper's notation section
defines the Frobenius norm in the same way.
"""

import numpy as np

from mossart_opt.proofs_numeric.claim import COMPRESSED_SVM, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, at_most, instance
from mossart_opt.proofs_numeric.permuted import draw_sparse
from mossart_opt.proofs_numeric.rationals import is_at_most, rational, sum_of_row_norms


def check(run: Run) -> Evidence:
    """Refute the identity on I₂, and check the inequalities that replace it."""
    X = rational([[1, 0], [0, 1]])
    total, frobenius = sum_of_row_norms(X.T), sum_of_row_norms(X.reshape(1, -1))
    matrices = [draw_sparse(run.rng) for _ in range(run.count(200))]
    matrices += [np.diag([1.0, 0.0]), np.eye(2)]
    norms = [np.linalg.norm(matrix, axis=0) for matrix in matrices]
    lower = np.array([(np.linalg.norm(each), each.sum()) for each in norms])
    upper = np.array([(each.sum(), np.sqrt(len(each) * each @ each)) for each in norms])
    detail = f"The sum is {float(total):.4g}, and the Frobenius norm is {float(frobenius):.4g}."
    equal = is_at_most(total, frobenius)
    return Evidence(
        printed=[instance("Σ‖x_i‖ = ‖X‖_F", equal, detail, "interval", X=X)],
        repairs=[at_most("‖X‖_F ≤ Σ‖x_i‖", lower), at_most("Σ‖x_i‖ ≤ √M‖X‖_F", upper)],
        controls=[
            at_most("‖X‖_F ≤ 0.99 Σ‖x_i‖", lower * [1, 0.99]),
            at_most("Σ‖x_i‖ ≤ 0.99 √M‖X‖_F", upper * [1, 0.99]),
        ],
    )


CLAIM = Claim(
    id="svm-column-norms",
    paper=COMPRESSED_SVM,
    source="Section 5.2",
    statement="The sum of the columns' norms equals the Frobenius norm.",
    hypotheses="Any matrix X of M columns.",
    repair="‖X‖_F ≤ Σ‖x_i‖ ≤ √M‖X‖_F, and both are tight.",
    check=check,
)
