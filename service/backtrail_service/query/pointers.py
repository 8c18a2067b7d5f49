"""Opening a pointer. A wrong citation is worse than none, so only the hash decides."""

import re
from collections import defaultdict
from collections.abc import Sized
from dataclasses import replace
from typing import Literal, NamedTuple

from backtrail_service.errors import InvalidArgumentError, PreconditionError
from backtrail_service.index import OnProgress
from backtrail_service.records import KINDS, Pointer, Record, digest_of, short_digest
from backtrail_service.redaction.masking import masker
from backtrail_service.redaction.model import MASKS
from backtrail_service.results import Citable
from backtrail_service.views import Scope, View, Views

Status = Literal["ok", "unverified", "changed", "gone"]

MOST_AROUND = 1000
_FIRST_MASKED = 8
_MOST_MASKED = 200
"""How many records around its number are masked, to see whether a hub's pointer cites one."""

_POINTER = re.compile(r"log:(.+)#seq=(\d{1,15})(?:@([0-9a-fA-F]{8}))?", re.DOTALL)


class Opened(NamedTuple):
    status: Status
    records: list[Record]
    """Empty when the status is `changed` or `gone`."""
    cited: int = 0
    """The index in `records` of the first that the pointer names."""


class Located(NamedTuple):
    status: Status
    cited: list[Citable]
    """Empty when the status is `changed` or `gone`."""
    numbered: list[Citable]
    """What stands at the pointer's number now."""
    outline: list[Citable]
    """Every record of the sessions that have the pointer's name."""


def parse_pointer(text: str) -> Pointer:
    found = _POINTER.fullmatch(text.strip())
    if found is None:
        raise InvalidArgumentError("a pointer looks like log:<session>#seq=<n>@<8 hex digits>", "BAD_POINTER")
    return Pointer(found[1], int(found[2]), (found[3] or "").lower())


async def open_pointer(
    views: Views, scope: Scope, pointer: Pointer, around: int = 0, on_progress: OnProgress | None = None
) -> tuple[Opened, View]:
    """Open a pointer, with `around` messages on each side. Also return the view, which says what was looked at."""
    if around > MOST_AROUND:
        raise InvalidArgumentError(f"at most {MOST_AROUND} messages can be shown on each side")
    view = await views.open(scope, on_progress, may_be_empty=True)
    opened = await _open(view, pointer, around)
    if opened.status == "gone" and (wider := with_all_sources(scope)):
        view = await views.open(wider, on_progress, may_be_empty=True)
        opened = await _open(view, pointer, around)
    return opened, view


def with_all_sources(scope: Scope) -> Scope | None:
    """Return the scope with the sources that are off by default. None if it has chosen its own."""
    if scope.sources or scope.kinds or scope.formats or scope.paths:
        return None
    return replace(scope, kinds=KINDS)


async def locate(view: View, pointer: Pointer) -> Located:
    """Find the records that a pointer cites, without their text."""
    named = await view.index.named(view.filter, pointer.session, by_prefix=False)
    records = await view.index.citable([session.id for session in named])
    numbered = [record for record in records if record.seq == pointer.number]
    cited = _by_digest(records, pointer) if pointer.digest else _of_one_session(numbered)
    is_verified = bool(pointer.digest)
    if not cited and pointer.digest:
        if any(source.machine for source in view.sources.values()):
            is_verified = False
            cited = await _if_masked_on_hub(view, numbered)
        else:
            cited = await _by_masked_digest(view, records, pointer)
    if not cited:
        return Located("changed" if numbered else "gone", [], numbered, records)
    return Located("ok" if is_verified else "unverified", cited, numbered, records)


async def _open(view: View, pointer: Pointer, around: int) -> Opened:
    located = await locate(view, pointer)
    if not located.cited:
        return Opened(located.status, [])
    first = located.cited[0]
    shown = _with_neighbours(first, located.outline, around) if around else located.cited
    fetched = await view.index.fetch(replace(view.filter, inherited=True), [each.id for each in shown], view.masker)
    # The log may have been rewritten since its outline was read.
    if first.id not in fetched:
        return Opened("gone", [])
    if fetched[first.id].pointer.digest != short_digest(first.digest):
        return Opened("changed", [])
    ids = [each.id for each in shown if each.id in fetched]
    return Opened(located.status, [fetched[each] for each in ids], ids.index(first.id))


def _by_digest(records: list[Citable], pointer: Pointer) -> list[Citable]:
    """Return the record with the pointer's digest. Of repeats, that is the one nearest to its number."""
    fitting = [record for record in records if short_digest(record.digest) == pointer.digest]
    _require_one_meaning({record.digest for record in fitting})
    return sorted(fitting, key=lambda record: abs(record.seq - pointer.number))[:1]


async def _by_masked_digest(view: View, records: list[Citable], pointer: Pointer) -> list[Citable]:
    """Return the record whose masked text has the pointer's digest, which is how a hub cites it."""
    _, patterns = view.masker.settings
    nearest = sorted(records, key=lambda record: abs(record.seq - pointer.number))[:_MOST_MASKED]
    where = replace(view.filter, inherited=True)
    for tried in (nearest[:_FIRST_MASKED], nearest[_FIRST_MASKED:]):
        fetched = await view.index.fetch(where, [each.id for each in tried], masker(True, patterns))
        for each in tried:
            if each.id in fetched and _digest_as_shown(fetched[each.id]) == pointer.digest:
                return [each]
    return []


def _digest_as_shown(record: Record) -> str:
    time = record.time._replace(guessed="time_guessed" in record.meta)
    return short_digest(digest_of(record.role, time, record.text.encode()))


async def _if_masked_on_hub(view: View, numbered: list[Citable]) -> list[Citable]:
    """Return a message that holds a mask. Its machine cites it by the unmasked text, which a hub cannot check."""
    fetched = await view.index.fetch(replace(view.filter, inherited=True), [each.id for each in numbered], view.masker)
    has_mask = any(mask.decode() in record.text for record in fetched.values() for mask in MASKS)
    return _of_one_session(numbered) if has_mask else []


def _of_one_session(numbered: list[Citable]) -> list[Citable]:
    """Return the pieces of one message, where several copies of a session may each have it."""
    by_session = defaultdict(list)
    for record in numbered:
        by_session[record.id.session].append(record)
    _require_one_meaning({tuple(record.digest for record in pieces) for pieces in by_session.values()})
    return next(iter(by_session.values()), [])


def _require_one_meaning(meanings: Sized) -> None:
    if len(meanings) > 1:
        raise PreconditionError("the pointer fits two different records; narrow the scope", "AMBIGUOUS_POINTER")


def _with_neighbours(cited: Citable, records: list[Citable], around: int) -> list[Citable]:
    own = [record for record in records if record.id.session == cited.id.session]
    places = sorted({record.place for record in own})
    middle = places.index(cited.place)
    wanted = set(places[max(middle - around, 0) : middle + around + 1])
    return [record for record in own if record.place in wanted]
