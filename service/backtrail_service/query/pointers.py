"""Opening a pointer. A wrong citation is worse than none, so only the hash decides."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

from backtrail_service.errors import InvalidArgumentError, PreconditionError
from backtrail_service.ingest.indexer import Indexer, OnProgress
from backtrail_service.query.scope import Scope, View, open_view
from backtrail_service.records import KINDS, Pointer, Record
from backtrail_service.redaction.fields import masked_record
from backtrail_service.store.read import reading, sessions
from backtrail_service.store.read.reading import Citable
from backtrail_service.store.schema import Connection

Status = Literal["ok", "unverified", "changed", "gone"]

MOST_AROUND = 1000

_POINTER = re.compile(r"log:(.+)#seq=(\d{1,15})(?:@([0-9a-fA-F]{8}))?", re.DOTALL)


class Opened(NamedTuple):
    status: Status
    records: list[Record]
    """Empty when the status is `changed` or `gone`."""
    cited: int = 0
    """The index in `records` of the first that the pointer names."""


def parse_pointer(text: str) -> Pointer:
    found = _POINTER.fullmatch(text.strip())
    if found is None:
        raise InvalidArgumentError("a pointer looks like log:<session>#seq=<n>@<8 hex digits>", "BAD_POINTER")
    return Pointer(found[1], int(found[2]), (found[3] or "").lower())


async def open_pointer(
    indexer: Indexer, scope: Scope, pointer: Pointer, around: int = 0, on_progress: OnProgress | None = None
) -> tuple[Opened, View]:
    """`around` is the number of messages to add on each side. The view says what was looked at."""
    if around > MOST_AROUND:
        raise InvalidArgumentError(f"at most {MOST_AROUND} messages can be shown on each side")
    view = await open_view(indexer, scope, on_progress, may_be_empty=True)
    opened = await view.store.read(_open, view, pointer, around)
    if opened.status == "gone" and not (scope.sources or scope.kinds or scope.formats or scope.paths):
        # It may lie in a source that is off by default.
        view = await open_view(indexer, replace(scope, kinds=KINDS), on_progress, may_be_empty=True)
        opened = await view.store.read(_open, view, pointer, around)
    return opened, view


def _open(db: Connection, view: View, pointer: Pointer, around: int) -> Opened:
    named = sessions.named(db, view.selection, pointer.session, by_prefix=False)
    records = reading.citable(db, [session.id for session in named])
    numbered = [record for record in records if record.number == pointer.number]
    if pointer.digest:
        cited = [record for record in records if reading.short_digest(record.digest) == pointer.digest]
        rivals = len({record.digest for record in cited})
        cited = sorted(cited, key=lambda record: abs(record.number - pointer.number))[:1]
    else:
        cited = [record for record in numbered if record.session == numbered[0].session]
        rivals = len({tuple(r.digest for r in numbered if r.session == session.id) for session in named} - {()})
    if rivals > 1:
        raise PreconditionError("the pointer fits two different records; narrow the scope", "AMBIGUOUS_POINTER")
    if not cited:
        return Opened("changed" if numbered else "gone", [])
    shown = _with_neighbours(cited[0], records, around) if around else cited
    stored = reading.by_number(db, replace(view.selection, inherited=True), [record.id for record in shown])
    found = [masked_record(record, view.masker) for record in stored]
    return Opened("ok" if pointer.digest else "unverified", found, shown.index(cited[0]))


def _with_neighbours(cited: Citable, records: list[Citable], around: int) -> list[Citable]:
    own = [record for record in records if record.session == cited.session]
    places = sorted({record.place for record in own})
    middle = places.index(cited.place)
    wanted = set(places[max(middle - around, 0) : middle + around + 1])
    return [record for record in own if record.place in wanted]
