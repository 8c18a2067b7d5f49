"""`backtrail backup`."""

import shlex
from argparse import Namespace

from backtrail.cli.arguments import Parser, add_connection, add_json
from backtrail.cli.connection import connect
from backtrail.cli.output import documents
from backtrail.cli.output.notes import report_gaps
from backtrail.cli.output.terminal import remark
from backtrail.display.text import clean, counted, short_path


def add_arguments(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="where to write; an earlier backup there is replaced")
    parser.flag("--overwrite", "also replace a file that is not a backup")
    add_json(parser)
    add_connection(parser)
    parser.examples("~/history.backup")


def run(arguments: Namespace) -> bool:
    with connect(arguments, activity="Backing up") as client:
        call = client.backup(arguments.file, overwrite=arguments.overwrite)
        backup = call.finish()
    if arguments.json:
        facts = documents.pick(backup, "path size_bytes sessions archived messages memories")
        documents.print_json(
            {"command": "backup", **facts, "masked": False, **documents.covered(call.coverage, brief=True)}
        )
        return True
    sessions = f"{counted(backup.sessions, 'session')} ({backup.archived:,} archived)"
    held = f"{sessions}, {counted(backup.messages, 'message')} and {counted(backup.memories, 'memory', 'memories')}"
    size = f"{backup.size_bytes / 1e6:,.1f} MB" if backup.size_bytes >= 1e6 else f"{backup.size_bytes / 1e3:.0f} kB"
    print(f"Wrote {clean(short_path(backup.path))} ({size}): {held}.")
    remark("It is neither masked nor encrypted: it has every secret that the logs had.")
    remark(f"To merge it into any store: backtrail restore {shlex.quote(arguments.file)}")
    report_gaps(call.coverage)
    return True
