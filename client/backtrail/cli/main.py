"""Runs one command, and turns its outcome into an exit code."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

from backtrail.cli.parser import parse
from backtrail.errors import BacktrailError

FOUND = 0
NOTHING = 1
FAILED = 4


def main(argv: list[str]) -> int:
    """Run the command that `argv` names, and return its exit code."""
    if argv[:1] == ["hook"]:
        return _run_hook(argv)
    try:
        arguments = parse(argv)
        found: bool = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return FOUND
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (BacktrailError, OSError) as error:
        _complain(error)
        return FAILED
    except Exception:  # Python's own exit code would read as "nothing found"
        import traceback

        traceback.print_exc()
        return FAILED
    return FOUND if found else NOTHING


def _run_hook(argv: list[str]) -> int:
    """Run a hook, which never fails: an agent would show the error, or even block the user's prompt."""
    try:
        arguments = parse(argv)
        arguments.run(arguments)
    except (Exception, KeyboardInterrupt) as error:
        if "--verbose" in argv or os.isatty(2):
            _complain(error)
    return FOUND


def _complain(error: BaseException) -> None:
    from backtrail.cli.output.terminal import complain

    complain(f"backtrail: {error}")


def run() -> NoReturn:
    """Run this process's command line, and exit."""
    gc.disable()  # it would only slow the imports down; commands that stream turn it on again
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    code = main(sys.argv[1:])
    if sys.stderr:  # None if the caller closed it
        sys.stderr.flush()
    os._exit(code)  # tearing down grpc and the interpreter takes longer than a search
