"""Solvers that run in a process of their own, where a crash or a hang is only a finding."""

from mossart_opt.audit.external.command import CommandSolver
from mossart_opt.audit.external.isolated import IsolatedSolver
from mossart_opt.audit.external.process import DEFAULT_TIMEOUT

__all__ = ["DEFAULT_TIMEOUT", "CommandSolver", "IsolatedSolver"]
