"""`backtrail daemon install`. It only writes a file, and leaves the service manager to the user."""

import os
import re
import tempfile
from argparse import Namespace
from pathlib import Path

from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json, add_manager
from backtrail.cli.daemon.managers import chosen_manager
from backtrail.cli.daemon.serve_flags import absolute, refusal, serve_flags
from backtrail.cli.output.documents import print_json
from backtrail.program import own_program
from backtrail.requests import DISCOVERY_VARIABLE
from backtrail.shared_flags import add_serve_options

_OWN_PLACES = ("BACKTRAIL_HOME", "BACKTRAIL_CONFIG")
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)
    add_manager(parser)
    add_serve_options(parser)


def run(arguments: Namespace) -> bool:
    manager = chosen_manager(arguments)
    command = [*own_program(), *manager.action, "--replace", *serve_flags(arguments)]
    variables = _variables()
    for word in command:
        _check_writable(word, label=ascii(word))
    for name, value in variables.items():
        _check_writable(value, label=name)
    _write_private(manager.path, manager.content(command, variables))
    if arguments.json:
        facts = {"arguments": command, "variables": sorted(variables), "enable": manager.enable}
        print_json({"manager": manager.name, "path": str(manager.path), **facts})
    else:
        print(f"Wrote {manager.path}\n{manager.enable_label}:\n  {manager.enable}")
    return True


def _check_writable(text: str, label: str) -> None:
    if _UNWRITABLE.search(text):
        raise refusal(f"{label} has a control character or is not UTF-8, so a service file cannot hold it")


def _variables() -> dict[str, str]:
    """Return the variables that the daemon needs. Paths become absolute, since a service has another directory."""
    variables = {}
    for name, value in sorted(os.environ.items()):
        is_needed = DISCOVERY_VARIABLE.fullmatch(name) or name == "BACKTRAIL_TRANSPORT"
        if value and name.isascii() and is_needed:
            is_path = name in _OWN_PLACES or os.path.exists(value)
            variables[name] = absolute(value) if is_path else value
    return variables


def _write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backtrail", delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
