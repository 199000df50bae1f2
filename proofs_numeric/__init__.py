"""The claims of both papers as checks that can fail, and the same tools for your own data."""

from mossart_opt.proofs_numeric.evidence import Check, Verdict
from mossart_opt.proofs_numeric.expected import Flaw
from mossart_opt.proofs_numeric.hull import BlockForm, Hull, block_form, symmetric_hull
from mossart_opt.proofs_numeric.runner import Proof, Result, list_claims, prove

__all__ = [
    "BlockForm",
    "Check",
    "Flaw",
    "Hull",
    "Proof",
    "Result",
    "Verdict",
    "block_form",
    "list_claims",
    "prove",
    "symmetric_hull",
]
