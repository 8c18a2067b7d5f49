"""`backtrail daemon install`. It only writes a file, and leaves the service manager to the user."""

import argparse
import os
import re
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from backtrail.cli.arguments import Parser
from backtrail.cli.daemon.arguments import add_action_json, add_manager
from backtrail.cli.daemon.managers import chosen_manager
from backtrail.cli.output.documents import print_json
from backtrail.endpoint import is_loopback
from backtrail.errors import BacktrailError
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
    command = [*_program(), "serve", "--replace", *_serve_flags(arguments)]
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
        print(f"Wrote {manager.path}\nTo start it now and at each login:\n  {manager.enable}")
    return True


def _check_writable(text: str, label: str) -> None:
    if _UNWRITABLE.search(text):
        raise _refusal(f"{label} has a control character or is not UTF-8, so a service file cannot hold it")


def _program() -> list[str]:
    """Return the words that run backtrail. Links are not followed: the one on the PATH outlives an upgrade."""
    script = os.path.abspath(sys.argv[0])
    if os.path.basename(script) == "backtrail":
        return [script]
    return [sys.executable, "-P", "-m", "backtrail.cli"]


def _serve_flags(arguments: Namespace) -> list[str]:
    """Return the flags to pass on to `serve`.

    What would keep the service from starting is refused here, where someone reads the message.
    """
    if arguments.listen and not re.fullmatch(r".+:\d+", arguments.listen):
        raise _refusal("--listen takes HOST:PORT")
    if arguments.listen and not is_loopback(arguments.listen) and not (arguments.tls_cert and arguments.tls_key):
        raise _refusal("beyond loopback, --listen needs --tls-cert and --tls-key")
    serve = argparse.ArgumentParser(add_help=False)
    add_serve_options(serve)
    flags = []
    for option in serve._actions:
        value = getattr(arguments, option.dest)
        if value == option.default or option.dest == "replace":
            continue
        flag = option.option_strings[0]
        if option.metavar == "FILE":
            value = _absolute(value)
            if not os.path.isfile(value):
                raise _refusal(f"{flag}: there is no file {value}")
        flags.append(flag)
        if option.nargs != 0:
            flags.append(str(value))
    return flags


def _variables() -> dict[str, str]:
    """Return the variables that the daemon needs. Paths become absolute, since a service has another directory."""
    variables = {}
    for name, value in sorted(os.environ.items()):
        is_needed = DISCOVERY_VARIABLE.fullmatch(name) or name == "BACKTRAIL_TRANSPORT"
        if value and name.isascii() and is_needed:
            is_path = name in _OWN_PLACES or os.path.exists(value)
            variables[name] = _absolute(value) if is_path else value
    return variables


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backtrail", delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def _refusal(message: str) -> BacktrailError:
    return BacktrailError(message, "INVALID_ARGUMENT")
