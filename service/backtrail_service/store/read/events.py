"""One page of a watch, from one snapshot."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from heapq import merge
from operator import itemgetter

from backtrail_service.matching.matchers import Pattern
from backtrail_service.matching.snippets import cut_match
from backtrail_service.records import Record
from backtrail_service.redaction.fields import masked_record
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Changes, Event
from backtrail_service.store.cursors import cursor_at, old_cursor
from backtrail_service.store.read import feed, states
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.read.reading import by_row_id
from backtrail_service.store.read.turn_ends import turn_end_at
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

PAGE_BYTES = 64 << 10
"""A stalled watcher holds one page, several times over: as objects, as messages, serialized, and in gRPC."""
_BYTES_AN_EVENT = 500
"""Besides its text."""
_PAGE_CHANGES = 512
"""All the changes of a page's span are looked up, however few of them fit."""
EVENT_CONTEXT = 80


@dataclass(frozen=True)
class EventsRequest:
    store_id: str
    selection: Selection
    span: ChangeRange
    pattern: Pattern | None
    turn_ends: bool
    states: bool
    masker: Masker


def find_events(db: Connection, request: EventsRequest) -> Changes:
    """Return the first page of the events in a range of changes."""
    after = request.span.after
    if after < feed.horizon(db, request.selection):
        raise old_cursor()
    span = ChangeRange(after, min(request.span.through, after + _PAGE_CHANGES))
    events = []
    size = 0
    for event in _events(db, request, span):
        events.append(event)
        size += size_of_event(event)
        if size >= PAGE_BYTES:
            return Changes(events, event.cursor)
    return Changes(events, cursor_at(request.store_id, span.through))


def _events(db: Connection, request: EventsRequest, span: ChangeRange) -> Iterator[Event]:
    streams = [_record_events(db, request, span)]
    if request.states:
        streams.append(states.transitions(db, request.selection, span, request.store_id, request.masker))
        streams.append(states.clashes(db, request.selection, span, request.store_id, request.masker))
    return (event for _, event in merge(*streams, key=itemgetter(0)))


def _record_events(db: Connection, request: EventsRequest, span: ChangeRange) -> Iterator[tuple[int, Event]]:
    """Yield an event for each changed record, with its change number."""
    pattern = request.pattern
    masker = request.masker
    matcher = pattern.matcher(masker) if pattern else None
    changes = feed.changes(
        db, request.selection, span, texts=not request.turn_ends, turn_ends=request.turn_ends or not pattern
    )
    for number, kind, key, stored in changes:
        match = None
        if pattern and matcher and kind != "removed":
            if not matcher.matches(stored.text):
                continue
            to_cut = stored._replace(record=copy(stored.record))
            match = cut_match(to_cut, matcher.span(stored.text), EVENT_CONTEXT, masker, pattern.as_typed)
        answer = None
        standing = None
        if stored.record.ends_turn and kind != "removed":
            end = turn_end_at(db, number)
            if end.is_repeat and (request.turn_ends or not stored.text):
                continue
            standing = states.standing_after(db, number, masker)
            if end.answer not in (0, number):
                answer = masked_record(next(by_row_id(db, request.selection, [end.answer])), masker)
        cursor = cursor_at(request.store_id, number)
        yield number, Event(cursor, kind, key, masked_record(stored, masker), match, answer, standing)


def size_of_event(event: Event) -> int:
    size = _size_of(event.record)
    if event.match:
        size += _size_of(event.match.record)
    if event.answer:
        size += _size_of(event.answer)
    return size


def _size_of(record: Record) -> int:
    return len(record.text.encode()) + _BYTES_AN_EVENT
