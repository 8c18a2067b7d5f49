"""A search's matches, under the titles of their sessions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from backtrail.cli.output.matches import highlighted, record_line
from backtrail.cli.output.sessions import author, short_id
from backtrail.cli.output.terminal import BOLD, CYAN, DIM, MAGENTA, paint
from backtrail.display.local_time import minute
from backtrail.display.messages import speaker
from backtrail.display.text import clean, preview

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Session
    from backtrail.v1.logs_pb2 import Match

_GROUPED_AT_ONCE = 1000
"""Bounds the wait for the first line, when all matches are asked for."""
_TITLE_CHARACTERS = 70


def print_hits(matches: Iterable[Match]) -> None:
    """Print matches session by session, in the order of each session's first, with identical lines folded."""
    remaining = iter(matches)
    sessions: dict[tuple[str, str, str], Session] = {}
    gap = ""
    while some := list(islice(remaining, _GROUPED_AT_ONCE)):
        by_session = defaultdict(list)
        for match in some:
            name = (match.record.machine, match.record.path, match.record.session)
            by_session[name].append(match)
            sessions.setdefault(name, match.session)
        for name, its_matches in by_session.items():
            print(gap + _heading(sessions[name], its_matches[0]))
            _print_folded(its_matches)
            gap = "\n"


def _heading(session: Session, match: Match) -> str:
    record = match.record
    cells = (
        (minute(session.started), DIM),
        (preview(session.title, _TITLE_CHARACTERS), BOLD),
        (session.project_name, ""),
        (author(record), CYAN),
        (short_id(session) or record.session, MAGENTA),
    )
    return "  ".join(paint(clean(text), style) for text, style in cells if text)


def _print_folded(matches: list[Match]) -> None:
    identical = defaultdict(list)
    for match in matches:
        identical[speaker(match.record), match.record.text].append(match)
    for newest, *others in identical.values():
        repeats = paint(f"  ×{len(others) + 1}", BOLD) if others else ""
        print(record_line(newest.record, highlighted(newest)) + repeats)
        print(paint(f"    {clean(newest.record.pointer)}", DIM))
