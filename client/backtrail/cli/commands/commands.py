"""`backtrail commands`."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.activity import print_heading
from backtrail.cli.output.follow_ups import follow_up
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import BOLD, DIM, GREEN, RED, paint, remark
from backtrail.display.local_time import minute
from backtrail.display.text import clean, counted, preview, short_path
from backtrail.outcomes import exit_code, mishap
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.commands_pb2 import CommandRun, FixStep

_PREVIEW_CHARACTERS = 120
_LISTED_STEPS = 4
_MARGIN = " " * 6


def add_arguments(parser: Parser) -> None:
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="only commands that hold this")
    parser.flag("--failed", "only commands that failed")
    parser.add_argument("--limit", type=count, default=50, metavar="N", help="at most N commands (50); 0 for all")
    parser.flag("--echoes", "include agents' own calls to backtrail")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("--failed --since 1d", "'docker run' --project .", "pytest --failed --json")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        chosen = options(arguments, "failed", "limit", "echoes", "no_redact")
        found = client.commands(arguments.text, grouped=not arguments.json, **chosen)
        commands = list(found)
    if arguments.json:
        documents.print_json(
            {
                "command": "commands",
                "truncated": found.summary.truncated,
                "commands": [_document(command) for command in commands],
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        _print_by_session(commands)
        remark(_summary(commands, found.summary.truncated, arguments.failed))
    print_notes(found.coverage, arguments)
    return bool(commands)


def _document(command: CommandRun) -> documents.Document:
    return {
        **documents.pick(command.session, "session agent cwd project_name"),
        **documents.machine(command.session),
        "timestamp": command.time,
        "command": command.command,
        "status": command.status or "unknown",
        "exit_code": exit_code(command),
        **documents.pick(command, "pointer runs error passed_at fix_steps"),
        "fixed_by": [
            {**documents.pick(step, "pointer command"), "files": list(step.files)} for step in command.fixed_by
        ],
    }


def _print_by_session(commands: list[CommandRun]) -> None:
    by_session = defaultdict(list)
    for command in commands:
        by_session[command.session.machine, command.session.path, command.session.session].append(command)
    for its_commands in by_session.values():
        session = its_commands[0].session
        print_heading(session, preview(session.title, 60))
        for command in its_commands:
            _print_command(command)


def _print_command(command: CommandRun) -> None:
    when = paint(clean(minute(command.time)).ljust(16), DIM)
    repeats = paint(f"×{command.runs}  ", BOLD) if command.runs > 1 else ""
    print(f"  {when}  {_verdict(command)}  {repeats}{preview(command.command, _PREVIEW_CHARACTERS)}")
    if command.status != "failed":
        return
    if command.error:
        print(_MARGIN + clean(command.error))
    print(_MARGIN + paint(clean(command.pointer), DIM))
    if not command.passed_at:
        print(_MARGIN + paint("not seen to pass later in this session", DIM))
    elif not command.fixed_by:
        print(_MARGIN + paint("passed on a retry, with nothing in between", GREEN))
    else:
        _print_fix(command)


def _verdict(command: CommandRun) -> str:
    width = len("interrupted")
    if command.status == "succeeded":
        return paint("ok".ljust(width), GREEN)
    if not command.status:
        return paint("unknown".ljust(width), DIM)
    return paint(mishap(command).ljust(width), RED)


def _print_fix(command: CommandRun) -> None:
    """Print the last steps before the success, with edits in preference to commands that may only have looked."""
    steps = list(command.fixed_by)
    most_telling = sorted(steps, key=lambda step: bool(step.files))[-_LISTED_STEPS:]
    some = f" {command.fix_steps} steps, among them" if command.fix_steps > len(most_telling) else ""
    print(_MARGIN + paint(f"passed after{some}:", GREEN))
    for step in sorted(most_telling, key=steps.index):
        print(f"{_MARGIN}  {preview(_deed(step), _PREVIEW_CHARACTERS)}  {paint(clean(step.pointer), DIM)}")


def _deed(step: FixStep) -> str:
    return f"edited {', '.join(map(short_path, step.files))}" if step.files else f"ran {step.command}"


def _summary(commands: list[CommandRun], is_truncated: bool, failed_only: bool) -> str:
    noun = "failed command" if failed_only else "command"
    if not commands:
        return f"No {noun}s."
    found = f"{counted(len(commands), noun)} in {counted(sum(command.runs for command in commands), 'run')}"
    if is_truncated:
        found += ", and there are more; --limit 0 shows all"
    if any(command.status == "failed" for command in commands):
        return f"{found}. `{follow_up('open POINTER --around 2')}` shows a failure's output."
    return f"{found}."
