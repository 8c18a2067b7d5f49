"""Event logs in which a reply arrives a fragment at a time."""

from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from backtrail_service.facts import Outcome, Status
from backtrail_service.readers.base import LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.held_state import StateHolder
from backtrail_service.readers.shapes.outcomes import CommandTracker
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_text
from backtrail_service.records import Message, Part, Piece

_KNOWN_PROTOCOL = "1"


@dataclass
class StreamedReplyReader(LineReader, CommandTracker, StateHolder, ABC):
    """Gathers the fragments of one model request into one message.

    A fork copies rows as they are, so a row's time and line are its key.
    """

    marks_turn_ends = True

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

    def add_result(
        self, result: Piece, time: object, line: int, out: Transcript, judge: Callable[[Piece], None] | None = None
    ) -> None:
        """Add a tool's result. The step stays open: one tool can finish while the next call is being written.

        `judge` sets its outcome, once `answers_command` knows its call.
        """
        self._add_reply(out)
        if judge:
            judge(result)
        for block in self.blocks:
            if result.outcome and as_name(block.get("id")) == result.call_id:
                block["outcome"] = result.outcome._asdict()  # the reply is added again, and must not lose it
        self.has_results = True
        out.add(self._message("tool", [result], time, line))

    def add_whole(self, role: str, pieces: list[Piece], time: object, line: int, out: Transcript) -> None:
        """End the step, and add a message that does not come in fragments."""
        self.end_step(out)
        if not pieces:
            return
        if any(piece.part is Part.MESSAGE for piece in pieces):
            self.release()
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
            self.release()
            self.reply_time = as_name(time)
            self.reply_line = line
            self.reply_key = _key(time, line)
        self.blocks.append(block)

    def _add_reply(self, out: Transcript, ends_turn: bool = False) -> None:
        if pieces := content_pieces(self.blocks):
            self.note_calls(pieces)
            calls = (piece for piece in pieces if piece.part is Part.TOOL_CALL)
            call_blocks = (block for block in self.blocks if block["type"] == "tool_call")
            for call, block in zip(calls, call_blocks, strict=True):
                if ended := block.get("outcome"):
                    call.outcome = Outcome(Status(ended["status"]), ended["exit_code"])
            reply = self._message("assistant", pieces, self.reply_time, self.reply_line)
            # A checkpoint from an older release has no key.
            out.add(replace(reply, key=self.reply_key or reply.key, ends_turn=ends_turn))

    def _message(self, role: str, pieces: list[Piece], time: object, line: int) -> Message:
        model = self.model if role == "assistant" and pieces else ""
        message = Message(_key(time, line), role, moment(time), pieces, line=line, model=model, copyable=True)
        self.apply_held_state(message)
        return message


def _key(time: object, line: int) -> str:
    return f"{as_name(time)} {line}"
