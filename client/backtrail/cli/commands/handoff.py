"""`backtrail handoff`."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli import launching
from backtrail.cli.arguments import Parser, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import remark
from backtrail.display.text import clean, preview, short_path
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.v1.resume_pb2 import Handoff

# What comes before the first prompt of an interactive session.
_COMMANDS = {
    "claude": ("claude",),
    "codex": ("codex",),
    "gemini": ("gemini", "--prompt-interactive"),
    "opencode": ("opencode", "--prompt"),
    "cursor": ("cursor-agent",),
    "copilot": ("copilot", "--interactive"),
}
# It is the new session's title too. It must not begin with a log's words, which could be read as an option.
_OPENING = (
    "Take over “{title}”. The digest below is a record of an earlier session, and may be out of date:"
    " check the files first, then go on with what the user asked for and is still open."
)
_TITLE_CHARACTERS = 50
# In a prompt, agents take `@path` as an order to attach that file.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")


def add_arguments(parser: Parser) -> None:
    parser.add_argument("session", metavar="ID", help="an id, alias or prefix")
    parser.add_argument("--to", choices=_COMMANDS, type=str.lower, help="start this agent on the digest")
    launching.add_folder(parser)
    add_sources(parser, sessions=False)
    parser.examples("3d0250", "3d0250 --to codex", "3d0250 --to claude --in ~/code/shop")


def run(arguments: Namespace) -> bool:
    if arguments.to and arguments.json:
        raise BacktrailError("--to starts an agent, so it cannot be combined with --json", "INVALID_ARGUMENT")
    if arguments.folder is not None and not arguments.to:
        raise BacktrailError("--in needs --to AGENT", "INVALID_ARGUMENT")
    with connect(arguments) as client:
        found = client.handoff(arguments.session, **options(arguments))
        handoff = found.finish()
    text = clean(handoff.text, multiline=True)
    if arguments.json:
        document = {"command": "handoff", "session": documents.session(handoff.session), "text": text}
        documents.print_json(document | documents.covered(found.coverage, arguments.brief))
    elif not arguments.to:
        print(text, end="")
    print_notes(found.coverage, arguments)
    if arguments.to:
        _start(handoff, text, arguments)
    return True


def _start(handoff: Handoff, text: str, arguments: Namespace) -> None:
    command = _COMMANDS[arguments.to]
    program = launching.find_program(command[0])
    if not program:
        advice = "Without --to the digest is printed, to paste into any agent"
        raise BacktrailError(f"{command[0]} is not installed, or not on PATH. {advice}", "NOT_FOUND")
    folder = launching.chosen_folder(arguments.folder, handoff.session)
    if problem := launching.folder_problem(folder, handoff.other_folders):
        raise BacktrailError(problem, "FAILED_PRECONDITION")
    opening = _OPENING.format(title=preview(handoff.session.title or "this work", _TITLE_CHARACTERS))
    prompt = _MENTION.sub(r"\\@", f"{opening}\n\n{text}")
    remark(f"Starting {command[0]} on the digest in {short_path(folder)}")
    launching.become(program, [*command, prompt], folder)
