"""Lists of sessions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output.terminal import CYAN, DIM, MAGENTA, print_table
from backtrail.display import local_time

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record, Session


def short_id(session: Session) -> str:
    """Return the id to show. Codex's file names put a time before the id, and the id alone selects the session."""
    return session.native_id if session.session.endswith(f"-{session.native_id}") else session.session


def author(found: Session | Record) -> str:
    """Return the agent, or else the source, that something is from. On a hub, that is `agent@machine`."""
    return on_machine(found.agent or found.source, found.machine)


def on_machine(name: str, machine: str) -> str:
    return f"{name}@{machine}" if machine else name


def print_sessions(sessions: list[Session]) -> None:
    rows = []
    for session in sessions:
        marks = (session.alias, session.relation, "archived" if session.archived else "")
        title = "".join(f"[{mark}] " for mark in marks if mark) + session.title
        day = local_time.day(session.started) if session.started else session.date
        rows.append((day, author(session), short_id(session), f"{session.messages:,}", title))
    if rows:
        print_table(("date", "from", "session", ">messages", "title"), rows, (DIM, CYAN, MAGENTA))
