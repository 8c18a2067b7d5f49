"""Conversations of the OpenHands SDK, which the CLI and the local server use."""

import os
import re
import uuid

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.agents.openhands.event_files import events_in
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_name, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Message, Part, Piece, SessionFacts, Time

_STATE = "base_state.json"
_BARE_ID = re.compile("[0-9a-f]{32}")
_ROLES = {"user": "user", "agent": "assistant"}
_RESULTS = ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent")
_CUT_SHORT = {"ConversationErrorEvent": State.ERROR, "PauseEvent": State.INTERRUPTED}
_STILL_RUNNING = -1
_NAMES = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")
_COUNTERS = Counters(*_NAMES, sent_includes_cache=True)
_ACP_COUNTERS = Counters(*_NAMES)


class ConversationReader(DocumentReader):
    """The state also holds the model's key and the user's secrets, so only named fields of it are taken."""

    agent = "openhands"
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        if os.path.basename(log.path) == _STATE:
            return bool(log.source.root) or "agent" in as_row(log.json)
        # Outside a root every event is listed, and each would stand for the whole conversation.
        return bool(log.source.root) and _is_event(as_row(log.json))

    def read(self, log: Log) -> None:
        is_state = os.path.basename(log.path) == _STATE
        state = as_row(log.json) if is_state else {}
        out = log.transcript()
        _describe(state, log, out.session)
        response_times: dict[str, Time] = {}
        for position, event in enumerate(events_in(log, "events" if is_state else os.curdir)):
            with skip_if_odd(out):
                message = _message(event, str(position), out.session.model)
                if message.pieces or message.state:
                    out.add(message)
                response_times[as_text(event.get("llm_response_id"))] = message.time
                if event.get("key") == "stats":  # the server keeps no state, but is told of it
                    state["stats"] = event.get("value")
                out.session.cwd = out.session.cwd or as_text(dig(event, "observation", "metadata", "working_dir"))
        _spend(state, response_times, out)
        log.may_be_empty = "agent" in state  # it is saved before the first event


def _is_event(row: Row) -> bool:
    return {"id", "source", "timestamp"} <= row.keys() and ("kind" in row or "llm_message" in row)


def _describe(state: Row, log: Log, session: SessionFacts) -> None:
    folder = os.path.dirname(log.folder) if os.path.basename(log.folder) == "events" else log.folder
    name = as_name(state.get("id")) or os.path.basename(folder)
    session.name = str(uuid.UUID(name)) if _BARE_ID.fullmatch(name) else name
    session.native_id = session.name
    session.cwd = as_text(dig(state, "workspace", "working_dir"))
    session.model = as_text(dig(state, "agent", "llm", "model"))
    if os.path.basename(os.path.dirname(folder)) != "v1_conversations":
        session.resume = ["openhands", "--resume", session.name]


def _message(event: Row, position: str, model: str) -> Message:
    kind = as_text(event.get("kind"))
    role = "system"
    pieces: list[Piece] = []
    if "llm_message" in event:
        role = _ROLES.get(as_text(event.get("source")), "system")
        said = as_row(event["llm_message"])
        pieces += _reasoning(said)
        pieces += content_pieces(said.get("content"), Part.INJECTED if role == "system" else Part.MESSAGE)
        pieces += content_pieces(event.get("extended_content"), Part.INJECTED)
    elif kind == "ActionEvent":
        role = "assistant"
        pieces = [*_reasoning(event), *content_pieces(event.get("thought")), _action(event)]
    elif kind in _RESULTS and event.get("tool_name") != "finish":  # whose result repeats the answer
        role = "tool"
        pieces = [_result(kind, event)]
    elif kind == "Condensation":
        pieces = [Piece(Part.SUMMARY, as_text(event.get("summary")))]
    elif kind == "SystemPromptEvent":
        pieces = content_pieces(event.get("system_prompt"), Part.INJECTED)
    pieces = join_text(pieces)
    message = Message(as_name(event.get("id")) or position, role, moment(event.get("timestamp")), pieces)
    message.model = model if role == "assistant" else ""
    message.counted = role != "system"
    message.state = _CUT_SHORT.get(kind)
    message.state_detail = as_text(event.get("detail"))
    message.ends_turn = kind in _CUT_SHORT or is_final_answer(role, pieces)
    return message


def _reasoning(holder: Row) -> list[Piece]:
    thought = as_text(holder.get("reasoning_content"))
    return [Piece(Part.REASONING, thought)] if thought else content_pieces(holder.get("thinking_blocks"))


def _action(event: Row) -> Piece:
    action = as_row(event.get("action"))
    if action.get("kind") == "FinishAction" or event.get("tool_name") == "finish":
        return Piece(Part.MESSAGE, as_text(action.get("message")))
    # A call that was not valid has no action, only what the model wrote.
    arguments = {name: value for name, value in action.items() if name != "kind"} or dig(
        event, "tool_call", "arguments"
    )
    return tool_call(event.get("tool_name"), arguments, event.get("tool_call_id"))


def _result(kind: str, event: Row) -> Piece:
    observation = as_row(event.get("observation"))
    output = first(observation, "content", "output") or first(event, "rejection_reason", "error")
    return tool_result(output, event.get("tool_call_id"), event.get("tool_name"), _outcome(kind, observation))


def _outcome(kind: str, observation: Row) -> Outcome | None:
    if kind == "UserRejectObservation":
        return DECLINED
    code = observation.get("exit_code", dig(observation, "metadata", "exit_code"))
    has_failed = kind == "AgentErrorEvent" or first(observation, "is_error", "error")
    if has_failed and code in (None, 0, _STILL_RUNNING):
        return FAILED
    if code is None and "exit_code" not in observation:
        return SUCCEEDED
    return None if code == _STILL_RUNNING else exit_outcome(code)


def _spend(state: Row, response_times: dict[str, Time], out: Transcript) -> None:
    """Count each model's requests, or its total where those are not listed."""
    counters = _ACP_COUNTERS if dig(state, "agent", "kind") == "ACPAgent" else _COUNTERS
    start = guessed(out.session.started)
    for purpose, listed in as_row(dig(state, "stats", "usage_to_metrics")).items():
        metrics = as_row(listed)
        requests = as_rows(metrics.get("token_usages")) or [as_row(metrics.get("accumulated_token_usage"))]
        costs = [cost.get("cost") for cost in as_rows(metrics.get("costs"))]
        if len(costs) != len(requests):  # a request that cost nothing is not among them
            costs = [metrics.get("accumulated_cost"), *[0] * (len(requests) - 1)]
        for number, (counts, cost) in enumerate(zip(requests, costs, strict=True)):
            response = as_text(counts.get("response_id"))
            time = response_times.get(response, start) if response else start
            model = as_text(counts.get("model")) or out.session.model
            out.spend(counters.usage(counts, f"{purpose} {number}", time, model, as_amount(cost)))
