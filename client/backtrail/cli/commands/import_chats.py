"""`backtrail import`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_connection, add_json
from backtrail.cli.connection import connect
from backtrail.cli.output import documents
from backtrail.cli.output.terminal import remark
from backtrail.display.text import clean, counted, short_path

if TYPE_CHECKING:
    from backtrail.v1.imports_pb2 import ChatImport


def add_arguments(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="the ZIP as it was downloaded, or the folder that it unpacks to")
    add_json(parser)
    add_connection(parser)
    parser.examples("~/Downloads/chatgpt-export.zip")


def run(arguments: Namespace) -> bool:
    with connect(arguments, activity="Importing") as client:
        done = client.import_chats(arguments.file).finish()
    if arguments.json:
        sessions = documents.pick(done.sessions, "added extended present purged empty")
        facts = documents.pick(done, "path agent messages unreadable")
        documents.print_json({"command": "import", **facts, "sessions": sessions})
    elif done.agent:
        _print(done)
    else:
        print(clean(f"{short_path(done.path)} holds no conversations."))
    return bool(done.agent)


def _print(done: ChatImport) -> None:
    sessions = done.sessions
    others = {
        "extended": sessions.extended,
        "already here": sessions.present,
        "left out (purged here)": sessions.purged,
        "empty": sessions.empty,
    }
    counts = [f"{sessions.added:,} added", *(f"{count:,} {outcome}" for outcome, count in others.items() if count)]
    print(clean(f"Imported {counted(done.messages, 'new message')} from {short_path(done.path)}."))
    print(f"Conversations: {', '.join(counts)}.")
    if done.unreadable:
        remark(f"Left out, for a shape that is not known: {counted(done.unreadable, 'entry', 'entries')}.")
    remark(f"Searches need the file no more. To list them: backtrail scan --agent {done.agent}")
