"""One page of an exact search, from one snapshot.

Candidate blocks are opened newest first. A hit is settled once no unopened block can hold a newer one, so
a search stops at its limit. The next page goes on from the last hit's place in the order, so nothing is
held while a slow caller reads.
"""

import heapq
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.matchers import Matcher, Pattern
from backtrail_service.matching.snippets import Match, cut_match
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.blocks import BlockCache, block_infos
from backtrail_service.store.exact.scan import sifted
from backtrail_service.store.exact.signatures import Candidates
from backtrail_service.store.read import reading
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

Position = tuple[int, str, int, int]
"""A message's place in the order: negated instant, session name, session number, negated place."""

_FIRST_BLOCKS, _FEW_BLOCKS = 48, 256
_PAGE_BYTES = 16 << 20


@dataclass(frozen=True)
class PageRequest:
    pattern: Pattern
    selection: Selection
    context: int
    masker: Masker
    after: Position | None = None
    shown: int = 0
    """How many matches to cut out."""
    counted: int = 0
    """How many more to count."""
    patience_s: float = 0.1
    """After this long, the page ends as soon as it has a match."""


class Page(NamedTuple):
    matches: list[Match]
    positions: list[Position]
    """Of the matches, then of the hits that were only counted."""
    is_last: bool


class _Hit(NamedTuple):
    position: Position
    piece: int
    number: int
    size: int


def find_page(
    db: Connection, request: PageRequest, candidates: Candidates, is_cancelled: Callable[[], bool] = bool
) -> Page:
    matcher, texts = request.pattern.matcher(request.masker), BlockCache(db)
    deadline = time.monotonic() + request.patience_s
    hits: list[_Hit] = []
    size, is_last = 0, False
    for hit in _settled_hits(db, request, matcher, candidates, texts):
        if hit is None:
            if is_cancelled() or (hits and time.monotonic() > deadline):
                break
        elif not hits or hit.position != hits[-1].position:
            hits.append(hit)
            size += min(hit.size, 8 * request.context + len(request.pattern.query)) * (len(hits) <= request.shown)
            if len(hits) == request.shown + request.counted or size > _PAGE_BYTES:
                break
    else:
        is_last = True
    records = reading.by_number(db, request.selection, [hit.number for hit in hits[: request.shown]], texts)
    as_typed, mask = request.pattern.as_typed, request.masker
    matches = [cut_match(each, matcher.span(each.text), request.context, mask, as_typed) for each in records]
    return Page(matches, [hit.position for hit in hits], is_last)


def _settled_hits(
    db: Connection, request: PageRequest, matcher: Matcher, candidates: Candidates, texts: BlockCache
) -> Iterator[_Hit | None]:
    """Matching records in order, with a None for each block."""
    pending: list[_Hit] = []
    for block, newest, text, reach in sifted(db, _blocks_to_open(db, request, candidates), matcher.reach):
        while pending and -pending[0].position[0] > newest:
            yield heapq.heappop(pending)
        yield None
        if reach is None:
            continue
        texts.keep(block, text)
        for instant, name, session, place, piece, number, start, size in reading.block_members(
            db, request.selection, block, *reach
        ):
            position = (-instant, name, session, -place)
            if (request.after is None or position > request.after) and matcher.matches(text[start : start + size]):
                heapq.heappush(pending, _Hit(position, piece, number, size))
    while pending:
        yield heapq.heappop(pending)


def _blocks_to_open(db: Connection, request: PageRequest, candidates: Candidates) -> Iterator[tuple[int, int]]:
    """Each block with the instant of its newest record, the newest first."""
    selection, (ids, oldest, newest, known_through) = request.selection, candidates
    wanted = np.ones(len(ids), np.bool_)
    if request.after is not None:
        wanted &= oldest <= -request.after[0]
    if selection.since is not None:
        wanted &= newest >= selection.since
    if selection.until is not None:
        wanted &= oldest < selection.until

    def pairs(chosen: NDArray[np.intp]) -> Iterator[tuple[int, int]]:
        # Most searches end within a few blocks, and need not pay for the rest.
        yield from zip(ids[chosen[:_FIRST_BLOCKS]].tolist(), newest[chosen[:_FIRST_BLOCKS]].tolist(), strict=True)
        chosen = chosen[_FIRST_BLOCKS:]
        if len(chosen) > _FEW_BLOCKS and (narrow := reading.blocks_of_narrow_scope(db, selection)) is not None:
            chosen = chosen[np.isin(ids[chosen], narrow)]
        yield from zip(ids[chosen].tolist(), newest[chosen].tolist(), strict=True)

    signed = pairs(np.flatnonzero(wanted))
    # Blocks that were written since the signatures were asked cannot be ruled out.
    unsigned = sorted(((info.id, info.newest) for info in block_infos(db, known_through)), key=lambda pair: -pair[1])
    return heapq.merge(signed, unsigned, key=lambda pair: -pair[1]) if unsigned else signed
