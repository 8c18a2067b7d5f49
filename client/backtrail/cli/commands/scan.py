"""`backtrail scan`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.sessions import print_sessions
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted
from backtrail.shared_flags import count


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, default=0, metavar="N", help="the N newest; 0 for all")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("--limit 10", "--project . --since 3d", "--dir ~/backup/.claude --json")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.sessions(**options(arguments, "limit", "no_redact"))
        sessions = list(found)
    total = found.summary
    if arguments.json:
        totals = {"total_sessions": total.sessions, "total_messages": total.messages, "total_invalid": total.invalid}
        documents.print_json(
            {
                "rows": list(map(documents.session, sessions)),
                **totals,
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        print_sessions(sessions)
        remark(f"{counted(total.sessions, 'session')}, {counted(total.messages, 'message')}.")
    print_notes(found.coverage, arguments)
    return bool(sessions)
