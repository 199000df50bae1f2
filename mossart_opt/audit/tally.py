"""Counting one check's findings into its verdict."""

from collections import Counter
from collections.abc import Sequence

from mossart_opt.audit.results import CheckResult, Verdict

#: A check passes with at most this share of its instances inconclusive.
INCONCLUSIVE_SHARE = 0.05
_WORST_FIRST = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.KNOWN, Verdict.PASS)


def tally(
    name: str, description: str, findings: Sequence[tuple[Verdict, str]], if_none: str
) -> CheckResult:
    """Return the result of a check from the verdict and message of each instance."""
    counts = Counter(verdict for verdict, _ in findings)
    if not findings:
        return CheckResult(name, description, Verdict.SKIPPED, note=if_none)
    failed, unsure, known, passed = (counts[verdict] for verdict in _WORST_FIRST)
    verdict = Verdict.KNOWN if known else Verdict.PASS
    if failed or unsure > INCONCLUSIVE_SHARE * len(findings):
        verdict = Verdict.FAIL if failed else Verdict.INCONCLUSIVE
    shown = Verdict.INCONCLUSIVE if verdict == Verdict.PASS else verdict
    note = next((message for found, message in findings if found == shown), "")
    return CheckResult(name, description, verdict, passed, failed, unsure, note, known)


def worst_of(verdicts: Sequence[Verdict]) -> Verdict:
    """Return the worst of some verdicts."""
    return next((verdict for verdict in _WORST_FIRST if verdict in verdicts), Verdict.SKIPPED)
