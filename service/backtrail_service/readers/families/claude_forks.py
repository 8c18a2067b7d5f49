"""Tracing a row that a fork of a Claude Code session copied back to the id that it first had.

The SDK gives each copy a new uuid, and names only the row that it copied. In a fork of a fork that row is a copy
too, so the logs in between are read.
"""

import os
from functools import lru_cache
from typing import NamedTuple

from backtrail_service.readers.lines import Lines, UnreadableError
from backtrail_service.readers.log import is_plain_name
from backtrail_service.readers.values import Row, as_text, dig
from backtrail_service.sources.opening import open_source
from backtrail_service.sources.stamps import SideStamp, side_stamp


class _RowId(NamedTuple):
    session: str
    uuid: str


def original_uuid(row: Row, folder: str) -> str:
    """Return the uuid of the earliest row that this copy can be traced to, through the logs in `folder`."""
    source = _source_of(row)
    visited = set()
    while source.session not in visited and is_plain_name(source.session):
        visited.add(source.session)
        path = os.path.join(folder, f"{source.session}.jsonl")
        copied = _copied_rows(path, side_stamp(path))
        source = copied.get(source.uuid, source)
    return source.uuid


def _source_of(row: Row) -> _RowId:
    return _RowId(
        session=as_text(dig(row, "forkedFrom", "sessionId")), uuid=as_text(dig(row, "forkedFrom", "messageUuid"))
    )


@lru_cache(64)
def _copied_rows(path: str, stamp: SideStamp | None) -> dict[str, _RowId]:
    """Return the source of each copy that a log opens with, by uuid. `stamp` keeps the cache current."""
    sources: dict[str, _RowId] = {}
    if not os.path.isfile(path):
        return sources
    try:
        with open_source(path) as file:
            for row in filter(None, Lines(file, path)):
                source = _source_of(row)
                if source.uuid:
                    sources[as_text(row.get("uuid"))] = source
                elif row.get("type") in ("user", "assistant"):
                    break
    except (OSError, UnreadableError):
        pass  # that log's own reading reports it
    return sources
