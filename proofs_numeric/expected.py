"""The verdict that each claim is known to have, and how much it matters. No check reads this.

The claim with id ``a-b`` is ``CLAIM`` in ``claims/a_b.py``. Reports keep this order.
"""

from enum import StrEnum

from mossart_opt.proofs_numeric.evidence import Verdict


class Flaw(StrEnum):
    """How much it matters that a claim is false as printed. This is a judgement."""

    #: The paper or its authors' code shows what was meant, and with that no result changes.
    SLIP = "slip"
    #: A stated result, or the argument for one, does not survive its correction.
    ERROR = "error"

    def words(self, count: int = 1) -> str:
        """Return the name of one such flaw, or of several."""
        if self is Flaw.SLIP:
            return "slip of the pen" if count == 1 else "slips of the pen"
        return "error that matters" if count == 1 else "errors that matter"


#: None for a claim that holds.
FLAWS: dict[str, Flaw | None] = {
    "lemma1": None,
    "lemma2": None,
    "lemma3": None,
    "eq8": Flaw.SLIP,
    "theorem1": Flaw.ERROR,
    "theorem1-eq10": Flaw.SLIP,
    "theorem1-union-bound": Flaw.ERROR,
    "interior-points": None,
    "theorem2-l11": None,
    "corollary1-l11": None,
    "theorem2-l12": Flaw.ERROR,
    "corollary1-l12": Flaw.ERROR,
    "lambda-infinity": Flaw.SLIP,
    "avoids-identity": Flaw.ERROR,
    "inverse": Flaw.SLIP,
    "algorithm1": Flaw.SLIP,
    "algorithm1-stop": Flaw.ERROR,
    "algorithm1-support": Flaw.SLIP,
    "runtime-scaling": Flaw.ERROR,
    "svm-definition11": Flaw.SLIP,
    "svm-gaussian-rip": None,
    "svm-lemma41-unsquared": Flaw.SLIP,
    "svm-lemma41-squared": None,
    "svm-theorem42": None,
    "svm-eq9": None,
    "svm-eq10": None,
    "svm-eq11": None,
    "svm-eq12": None,
    "svm-same-classifier": Flaw.ERROR,
    "svm-column-norms": Flaw.ERROR,
    "svm-frobenius-bound": None,
    "svm-rank-nuclear": Flaw.ERROR,
    "svm-eq13-premise": Flaw.ERROR,
    "svm-eq13": Flaw.ERROR,
}
EXPECTED = {name: Verdict.REFUTED if flaw else Verdict.HOLDS for name, flaw in FLAWS.items()}
