"""Default options for ``audit`` and ``bench``, from ``[tool.mossart]`` in pyproject.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mossart_opt.cli.console import say
from mossart_opt.problem import InputError

FILE = Path("pyproject.toml")
COMMANDS = ("audit", "bench")
#: These are asked for one run at a time. As a setting, the first would let every failure through.
_NEVER = ("accept", "replay", "list")


def defaults_of(name: str, commands: Mapping[str, Any]) -> dict[str, Any]:
    """Return a command's defaults by parameter, from the working folder's pyproject.toml.

    A key of ``[tool.mossart]`` serves each command that has that option, and one of
    ``[tool.mossart.audit]`` or ``[tool.mossart.bench]`` serves that command alone.
    """
    if name not in COMMANDS or not FILE.is_file():
        return {}
    try:
        table = dict(
            tomllib.loads(FILE.read_text(encoding="utf-8-sig")).get("tool", {}).get("mossart", {})
        )
        own = {command: dict(table.pop(command, {})) for command in COMMANDS}[name]
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{FILE} is not valid TOML with a table [tool.mossart]: {error}") from None
    options = {command: _options(commands[command]) for command in COMMANDS}
    shared, own = ({key.replace("_", "-"): value for key, value in t.items()} for t in (table, own))
    anywhere = {key for known in options.values() for key in known}
    for key in sorted((set(shared) - anywhere) | (set(own) - set(options[name]))):
        raise InputError(
            f"[tool.mossart] in {FILE} has {key!r}, which is no setting of {name}. Choose from "
            f"{', '.join(sorted(options[name]))}."
        )
    settings = {key: value for key, value in (shared | own).items() if key in options[name]}
    if settings:
        say(f"From {FILE}: {', '.join(settings)}")
    return {
        options[name][key].name: _fitted(key, value, options[name][key])
        for key, value in settings.items()
    }


def _options(command: Any) -> dict[str, Any]:
    """Return each parameter by its option's name. The one argument is called "solver"."""
    named = {
        p.opts[0].removeprefix("--") if p.opts[0][0] == "-" else "solver": p for p in command.params
    }
    return {name: parameter for name, parameter in named.items() if name not in _NEVER}


def _fitted(key: str, value: Any, parameter: Any) -> Any:
    """Return the value as it would be typed, so that it gets the same checks."""
    values = value if isinstance(value, list) else [value]
    repeatable = parameter.multiple or parameter.nargs == -1
    if any(isinstance(one, list | dict) for one in values) or (len(values) != 1 and not repeatable):
        raise InputError(
            f"{key} in {FILE} must be {'a list of values' if repeatable else 'one value'}."
        )
    return list(map(str, values)) if repeatable else str(values[0])
