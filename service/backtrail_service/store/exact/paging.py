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
from backtrail_service.store.exact.scan import BlockRef, scanned
from backtrail_service.store.exact.signatures import Candidates
from backtrail_service.store.read import reading
from backtrail_service.store.read.reading import BlockMember
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

_FIRST_BLOCKS = 48
_FEW_BLOCKS = 256
_PAGE_BYTES = 16 << 20


class Position(NamedTuple):
    """A message's place in the order of matches. Negated, the newest sorts first."""

    negated_instant: int
    session_name: str
    session: int
    negated_place: int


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


def find_page(
    db: Connection, request: PageRequest, candidates: Candidates, is_cancelled: Callable[[], bool] = bool
) -> Page:
    """Return the next matches among the candidates."""
    matcher = request.pattern.matcher(request.masker)
    texts = BlockCache(db)
    deadline = time.monotonic() + request.patience_s
    longest_snippet = 8 * request.context + request.pattern.length
    positions: list[Position] = []
    row_ids = []
    size = 0
    is_last = False
    for hit in _settled_hits(db, request, matcher, candidates, texts):
        if hit is None:
            if is_cancelled() or (positions and time.monotonic() > deadline):
                break
        elif not positions or _position(hit) != positions[-1]:
            positions.append(Position._make(_position(hit)))
            if len(positions) <= request.shown:
                row_ids.append(hit.row_id)
                size += min(hit.size, longest_snippet)
            if len(positions) == request.shown + request.counted or size > _PAGE_BYTES:
                break
    else:
        is_last = True
    records = reading.by_row_id(db, request.selection, row_ids, texts)
    as_typed = request.pattern.as_typed
    matches = [cut_match(each, matcher.span(each.text), request.context, request.masker, as_typed) for each in records]
    return Page(matches, positions, is_last)


def _settled_hits(
    db: Connection, request: PageRequest, matcher: Matcher, candidates: Candidates, texts: BlockCache
) -> Iterator[BlockMember | None]:
    """Yield the matching records in order, and a None for each block, at which the caller may stop."""
    pending: list[BlockMember] = []
    for block, text, reach in scanned(db, _blocks_to_open(db, request, candidates), matcher):
        while pending and -pending[0].negated_instant > block.newest:
            yield heapq.heappop(pending)
        yield None
        if reach is None:
            continue
        texts.keep(block.id, text)
        for member in reading.block_members(db, request.selection, block.id, reach):
            is_new = request.after is None or _position(member) > request.after
            if is_new and matcher.matches(text[member.start : member.start + member.size]):
                heapq.heappush(pending, member)
    while pending:
        yield heapq.heappop(pending)


def _position(member: BlockMember) -> tuple[int, str, int, int]:
    """Return the fields that make a `Position`. Most members need none, and a plain tuple is made far faster."""
    return member[:4]


def _blocks_to_open(db: Connection, request: PageRequest, candidates: Candidates) -> Iterator[BlockRef]:
    """Return the blocks that may hold a match that is still to come, the newest first."""
    selection = request.selection
    is_wanted = np.ones(len(candidates.ids), np.bool_)
    if request.after is not None:
        is_wanted &= candidates.oldest <= -request.after.negated_instant
    if selection.since is not None:
        is_wanted &= candidates.newest >= selection.since
    if selection.until is not None:
        is_wanted &= candidates.oldest < selection.until
    signed = _in_scope(db, selection, candidates, np.flatnonzero(is_wanted))
    # Blocks that were written since the signatures were asked cannot be ruled out.
    unsigned = [BlockRef(info.id, info.newest) for info in block_infos(db, after=candidates.known_through)]
    if not unsigned:
        return signed
    return heapq.merge(signed, sorted(unsigned, key=_newest_first), key=_newest_first)


def _in_scope(
    db: Connection, selection: Selection, candidates: Candidates, chosen: NDArray[np.intp]
) -> Iterator[BlockRef]:
    """Yield the chosen candidates, the newest first. Of many, drop those that lie outside a narrow scope."""

    def blocks(some: NDArray[np.intp]) -> Iterator[BlockRef]:
        some = some[np.argsort(-candidates.newest[some])]
        return map(BlockRef, candidates.ids[some].tolist(), candidates.newest[some].tolist())

    # Most searches end within a few blocks, and need not pay for the rest.
    if len(chosen) <= _FIRST_BLOCKS:
        yield from blocks(chosen)
        return
    chosen = chosen[np.argpartition(-candidates.newest[chosen], _FIRST_BLOCKS)]
    yield from blocks(chosen[:_FIRST_BLOCKS])
    rest = chosen[_FIRST_BLOCKS:]
    if len(rest) > _FEW_BLOCKS:
        own_blocks = reading.blocks_of_narrow_scope(db, selection)
        if own_blocks is not None:
            rest = rest[np.isin(candidates.ids[rest], own_blocks)]
    yield from blocks(rest)


def _newest_first(block: BlockRef) -> int:
    return -block.newest
