"""Serve the API reference with pdoc, or write it with ``-o FOLDER``."""

import sys
from importlib import import_module

from pdoc.__main__ import cli

PARTS = "reference audit audit.external bench features selection compressed proofs_numeric"
MODULES = ["mossart_opt", *(f"mossart_opt.{part}" for part in PARTS.split())]

for module in map(import_module, MODULES):
    for name in module.__all__:  # pdoc does not see a name that is imported on first use
        setattr(module, name, getattr(module, name))
cli(["--docformat", "numpy", *MODULES, *sys.argv[1:]])
