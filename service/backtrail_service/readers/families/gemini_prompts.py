"""What Gemini CLI and Qwen Code write around the user's words, or in their place."""

import re

from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.records import Part, Piece

_HARNESS = HarnessText(
    tags=("task-notification",),
    notices=(
        "This is the Gemini CLI. We are setting up the context",
        "This is the Qwen Code. We are setting up the context",
        "System: Potential loop detected.",
        "Background execution update:\n",
    ),
)
_NUDGE = re.compile(r"^\[System: You (?:previously|successfully) .*\]$", re.MULTILINE)
_SHELL_START = "I ran the following shell command:\n```sh\n"
_SHELL_RESULT = "\n```\n\nThis produced the following result:\n```\n"
_HINT = re.compile(
    r"User (?:steering update|hints):\n<user_input>\n(?P<words>.*)\n</user_input>(?P<rest>.*)", re.DOTALL
)
_MID_TURN = "[User message received during tool execution]: "


def set_apart(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces of a user's turn, with only what the user typed left as the message."""
    return _HARNESS.set_apart([split for piece in pieces for split in _split(piece)])


def _split(piece: Piece) -> list[Piece]:
    """Return a piece with the user's words taken out of the harness's wording around them."""
    # What is typed while a tool runs is sent as plain text among its results.
    is_beside_results = piece.part is Part.TOOL_RESULT and not (piece.tool or piece.call_id)
    if piece.part is not Part.MESSAGE and not is_beside_results:
        return [piece]
    text = piece.text.lstrip()
    if hint := _HINT.match(text):
        return [Piece(Part.MESSAGE, hint["words"]), Piece(Part.INJECTED, hint["rest"].strip())]
    if text.startswith(_MID_TURN):
        return [Piece(Part.MESSAGE, text.removeprefix(_MID_TURN))]
    if is_beside_results:
        return [piece]
    if text.startswith(_SHELL_START) and _SHELL_RESULT in text:
        command, _, output = text.removeprefix(_SHELL_START).partition(_SHELL_RESULT)
        return [Piece(Part.MESSAGE, f"!{command}"), tool_result(output.removesuffix("\n```"))]
    if nudges := _NUDGE.findall(text):
        return [Piece(Part.MESSAGE, _NUDGE.sub("", text).strip()), Piece(Part.INJECTED, "\n".join(nudges))]
    return [piece]
