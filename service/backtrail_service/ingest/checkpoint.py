"""Where to go on in a JSONL file that has grown."""

import json
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO, Self

import xxhash

from backtrail_service.records import SessionFacts, Time
from backtrail_service.sources.listing import Stamp

_WITNESS_BYTES = 4096


@dataclass
class Checkpoint:
    stamp: Stamp
    offset: int
    witness: str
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
        return json.dumps({**vars(self), "session": asdict(self.session)})

    @classmethod
    def load(cls, text: str) -> Self:
        saved = json.loads(text)
        session = SessionFacts(**saved["session"] | {"started": Time(*saved["session"]["started"])})
        return cls(**saved | {"stamp": tuple(saved["stamp"]), "session": session})

    def holds_for(self, file: BinaryIO, stamp: Stamp) -> bool:
        """Whether the file is as it was, or has only grown."""
        has_grown = stamp[0] == self.stamp[0] and stamp[1] > self.stamp[1]
        return (has_grown or stamp == self.stamp) and witness(file, self.offset) == self.witness


def witness(file: BinaryIO, offset: int) -> str:
    """A hash of the file's head and of what precedes the offset."""
    position, size, digest = file.tell(), min(offset, _WITNESS_BYTES), xxhash.xxh3_64()
    for start in (0, offset - size):
        file.seek(start)
        digest.update(file.read(size))
    file.seek(position)
    return digest.hexdigest()
