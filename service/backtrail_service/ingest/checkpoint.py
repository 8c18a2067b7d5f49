"""Where to go on in a JSONL file that has grown, and how to know that it has only grown."""

import json
from dataclasses import dataclass, fields
from typing import Any, BinaryIO, NamedTuple, Self

import xxhash

from backtrail_service.records import SessionFacts, Time
from backtrail_service.sources.stamps import Stamp

EDGE_BYTES = 4096
_CHUNK_BYTES = 1 << 16
ALWAYS_CHECKED_BYTES = 1 << 20


class PrefixHash(NamedTuple):
    """A hash of a file's first bytes that can be extended without reading them all again."""

    chunks: int = 0
    chain: int = 0
    """The hash of those whole chunks, each seeded with the one before."""
    tail: int = 0
    """The hash of what follows them."""

    def extended_to(self, file: BinaryIO, offset: int) -> "PrefixHash":
        """Return the hash of the file up to `offset`. The file's position is left as it is."""
        position = file.tell()
        file.seek(self.chunks * _CHUNK_BYTES)
        chunks, tail_bytes = divmod(offset, _CHUNK_BYTES)
        chain = self.chain
        for _ in range(self.chunks, chunks):
            chain = xxhash.xxh3_64_intdigest(file.read(_CHUNK_BYTES), chain)
        tail = xxhash.xxh3_64_intdigest(file.read(tail_bytes))
        file.seek(position)
        return PrefixHash(chunks, chain, tail)


@dataclass(kw_only=True)
class Checkpoint:
    """Stored as JSON, so a field that is added needs a default."""

    stamp: Stamp
    offset: int
    edge_hash: str
    """Of the file's head and of what precedes the offset."""
    prefix_hash: PrefixHash | None = None
    run: str = ""
    """The run of the daemon that made it."""
    line: int
    lacks_line_end: bool
    reader: str
    state: dict[str, Any]
    session: SessionFacts
    opening: str
    echo_calls: list[str]
    invalid: int
    oversized: int
    has_yielded: bool
    notes: list[str]
    side_files: list[str]

    def dump(self) -> str:
        session = {each.name: getattr(self.session, each.name) for each in fields(self.session)}
        return json.dumps({**vars(self), "session": session})

    @classmethod
    def load(cls, text: str) -> Self:
        saved = json.loads(text)
        if "witness" in saved:  # its name in the first release
            saved["edge_hash"] = saved.pop("witness")
        saved["stamp"] = Stamp(*saved["stamp"])
        saved["session"]["started"] = Time(*saved["session"]["started"])
        saved["session"] = SessionFacts(**saved["session"])
        if saved.get("prefix_hash"):
            saved["prefix_hash"] = PrefixHash(*saved["prefix_hash"])
        return cls(**saved)

    def holds_for(self, file: BinaryIO, stamp: Stamp, run: str) -> bool:
        """Whether the file is as it was, or has only grown.

        While the daemon runs, an edit in place comes as a change of its own, so in a large file the edges are proof
        enough. After a restart an edit can hide behind an append, and all that was read before is checked.
        """
        if not self._may_have_only_grown(stamp) or edge_hash(file, self.offset) != self.edge_hash:
            return False
        if self._edges_suffice(run):
            return True
        return self.prefix_hash == PrefixHash().extended_to(file, self.offset)

    def first_byte_needed(self, stamp: Stamp, run: str) -> int:
        """Return from where on a reading that resumes here needs the file, apart from its first `EDGE_BYTES`."""
        if self.prefix_hash is None or not self._may_have_only_grown(stamp) or not self._edges_suffice(run):
            return 0
        return min(self.prefix_hash.chunks * _CHUNK_BYTES, self.offset - EDGE_BYTES)

    def _may_have_only_grown(self, stamp: Stamp) -> bool:
        has_grown = stamp.inode == self.stamp.inode and stamp.size > self.stamp.size
        return has_grown or stamp == self.stamp

    def _edges_suffice(self, run: str) -> bool:
        return run == self.run and self.offset > ALWAYS_CHECKED_BYTES


def edge_hash(file: BinaryIO, offset: int) -> str:
    """Hash the file's head and what precedes the offset."""
    position = file.tell()
    size = min(offset, EDGE_BYTES)
    digest = xxhash.xxh3_64()
    for start in (0, offset - size):
        file.seek(start)
        digest.update(file.read(size))
    file.seek(position)
    return digest.hexdigest()
