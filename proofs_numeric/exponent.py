"""The exponent of a power law, as evidence on a claim."""

from mossart_opt.bench.power_law import CONFIDENCE, PowerLaw
from mossart_opt.proofs_numeric.evidence import Check, Verdict

_VERDICTS = {"pass": Verdict.HOLDS, "fail": Verdict.REFUTED, "inconclusive": Verdict.INCONCLUSIVE}


class Exponent(PowerLaw):
    """The fit that ``mossart bench`` uses too."""

    def at_most(self, what: str, limit: float) -> Check:
        """Check the exponent against a limit. Noise, or an interval across it, decides nothing."""
        detail = (
            f"Exponent {self.slope:.2f}, {CONFIDENCE:.0%} interval {self.low:.2f} to "
            f"{self.high:.2f}, for n from {self.sizes[0]:,.0f} to {self.sizes[-1]:,.0f}."
        )
        if self.noisy:
            detail += f" Repeats differ {self.spread:.1f}-fold: run it on a quiet machine."
        return Check(
            f"{what} grows at most as n^{limit:g}",
            _VERDICTS[self.within(limit)],
            detail,
            "statistical",
            len(self.sizes),
            margin=float((limit - self.slope) / max(limit, self.slope)),
            false_alarm=round((1 - CONFIDENCE) / 2, 12),
        )
