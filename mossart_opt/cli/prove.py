"""``mossart prove``: check the papers' claims."""

from dataclasses import replace
from typing import Annotated

import typer

from mossart_opt.cli.console import exit_with, progress, say
from mossart_opt.cli.options import Outputs, Seed, option
from mossart_opt.files import write_text
from mossart_opt.report import to_html
from mossart_opt.report.claims import list_document, proof_document

_IDS = "Which claims to check and explain. By default all are checked."
_TRIALS = "Random instances a claim. By default each claim has its own number."
_CLOCK = "Let runtime-scaling fit timings too. It needs a quiet machine, minutes and 5 GB."


def prove(
    outputs: Outputs,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help=_IDS)] = None,
    listing: Annotated[bool, option(None, "--list", "List the claims, and check none.")] = False,
    seed: Seed = 0,
    trials: Annotated[int | None, option(None, "--trials", _TRIALS, "N")] = None,
    quick: Annotated[bool, option(None, "--quick", "Draw a tenth of the instances.")] = False,
    clock: Annotated[bool, option(None, "--clock", _CLOCK)] = False,
) -> None:
    """Check the claims of both papers, with counterexamples and repairs.

    Several claims are false as printed: some by a slip of the pen, and some by an error that
    matters. The exit status is 0 if every verdict is the expected one, 1 if one is the opposite,
    and 3 if one is inconclusive.
    """
    from mossart_opt import proofs_numeric

    outputs.check()
    claims = proofs_numeric.list_claims(ids)
    if listing:
        outputs.deliver(list_document(claims), {"claims": [claim.to_dict() for claim in claims]})
        return
    with progress("Checking claims", len(claims)) as step:
        proof = proofs_numeric.prove(
            ids,
            seed=seed,
            trials=trials,
            quick=quick,
            clock=clock,
            on_result=lambda result: step.advance(result.claim.id),
        )
    # The page explains every claim; the terminal, those that were named or are not as expected.
    if outputs.report:
        write_text(outputs.report, to_html(proof_document(proof, proof.results)))
        say(f"Wrote the report to {outputs.report}")
    document = proof_document(proof, [r for r in proof.results if ids or r.outcome != "pass"])
    if not ids:
        document.note("`mossart prove ID` explains a claim, and `--report FILE` all, with plots.")
    replace(outputs, report=None).deliver(document, proof.to_dict())
    exit_with(proof.outcome)
