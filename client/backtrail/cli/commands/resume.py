"""`backtrail resume`."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli import launching
from backtrail.cli.arguments import Parser, add_sources
from backtrail.cli.connection import connect, connection_options, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.sessions import short_id
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted, short_path
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.client import Client
    from backtrail.v1.common_pb2 import Coverage
    from backtrail.v1.resume_pb2 import ResumePlan

_LOG_IS_GONE = "the session's log was deleted; add --rebuild to write it anew from the archive, without tool calls"


def add_arguments(parser: Parser) -> None:
    parser.add_argument("session", metavar="ID", nargs="?", help="an id, alias or prefix; without it, pick from a list")
    parser.flag("--print", "show the command instead of running it")
    parser.flag("--rebuild", "if Claude Code's or Codex's log was deleted, write it anew without asking")
    launching.add_folder(parser)
    add_sources(parser, sessions=False)
    parser.examples("", "--project .", "3d0250", "3d0250 --print", "3d0250 --rebuild --in ~/code/shop")


def run(arguments: Namespace) -> bool:
    if arguments.hub:
        message = "a session is resumed on its own machine; to go on with it here, use `backtrail handoff --hub`"
        raise BacktrailError(message, "INVALID_ARGUMENT")
    only_shows = arguments.print or arguments.json
    if not only_shows:
        _require_local_daemon(arguments)
    with connect(arguments) as client:
        if arguments.session is None and not _pick(client, arguments):
            return False
        found = client.plan_resume(arguments.session, **options(arguments))
        plan = found.finish()
        print_notes(found.coverage, arguments)
        if plan.foreign_log:
            remark(f"note: {plan.session.agent} finds the session only if this log lies among its own")
        if only_shows:
            _show(client, plan, found.coverage, arguments)
        else:
            _start(client, plan, arguments)
    return True


def _require_local_daemon(arguments: Namespace) -> None:
    """Another machine's daemon must not choose what runs here."""
    from backtrail.endpoint import Endpoint

    if Endpoint(connection_options(arguments)["address"], {}).is_remote:
        message = "a session is resumed only through the local daemon; over TCP, use --print or `backtrail handoff`"
        raise BacktrailError(message, "PERMISSION_DENIED")


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _pick(client: Client, arguments: Namespace) -> bool:
    """Let the user choose a session, and put it into the arguments. Returns False if none was chosen."""
    if not _has_terminal():
        message = "give a session's ID, since there is no terminal to pick one in; `backtrail scan` lists them"
        raise BacktrailError(message, "INVALID_ARGUMENT")
    from backtrail.cli.picker.choices import is_resumable
    from backtrail.cli.picker.screen import pick

    sessions = list(filter(is_resumable, client.sessions(**options(arguments))))
    if not sessions:
        remark("No session here can be resumed. `backtrail scan` lists all, and `backtrail handoff` takes any.")
        return False
    chosen = pick(sessions, connection_options(arguments), options(arguments) | {"fresh": False})
    if chosen is None:
        return False
    arguments.session = chosen.session
    arguments.sources = [chosen.source]
    return True


def _start(client: Client, plan: ResumePlan, arguments: Namespace) -> None:
    program = launching.find_program(plan.command[0])
    if not program:
        raise BacktrailError(_not_installed(plan), "NOT_FOUND")
    folder = launching.chosen_folder(arguments.folder, plan.session)
    if problem := launching.folder_problem(folder, plan.other_folders):
        raise BacktrailError(problem, "FAILED_PRECONDITION")
    if plan.needs_rebuild:
        if not arguments.rebuild and not _user_wants_rebuild():
            raise BacktrailError(_LOG_IS_GONE, "FAILED_PRECONDITION")
        _rebuild(client, arguments)
    remark(f"Running {shlex.join(plan.command)} in {short_path(folder)}")
    launching.become(program, plan.command, folder)


def _show(client: Client, plan: ResumePlan, coverage: Coverage, arguments: Namespace) -> None:
    """Print the command, and on stderr all that would keep it from working here."""
    folder = launching.chosen_folder(arguments.folder, plan.session)
    rebuilt = _rebuild(client, arguments) if plan.needs_rebuild and arguments.rebuild else None
    needs_rebuild = plan.needs_rebuild and not rebuilt
    if arguments.json:
        document = {
            "command": "resume",
            "session": documents.session(plan.session),
            "argv": list(plan.command),
            "folder": folder,
            "other_folders": list(plan.other_folders),
            "needs_rebuild": needs_rebuild,
            "rebuilt": rebuilt,
        }
        documents.print_json(document | documents.covered(coverage, arguments.brief))
    else:
        print(launching.shell_line(folder, plan.command))
    if problem := launching.folder_problem(folder, plan.other_folders):
        remark(f"note: {problem}")
    if not launching.find_program(plan.command[0]):
        remark(f"note: {_not_installed(plan)}")
    if needs_rebuild:
        remark(f"note: {_LOG_IS_GONE}")


def _not_installed(plan: ResumePlan) -> str:
    instead = f"backtrail handoff {shlex.quote(short_id(plan.session))} --to AGENT"
    return f"{plan.command[0]} is not installed, or not on PATH. To go on in another agent: {instead}"


def _user_wants_rebuild() -> bool:
    if not _has_terminal():
        return False
    question = "The session's log was deleted. Rebuild it from the archive, without tool calls? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _rebuild(client: Client, arguments: Namespace) -> documents.Document:
    log = client.rebuild_log(arguments.session, **options(arguments))
    remark(f"Rebuilt {short_path(log.path)} with {counted(log.messages, 'message')}.")
    if log.left_out:
        remark(f"note: left out {counted(log.left_out, 'earlier message')}, to fit a model's context")
    return documents.pick(log, "path messages left_out")
