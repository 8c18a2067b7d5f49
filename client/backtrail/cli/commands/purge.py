"""`backtrail purge`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.sessions import print_sessions
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--before", "--older-than", metavar="TIME", help="sessions last active before a date, or an age such as 90d"
    )
    parser.flag("--archived", "sessions whose log was deleted")
    parser.flag("--dry-run", "list them, and erase nothing")
    add_sources(parser)
    parser.examples("-s 3d0250", "--archived --older-than 90d --dry-run")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        sessions = client.purge(**options(arguments, "before", "archived", "dry_run"))
    if arguments.json:
        rows = list(map(documents.session, sessions))
        documents.print_json(
            {"command": "purge", "dry_run": arguments.dry_run, "total_sessions": len(rows), "rows": rows}
        )
    else:
        print_sessions(sessions)
        verb = "Would erase" if arguments.dry_run else "Erased"
        remark(f"{verb} {counted(len(sessions), 'session')}. Logs are not touched.")
    return bool(sessions)
