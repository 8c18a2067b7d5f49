"""`backtrail scan` and `backtrail purge`, which both list sessions."""

from argparse import Namespace

from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents, local_time
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import CYAN, DIM, MAGENTA, counted, print_table, remark
from backtrail.v1.common_pb2 import Session


def scan(arguments: Namespace) -> bool:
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
        _print_sessions(sessions)
        remark(f"{counted(total.sessions, 'session')}, {counted(total.messages, 'message')}.")
    print_notes(found.coverage, arguments)
    return bool(sessions)


def purge(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        sessions = client.purge(**options(arguments, "before", "archived", "dry_run"))
    if arguments.json:
        rows = list(map(documents.session, sessions))
        documents.print_json(
            {"command": "purge", "dry_run": arguments.dry_run, "total_sessions": len(rows), "rows": rows}
        )
    else:
        _print_sessions(sessions)
        verb = "Would erase" if arguments.dry_run else "Erased"
        remark(f"{verb} {counted(len(sessions), 'session')}. Logs are not touched.")
    return bool(sessions)


def short_id(session: Session) -> str:
    """Codex's file names repeat the time before the id, and either selects the session."""
    return session.native_id if session.session.endswith(f"-{session.native_id}") else session.session


def _print_sessions(sessions: list[Session]) -> None:
    rows = []
    for session in sessions:
        marks = (session.alias, session.relation, "archived" * session.archived)
        title = " ".join([*(f"[{mark}]" for mark in marks if mark), session.title])
        day = local_time.day(session.started) if session.started else session.date
        rows.append((day, session.agent or session.source, short_id(session), f"{session.messages:,}", title))
    if rows:
        print_table(("date", "from", "session", ">messages", "title"), rows, (DIM, CYAN, MAGENTA))
