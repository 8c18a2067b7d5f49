"""Reading a page of records into columns. Each step goes over the whole page, which keeps Python's share small."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import ujson

from backtrail_service.record_pages import Particulars, RecordPage
from backtrail_service.records import Part, Record, short_digest
from backtrail_service.redaction.fields import mask_meta, masked_header
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.call_facts import header_of
from backtrail_service.store.read.reading import access_of, to_record
from backtrail_service.store.schema import PART_CODES, Connection
from backtrail_service.store.selection import Selection, listed

_RESULT = PART_CODES[Part.TOOL_RESULT]


class _Shared(NamedTuple):
    """The columns in which all records of a template agree."""

    session: int
    piece: int
    part: int
    role: str
    flags: int
    tool: str
    model: str
    meta: str
    exit_code: int | None
    names_files: bool
    is_inherited: bool


def rows_of(db: Connection, selection: Selection, row_ids: Sequence[int]) -> list[Any]:
    """Return the rows that `page_of` takes, in the order given. A record that is gone has none."""
    is_inherited = selection.is_copy if selection.inherited else 0
    # What is shared comes as one string, which is quicker to fetch and to compare than its parts.
    query = f"""SELECT json_array(r.session, r.piece, r.part, r.role, r.flags, r.tool, r.model, r.meta, r.exit_code,
                                  r.files != '', {is_inherited}),
                       r.block, r.start, r.size, r.place, r.line, r.time, r.instant,
                       iif(r.number < 0, r.place, r.number), r.digest, r.call_id, r.files,
                       iif(r.part = {_RESULT}, r.facts, '')
                FROM json_each(?) n CROSS JOIN records r ON r.id = n.value"""
    return db.execute(query, (json.dumps(row_ids),)).fetchall()


def page_of(db: Connection, rows: list[Any], masker: Masker) -> RecordPage:
    """Return the records of one or more rows, masked."""
    columns = zip(*rows, strict=True)
    shared, block, start, size, place, line, written, instant, number, digest, call_id, files, facts = columns
    combinations = {each: _Shared._make(ujson.loads(each)) for each in set(shared)}

    texts = list(map(BlockCache(db).text, block, start, size))
    headers = list(map(cache(header_of), facts))
    for index, masked in masker.mask_among(texts).items():
        headers[index] = masked_header(headers[index], texts[index], masker)
        texts[index] = masked

    particulars = Particulars(
        template=shared,
        place=place,
        line=line,
        written=written,
        instant=instant,
        number=number,
        digest=list(map(short_digest, digest)),
        call_id=call_id,
        files=masker.mask_each(files),
        header=headers,
        text=texts,
    )
    return RecordPage(_templates(db, combinations, masker), particulars)


def _templates(db: Connection, combinations: dict[str, _Shared], masker: Masker) -> dict[str, Record]:
    query = f"""SELECT s.id, s.source, s.name, s.agent, (SELECT path FROM files WHERE id = s.file)
                FROM sessions s WHERE s.id IN {listed({shared.session for shared in combinations.values()})}"""
    sessions = {session: columns for session, *columns in db.execute(query)}
    return {
        key: mask_meta(_template(shared, *sessions[shared.session]), masker) for key, shared in combinations.items()
    }


def _template(shared: _Shared, source: int, name: str, agent: str, path: bytes) -> Record:
    record = to_record(
        source=source,
        session=name,
        session_id=shared.session,
        agent=agent,
        path=path,
        piece=shared.piece,
        part=shared.part,
        role=shared.role,
        flags=shared.flags,
        tool=shared.tool,
        model=shared.model,
        more=shared.meta,
        exit_code=shared.exit_code,
        inherited=shared.is_inherited,
        place=0,
        line=0,
        time="",
        instant=0,
        number=0,
        digest=0,
    )
    if shared.names_files:
        record.meta["access"] = access_of(shared.flags)
    return record
