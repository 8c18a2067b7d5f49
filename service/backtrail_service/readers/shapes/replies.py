"""Telling the end of a turn where the log does not mark it."""

from backtrail_service.records import Part, Piece


def is_final_answer(role: str, pieces: list[Piece]) -> bool:
    """A reply that calls no tool gives the word back to the user."""
    parts = {piece.part for piece in pieces}
    return role == "assistant" and Part.MESSAGE in parts and Part.TOOL_CALL not in parts
