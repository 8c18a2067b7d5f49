"""Cursor can keep one conversation in its database, in a transcript and in the CLI's store.

These share no message ids. So all three are cut into the same units and keyed by what they say, and the
store then shows the fullest form and takes the others for its copies.
"""

import re

from backtrail_service.facts import State
from backtrail_service.readers.shapes.digests import Occurrences, digest
from backtrail_service.readers.shapes.harness_text import HarnessText, as_injected
from backtrail_service.readers.shapes.tagged import ADDED_CONTEXT
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.records import Message, Part, Piece, Time

_REDACTED = "[REDACTED]"  # stands in a transcript for reasoning that was withheld
_HARNESS = HarnessText(
    tags=ADDED_CONTEXT,
    notices=(
        "Briefly inform the user about the task result",
        "Perform any necessary follow-up actions",
        "Your previous response was interrupted. Continue from where you left off.",
    ),
    summaries=("[Previous conversation summary]",),
)
# As in `Monday, Mar 2, 2026, 2:07 PM (UTC+5:30)`.
_TIMESTAMP = re.compile(
    r"<timestamp>\s*\w+, (?P<month>[A-Za-z]{3})[a-z]* (?P<day>\d\d?), (?P<year>\d{4}),? (?:at )?"
    r"(?P<clock>\d\d?:\d\d(?::\d\d)?(?:\s[AP]M)?) "
    r"\((?:UTC|GMT)(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?\)"
)


class Turns:
    """Adds a conversation to a transcript, under keys that are the same in all three forms."""

    def __init__(self, out: Transcript) -> None:
        self._out = out
        self._occurrences = Occurrences()
        self._turn = ""
        self._last_reply: Message | None = None
        self._open_prompt: Message | None = None
        self.is_answered = False
        """The last reply called no tool."""

    def add_instructions(self, pieces: list[Piece], time: Time) -> None:
        self._out.add(Message(self._occurrences.key("system"), "system", time, pieces, counted=False))

    def add_prompt(self, pieces: list[Piece], time: Time, line: int = 0, is_typed: bool = True) -> None:
        """Add a user's message. If it says something, it ends the turn before it and begins the next."""
        said = "".join(piece.text for piece in pieces if piece.part is Part.MESSAGE)
        if said:
            self.end_turn()
            self._turn = self._occurrences.key(f"asked {_spaceless_digest(said)}")
        if pieces:
            key = self._turn if said else self._occurrences.key(f"{self._turn} context")
            shown = _HARNESS.set_apart(pieces) if is_typed else as_injected(pieces)
            self._open_prompt = Message(key, "user", time, shown, line=line)
            self._out.add(self._open_prompt)

    def add_reply(self, pieces: list[Piece], time: Time, line: int = 0, model: str = "") -> None:
        """Add each piece of a reply as a message of its own, of which one is counted."""
        for piece in pieces:
            if piece.part is Part.MESSAGE and piece.text.rstrip().endswith(_REDACTED):
                piece.text = piece.text.rstrip().removesuffix(_REDACTED).rstrip()
        pieces = [piece for piece in pieces if piece.text or piece.tool or piece.call_id]
        if pieces:
            self.is_answered = is_final_answer("assistant", pieces)
        counted = next((piece for piece in pieces if piece.part is not Part.REASONING), None)
        for piece in pieces:
            # Each form names tools and their arguments in its own way, so only their order tells.
            is_tool = piece.part in (Part.TOOL_CALL, Part.TOOL_RESULT)
            content = "" if is_tool else _spaceless_digest(piece.text)
            key = self._occurrences.key(f"{self._turn} {piece.part} {content}")
            # Transcripts hold no results, so only the next reply shows that a question was answered.
            follows_question = bool(self._last_reply and self._last_reply.pieces[0].question)
            self._last_reply = Message(
                key, "assistant", time, [piece], line=line, model=model, counted=piece is counted
            )
            if follows_question and not piece.question:
                self._last_reply.state = State.WORKING
            self._out.add(self._last_reply)

    def end_turn(self, state: State | None = None, detail: str = "") -> None:
        """End the turn at its last reply. A `state` other than done goes on its prompt if it had no reply."""
        if self._last_reply:
            self._last_reply.ends_turn = True
        last = self._last_reply or (self._open_prompt if state else None)
        if last:
            last.state = state
            last.state_detail = detail
            self._out.add(last)
        self._last_reply = None
        self._open_prompt = None

    def end_turn_if_answered(self) -> None:
        """End the turn if its last reply calls no tool. This is for a form that marks no ends."""
        if self.is_answered:
            self.end_turn()


def prompt_time(pieces: list[Piece]) -> Time | None:
    """Return the time that Cursor put before a prompt, if it did.

    It is marked as guessed: it has no seconds, and pointers to these prompts were made without a time.
    """
    for piece in _HARNESS.set_apart(pieces):
        stamp = _TIMESTAMP.search(piece.text) if piece.part is Part.INJECTED else None
        if stamp:
            sign = stamp["sign"] or "+"
            hours = stamp["hours"] or "00"
            minutes = stamp["minutes"] or "00"
            date = f"{stamp['day']} {stamp['month']} {stamp['year']}"
            time = moment(f"{date} {stamp['clock']} {sign}{hours:0>2}{minutes}")
            return guessed(time) if time.instant else None
    return None


def model_name(name: object) -> str:
    """Return the model's name; empty where Cursor wrote only `default`."""
    return name if isinstance(name, str) and name != "default" else ""


def _spaceless_digest(text: str) -> str:
    return digest("".join(text.split()))
