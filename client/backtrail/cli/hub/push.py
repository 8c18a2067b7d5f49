"""`backtrail hub push`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.connection import connect
from backtrail.cli.daemon.arguments import add_action_json
from backtrail.cli.hub.report import status_document
from backtrail.cli.output.documents import print_json
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted

if TYPE_CHECKING:
    from backtrail.v1.joining_pb2 import PushStep


def add_arguments(parser: Parser) -> None:
    add_action_json(parser)


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        pushing = client.push_to_hub()
        if sys.stderr.isatty():
            _show_progress(pushing)
        else:
            pushing.finish()
    status = pushing.summary
    if arguments.json:
        print_json(status_document("push", status))
    else:
        remark(f"{status.address} is up to date, with {counted(status.sessions, 'session')} of {status.machine}.")
    return True


def _show_progress(steps: Iterable[PushStep]) -> None:
    from rich import console, progress

    columns = ("Sending sessions", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
    task = bar.add_task("")
    try:
        for step in steps:
            bar.start()  # only now, since a bar for reading logs may have come first
            bar.update(task, completed=max(step.sessions - step.pending, 0), total=step.sessions)
    finally:
        if bar.live.is_started:
            bar.stop()
