"""Kimi Code: a log of events for each agent of a session, and the session's state above them."""

import os
from dataclasses import dataclass, field
from functools import partial

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent
from backtrail_service.readers.families.kimi_results import outcome_of
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.completions import completion_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import content_digest, digest
from backtrail_service.readers.shapes.harness_text import with_command
from backtrail_service.readers.shapes.streamed_replies import StreamedReplyReader
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_text, dig, first
from backtrail_service.records import Part, Piece
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("system-reminder", "git-context")
_OWN_ROW_TYPES = ("turn.prompt", "context.append_message", "context.append_loop_event", "config.update")
_COUNTERS = Counters("inputOther", "output", "inputCacheRead", "inputCacheCreation")
# A step that failed may be tried again. Only the end of its turn says that the agent gave up.
_STEP_STATES = {"interrupted": State.INTERRUPTED, "error": State.UNKNOWN}
_MAIN = "main"
_AWAITED_REPEATS = 16


@dataclass
class KimiCodeReader(StreamedReplyReader):
    agent = "kimi"
    version = 2

    provider: str = ""
    awaited: list[str] = field(default_factory=list)
    """Digests of the prompts that have yet to be repeated as context."""
    system_prompt: str = ""
    """A digest. The prompt is logged again after each compaction."""
    unpaired_usage: str = ""
    """The last usage and the kind of row that had it, until the other kind repeats it."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return row.get("type") in _OWN_ROW_TYPES

    def begin(self, log: Log, out: Transcript) -> None:
        session = out.session
        session_id, agent_id = _ids(log)
        session.name = session.native_id = _session_name(session_id, agent_id)
        if agent_id == _MAIN:
            session.resume = ["kimi", "--session", session_id]
        else:
            session.relation = "subagent"

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        time = row.get("time")
        if kind == "context.append_loop_event":
            self._read_event(as_row(row.get("event")), time, line, out)
        elif kind in ("turn.prompt", "turn.steer"):
            self.awaited = [*self.awaited[-_AWAITED_REPEATS:], _prompt_digest(row.get("input"))]
            self.add_whole("user", self._prompt_pieces(row.get("input"), row, out), time, line, out)
        elif kind == "context.append_message":
            self._read_context(as_row(row.get("message")), time, line, out)
        elif kind == "usage.record":
            self._spend(row, time, line, out, is_record=True)
        elif kind == "llm.request":
            self.model = as_text(row.get("model")) or self.model
            self.provider = as_text(row.get("provider"))
        elif kind == "context.apply_compaction":
            self.add_whole("assistant", content_pieces(row.get("summary"), Part.SUMMARY), time, line, out)
        elif kind == "turn.cancel":
            self.hold(State.INTERRUPTED)
            self.end_turn(time, line, out)
        elif kind == "turn.ended" and row.get("reason") == "failed":
            self.hold(State.ERROR, as_text(dig(row, "error", "message")))
            self.end_turn(time, line, out)
        elif kind == "config.update" and (prompt := as_text(row.get("systemPrompt"))):
            if digest(prompt) != self.system_prompt:
                self.system_prompt = digest(prompt)
                self.add_whole("system", [Piece(Part.INJECTED, prompt)], time, line, out)
        elif kind == "metadata":
            self.protocol = as_name(row.get("protocol_version")) or self.protocol
            out.session.started = moment(row.get("created_at"))

    def catch_up(self, log: Log, out: Transcript) -> None:
        super().catch_up(log, out)
        session = out.session
        session_id, agent_id = _ids(log)
        state = as_row(log.json_beside(os.pardir, os.pardir, "state.json")) if _is_in_place(log) else {}
        session.cwd = as_text(first(state, "workDir", "cwd"))
        if agent_id != _MAIN:
            parent_agent = as_text(dig(state, "agents", agent_id, "parentAgentId")) or _MAIN
            session.parent = _session_name(session_id, parent_agent)
            return
        session.title = as_text(state.get("title"))
        created = moment(state.get("createdAt"))
        if created.instant:
            session.started = created
        if origin := as_text(state.get("forkedFrom")):
            session.parent = origin
            session.relation = "fork"

    def _read_event(self, event: Row, time: object, line: int, out: Transcript) -> None:
        kind = event.get("type")
        part = as_row(event.get("part"))
        if kind == "content.part" and part.get("type") in ("text", "think"):
            self.add_fragment(part["type"], part.get(part["type"]), time, line, out)
        elif kind == "tool.call":
            self.add_call(event.get("name"), event.get("args"), event.get("toolCallId"), time, line)
        elif kind == "tool.result":
            returned = as_row(event.get("result"))
            result = tool_result(returned.get("output"), event.get("toolCallId"))
            self.add_result(result, time, line, out, judge=partial(self._judge_result, returned))
        elif kind == "step.begin":
            self.end_step(out)
            self.unpaired_usage = ""
        elif kind == "step.end":
            self._spend(event, time, line, out, is_record=False)
            if event.get("finishReason") in (None, "tool_use", "tool_calls"):
                self.end_step(out)
            else:
                if not self.held_state and (state := _STEP_STATES.get(as_text(event["finishReason"]))):
                    self.hold(state)
                self.end_turn(time, line, out)

    def _judge_result(self, returned: Row, result: Piece) -> None:
        if returned:
            is_error = bool(returned.get("isError"))
            result.outcome = outcome_of(result.text, is_error=is_error, is_command=self.answers_command(result))

    def _read_context(self, message: Row, time: object, line: int, out: Transcript) -> None:
        role = as_text(message.get("role"))
        content = message.get("content")
        if role != "user":
            self.add_whole(role, completion_pieces(message), time, line, out)
        elif (repeated := _prompt_digest(content)) in self.awaited:
            self.awaited.remove(repeated)
        else:
            self.add_whole(role, self._prompt_pieces(content, message, out), time, line, out)

    def _prompt_pieces(self, content: object, holder: Row, out: Transcript) -> list[Piece]:
        origin = dig(holder, "origin", "kind")
        is_task = out.session.relation == "subagent" and not out.opening and origin != "injection"
        if command := _typed_command(as_row(holder.get("origin"))):
            return with_command(command, content_pieces(content))
        if origin in (None, "user") or is_task:
            return content_pieces(content, wrappers=_WRAPPERS)
        return content_pieces(content, Part.SUMMARY if origin == "compaction_summary" else Part.INJECTED)

    def _spend(self, holder: Row, time: object, line: int, out: Transcript, *, is_record: bool) -> None:
        """Count a request once. A step's usage is repeated as a record, but a compaction's is only a record."""
        counts = _COUNTERS.values(holder.get("usage"))
        if self.unpaired_usage == f"{not is_record} {counts}":
            self.unpaired_usage = ""
            return
        self.unpaired_usage = f"{is_record} {counts}"
        model = self.model or as_text(holder.get("model"))
        usage = _COUNTERS.usage(holder.get("usage"), f"{time} {line}", moment(time), model, copyable=True)
        usage.provider = self.provider
        out.spend(usage)


def _typed_command(origin: Row) -> str:
    """Return the slash command with which the user called a skill or a plugin's command, if they did."""
    if origin.get("trigger") != "user-slash":
        return ""
    name = as_text(first(origin, "skillName", "commandName"))
    if not name:
        return ""
    arguments = as_text(first(origin, "skillArgs", "commandArgs"))
    return f"/{name} {arguments}"


def _is_in_place(log: Log) -> bool:
    return os.path.basename(os.path.dirname(log.folder)) == "agents"


def _ids(log: Log) -> tuple[str, str]:
    """Return the ids of the session and of its agent."""
    segments = log.folder.split(os.sep)
    if _is_in_place(log):
        return segments[-3], segments[-1]
    session_id = segments[-1] if log.stem == "wire" else log.stem
    return session_id, _MAIN


def _session_name(session_id: str, agent_id: str) -> str:
    """Return a name that is unique across sessions, each of which numbers its agents from 0."""
    return session_id if agent_id == _MAIN else f"{agent_id}-{session_id}"


def _prompt_digest(content: object) -> str:
    return content_digest("user", content_pieces(content))


AGENT = Agent(
    roots=(
        Root(
            "kimi-code-sessions",
            ("$KIMI_CODE_HOME/sessions", "~/.kimi-code/sessions"),
            "jsonl",
            Layout(("*/*/agents/*/wire.jsonl",)),
            agent="kimi",
        ),
    ),
    readers=(KimiCodeReader,),
)
