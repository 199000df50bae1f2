"""What every solver shares. A `Method` supplies the mathematics, and `drive` does all the rest."""

from mossart_opt.core.checkpoint import Checkpoint
from mossart_opt.core.driver import Callback, Limits, drive
from mossart_opt.core.method import Method, Pair, Run, Saved, Step

__all__ = ["Callback", "Checkpoint", "Limits", "Method", "Pair", "Run", "Saved", "Step", "drive"]
