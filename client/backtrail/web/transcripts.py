"""A page of a session's records, arranged as the blocks that a transcript shows."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from backtrail.outcomes import mishap
from backtrail.v1.transcripts_pb2 import TranscriptEntry
from backtrail.web.text.diffs import Diff, diff_of


@dataclass
class Block:
    """A record. A tool call also holds its results, if they are on the same page."""

    entry: TranscriptEntry
    diffs: list[Diff]
    begins_speech: bool
    """The speaker is another than before, or it is a prompt."""
    results: list[TranscriptEntry] = field(default_factory=list)

    @property
    def is_cited(self) -> bool:
        return any(entry.cited for entry in (self.entry, *self.results))

    @property
    def mishap(self) -> str:
        return next(filter(None, (mishap(entry.record) for entry in (self.entry, *self.results))), "")


def blocks_of(entries: Iterable[TranscriptEntry]) -> list[Block]:
    blocks = []
    calls: dict[str, Block] = {}
    speaker = ""
    for entry in entries:
        record = entry.record
        call_id = record.meta.get("call_id", "")
        if record.part == "tool_result" and call_id in calls:
            calls[call_id].results.append(entry)
            continue
        role = record.role if record.part == "message" else "assistant"
        is_spoken = record.part not in ("injected", "summary")
        begins_speech = is_spoken and (role != speaker or role == "user")
        speaker = role if is_spoken else speaker
        block = Block(entry, list(map(diff_of, entry.edits)), begins_speech)
        if record.part == "tool_call" and call_id:
            calls[call_id] = block
        blocks.append(block)
    return blocks
