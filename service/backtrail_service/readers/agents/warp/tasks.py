"""A Warp task, which is protobuf. The field numbers are those of `task.proto` in Warp's published APIs."""

from itertools import zip_longest

from backtrail_service.readers.agents.warp.tools import call_piece, result_piece
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.shapes.wire_fields import Fields
from backtrail_service.readers.times import guessed, moment
from backtrail_service.records import Message, Part, Piece, Time

# Of a task.
_DESCRIPTION = 2
_PARENT = (3, 1)
_MESSAGES = 5
_SUMMARY = 6
# Of a task and of a message.
_ID = 1
# Of a message.
_CALL = 4
_RESULT = 5
_TIME = 14
_MODEL = (25, 1)
_TEXTS = {
    (2, 1): ("user", Part.MESSAGE),
    (23, 2, 1): ("user", Part.MESSAGE),  # what was typed after a skill's name
    (3, 1): ("assistant", Part.MESSAGE),
    (15, 1): ("assistant", Part.REASONING),
    (16, 1, 1): ("system", Part.SUMMARY),
    (9, 1, 1): ("system", Part.INJECTED),  # a prompt that Warp made up
}
# Of a time.
_SECONDS = 1
_NANOSECONDS = 2


class Task:
    """A conversation's main thread, or the work of one of its sub-agents."""

    def __init__(self, data: bytes, saved: Time) -> None:
        """Parse a task, or raise ValueError. `saved` stands in where no message is dated."""
        fields = Fields(data)
        self.description = fields.text(_DESCRIPTION)
        self.is_root = not fields.text(*_PARENT)
        self.messages: list[Message] = []
        entries = fields.messages(_MESSAGES)
        time = guessed(next(filter(None, map(_time_of, entries)), saved))
        model = ""
        for entry in entries:
            time = _time_of(entry) or guessed(time)
            model = entry.text(*_MODEL) or model
            role, pieces = _said(entry)
            if pieces := join_text(pieces):
                message = Message(entry.text(_ID), role, time, pieces, counted=role != "system")
                message.model = model if role == "assistant" else ""
                self.messages.append(message)
        if self.is_root:
            self._mark_turn_ends()
        if summary := fields.text(_SUMMARY):
            pieces = [Piece(Part.SUMMARY, summary)]
            self.messages.append(Message(f"{fields.text(_ID)} summary", "system", guessed(time), pieces, counted=False))

    def _mark_turn_ends(self) -> None:
        """A remark and the call after it are two messages, so a reply ends a turn only if the agent stops there."""
        spoken = [message for message in self.messages if message.counted]
        for message, following in zip_longest(spoken, spoken[1:]):
            is_last = following is None or following.role == "user"
            message.ends_turn = is_last and is_final_answer(message.role, message.pieces)


def _time_of(entry: Fields) -> Time | None:
    stamp = entry.message(_TIME)
    seconds = stamp.number(_SECONDS)
    return moment(seconds * 1000 + stamp.number(_NANOSECONDS) // 10**6) if seconds > 0 else None


def _said(entry: Fields) -> tuple[str, list[Piece]]:
    """Return a message's role and pieces; no pieces for the kinds that are bookkeeping."""
    if _CALL in entry:
        return "assistant", list(filter(None, [call_piece(entry.message(_CALL))]))
    if _RESULT in entry:
        return "tool", list(filter(None, [result_piece(entry.message(_RESULT))]))
    for path, (role, part) in _TEXTS.items():
        if path[0] in entry:
            return role, [Piece(part, entry.text(*path))]
    return "system", []
