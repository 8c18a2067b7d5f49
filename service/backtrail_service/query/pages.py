"""One page of a session, as a person reads it: with commands, edits and the cost of each turn."""

import asyncio
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.facts import Edit
from backtrail_service.index import CallQuery, Filter
from backtrail_service.query.pointers import Status, locate
from backtrail_service.query.sums import Totals
from backtrail_service.query.transcripts import one_session, sessions_by_id
from backtrail_service.query.turn_costs import turn_costs
from backtrail_service.records import Part, Pointer, Record, Session, short_digest
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Call, Citable, RecordId
from backtrail_service.views import View

_USUAL_PAGE = 50
_LARGEST_PAGE = 1000
_LONGEST_TEXT = 20_000
_LONGEST_CITED = 200_000
"""With its command and its edits, an entry must fit in one response."""

_Message = list[Citable]


@dataclass
class Entry:
    """A record as it may leave the daemon: masked, and then cut."""

    record: Record
    number: int
    left_out: int
    is_cited: bool
    turn_cost: Totals | None
    command: str = ""
    edits: list[Edit] = field(default_factory=list)


class Page(NamedTuple):
    session: Session | None
    entries: list[Entry]
    first: int = 0
    total: int = 0
    status: Status | None = None
    pointed_at: int = 0


async def page_at(view: View, name: str, number: int, size: int) -> Page:
    """Return the page of a session that holds the message of this number."""
    session = await one_session(view, name)
    parts = await view.index.with_remnants(session.id)
    messages = _by_message(await view.index.citable(parts), parts)
    return await _page(view, session, messages, number, size, cited=set())


async def page_of_pointer(view: View, pointer: Pointer, size: int) -> Page:
    """Return the page that holds a cited record, or else what stands at its place now."""
    located = await locate(view, pointer)
    if not located.outline:
        return Page(None, [], status="gone")
    nearest = (located.cited or located.numbered or located.outline[-1:])[0]
    session = await one_session(view, pointer.session)
    parts = await view.index.with_remnants(session.id)
    if nearest.id.session not in parts:  # it lies in another copy of the session
        session = (await sessions_by_id(view, [nearest.id.session])).get(nearest.id.session, session)
        parts = await view.index.with_remnants(session.id)
    is_outlined = set(parts) <= {record.id.session for record in located.outline}
    messages = _by_message(located.outline if is_outlined else await view.index.citable(parts), parts)
    number = next((number for number, message in enumerate(messages, 1) if nearest in message), len(messages))
    page = await _page(view, session, messages, number, size, set(located.cited))
    status = located.status
    if located.cited and not any(entry.is_cited for entry in page.entries):
        status = "changed"  # the log was rewritten between the two reads
    return page._replace(status=status, pointed_at=0 if status == "gone" else number)


def _by_message(outline: list[Citable], parts: list[int]) -> list[_Message]:
    """Group a session's records by message, with its remnants in their order."""
    ordered = (record for part in parts for record in outline if record.id.session == part)
    return [list(pieces) for _, pieces in groupby(ordered, key=lambda record: (record.id.session, record.place))]


async def _page(
    view: View, session: Session, messages: list[_Message], number: int, size: int, cited: set[Citable]
) -> Page:
    if size > _LARGEST_PAGE:
        raise InvalidArgumentError(f"a page holds at most {_LARGEST_PAGE} messages")
    size = size or _USUAL_PAGE
    wanted = max(min(number, len(messages)), 1)
    skipped = (wanted - 1) // size * size
    numbers = {
        piece: number
        for number, pieces in enumerate(messages[skipped : skipped + size], skipped + 1)
        for piece in pieces
    }
    where = Filter(view.filter.sources, inherited=True)
    records = await view.index.fetch(where, [piece.id for piece in numbers], view.masker)
    calls, costs = await asyncio.gather(_calls_among(view, where, records), turn_costs(view, records))

    def entry(piece: Citable) -> Entry:
        record = records[piece.id]
        is_cited = piece in cited and record.pointer.digest == short_digest(piece.digest)
        longest = _LONGEST_CITED if is_cited else _LONGEST_TEXT
        left_out = max(len(record.text) - longest, 0)
        made = Entry(
            replace(record, text=record.text[:longest]), numbers[piece], left_out, is_cited, costs.get(piece.id)
        )
        if call := calls.get(piece.id):
            made.command = view.masker.mask(call.command)[:_LONGEST_TEXT]
            made.edits = [] if left_out else _masked_edits(call, view.masker, longest)
        return made

    entries = await asyncio.to_thread(lambda: [entry(piece) for piece in numbers if piece.id in records])
    return Page(session, entries, first=skipped + 1, total=len(messages))


async def _calls_among(view: View, where: Filter, records: dict[RecordId, Record]) -> dict[RecordId, Call]:
    instants = [record.time.instant for record in records.values() if record.part == Part.TOOL_CALL]
    if not instants:
        return {}
    where = where.only({record_id.session for record_id in records})
    if all(instants):  # which spares reading every call of a long session
        where = replace(where, since=min(instants), until=max(instants) + 1)
    return {call.id: call for call in await view.index.calls(where, CallQuery())}


def _masked_edits(call: Call, masker: Masker, longest: int) -> list[Edit]:
    if sum(len(edit.path) + len(edit.old) + len(edit.new) for edit in call.changes) > longest:
        return []
    return [
        edit._replace(path=masker.mask(edit.path), old=masker.mask(edit.old), new=masker.mask(edit.new))
        for edit in call.changes
    ]
