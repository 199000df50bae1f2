"""The name under which `algorithm` imports the exact inverse."""

from mossart_opt.proofs_numeric.rationals import inverse as inverse
