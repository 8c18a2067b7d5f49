"""`backtrail daemon install`. It only writes a file, and leaves the service manager to the user."""

import argparse
import os
import re
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from backtrail.cli.arguments import (
    Parser,
)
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
    command, variables = [*_program(), "serve", "--replace", *_serve_flags(arguments)], _variables()
    for label, text in (*((ascii(word), word) for word in command), *variables.items()):
        if _UNWRITABLE.search(text):
            raise _refusal(f"{label} has a control character or is not UTF-8, so a service file cannot hold it")
    _write_private(manager.path, manager.content(command, variables))
    if arguments.json:
        facts = {"arguments": command, "variables": sorted(variables), "enable": manager.enable}
        print_json({"manager": manager.name, "path": str(manager.path), **facts})
    else:
        print(f"Wrote {manager.path}\nTo start it now and at each login:\n  {manager.enable}")
    return True


def _program() -> list[str]:
    """Links are not followed: the one on the PATH outlives an upgrade."""
    script = os.path.abspath(sys.argv[0])
    return [script] if os.path.basename(script) == "backtrail" else [sys.executable, "-P", "-m", "backtrail.cli"]


def _serve_flags(arguments: Namespace) -> list[str]:
    """What would keep the service from starting is refused here, where someone reads the message."""
    if arguments.listen and not re.fullmatch(r".+:\d+", arguments.listen):
        raise _refusal("--listen takes HOST:PORT")
    if arguments.listen and not is_loopback(arguments.listen) and not (arguments.tls_cert and arguments.tls_key):
        raise _refusal("beyond loopback, --listen needs --tls-cert and --tls-key")
    serve, flags = argparse.ArgumentParser(add_help=False), []
    add_serve_options(serve)
    for option in serve._actions:
        value = getattr(arguments, option.dest)
        if value == option.default or option.dest == "replace":
            continue
        if option.metavar == "FILE" and not os.path.isfile(value := _absolute(value)):
            raise _refusal(f"{option.option_strings[0]}: there is no file {value}")
        flags += [option.option_strings[0], *([] if option.nargs == 0 else [str(value)])]
    return flags


def _variables() -> dict[str, str]:
    """A service has neither this shell's variables nor its directory."""
    return {
        name: _absolute(value) if name in _OWN_PLACES or os.path.exists(value) else value
        for name, value in sorted(os.environ.items())
        if value and name.isascii() and (DISCOVERY_VARIABLE.fullmatch(name) or name == "BACKTRAIL_TRANSPORT")
    }


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backtrail", delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def _refusal(message: str) -> BacktrailError:
    return BacktrailError(message, "INVALID_ARGUMENT")
