"""Section 5.3: a lower rank means a lower nuclear norm.

The nuclear norm is only a heuristic for the rank. What the rank does give, by Cauchy and Schwarz,
is ‖V‖_* ≤ √r′‖V‖_F, and permuting entries keeps ‖V‖_F = ‖X‖_F.
"""

import numpy as np

from mossart_opt.compressed import spectral_bound
from mossart_opt.proofs_numeric.claim import COMPRESSED_SVM, Claim, Run
from mossart_opt.proofs_numeric.evidence import Evidence, at_most
from mossart_opt.proofs_numeric.permuted import Pair, alignment_premise, draw_spectra


def check(run: Run) -> Evidence:
    """Refute the implication, and check the bound that the rank does give."""
    pair = Pair.of([[1, 0, 0], [0, 2, 3], [0, 0, 1]], [[1, 2, 0], [0, 0, 3], [0, 0, 1]])
    spectra = [*draw_spectra(run.rng, run.count(200)), spectral_bound(np.eye(2), np.eye(2))]
    sides = np.array(
        [(s.after.sum(), np.sqrt(len(s.after) * s.before @ s.before)) for s in spectra]
    )
    return Evidence(
        premises=[alignment_premise(pair)],
        printed=[pair.record("‖V‖_* ≤ ‖X‖_*", pair.lowers_nuclear_norm)],
        repairs=[at_most("‖V‖_* ≤ √r′‖X‖_F", sides)],
        controls=[at_most("‖V‖_* ≤ 0.99 √r′‖X‖_F, on I₂", sides[-1] * [1, 0.99])],
    )


CLAIM = Claim(
    id="svm-rank-nuclear",
    paper=COMPRESSED_SVM,
    source="Section 5.3",
    statement="If alignment lowers the rank, it lowers the nuclear norm.",
    hypotheses="Each column of V permutes that of X, and rank V = r′ < rank X.",
    repair="‖V‖_* ≤ √r′‖X‖_F.",
    check=check,
)
