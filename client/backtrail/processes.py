"""Starting other processes, which Windows does differently."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, Any, NoReturn

from backtrail.errors import BacktrailError

_SPECIAL_TO_CMD = frozenset('"%!^&|<>()\r\n')


def start_detached(
    command: Sequence[str], variables: Mapping[str, str] | None = None, stderr: IO[bytes] | None = None
) -> "subprocess.Popen[bytes]":
    """Start a process that outlives this one, its terminal and a Ctrl-C there."""
    nothing = subprocess.DEVNULL
    options: dict[str, Any] = {"stdin": nothing, "stdout": nothing, "stderr": stderr or nothing, "env": variables}
    if sys.platform == "win32":
        # A hidden console of its own. With none at all, each worker and each git would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        options["cwd"] = os.sep  # Python's launcher stays in its folder, which then could not be deleted
        try:
            return subprocess.Popen(command, creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options)
        except PermissionError:  # the caller's job lets nothing leave it
            return subprocess.Popen(command, creationflags=flags, **options)
    return subprocess.Popen(command, start_new_session=True, **options)


def hand_over(program: str, command: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Give the terminal, the signals and the exit code to a program. `command` begins with its name."""
    if sys.platform == "win32":
        # There `exec` quotes no argument, and returns to the shell while the program runs on.
        _refuse_what_cmd_would_run(program, command[1:])
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)  # the program gets them too
        sys.exit(subprocess.call([program, *command[1:]], env=variables))
    os.execve(program, list(command), variables)


def _refuse_what_cmd_would_run(program: str, arguments: Sequence[str]) -> None:
    """Windows runs a batch file through cmd.exe, from which no quoting keeps an argument safe."""
    if program.lower().endswith((".cmd", ".bat")) and not _SPECIAL_TO_CMD.isdisjoint("".join(arguments)):
        message = f"{program} is a batch file, which could take a part of its arguments for commands; start it yourself"
        raise BacktrailError(message, "FAILED_PRECONDITION")
