"""How the tool calls of Kimi CLI and Kimi Code ended. Both word it alike."""

from backtrail_service.facts import Outcome
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    EXIT_CODE,
    FAILED,
    INTERRUPTED,
    SUCCEEDED,
    closing,
    judge,
    opening,
)
from backtrail_service.records import Part, Piece

_ERRORS = (
    closing(rf"Command failed with exit code: {EXIT_CODE}\.(?: Output is truncated[^\n]*)?"),
    closing("Interrupted by user", INTERRUPTED),
    opening(r'The tool call is rejected by the user|Tool "[^"\n]*" was not run because ', DECLINED),
)
_BACKGROUND_OPENINGS = ("task_id: ", "Background task started")


def outcome_of(report: str, *, is_error: bool, is_command: bool) -> Outcome | None:
    """Return how a call ended. `report` is the harness's own message, or the output that ends with it."""
    if is_error:
        judged = Piece(Part.TOOL_RESULT, report)
        judge(judged, _ERRORS, otherwise=FAILED)
        return judged.outcome
    if not is_command:
        return SUCCEEDED
    return None if report.startswith(_BACKGROUND_OPENINGS) else Outcome.of_exit(0)
