"""A session's log of events."""

import os
from dataclasses import dataclass, field

import yaml

from backtrail_service.facts import State
from backtrail_service.readers.agents.copilot_cli.common import WRAPPERS, identify, own_words, turn_key
from backtrail_service.readers.agents.copilot_cli.tokens import TokenCountingReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.actions import is_shell_tool
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.held_state import StateHolder
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    EXIT_CODE,
    FAILED,
    SUCCEEDED,
    closing,
    exit_outcome,
    judge,
)
from backtrail_service.readers.shapes.own_words import as_injected, keep_own_words
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, decode, dig, first
from backtrail_service.records import Message, Part, Piece

_NEWEST_FORMAT = 1
_INJECTING_SOURCES = ("skill", "agent", "system")
# These count as turns, on which the keys of later messages depend.
_PROMPTING_SOURCES = ("autopilot", "instruction-discovery", "jit-instruction", "snippy-blocking", "thinking-exhausted")
_REMEMBERED_CALLS = 256
_EXIT_NOTES = (closing(rf"<(?:exited|shellId: [^\s>]+ completed) with exit code {EXIT_CODE}>"),)


@dataclass
class EventReader(TokenCountingReader, StateHolder):
    agent = "copilot"
    version = 2

    format_version: int = 0
    turns: int = 0
    tools: dict[str, str] = field(default_factory=dict)
    """The latest calls' tools, by call id."""
    last_thought: str = ""

    @classmethod
    def claims(cls, row: Row) -> bool:
        is_event = row.get("type") in ("session.start", "user.message", "assistant.message")
        return is_event and isinstance(row.get("data"), dict)

    def begin(self, log: Log, out: Transcript) -> None:
        session_id = os.path.basename(log.folder) if log.stem == "events" else log.stem
        identify(out.session, session_id)

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = as_text(row.get("type"))
        data = as_row(row.get("data"))
        time = moment(row.get("timestamp"))
        key = f"{as_name(row.get('id')) or line} {time.instant}"
        message = Message(key, "assistant", time, [], line, copyable=True)
        if subagent := as_text(row.get("agentId") or data.get("parentToolCallId")):
            message.meta = {"subagent": subagent}
        if kind in ("user.message", "assistant.message"):
            self.is_running = True
            if not subagent:
                self.release()
        if kind == "user.message":
            self._read_prompt(data, message, out)
        elif kind == "assistant.message":
            self._read_reply(data, message, out)
        elif kind == "assistant.reasoning":
            message.pieces = self._new_thought(data.get("content"))
            message.counted = False
        elif kind.startswith("tool."):
            self._read_tool_event(kind, data, message)
        elif kind in ("system.message", "system.notification"):
            message.role = "system"
            message.counted = False
            message.pieces = content_pieces(data.get("content"), Part.INJECTED)
        elif kind in ("abort", "session.error"):
            message.counted = False
            message.ends_turn = not subagent
            if not subagent:
                self.hold(State.INTERRUPTED if kind == "abort" else State.ERROR, as_text(data.get("message")))
        elif kind.startswith("session."):
            self._read_session_event(kind, data, message, out)
        if message.pieces or message.ends_turn:
            self.apply_held_state(message)
            out.add(message)

    def catch_up(self, log: Log, out: Transcript) -> None:
        if self.format_version > _NEWEST_FORMAT:
            log.report(f"has the unknown format version {self.format_version}, so parts of it may be missing")
        if log.stem == "events":
            session = out.session
            workspace = _workspace(log)
            session.title = as_text(first(workspace, "name", "summary")) or session.title
            session.cwd = session.cwd or as_text(workspace.get("cwd"))
            session.branch = session.branch or as_text(workspace.get("branch"))
        self.spend_unfinished_runs(log, out)

    def _read_prompt(self, data: Row, message: Message, out: Transcript) -> None:
        message.role = "user"
        text = as_text(data.get("content"))
        is_generated = as_text(data.get("source")).startswith(_INJECTING_SOURCES) or data.get("isAutopilotContinuation")
        if is_generated or message.meta:  # a sub-agent's task repeats the call that started it
            message.pieces = content_pieces(text, Part.INJECTED)
            return
        if not self.turns:
            out.link(f"{message.key} {text}")
        self.turns += 1
        self.last_thought = ""
        message.key = turn_key(self.turns, "user", text)
        pieces = content_pieces(text, wrappers=WRAPPERS)
        if as_text(data.get("source")).startswith(_PROMPTING_SOURCES):
            message.pieces = as_injected(pieces)
        else:
            message.pieces = keep_own_words(pieces, own_words)

    def _read_reply(self, data: Row, message: Message, out: Transcript) -> None:
        model = as_text(data.get("model")) or self.model
        text = as_text(data.get("content"))
        calls = [self._remember_call(call.get("name"), call) for call in as_rows(data.get("toolRequests"))]
        message.pieces = [*self._new_thought(data.get("reasoningText")), *content_pieces(text), *calls]
        self.spend_reply(data, message, model, out)
        if not message.meta:
            self.model = message.model = model
            message.ends_turn = not calls and data.get("phase") != "commentary"
            if text and not calls:
                message.key = turn_key(self.turns, "assistant", text)
        if not message.ends_turn and not calls:  # a remark, or a sub-agent's answer
            message.state = State.WORKING

    def _new_thought(self, content: object) -> list[Piece]:
        """Return reasoning unless it was just seen. Some releases log it both as an event and on its reply."""
        text = as_text(content)
        if not text or digest(text) == self.last_thought:
            return []
        self.last_thought = digest(text)
        return [Piece(Part.REASONING, text)]

    def _read_tool_event(self, kind: str, data: Row, message: Message) -> None:
        call_id = as_name(data.get("toolCallId"))
        if kind == "tool.execution_start" and call_id not in self.tools:
            message.pieces = [self._remember_call(data.get("toolName"), data)]
        elif kind == "tool.execution_complete":
            output = dig(data, "result", "content") or dig(data, "error", "message") or first(data, "result", "error")
            message.role = "tool"
            result = tool_result(output, call_id, self.tools.get(call_id))
            _judge_result(data, result)
            message.pieces = [result]

    def _remember_call(self, name: object, call: Row) -> Piece:
        """Return a call as a piece, and keep its tool's name for the result."""
        piece = tool_call(name, call.get("arguments"), call.get("toolCallId"))
        self.tools[piece.call_id] = piece.tool
        if len(self.tools) > _REMEMBERED_CALLS:
            oldest = next(iter(self.tools))
            del self.tools[oldest]
        return piece

    def _read_session_event(self, kind: str, data: Row, message: Message, out: Transcript) -> None:
        session = out.session
        if kind == "session.start" and not self.format_version:
            self.format_version = as_count(data.get("version")) or 1
            identify(session, as_text(data.get("sessionId")) or session.native_id)
            session.started = moment(data.get("startTime"))
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = as_row(data.get("context")) or data
            session.cwd = session.cwd or as_text(context.get("cwd"))
            session.branch = as_text(context.get("branch")) or session.branch
            self.model = as_text(data.get("selectedModel")) or self.model
            if kind == "session.resume":
                self.resume_run(message.time.instant)
        elif kind == "session.model_change":
            self.model = as_text(data.get("newModel")) or self.model
        elif kind == "session.title_changed":
            session.title = as_text(data.get("title"))
        elif kind == "session.usage_record":
            self.spend_record(data, message, out)
        elif kind == "session.compaction_complete":
            message.pieces = content_pieces(data.get("summaryContent"), Part.SUMMARY)
            message.counted = False
            self.spend_compaction(as_row(data.get("compactionTokensUsed")), message, out)
        elif kind == "session.shutdown" and not self.requests:
            self.spend_totals(as_row(data.get("modelMetrics")), message, out)


def _judge_result(data: Row, result: Piece) -> None:
    """Set a result's outcome. `success` is true of a command that failed, too."""
    if exited := exit_outcome(dig(data, "shellExecution", "exitCode")):
        result.outcome = exited
    elif data.get("success") is False:
        result.outcome = DECLINED if dig(data, "error", "code") in ("denied", "rejected") else FAILED
    elif is_shell_tool(result.tool):
        judge(result, _EXIT_NOTES)
    elif data.get("success") and result.tool:
        result.outcome = SUCCEEDED


def _workspace(log: Log) -> Row:
    try:
        return as_row(yaml.load(decode(log.beside("workspace.yaml")), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        log.report("workspace.yaml beside it is not valid YAML")
        return {}
