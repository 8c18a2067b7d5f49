"""`backtrail tail`."""

import sys
from argparse import Namespace

from backtrail.cli.arguments import Parser
from backtrail.cli.connection import connect
from backtrail.cli.following import add_following, begin_watch, event_document, print_event
from backtrail.cli.output import documents
from backtrail.cli.output.matches import MatchPrinter
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import remark


def add_arguments(parser: Parser) -> None:
    parser.add_argument("pattern", nargs="?", default="", metavar="PATTERN", help="only records that hold this text")
    parser.flag("--states", "also tell of each change of state, and of two live sessions that edit one file")
    add_following(parser, "stop after this long")
    parser.examples("--project .", "-s 3d0250 --tree --json", "error --role tool", "--states --project .")


def run(arguments: Namespace) -> bool:
    printer = MatchPrinter()
    has_printed = False
    with connect(arguments) as client:
        events = begin_watch(client, arguments)
        print_notes(events.coverage, arguments)
        if sys.stderr.isatty():
            remark("Following the logs; Ctrl-C ends it.")
        for event in events:
            has_printed = True
            if arguments.json:
                documents.print_json(event_document(event), one_line=True)
            else:
                print_event(printer, event)
    return has_printed
