"""Prompts that the user typed while Claude Code worked.

A prompt that waits for the turn to end becomes a user row. One that the running turn takes in is logged by the
queue's `remove`, and in some releases also by an attachment, before or after it.
"""

from dataclasses import dataclass, field
from typing import TypedDict

from backtrail_service.readers.base import LineReader
from backtrail_service.readers.families.claude_prompts import prompt_pieces, text_blocks
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_text
from backtrail_service.records import NO_TIME, Message, Part

_REMEMBERED_PROMPTS = 32
_DELIVERY_REASONS = (None, "absorbed_mid_turn")


class QueuedPrompt(TypedDict):
    text: str
    is_recorded: bool
    """An attachment has given it a message."""


@dataclass
class PromptQueueReader(LineReader):
    """Follows the queue, so that each prompt becomes one message."""

    queue: list[QueuedPrompt] = field(default_factory=list)
    absorbed: dict[str, str] = field(default_factory=dict)
    """For each message that only a `remove` vouches for: its key, and the digest of its text."""

    def read_queue_operation(self, row: Row, line: int, out: Transcript) -> None:
        """Apply a `queue-operation` row, and add a prompt that the running turn took in."""
        operation = row.get("operation")
        text = _text_of(row.get("content"))
        if operation == "enqueue":
            # The same words, typed again, are a new prompt.
            self.absorbed = {key: said for key, said in self.absorbed.items() if said != digest(text)}
            self.queue = [each for each in self.queue if not (each["is_recorded"] and each["text"] == text)]
            self._enqueue(QueuedPrompt(text=text, is_recorded=False))
        elif operation == "remove":
            prompt = self._take(text)
            if not prompt["is_recorded"] and row.get("reason") in _DELIVERY_REASONS:
                self._record(prompt["text"], row, line, out)
        else:  # the prompts become user rows, or go back to the editor
            self.queue = []

    def note_attached_prompt(self, content: object, out: Transcript) -> None:
        """Let an attachment stand for its prompt, in place of the queue's rows."""
        if self.withdraw_absorbed(content, out):
            return
        text = _text_of(content)
        for prompt in self.queue:
            if prompt["text"] == text and not prompt["is_recorded"]:
                prompt["is_recorded"] = True
                return
        self._enqueue(QueuedPrompt(text=text, is_recorded=True))

    def withdraw_absorbed(self, content: object, out: Transcript) -> bool:
        """Empty the message that the queue gave for this content, and return whether there was one.

        The row that repeats it is the better record: a fork copies that row, and not the queue's.
        """
        repeated = digest(_text_of(content))
        for key, said in self.absorbed.items():
            if said == repeated:
                del self.absorbed[key]
                out.add(Message(key, "user", NO_TIME, [], copyable=True, counted=False))
                return True
        return False

    def _enqueue(self, prompt: QueuedPrompt) -> None:
        self.queue.append(prompt)
        del self.queue[:-_REMEMBERED_PROMPTS]

    def _take(self, text: str) -> QueuedPrompt:
        """Take a prompt off the queue. Older releases do not say which, and mean the first."""
        for position, prompt in enumerate(self.queue):
            if not text or prompt["text"] == text:
                return self.queue.pop(position)
        return QueuedPrompt(text=text, is_recorded=False)

    def _record(self, text: str, row: Row, line: int, out: Transcript) -> None:
        pieces = prompt_pieces(text)
        if not any(piece.part is Part.MESSAGE for piece in pieces):  # the harness queues its notices too
            return
        key = f"queued {as_text(row.get('timestamp'))} {digest(text)}"
        out.add(Message(key, "user", moment(row.get("timestamp")), pieces, line=line, copyable=True))
        self.absorbed[key] = digest(text)
        if len(self.absorbed) > _REMEMBERED_PROMPTS:
            oldest = next(iter(self.absorbed))
            del self.absorbed[oldest]


def _text_of(content: object) -> str:
    return "\n".join(text_blocks(content)).strip()
