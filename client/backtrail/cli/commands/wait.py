"""`backtrail wait`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser
from backtrail.cli.connection import connect
from backtrail.cli.following import add_following, begin_watch, end_of_turn, event_document, final_answer, print_event
from backtrail.cli.output import documents
from backtrail.cli.output.matches import MatchPrinter
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.states import print_detail
from backtrail.cli.output.terminal import remark
from backtrail.cli.waiting import print_answer, wait_for_all
from backtrail.display.text import clean
from backtrail.errors import BacktrailError


def add_arguments(parser: Parser) -> None:
    parser.add_argument("pattern", nargs="?", default="", metavar="PATTERN", help="text from an assistant or a tool")
    parser.add_argument(
        "--turn-end", dest="turn_ends", action="store_true", help="wait for an agent to finish its turn"
    )
    parser.flag("--all", "with --turn-end: until each session of -s has finished, asks, failed or was interrupted")
    add_following(parser, "give up after this long, with exit code 1")
    parser.examples(
        "'all tests pass' --timeout 600",
        '--turn-end -s 3d0250 --cursor "$cursor"',
        "--turn-end --all -s 3d0250 -s 9f41c2",
    )


def run(arguments: Namespace) -> bool:
    if arguments.all:
        return wait_for_all(arguments)
    if not arguments.pattern and not arguments.turn_ends:
        raise BacktrailError("say what to wait for: a PATTERN, or --turn-end", "INVALID_ARGUMENT")
    if arguments.pattern and not arguments.roles:
        arguments.roles = ["assistant", "tool"]  # or the prompt that asks for a word would end the wait
    with connect(arguments) as client:
        events = begin_watch(client, arguments)
        event = next((each for each in events if each.change != "removed"), None)
    if arguments.json:
        found = event_document(event) if event else {"cursor": events.cursor}
        covered = documents.covered(events.coverage, arguments.brief)
        documents.print_json({"command": "wait", "found": bool(event), **found, **covered})
    elif event and arguments.turn_ends and not arguments.pattern:
        MatchPrinter().print_line(event.record, f"[{clean(end_of_turn(event))}]")
        print_detail(event.state, event.state_detail, "  ")
        print_answer(final_answer(event), event.state_detail)
    elif event:
        print_event(MatchPrinter(), event)
    else:
        remark(f"It did not happen in {arguments.timeout:g} s.")
    print_notes(events.coverage, arguments)
    return bool(event)
