"""Testing the text of candidates. For a regex this runs in a worker, so it imports nothing of the cluster."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from backtrail_service.matching.matchers import Pattern
from backtrail_service.matching.snippets import Match, cut_match
from backtrail_service.records import StoredRecord
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import RecordId
from backtrail_service.runtime.deadlines import dying_after


class Message(NamedTuple):
    session: int
    place: int


class Batch(NamedTuple):
    records: Mapping[RecordId, StoredRecord]
    pattern: Pattern
    masker: Masker
    context: int
    shown: int | None
    """How many matches to cut out; None for all."""
    last: Message | None
    """The message that matched last. Its other pieces are passed over."""


class Found(NamedTuple):
    matches: list[Match]
    messages: list[Message]
    """Of the matches, then of the hits that were only counted."""


def find(batch: Batch) -> Found:
    """Return one match for each message, from the first of its pieces that has one."""
    matcher = batch.pattern.matcher(batch.masker)
    found = Found([], [])
    last = batch.last
    for record_id, stored in batch.records.items():
        message = Message(record_id.session, stored.record.place)
        if message == last or matcher.reach(stored.text) is None or not matcher.matches(stored.text):
            continue
        last = message
        found.messages.append(message)
        if batch.shown is None or len(found.matches) < batch.shown:
            span = matcher.span(stored.text)
            found.matches.append(cut_match(stored, span, batch.context, batch.masker, batch.pattern.as_typed))
    return found


def find_in_worker(emit: Callable[[Found], None], batch: Batch, seconds: float) -> None:
    with dying_after(seconds):
        found = find(batch)
    emit(found)
