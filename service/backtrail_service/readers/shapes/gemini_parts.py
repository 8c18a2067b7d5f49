"""Content as the Gemini API has it: parts, each told by the member that it holds."""

from backtrail_service.readers.shapes.blocks import Wrappers, as_blocks, join_text
from backtrail_service.readers.shapes.gemini_results import judge_response
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.values import Row, as_row, as_text
from backtrail_service.records import Part, Piece

SUMMARY_TAG = "<state_snapshot>"

_WRAPPERS = Wrappers("session_context", "hook_context", "loaded_context", "system-reminder", "qwen:[a-z-]+")
_REFERENCED_FILES = "--- Content from referenced files ---"
_HARNESS_OPENINGS = (
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "System: Please continue.",
    "[Function Response: ",
)


def part_pieces(content: object, text_part: Part = Part.MESSAGE) -> list[Piece]:
    """Return the pieces of a string, one part or a list of parts."""
    pieces = [_piece(part, text_part) for part in _listed(content)]
    return join_text([piece for piece in pieces if piece])


def prompt_pieces(content: object) -> list[Piece]:
    """Return the pieces of a user turn, which also carries tool results, attached files and the harness's notes."""
    parts = _listed(content)
    if any("functionResponse" in part for part in parts):
        return part_pieces(parts, Part.TOOL_RESULT)
    pieces: list[Piece] = []
    is_attached = False
    for part in parts:
        text = as_text(part.get("text"))
        if is_attached or text.startswith(_HARNESS_OPENINGS):
            pieces.append(Piece(Part.INJECTED, text))
        elif text.lstrip().startswith(SUMMARY_TAG):
            pieces.append(Piece(Part.SUMMARY, text))
        else:
            said, marker, attached = text.partition(_REFERENCED_FILES)
            is_attached = bool(marker)
            pieces += _WRAPPERS.split(said.rstrip() if is_attached else said)
            pieces.append(Piece(Part.INJECTED, marker + attached))
    return join_text(pieces)


def _listed(content: object) -> list[Row]:
    return [{"text": part} if isinstance(part, str) else as_row(part) for part in as_blocks(content)]


def _result(answer: Row) -> Piece:
    response = answer.get("response")
    output = response
    if isinstance(response, dict) and response.keys() == {"output"}:
        output = response["output"]
    result = tool_result(output, answer.get("id"), answer.get("name"))
    judge_response(result, as_row(response))
    return result


def _piece(part: Row, text_part: Part) -> Piece | None:
    if call := as_row(part.get("functionCall")):
        return tool_call(call.get("name"), call.get("args"), call.get("id"))
    if answer := as_row(part.get("functionResponse")):
        return _result(answer)
    text = as_text(part.get("text"))
    if not text:
        return None
    return Piece(Part.REASONING if part.get("thought") else text_part, text)
