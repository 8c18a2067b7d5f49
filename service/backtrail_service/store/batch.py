"""What ingest hands to the store. A batch is applied whole or not at all."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from backtrail_service.records import Label
from backtrail_service.sources.listing import Stamp
from backtrail_service.store.blocks import Block

# Plain tuples, because hundreds of thousands are pickled and bound.
RecordRow = tuple[Any, ...]
POSITION_COLUMNS = ("key", "piece", "place", "line", "block", "start")
CONTENT_COLUMNS = (
    *("size", "digest", "part", "role", "time", "instant", "flags", "number"),
    *("tool", "call_id", "model", "files", "meta"),
)
UsageRow = tuple[Any, ...]
USAGE_COLUMNS = (
    *("key", "time", "instant", "model"),
    *("tokens_in", "tokens_out", "cache_read", "cache_write", "cache_write_1h", "cost"),
    *("provider", "service_tier"),
)


class SessionRow(NamedTuple):
    slot: str
    identity: int
    parent_identity: int
    name: str
    native_id: str
    agent: str
    title: str
    opening: str
    cwd: str
    branch: str
    model: str
    parent: str
    relation: str
    resume: str
    started: str
    started_instant: int
    fingerprint: str
    invalid: int


@dataclass
class SessionUpdate:
    row: SessionRow
    records: list[RecordRow]
    """By message, then by piece. Places count from 1 within this update."""
    usage: list[UsageRow]
    links: list[int]
    restarts: bool
    """The session is being read from its start."""
    is_complete: bool
    """It has been read to its end, so what was not seen since the restart is gone."""
    is_excluded: bool = False


@dataclass
class FileUpdate:
    path: str
    stamp: Stamp
    readers: str
    is_index: bool = False
    side_files: dict[str, list[int]] | None = None
    """Set once there is nothing more to be had from the file as it is."""
    checkpoint: str = ""
    invalid: int = 0
    problem: str = ""
    sessions: list[SessionUpdate] = field(default_factory=list)
    slots: list[str] | None = None
    """Every session that the file holds. Set when it was read to its end without failure."""
    archives: bool = False
    """Sessions that it no longer holds were deleted by the agent, rather than rewritten."""
    labels: list[Label] | None = None
    is_generic: bool = False


@dataclass
class Batch:
    files: list[FileUpdate]
    blocks: list[Block]
    log_bytes: int
    """How much of the files this covers, for showing progress."""
