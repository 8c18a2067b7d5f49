"""Qwen Code: a JSONL file for each session and sub-agent, with Gemini's parts inside each row."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.base import Agent, LineReader
from backtrail_service.readers.families.gemini_prompts import set_apart
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import configured_folder
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.gemini_chat import WholeChatReader
from backtrail_service.readers.shapes.gemini_parts import SUMMARY_TAG, part_pieces, prompt_pieces
from backtrail_service.readers.shapes.gemini_results import of_status
from backtrail_service.readers.shapes.harness_text import as_injected, with_command
from backtrail_service.readers.shapes.turn_ends import is_final_answer, turn_end
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_row, as_rows, as_text, dig
from backtrail_service.records import Message, Part, Piece, Usage
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root

_INJECTED_SUBTYPES = ("notification", "cron", "goal_runtime", "agent_mention", "agent_message")
_FINISHED_STATUSES = ("completed", "failed", "cancelled")
# Prompt, cached, reply, thoughts and total.
_REPLY_COUNTERS = (
    "promptTokenCount",
    "cachedContentTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "totalTokenCount",
)
_TELEMETRY_COUNTERS = tuple(
    f"{name}_token_count" for name in ("input", "cached_content", "output", "thoughts", "total")
)


@dataclass
class QwenReader(LineReader):
    agent = "qwen"
    version = 2
    marks_turn_ends = True

    is_subagent: bool = False
    model: str = ""
    request: str = ""
    """Keys the usage of the reply in progress, which each of its rows may repeat."""
    counters: list[int] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)
    """The counters of the last request in the telemetry that no reply has accounted for."""
    last_answer: Row = field(default_factory=dict)
    """The id and time of a sub-agent's text. Whether calls follow it shows only in the next row."""
    awaits_expansion: bool = False
    """The next prompt is what a slash command was expanded to."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        has_content = "parts" in as_row(row.get("message")) or "systemPayload" in row
        return has_content and {"uuid", "sessionId"} <= row.keys()

    def begin(self, log: Log, out: Transcript) -> None:
        self.is_subagent = log.stem.startswith("agent-")
        out.session.native_id = log.stem.removeprefix("agent-")
        if self.is_subagent:
            out.session.relation = "subagent"
            self.model = as_text(dig(log.json_beside(f"{log.stem}.meta.json"), "persistedCliFlags", "model"))
        else:
            out.session.resume = ["qwen", "--resume", log.stem]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        self._note_origin(row, out)
        kind = row.get("type")
        parts = dig(row, "message", "parts")
        if kind == "assistant":
            self.awaits_expansion = False
            self._read_reply(row, part_pieces(parts), line, out)
        elif kind == "user":
            self._read_prompt(row, parts, line, out)
        elif kind == "tool_result":
            self.counters = []
            out.add(_results(row, parts, line))
        elif kind == "system":
            self._read_system_row(row, as_row(row.get("systemPayload")), line, out)

    def catch_up(self, log: Log, out: Transcript) -> None:
        if self.is_subagent:
            facts = as_row(log.json_beside(f"{log.stem}.meta.json"))
            out.session.title = as_text(facts.get("description"))
            if facts.get("status") in _FINISHED_STATUSES:
                self._end_subagent_turn(out)

    def _note_origin(self, row: Row, out: Transcript) -> None:
        session = out.session
        session.cwd = session.cwd or as_text(row.get("cwd"))
        session.branch = as_text(row.get("gitBranch")) or session.branch
        if self.is_subagent:
            session.parent = session.parent or as_text(row.get("sessionId"))
        elif origin := as_text(dig(row, "forkedFrom", "sessionId")):
            session.parent = origin
            session.relation = "fork"

    def _read_prompt(self, row: Row, parts: object, line: int, out: Transcript) -> None:
        self._end_subagent_turn(out)
        is_typed = row.get("provenance") in (None, "real_user") and row.get("subtype") not in _INJECTED_SUBTYPES
        pieces = prompt_pieces(parts) if is_typed else part_pieces(parts, Part.INJECTED)
        self.counters = []
        message = _message(row, line, "user", pieces)  # keyed by its pieces as they were logged
        message.pieces = as_injected(pieces) if self.awaits_expansion else set_apart(pieces)
        self.awaits_expansion = False
        out.add(message)

    def _read_reply(self, row: Row, pieces: list[Piece], line: int, out: Transcript) -> None:
        message = _message(row, line, "assistant", pieces)
        self.model = message.model = as_text(row.get("model")) or self.model
        is_answer = is_final_answer("assistant", pieces)
        if self.is_subagent:
            self.last_answer = {"key": message.key, "time": row.get("timestamp")} if is_answer else {}
        else:
            message.ends_turn = is_answer
        out.add(message)
        if usage := as_row(row.get("usageMetadata")):
            counters = [as_count(usage.get(name)) for name in _REPLY_COUNTERS]
            if counters[:1] != self.counters[:1]:  # a prompt of another size is another request
                self.request = as_text(row.get("uuid")) or message.key
            self.counters = counters
            self.unanswered = []
            out.spend(_usage(self.request, message, self.model, counters))

    def _end_subagent_turn(self, out: Transcript) -> None:
        if answer := self.last_answer:
            self.last_answer = {}
            out.add(turn_end(f"end {answer['key']}", moment(answer["time"])))

    def _read_system_row(self, row: Row, payload: Row, line: int, out: Transcript) -> None:
        subtype = row.get("subtype")
        session = out.session
        if subtype == "ui_telemetry":
            event = as_row(payload.get("uiEvent"))
            if as_text(event.get("event.name")).endswith(".api_response") and "subagent_name" not in event:
                self.unanswered = [as_count(event.get(name)) for name in _TELEMETRY_COUNTERS]
        elif subtype == "chat_compression":
            self._read_compaction(row, payload, line, out)
        elif subtype == "slash_command" and payload.get("phase") == "invocation":
            self._read_command(row, payload, line, out)
        elif subtype == "custom_title":
            session.title = as_text(payload.get("customTitle"))
        elif subtype == "parent_session" and not session.parent:
            session.parent = as_text(payload.get("parentSessionId"))
            session.relation = "subagent"

    def _read_command(self, row: Row, payload: Row, line: int, out: Transcript) -> None:
        self.awaits_expansion = payload.get("sentToModel") is True
        if command := as_text(payload.get("rawCommand")):
            message = _message(row, line, "user", with_command(command, []))
            message.counted = False  # the prompt that it sends, if any, is the message
            out.add(message)

    def _read_compaction(self, row: Row, payload: Row, line: int, out: Transcript) -> None:
        summary = _compaction_summary(payload)
        message = _message(row, line, "assistant", [Piece(Part.SUMMARY, summary)])
        message.counted = False
        if summary:
            out.add(message)
        if self.unanswered:
            out.spend(_usage(message.key, message, self.model, self.unanswered))
            self.unanswered = []


def _results(row: Row, parts: object, line: int) -> Message:
    """Return a `tool_result` row as a message, with how its call ended."""
    message = _message(row, line, "tool", part_pieces(parts, Part.TOOL_RESULT))
    ending = as_row(row.get("toolCallResult"))
    exit_code = dig(ending, "resultDisplay", "exitCode")
    is_cancelled = ending.get("status") == "cancelled"
    for result in message.pieces:
        if result.call_id != ending.get("callId", result.call_id):
            continue
        if type(exit_code) is int and not is_cancelled:
            result.outcome = Outcome.of_exit(exit_code)
        result.outcome = result.outcome or of_status(ending.get("status"), result.tool)
    if is_cancelled:
        message.state = State.INTERRUPTED
        message.ends_turn = True
    return message


def _compaction_summary(payload: Row) -> str:
    """Return the summary in a compacted history. The rest of it repeats turns that the log already has."""
    for turn in as_rows(payload.get("compressedHistory")):
        for piece in part_pieces(turn.get("parts")):
            if piece.part is Part.MESSAGE and SUMMARY_TAG in piece.text:
                return piece.text
    return ""


def _message(row: Row, line: int, role: str, pieces: list[Piece]) -> Message:
    uuid = as_text(row.get("uuid"))
    # Rows that share a uuid either repeat each other or hold the rest of one message.
    content = digest(*(piece.call_id or piece.text for piece in pieces))
    key = f"{uuid or line} {content}"
    return Message(key, role, moment(row.get("timestamp")), pieces, line, copyable=bool(uuid))


def _usage(key: str, message: Message, model: str, counters: list[int]) -> Usage:
    prompt, cached, output, thoughts, total = counters
    if total >= prompt + output + thoughts:  # only some providers count thoughts apart from the reply
        output += thoughts
    return Usage(
        key,
        message.time,
        model,
        tokens_in=max(prompt - cached, 0),
        tokens_out=output,
        cache_read=cached,
        copyable=message.copyable,
    )


class QwenChatReader(WholeChatReader):
    agent = "qwen"


def _configured_projects(caller: Caller) -> Iterator[str]:
    settings = os.path.join(caller.variable_path("QWEN_HOME") or caller.absolute("~/.qwen"), "settings.json")
    if folder := configured_folder(caller, settings, "advanced", "runtimeOutputDir", base=caller.cwd):
        yield f"{folder}/projects"


_HOMES = ("$QWEN_RUNTIME_DIR", "$QWEN_HOME", "~/.qwen")

AGENT = Agent(
    roots=(
        Root(
            "qwen-projects",
            tuple(f"{home}/projects" for home in _HOMES),
            "jsonl",
            Layout(
                ("*/chats/*.jsonl", "*/chats/archive/*.jsonl", "*/subagents/*/agent-*.jsonl"), skip=("*.ledger.jsonl",)
            ),
            agent="qwen",
            more_places=_configured_projects,
        ),
        Root(
            "qwen-chats",
            tuple(f"{home}/tmp" for home in _HOMES),
            "json",
            Layout(("*/chats/session-*.json",)),
            agent="qwen",
        ),
    ),
    readers=(QwenReader, QwenChatReader),
)
