"""What Kiro's two stores share: keys, calls, results and the resume command."""

import re

from backtrail_service.facts import Outcome
from backtrail_service.readers.shapes.digests import content_digest
from backtrail_service.readers.shapes.outcomes import FAILED, INTERRUPTED, SUCCEEDED, judge, opening
from backtrail_service.readers.shapes.renamed_arguments import renamed_call
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.values import as_name, as_rows, as_text
from backtrail_service.records import Piece

_USUAL_NAMES = {"oldStr": "old_str", "newStr": "new_str", "working_dir": "cwd"}
_EXIT_STATUS = re.compile(r"(?:exit (?:status|code): )?(-?\d{1,10})")
_ERRORS = (opening("Tool use was cancelled by the user", INTERRUPTED),)


def resume_command(session_id: str) -> list[str]:
    return ["kiro-cli", "chat", "--resume-id", session_id]


def message_key(role: str, pieces: list[Piece], seen: dict[str, int]) -> str:
    """Return a key that a message has in both stores, which share no ids. `seen` counts those that look alike."""
    likeness = content_digest(role, pieces)
    if any(piece.call_id for piece in pieces):  # unique already, which keeps a checkpoint's `seen` small
        return likeness
    seen[likeness] = seen.get(likeness, 0) + 1
    return f"{likeness} {seen[likeness]}"


def call_piece(name: object, arguments: object, call_id: object) -> Piece:
    return renamed_call(name, arguments, call_id, _USUAL_NAMES)


def result_piece(outputs: list[object], call_id: object, status: object, *, is_command: bool) -> Piece:
    """Return a result. `outputs` are its texts and objects, out of their envelopes."""
    result = tool_result(outputs, call_id)
    reported = as_text(status).lower()
    if reported == "error":
        judge(result, _ERRORS, otherwise=FAILED)
    elif is_command:
        result.outcome = _command_outcome(outputs)
    elif reported == "success":
        result.outcome = SUCCEEDED
    return result


def _command_outcome(outputs: list[object]) -> Outcome | None:
    for output in as_rows(outputs):
        if status := _EXIT_STATUS.fullmatch(as_name(output.get("exit_status"))):
            return Outcome.of_exit(int(status[1]))
    return None
