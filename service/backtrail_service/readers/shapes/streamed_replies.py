"""Event logs in which a reply arrives a fragment at a time."""

from abc import ABC
from dataclasses import dataclass, field, replace

from backtrail_service.readers.base import LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_text
from backtrail_service.records import Message, Piece

_KNOWN_PROTOCOL = "1"


@dataclass
class StreamedReplyReader(LineReader, ABC):
    """Gathers the fragments of one model request into one message.

    A fork copies rows as they are, so a row's time and line are its key.
    """

    model: str = ""
    protocol: str = _KNOWN_PROTOCOL
    is_linked: bool = False
    blocks: list[Row] = field(default_factory=list)
    """The reply so far. It is added again whenever it has grown."""
    reply_time: str = ""
    reply_line: int = 0
    has_results: bool = False
    reply_key: str = ""
    """Kept as text: the second record on line 7 prints as `7.2`, which JSON would turn back into 7."""

    def catch_up(self, log: Log, out: Transcript) -> None:
        self._add_reply(out)
        if self.protocol.partition(".")[0] != _KNOWN_PROTOCOL:
            log.report(f"is in protocol version {self.protocol[:16]}, which is not known, so some may be missing")

    def add_fragment(self, kind: str, text: object, time: object, line: int, out: Transcript) -> None:
        """Append to the reply. `kind` is `text` or `think`."""
        if self.has_results:
            self.end_step(out)
        if self.blocks and self.blocks[-1]["type"] == kind:
            self.blocks[-1]["text"] += as_text(text)
        else:
            self._add_block({"type": kind, "text": as_text(text)}, time, line)

    def add_call(self, name: object, arguments: object, call_id: object, time: object, line: int) -> None:
        self._add_block({"type": "tool_call", "name": name, "arguments": arguments, "id": call_id}, time, line)

    def add_result(self, result: Piece, time: object, line: int, out: Transcript) -> None:
        """Add a tool's result. The step stays open: one tool can finish while the next call is being written."""
        self._add_reply(out)
        self.has_results = True
        out.add(self._message("tool", [result], time, line))

    def add_whole(self, role: str, pieces: list[Piece], time: object, line: int, out: Transcript) -> None:
        """End the step, and add a message that does not come in fragments."""
        self.end_step(out)
        if not pieces:
            return
        if role == "user" and not self.is_linked and out.session.relation != "subagent":
            self.is_linked = True
            out.link(f"{as_name(time)} {pieces[0].text}")
        out.add(replace(self._message(role, pieces, time, line), counted=role != "system"))

    def end_step(self, out: Transcript, ends_turn: bool = False) -> None:
        """Add the reply so far, and start the next."""
        self._add_reply(out, ends_turn)
        self.blocks = []
        self.has_results = False

    def end_turn(self, time: object, line: int, out: Transcript) -> None:
        """Mark the end of the turn: on the reply if that came last, else on an empty message."""
        is_reply_last = bool(self.blocks) and not self.has_results
        self.end_step(out, ends_turn=is_reply_last)
        if not is_reply_last:
            out.add(replace(self._message("assistant", [], time, line), counted=False, ends_turn=True))

    def _add_block(self, block: Row, time: object, line: int) -> None:
        if not self.blocks:
            self.reply_time = as_name(time)
            self.reply_line = line
            self.reply_key = _key(time, line)
        self.blocks.append(block)

    def _add_reply(self, out: Transcript, ends_turn: bool = False) -> None:
        if pieces := content_pieces(self.blocks):
            reply = self._message("assistant", pieces, self.reply_time, self.reply_line)
            # A checkpoint from an older release has no key.
            out.add(replace(reply, key=self.reply_key or reply.key, ends_turn=ends_turn))

    def _message(self, role: str, pieces: list[Piece], time: object, line: int) -> Message:
        model = self.model if role == "assistant" and pieces else ""
        return Message(_key(time, line), role, moment(time), pieces, line=line, model=model, copyable=True)


def _key(time: object, line: int) -> str:
    return f"{as_name(time)} {line}"
