"""Where the agent gives the word back to the user."""

from backtrail_service.records import Message, Part, Piece, Time


def is_final_answer(role: str, pieces: list[Piece]) -> bool:
    """For logs that do not mark the end of a turn: a reply that calls no tool is one."""
    parts = {piece.part for piece in pieces}
    return role == "assistant" and Part.MESSAGE in parts and Part.TOOL_CALL not in parts


def turn_end(key: str, time: Time) -> Message:
    """For an end that shows only after the turn's last message."""
    return Message(key, "assistant", time, [], counted=False, ends_turn=True)
