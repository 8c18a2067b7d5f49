"""Passing the options of `serve` on to a daemon that starts later, or in the background."""

import argparse
import os
import re
from argparse import Namespace

from backtrail.errors import BacktrailError
from backtrail.shared_flags import add_serve_options


def serve_flags(arguments: Namespace) -> list[str]:
    """Return the flags to pass on to `serve`, but for `--replace`.

    What would keep the service from starting is refused here, where someone reads the message.
    """
    if arguments.listen and not re.fullmatch(r".+:\d+", arguments.listen):
        raise refusal("--listen takes HOST:PORT")
    if arguments.listen and not _is_loopback(arguments.listen) and not (arguments.tls_cert and arguments.tls_key):
        raise refusal("beyond loopback, --listen needs --tls-cert and --tls-key")
    serve = argparse.ArgumentParser(add_help=False)
    add_serve_options(serve)
    flags = []
    for option in serve._actions:
        value = getattr(arguments, option.dest)
        if value == option.default or option.dest == "replace":
            continue
        flag = option.option_strings[0]
        if option.metavar == "FILE":
            value = absolute(value)
            if not os.path.isfile(value):
                raise refusal(f"{flag}: there is no file {value}")
        flags.append(flag)
        if option.nargs != 0:
            flags.append(str(value))
    return flags


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def refusal(message: str) -> BacktrailError:
    return BacktrailError(message, "INVALID_ARGUMENT")


def _is_loopback(address: str) -> bool:
    from backtrail.endpoint import is_loopback  # which loads gRPC, and a plain `daemon start` does without

    return is_loopback(address)
