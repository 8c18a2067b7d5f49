"""Matches and records, a line each."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output.sessions import author
from backtrail.cli.output.terminal import CYAN, DIM, MAGENTA, MATCH, ROLE_STYLES, paint
from backtrail.display.local_time import minute
from backtrail.display.messages import speaker
from backtrail.display.text import clean

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record
    from backtrail.v1.logs_pb2 import Match


class MatchPrinter:
    """A line for each record, under a heading whenever the session changes."""

    def __init__(self) -> None:
        self._session: tuple[str, str, str] | None = None

    def print(self, match: Match) -> None:
        self.print_line(match.record, highlighted(match))

    def print_line(self, record: Record, text: str, label: str = "") -> None:
        if self._session != (record.machine, record.source, record.session):
            gap = "\n" if self._session else ""
            print(f"{gap}{paint(clean(record.session), MAGENTA)}  {paint(clean(author(record)), CYAN)}")
            self._session = (record.machine, record.source, record.session)
        print(record_line(record, text, label))


def highlighted(match: Match) -> str:
    """Return a match's snippet, cleaned, with the occurrence in colour."""
    text = match.record.text
    before = clean(text[: match.start])
    found = clean(text[match.start : match.end])
    after = clean(text[match.end :])
    return f"{before}{paint(found, MATCH)}{after}"


def record_line(record: Record, text: str, label: str = "") -> str:
    """Return a text after the time and the speaker of its record, or a label in the speaker's place."""
    when = paint(clean(minute(record.time)).ljust(16), DIM)
    who = paint(clean(label or speaker(record)).ljust(11), ROLE_STYLES.get(record.role, ""))
    return f"  {when}  {who}  {text}"
