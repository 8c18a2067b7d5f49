"""Which messages get a vector, and the text that it is made from."""

from collections.abc import Sequence
from typing import NamedTuple

import xxhash

from backtrail_service.matching import visible
from backtrail_service.meaning.runner import LONGEST_TEXT
from backtrail_service.records import Part
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.schema import PART_CODES, Connection
from backtrail_service.store.selection import listed

_CALL = PART_CODES[Part.TOOL_CALL]
_STEPS = listed(PART_CODES[part] for part in (Part.MESSAGE, Part.SUMMARY, Part.TOOL_CALL))


class Listed(NamedTuple):
    record: int
    instant: int


class Passage(NamedTuple):
    record: int
    key: int
    """Names the text and the model. Messages with the same key share a vector."""
    text: str


def worth_a_vector(db: Connection, changes: ChangeRange) -> list[Listed]:
    """Return the messages and summaries in a range of changes, but for an agent's remarks before its tool calls.

    Those are most of all messages, and seldom say what a session is about.
    """
    rows = db.execute(f"""
        SELECT id, instant FROM (
            SELECT r.id, r.instant, r.part, r.role, r.size,
                   lead(r.part) OVER (PARTITION BY r.session ORDER BY r.place, r.piece) AS next_part
            FROM records r WHERE {changes.test} AND r.part IN {_STEPS}
        ) WHERE part != {_CALL} AND size AND NOT (role = 'assistant' AND next_part IS {_CALL})
    """)
    return list(map(Listed._make, rows))


def passages(db: Connection, records: Sequence[int], masker: Masker, model_name: str) -> list[Passage]:
    """Return the masked beginning of each record that still exists."""
    blocks = BlockCache(db)
    found = []
    for record, *location in db.execute(f"SELECT id, block, start, size FROM records WHERE id IN {listed(records)}"):
        # Masked before it is cut, since half a secret is not known for one.
        masked = masker.mask_bytes(blocks.text(*location))
        text = visible.without_escapes(masked).decode(errors="replace")[:LONGEST_TEXT]
        key = xxhash.xxh3_64_intdigest(f"{model_name}\n{text}".encode()) >> 1
        found.append(Passage(record, key, text))
    return found
