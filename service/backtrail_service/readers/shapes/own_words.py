"""Telling what the user typed from what a harness sent in the user's name."""

from collections.abc import Callable
from dataclasses import replace

from backtrail_service.readers.shapes.blocks import Wrappers
from backtrail_service.records import Part, Piece


def keep_own_words(pieces: list[Piece], own_words: Callable[[str], str]) -> list[Piece]:
    """Return the pieces with each `message` narrowed to what `own_words` finds in it.

    A text that was narrowed also stays whole, as `injected`, so that pointers to it keep opening.
    """
    kept = []
    for piece in pieces:
        words = own_words(piece.text) if piece.part is Part.MESSAGE else piece.text
        if words != piece.text:
            if words:
                kept.append(Piece(Part.MESSAGE, words))
            kept.append(Piece(Part.INJECTED, piece.text))
        else:
            kept.append(piece)
    return kept


def as_injected(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces of a turn in which the user said nothing."""
    return [replace(piece, part=Part.INJECTED) if piece.part is Part.MESSAGE else piece for piece in pieces]


def outside(wrappers: Wrappers, text: str) -> str:
    """Return the text without its wrapped spans."""
    first = wrappers.split(text)[0]
    return first.text if first.part is Part.MESSAGE else ""
