"""Where the agent gives the word back to the user."""

from backtrail_service.records import Message, Part, Piece, Time


def is_final_answer(role: str, pieces: list[Piece]) -> bool:
    """Return whether a message is a reply that calls no tool. That ends a turn in logs that mark no ends."""
    parts = {piece.part for piece in pieces}
    return role == "assistant" and Part.MESSAGE in parts and Part.TOOL_CALL not in parts


def turn_end(key: str, time: Time) -> Message:
    """Return an empty message that ends the turn, for an end that shows only after the turn's last message."""
    return Message(key, "assistant", time, [], counted=False, ends_turn=True)
