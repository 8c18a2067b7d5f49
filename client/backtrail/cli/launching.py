"""Starting an agent in a session's folder. No shell is involved, so a log's words stay single arguments."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from backtrail.cli.arguments import Parser
from backtrail.display.text import clean, short_path
from backtrail.errors import BacktrailError
from backtrail.processes import hand_over

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Session


def add_folder(parser: Parser) -> None:
    parser.add_argument("--in", dest="folder", metavar="FOLDER", help="start the agent here, not where the session ran")


def chosen_folder(given: str | None, session: Session) -> str:
    """Return the folder of `--in`, else the session's own. Empty if its log names none that can be used."""
    if given is None:
        return session.cwd if os.path.isabs(session.cwd) else ""
    if not os.path.isdir(given):
        raise BacktrailError(f"{given} is not a folder", "INVALID_ARGUMENT")
    return os.path.abspath(given)


def folder_problem(folder: str, other_folders: Sequence[str]) -> str:
    """Return why an agent cannot start in a folder, and what to do. Empty if it can."""
    if os.path.isdir(folder):
        return ""
    cause = f"the session's folder, {short_path(folder)}, is gone" if folder else "the log names no folder here"
    for other in other_folders:
        if os.path.isdir(other):
            return f"{cause}. To go on in its project's main checkout, add: --in {shlex.quote(other)}"
    return f"{cause}. Choose another with --in FOLDER, such as --in ."


def find_program(name: str) -> str:
    """Return a program's absolute path, or an empty string. Call it before leaving this folder: PATH may have `.`."""
    found = shutil.which(name)
    return os.path.abspath(found) if found else ""


def shell_line(folder: str, command: Sequence[str]) -> str:
    """Return what a POSIX shell would be told to run the command in the folder."""
    if clean(folder) != folder:
        raise BacktrailError("the folder's name has control characters; use --json, or --in FOLDER", "INVALID_ARGUMENT")
    return f"cd {shlex.quote(folder)} && {shlex.join(command)}" if folder else shlex.join(command)


def become(program: str, command: Sequence[str], folder: str) -> NoReturn:
    """Replace this process with the agent, which so gets the terminal, the signals and the exit code."""
    sys.stdout.flush()
    sys.stderr.flush()
    os.chdir(folder)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    hand_over(program, command, os.environ | {"PWD": folder})
