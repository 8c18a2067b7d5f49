"""Telling a sandbox's refusal from a daemon that is not there."""

import errno
import os
import socket

from backtrail.errors import BacktrailError

_CODEX_VARIABLES = ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID")


def is_listening(path: str) -> bool:
    """Tell whether a socket takes connections. Raises if this process may not even ask."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(path)
    except OSError as error:
        if error.errno == errno.EPERM:  # a file's mode would give EACCES
            raise refusal("may not connect to the daemon's socket") from None
        return False
    return True


def is_in_codex() -> bool:
    return any(name in os.environ for name in _CODEX_VARIABLES)


def refusal(what: str) -> BacktrailError:
    sandbox = "Codex's sandbox" if is_in_codex() else "a sandbox"
    return BacktrailError(
        f"this command runs in {sandbox}, which {what}. Use the tools of the MCP server `backtrail`, which runs"
        " outside it. If there are none, run `backtrail install` in a terminal of your own.",
        "PERMISSION_DENIED",
        "SANDBOXED",
    )
