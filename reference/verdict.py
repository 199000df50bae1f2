"""What the judge can say."""

from enum import StrEnum


class Verdict(StrEnum):
    """A failure rests on a witness and a pass on a bound. Anything else is inconclusive."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    #: For one check of an audit only, and always with a reason.
    SKIPPED = "skipped"
    #: For one check or instance of an audit, whose failures the user has accepted.
    KNOWN = "known"
