"""Sessions of OpenHands 0.x, whose events are actions and observations."""

import os

from backtrail_service.readers.agents.openhands.event_files import events_in
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import FAILED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_text, dig, first
from backtrail_service.records import Message, Part, Piece

_BOOKKEEPING = ("change_agent_state", "agent_state_changed", "recall", "null", "condensation_request")
_STILL_RUNNING = -1
_COUNTERS = Counters(
    "prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens", sent_includes_cache=True
)


class SessionReader(DocumentReader):
    agent = "openhands"
    files = ("0.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        event = as_row(log.json)
        return bool(log.source.root) and "source" in event and ("action" in event or "observation" in event)

    def read(self, log: Log) -> None:
        out = log.transcript()
        session = out.session
        session.name = os.path.basename(os.path.dirname(log.folder))
        session.native_id = session.name
        session.title = as_text(dig(log.json_beside(os.pardir, "metadata.json"), "title"))
        totals: Row = {}
        for event in events_in(log, os.curdir):
            with skip_if_odd(out):
                role, pieces = _said(event)
                if pieces := join_text(pieces):
                    message = Message(as_name(event["id"]), role, moment(event.get("timestamp")), pieces)
                    message.model = as_text(dig(event, "tool_call_metadata", "model_response", "model"))
                    message.counted = role != "system"
                    message.ends_turn = is_final_answer(role, pieces)
                    out.add(message)
                totals = as_row(event.get("llm_metrics")) or totals
                session.cwd = session.cwd or as_text(dig(event, "extras", "metadata", "working_dir"))
        counts = totals.get("accumulated_token_usage")
        cost = as_amount(totals.get("accumulated_cost"))
        out.spend(_COUNTERS.usage(counts, "session", guessed(session.started), session.model, cost))


def _said(event: Row) -> tuple[str, list[Piece]]:
    """Return an event's role and pieces."""
    action = event.get("action")
    arguments = as_row(event.get("args"))
    # The runtime's own commands are hidden from the user and from the model.
    if (
        (action or event.get("observation")) in _BOOKKEEPING
        or arguments.get("hidden")
        or dig(event, "extras", "hidden")
    ):
        return "system", []
    if not action:
        return "tool", [_result(event)]
    if action == "system":
        return "system", [Piece(Part.INJECTED, as_text(arguments.get("content")))]
    if action == "condensation":
        return "system", [Piece(Part.SUMMARY, as_text(arguments.get("summary")))]
    if action in ("message", "finish"):
        role = "user" if event.get("source") == "user" else "assistant"
        return role, [Piece(Part.MESSAGE, as_text(first(arguments, "content", "final_thought", "thought")))]
    # An edit has every kind of edit's arguments, and an unused `content` would pass for an emptied file.
    unused = ("thought", "content") if arguments.get("file_text") else ("thought",)
    given = {name: value for name, value in arguments.items() if name not in unused}
    return "assistant", [Piece(Part.MESSAGE, as_text(arguments.get("thought"))), tool_call(action, given, event["id"])]


def _result(event: Row) -> Piece:
    result = tool_result(event.get("content"), event.get("cause"))
    if event["observation"] == "run":
        extras = as_row(event.get("extras"))
        code = extras.get("exit_code", dig(extras, "metadata", "exit_code"))
        result.outcome = None if code == _STILL_RUNNING else exit_outcome(code)
    elif event["observation"] == "error" or result.text.startswith("ERROR:"):
        result.outcome = FAILED
    elif event["observation"] in ("read", "edit", "write"):
        result.outcome = SUCCEEDED
    return result
