"""Telling what a harness writes into a user's turn from what the user typed.

Where a reader makes keys from text, it makes them before it comes here, so that a new rule changes no key.
"""

import re

from backtrail_service.readers.shapes import own_words
from backtrail_service.readers.shapes.blocks import Wrappers, join_text
from backtrail_service.readers.shapes.tagged import ARGUMENTS_TAG, tagged_command
from backtrail_service.records import Part, Piece

# Commands that set up or tidy the program, and say nothing of the work. An argument is one word at most.
_SETTINGS_COMMAND = re.compile(
    r"/(?:about|approval-mode|auth|clear|compact|compress|config|cost|editor|exit|help|language|login|logout|mcp"
    r"|mode|models?|permissions|quit|reset|resume|settings|stats|status|theme|tools|usage|vim|yolo)(?: +\S+)?"
)


class HarnessText:
    """The rules of one harness. Settings commands count as the harness's in all of them."""

    def __init__(
        self, *, tags: tuple[str, ...] = (), notices: tuple[str, ...] = (), summaries: tuple[str, ...] = ()
    ) -> None:
        """`tags` wrap added context, as for `Wrappers`. `notices` and `summaries` are how such a whole text begins."""
        self._wrappers = Wrappers(*tags) if tags else None
        self._notices = notices
        self._summaries = summaries

    def set_apart(self, pieces: list[Piece]) -> list[Piece]:
        """Return the pieces of a user's turn, with only what the user typed left as the message."""
        apart = self._without_context(pieces)
        command = tagged_command(pieces)
        if not command:
            return apart
        # A text that opens with the arguments goes on with what the command was expanded to.
        if any(piece.part is Part.MESSAGE and piece.text.startswith(ARGUMENTS_TAG) for piece in pieces):
            apart = own_words.as_injected(apart)
        return apart if is_settings_command(command) else [Piece(Part.MESSAGE, command), *apart]

    def _without_context(self, pieces: list[Piece]) -> list[Piece]:
        unwrapped: list[Piece] = []
        for piece in pieces:
            if piece.part is Part.MESSAGE and self._wrappers:
                unwrapped += self._wrappers.split(piece.text)
            else:
                unwrapped.append(piece)
        return join_text([self._classified(piece) for piece in unwrapped])

    def _classified(self, piece: Piece) -> Piece:
        if piece.part is not Part.MESSAGE:
            return piece
        text = piece.text.strip()
        if text.startswith(self._summaries):
            return Piece(Part.SUMMARY, piece.text)
        if text.startswith(self._notices) or is_settings_command(text):
            return Piece(Part.INJECTED, piece.text)
        return piece


def is_settings_command(text: str) -> bool:
    return bool(_SETTINGS_COMMAND.fullmatch(text.strip()))


def as_injected(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces of a turn that the harness wrote in the user's place."""
    return join_text(own_words.as_injected(pieces))


def with_command(command: str, expansion: list[Piece]) -> list[Piece]:
    """Return the slash command that the user typed, and as injected the prompt that it was expanded to."""
    part = Part.INJECTED if is_settings_command(command) else Part.MESSAGE
    typed = command.strip()
    added = [piece for piece in expansion if piece != Piece(Part.MESSAGE, typed)]
    return join_text([Piece(part, typed), *as_injected(added)])
