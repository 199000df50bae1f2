"""Run the claims' checks, and compare their verdicts with the expected ones."""

import difflib
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from mossart_opt.problem import InputError, check_count
from mossart_opt.proofs_numeric.claim import Claim, Run
from mossart_opt.proofs_numeric.evidence import Check, Evidence, Undecided, Verdict
from mossart_opt.proofs_numeric.expected import EXPECTED, FLAWS, Flaw

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Result:
    """One claim's evidence, its verdict, and the verdict that was expected.

    Attributes
    ----------
    reasons : sequence of str
        Why the verdict is inconclusive; empty otherwise.
    """

    claim: Claim
    evidence: Evidence
    verdict: Verdict
    expected: Verdict
    reasons: Sequence[str]

    @property
    def outcome(self) -> str:
        """``"pass"`` for the expected verdict, ``"fail"`` for the opposite, or inconclusive."""
        if self.verdict is Verdict.INCONCLUSIVE:
            return "inconclusive"
        return "pass" if self.verdict is self.expected else "fail"

    @property
    def flaw(self) -> Flaw | None:
        """Whether a refuted claim is a slip of the pen or an error that matters."""
        return FLAWS[self.claim.id] if self.verdict is Verdict.REFUTED else None

    @property
    def trials(self) -> int:
        """The number of trials of the claim as printed."""
        return sum(check.trials for check in self.evidence.printed)

    @property
    def margin(self) -> float | None:
        """The worst margin of the claim as printed, if it is an inequality."""
        return min((c.margin for c in self.evidence.printed if c.margin is not None), default=None)

    @property
    def counterexample(self) -> Check | None:
        """The first check that refuted the claim."""
        return next((c for c in self.evidence.printed if c.verdict is Verdict.REFUTED), None)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON. Exact numbers are strings, such as ``"3/5"``."""
        roles = ("premises", "printed", "repairs", "controls", "remarks")
        return {
            **self.claim.to_dict(),
            "verdict": str(self.verdict),
            "expected": str(self.expected),
            "flaw": self.flaw and str(self.flaw),
            "reasons": list(self.reasons),
            "trials": self.trials,
            "worst_margin": self.margin,
            "counterexample": self.counterexample and _plain(self.counterexample),
            "checks": {role: list(map(_plain, getattr(self.evidence, role))) for role in roles},
        }


@dataclass(frozen=True)
class Proof:
    """The results of one run."""

    results: Sequence[Result]
    seed: int
    caveat: ClassVar[str] = (
        "Sampled instances are evidence, not proof: “holds” means that no trial broke the claim. "
        "One counterexample is enough to refute it."
    )

    @property
    def outcome(self) -> str:
        """``"fail"`` if any claim has the opposite verdict, else ``"inconclusive"`` if any is."""
        outcomes = {result.outcome for result in self.results}
        return next((worst for worst in ("fail", "inconclusive") if worst in outcomes), "pass")

    @property
    def flaws(self) -> dict[Flaw, int]:
        """How many of the refuted claims are of each kind."""
        return {flaw: sum(result.flaw is flaw for result in self.results) for flaw in Flaw}

    @property
    def summary(self) -> str:
        """The verdicts, counted in one line."""
        verdicts = [result.verdict for result in self.results]
        kinds = " and ".join(f"{n} {flaw.words(n)}" for flaw, n in self.flaws.items() if n)
        counts = ", ".join(
            f"{verdicts.count(v)} “{v}”" + (f" ({kinds})" if kinds and v is Verdict.REFUTED else "")
            for v in Verdict
            if v in verdicts
        )
        surprises = [result.claim.id for result in self.results if result.outcome != "pass"]
        ending = f"Not as expected: {', '.join(surprises)}." if surprises else "All as expected."
        return f"Verdicts: {counts}. {ending}"

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON."""
        claims = [result.to_dict() for result in self.results]
        return {
            "outcome": self.outcome,
            "seed": self.seed,
            "note": self.caveat,
            "flaws": {str(flaw): count for flaw, count in self.flaws.items()},
            "claims": claims,
        }


def list_claims(ids: str | Iterable[str] | None = None) -> list[Claim]:
    """Return the claims with these ids, or all of them in the papers' order."""
    names = [ids] if isinstance(ids, str) else list(ids or EXPECTED)
    wanted = dict.fromkeys(str(name).strip().lower() for name in names)
    for name in wanted:
        if name not in EXPECTED:
            near = [known for known in EXPECTED if name and name in known]
            near = near or difflib.get_close_matches(name, EXPECTED)
            hint = f"Did you mean {' or '.join(near[:5])}? " if near else ""
            raise InputError(f"Unknown claim {name!r}. {hint}`mossart prove --list` shows all.")
    package = "mossart_opt.proofs_numeric.claims"
    return [import_module(f"{package}.{name.replace('-', '_')}").CLAIM for name in wanted]


def prove(
    ids: str | Iterable[str] | None = None,
    *,
    seed: int = 0,
    trials: int | None = None,
    quick: bool = False,
    clock: bool = False,
    on_result: Callable[[Result], object] | None = None,
) -> Proof:
    """Check the papers' claims.

    Parameters
    ----------
    ids : str or iterable of str, optional
        Which claims; all by default.
    seed : int
    trials : int, optional
        Random instances a claim, at most 10,000. By default each claim has its own number.
        A statistical check never draws fewer than its control needs.
    quick : bool
        Draw a tenth of the usual instances.
    clock : bool
        Let ``runtime-scaling`` fit timings too. It needs a quiet machine.
    on_result : callable, optional
        Called with each claim's `Result` as soon as it is known.
    """
    seed = check_count("seed", seed, least=0)
    if trials is not None and check_count("trials", trials) > MAX_TRIALS:
        raise InputError(f"trials must be at most {MAX_TRIALS:,}. For more, run several seeds.")
    results = []
    claims = list_claims(ids)
    with threadpool_limits(1):  # the matrices are tiny, and threads would change the rounding
        for claim in claims:
            rng = np.random.default_rng([seed, zlib.crc32(claim.id.encode())])
            results.append(_judge(claim, Run(rng, trials, quick, clock)))
            if on_result is not None:
                on_result(results[-1])
    return Proof(results, seed)


def _judge(claim: Claim, run: Run) -> Result:
    expected = EXPECTED[claim.id]
    try:
        evidence = claim.check(run)
    except Undecided as reason:
        return Result(claim, Evidence([], []), Verdict.INCONCLUSIVE, expected, [str(reason)])
    return Result(claim, evidence, evidence.verdict, expected, evidence.doubts)


def _plain(check: Check) -> dict[str, Any]:
    arrays = {name: np.asarray(value) for name, value in check.witness.items()}
    witness = {k: (a.astype(str) if a.dtype == object else a).tolist() for k, a in arrays.items()}
    return {**asdict(check), "verdict": str(check.verdict), "witness": witness}
