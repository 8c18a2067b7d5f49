"""Replies that a log keeps as one message, with all the calls and results of a turn."""

from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.records import Part, Piece


def split_steps(pieces: list[Piece]) -> list[list[Piece]]:
    """Return the pieces in groups, each ending with the results of its calls, so that the answer stands alone."""
    steps: list[list[Piece]] = []
    previous = Part.TOOL_RESULT
    for piece in pieces:
        if not steps or (previous is Part.TOOL_RESULT and piece.part is not Part.TOOL_RESULT):
            steps.append([])
        steps[-1].append(piece)
        previous = piece.part
    return [joined for step in steps if (joined := join_text(step))]
