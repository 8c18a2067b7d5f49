"""One page of a watch, from one snapshot."""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from backtrail_service.errors import OutOfRangeError
from backtrail_service.matching.matchers import Pattern
from backtrail_service.matching.snippets import Match, cut_match
from backtrail_service.records import Record
from backtrail_service.redaction.fields import masked_record
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.read import feed
from backtrail_service.store.read.feed import Span
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

_PAGE_BYTES = 64 << 10
"""A stalled watcher holds one page, several times over: as objects, as messages, serialized, and in gRPC."""
_BYTES_AN_EVENT = 500
"""Besides its text."""
_PAGE_CHANGES = 512
"""All the changes of a page's span are looked up, however few of them fit."""
_CONTEXT = 80


class Event(NamedTuple):
    number: int
    kind: str
    key: str
    record: Record
    match: Match | None


@dataclass(frozen=True)
class EventsRequest:
    selection: Selection
    span: Span
    pattern: Pattern | None
    turn_ends: bool
    masker: Masker


class Events(NamedTuple):
    events: list[Event]
    through: int


def find_events(db: Connection, request: EventsRequest) -> Events:
    check_horizon(db, request.selection, request.span.after)
    pattern, masker = request.pattern, request.masker
    matcher = pattern and pattern.matcher(masker)
    events: list[Event] = []
    size = 0
    span = Span(request.span.after, min(request.span.through, request.span.after + _PAGE_CHANGES))
    for number, kind, key, stored in feed.changes(db, request.selection, span, request.turn_ends):
        match = None
        if pattern and matcher and kind != "removed":
            if not matcher.matches(stored.text):
                continue
            twin = stored._replace(record=copy(stored.record))  # whose text becomes the snippet
            match = cut_match(twin, matcher.span(stored.text), _CONTEXT, masker, pattern.as_typed)
        events.append(Event(number, kind, key, masked_record(stored, masker), match))
        size += len(stored.text) + _BYTES_AN_EVENT
        if match:
            size += len(match.record.text) + _BYTES_AN_EVENT
        if size >= _PAGE_BYTES:
            return Events(events, number)
    return Events(events, span.through)


def check_horizon(db: Connection, selection: Selection, after: int) -> None:
    if after < feed.horizon(db, selection):
        raise OutOfRangeError(
            "the cursor is too old: the store has forgotten some of what changed since; start again without it",
            "CURSOR_EXPIRED",
        )
