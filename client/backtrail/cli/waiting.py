"""`wait --turn-end --all`, and how a final answer is shown."""

from __future__ import annotations

import time
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.activity import print_heading
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.sessions import short_id
from backtrail.cli.output.states import print_detail
from backtrail.cli.output.terminal import DIM, paint, remark
from backtrail.display.text import clean
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.results import Results
    from backtrail.v1.common_pb2 import Record
    from backtrail.v1.states_pb2 import AwaitedSession, WaitSummary

_RETRY_PAUSE_S = 1
_QUICK_FAILURES = 3
_QUICK_S = 5


def wait_for_all(arguments: Namespace) -> bool:
    if arguments.pattern or not arguments.turn_ends:
        raise BacktrailError(
            "--all goes with --turn-end and no PATTERN: --turn-end --all -s A -s B", "INVALID_ARGUMENT"
        )
    sessions, call = _wait(arguments)
    summary = call.summary
    if arguments.json:
        documents.print_json(
            {
                "command": "wait",
                "found": summary.all_stopped,
                "cursor": summary.cursor,
                "sessions": [*map(_document, sessions), *map(_missing_document, summary.missing)],
                **documents.covered(call.coverage, arguments.brief),
            }
        )
    else:
        for each in sessions:
            print_heading(each.session, each.state)
            print_detail(each.state, each.state_detail, "  ")
            print_answer(each.answer, each.state_detail)
        if not summary.all_stopped:
            awaited = [f"{short_id(each.session)} ({_why_awaited(each)})" for each in sessions if not each.stopped]
            awaited += [f"{name} (no such session yet)" for name in summary.missing]
            remark(clean(f"After {arguments.timeout:g} s, still waiting for {', '.join(awaited)}."))
    print_notes(call.coverage, arguments)
    return summary.all_stopped


def print_answer(answer: Record, detail: str) -> None:
    """Print an answer whole, with its pointer, unless it only repeats the state's detail."""
    if answer.text and answer.text.split() != detail.split():
        for line in answer.text.splitlines():
            print(f"  {clean(line)}")
        print(f"  {paint(clean(answer.pointer), DIM)}")


def _wait(arguments: Namespace) -> tuple[list[AwaitedSession], Results[AwaitedSession, WaitSummary]]:
    """Return the sessions and the finished call. If the daemon goes meanwhile, call again for the time that is left."""
    began = time.monotonic()
    failures = 0
    while True:
        called = time.monotonic()
        timeout = None if arguments.timeout is None else arguments.timeout - (called - began)
        try:
            with connect(arguments) as client:
                call = client.wait(timeout=timeout, **options(arguments, "cursor", "no_redact"))
                return list(call), call
        except BacktrailError as error:
            failures = failures + 1 if time.monotonic() < called + _QUICK_S else 1
            if error.code not in ("UNAVAILABLE", "CANCELLED") or failures >= _QUICK_FAILURES:
                raise
        time.sleep(_RETRY_PAUSE_S)


def _why_awaited(awaited: AwaitedSession) -> str:
    if awaited.state == "unknown":
        return "its log does not tell"
    return "working" if awaited.state == "working" else f"{awaited.state} since before the cursor"


def _document(awaited: AwaitedSession) -> documents.Document:
    return {
        **documents.pick(awaited.session, "session native_id agent"),
        **documents.machine(awaited.session),
        **documents.pick(awaited, "state state_detail stopped"),
        "answer": awaited.answer.text,
        "answer_pointer": awaited.answer.pointer,
    }


def _missing_document(name: str) -> documents.Document:
    from backtrail.v1.common_pb2 import Session
    from backtrail.v1.states_pb2 import AwaitedSession

    return _document(AwaitedSession(session=Session(session=name), state="unknown", state_detail="no such session yet"))
