"""`backtrail hook`. `main` sees to it that it exits with 0 whatever happens."""

import os
from argparse import Namespace

from backtrail import daemon, home
from backtrail.cli.arguments import Parser
from backtrail.cli.hook.deadline import Deadline
from backtrail.cli.hook.events import FORMATS, read_event, reply
from backtrail.cli.hook.missed_starts import MissedStart
from backtrail.cli.start_up import import_asyncio_without_tls
from backtrail.errors import BacktrailError


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "event",
        choices=("start", "prompt"),
        help="start: pinned memories and the latest sessions. prompt: past sessions that clearly fit it",
    )
    parser.add_argument("--format", choices=FORMATS, default="nested", help="the reply's shape (default: nested)")
    parser.flag("--verbose", "say on stderr why it failed")
    parser.examples("start --format text", """prompt --format text <<< '{"prompt": "the login loop in Safari"}'""")


def run(arguments: Namespace) -> bool:
    folder = home.data_dir()
    # First of all, so that even a hook with no time left does this much.
    starting = None if os.environ.get("BACKTRAIL_ADDRESS") else daemon.start_in_background(folder)
    with Deadline() as deadline:
        event = read_event()
        is_start = arguments.event == "start"
        missed_start = MissedStart(folder, event.session)
        if is_start:
            missed_start.note()
        import_asyncio_without_tls()
        from backtrail.client import Client  # slow, so after the note and while the daemon starts

        if starting and starting.wait() != 0:
            raise BacktrailError("the daemon did not start; `backtrail daemon start` says why")
        recalled = Client(timeout=deadline.seconds_to_wait).recall(
            None if is_start else event.prompt,
            folder=event.folder,
            for_session=event.session,
            missed_start=missed_start.is_noted,
            fresh=True,
        )
        if recalled.text:
            print(reply(recalled.text, arguments.format, event, is_start), flush=True)
        if not recalled.incomplete:
            missed_start.clear()
    return True
