"""How Hermes Agent's tool calls ended. Its tools answer in JSON, and the log has no flag beside it."""

import json

from backtrail_service.facts import Outcome
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, INTERRUPTED, SUCCEEDED, exit_outcome
from backtrail_service.readers.values import Row
from backtrail_service.records import Piece

_OUTPUT_OPENING = '{"output": "'
_NOT_RUN = ("blocked", "disabled", "pending_approval", "approval_required")
_NO_EXIT = -1  # the command could not be started
_LONGEST_REPORT = 1 << 20


def judge_result(result: Piece) -> None:
    """Set a result's outcome and header."""
    if result.text.startswith("[Tool execution cancelled"):
        result.outcome = INTERRUPTED
        return
    if not result.text.startswith('{"') or len(result.text) > _LONGEST_REPORT:
        return
    try:
        # Hints and the user's steering can follow the JSON, and only `json` can tell where a value ends.
        report, _ = json.JSONDecoder().raw_decode(result.text)
    except (ValueError, RecursionError):
        return
    result.outcome = _outcome(report)
    if result.text.startswith(_OUTPUT_OPENING):
        result.header = len(_OUTPUT_OPENING)


def _outcome(report: Row) -> Outcome | None:
    if report.get("status") == "cancelled" and report.get("error"):
        return INTERRUPTED
    if "exit_code" in report:
        if report.get("status") in _NOT_RUN:
            return DECLINED
        if "pid" in report:  # started in the background, which is reported with the code 0
            return None
        return FAILED if report["exit_code"] == _NO_EXIT else exit_outcome(report["exit_code"])
    if report.get("error") or report.get("success") is False:
        return FAILED
    return SUCCEEDED if report.get("success") is True or "bytes_written" in report else None
