"""Codex: a rollout for each session, plain or compressed, and an index of titles beside them."""

import re
from dataclasses import dataclass, field, replace

import xxhash

from backtrail_service.facts import State
from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader, LineReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.families.codex_approvals import ApprovalRules
from backtrail_service.readers.families.codex_outcomes import END_EVENTS, CallTracker
from backtrail_service.readers.families.codex_prompts import context_apart, notices_apart, own_words
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes import rebuilt
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.counters import service_tier
from backtrail_service.readers.shapes.held_state import StateHolder
from backtrail_service.readers.shapes.tools import flatten, tool_call
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_row, as_rows, as_text, dig, first
from backtrail_service.records import INJECTING_ROLES, Label, Message, Part, Piece, Time, Usage
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_ROW_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EDITOR_HEADINGS = ("# Context from my IDE setup", "# Files mentioned by the user", "# Selected text")
_ROUTINE_ABORTS = ("replaced", "review_ended")
_CWD = re.compile(r"<cwd>(.*?)</cwd>")
_COUNTERS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


@dataclass
class RolloutReader(LineReader, CallTracker, ApprovalRules, StateHolder):
    agent = "codex"
    version = 2
    marks_turn_ends = True

    has_header: bool = False
    model: str = ""
    provider: str = ""
    tier: str = ""
    history: int = 0
    """A hash of the turn so far. It keys items that have no id, alike in a fork's restamped copy."""
    own_from: int = 0
    """The first ordinal that a sub-agent did not copy."""
    has_answered: bool = False
    has_turn_events: bool = False
    """The log marks its turns, as older releases did not."""
    has_usage_records: bool = False
    """The log has a record for each request, so its running totals are ignored."""
    has_summary: bool = False
    """The last message was a compaction's summary, which the `compacted` row repeats."""
    totals: list[int] = field(default_factory=lambda: [0] * len(_COUNTERS))
    """The last running totals, in the order of `_COUNTERS`."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        payload = row.get("payload")
        if isinstance(payload, dict):
            is_tool_item = as_text(payload.get("type")).endswith(("_call", "_call_output"))
            return row.get("type") in _ROW_TYPES or is_tool_item
        is_bare_header = "type" not in row and {"id", "timestamp", "instructions"} <= row.keys()
        return is_bare_header or "record_type" in row

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        payload = row.get("payload")
        if not isinstance(payload, dict):  # until September 2025, rows had no envelope and no time
            if kind is None and "id" in row:
                self._read_header(row, out)
            else:
                self._read_item(row, row, guessed(out.session.started), line, out)
        elif kind == "session_meta":
            self._read_header(payload, out)
        elif rebuilt.MARK in row:
            rebuilt.keep_title(row, out)
            self.history = _hash(rebuilt.MARK, line)  # or words that are said again could take an archived key
        elif kind == "event_msg":
            self._read_event(row, payload, line, out)
        elif kind == "turn_context":
            self._apply_settings(payload)
            self.note_policy(payload)
            if turn := as_text(payload.get("turn_id")):
                self.history = _hash(turn, 0)
        elif kind == "token_usage_record":
            self.has_usage_records = True
            key = as_text(payload.get("response_id")) or f"{out.session.native_id} {line}"
            self._spend(key, row, _counters(payload.get("usage")), payload, out)
        elif kind == "compacted":
            summary = as_text(payload.get("message"))
            if summary and not self.has_summary:
                time = moment(row.get("timestamp"))
                self._add(payload, "assistant", [Piece(Part.SUMMARY, summary)], time, line, out, counted=False)
            self.has_summary = False
        else:
            self._read_item(row, payload, moment(row.get("timestamp")), line, out)

    def _apply_settings(self, settings: Row) -> None:
        self.model = as_text(settings.get("model")) or self.model
        self.provider = as_text(settings.get("model_provider_id")) or self.provider
        if "service_tier" in settings:
            self.tier = service_tier(settings["service_tier"])

    def _read_header(self, header: Row, out: Transcript) -> None:
        if self.has_header:  # the parent's, copied with its history
            return
        self.has_header = True
        session = out.session
        session.native_id = as_text(header.get("id"))
        self.provider = as_text(header.get("model_provider"))
        session.cwd = as_text(header.get("cwd"))
        session.branch = as_text(dig(header, "git", "branch"))
        session.remote = as_text(dig(header, "git", "repository_url"))
        session.started = moment(header.get("timestamp"))
        session.resume = ["codex", "resume", session.native_id] if session.native_id else []
        subagent = dig(header, "source", "subagent")
        spawner = header.get("parent_thread_id") or dig(subagent, "thread_spawn", "parent_thread_id")
        session.parent = as_text(spawner or header.get("forked_from_id"))
        if spawner or subagent:
            session.relation = "subagent"
        elif session.parent:
            session.relation = "fork"
        if session.parent:
            out.link(session.parent)
        self.own_from = as_count(header.get("subagent_history_start_ordinal"))

    def _read_item(self, row: Row, item: Row, time: Time, line: int, out: Transcript) -> None:
        kind = as_text(item.get("type"))
        if kind == "message":
            if as_text(item.get("id")).startswith(rebuilt.CODEX_ID_PREFIX):
                return
            role = as_text(item.get("role"))
            self.has_summary = bool(dig(row, "metadata", "compaction_output"))
            pieces = self._message_pieces(item.get("content"), role, out)
            self._add(item, role, pieces, time, line, out)
        elif kind.endswith("_call"):
            self.has_answered = True
            self._add(item, "tool", [self._call(item)], time, line, out)
        elif kind.endswith("_output"):
            self._add(item, "tool", [self.result(item, out)], time, line, out)
        elif kind == "reasoning":
            self.has_answered = True
            blocks = as_rows(item.get("summary")) + as_rows(item.get("content"))
            if pieces := content_pieces(blocks, Part.REASONING):
                self._add(item, "assistant", pieces, time, line, out, counted=False)
        elif kind == "agent_message":  # another agent's task or answer
            pieces = content_pieces(item.get("content"), Part.TOOL_RESULT)
            self._add(item, "tool", pieces, time, line, out, counted=False)

    def _call(self, item: Row) -> Piece:
        name = first(item, "name", "tool_name") or item["type"].removesuffix("_call")
        arguments = first(item, "arguments", "input", "action")
        call = tool_call(name, arguments, item.get("call_id"))
        if "backtrail" in as_text(item.get("namespace")):  # an MCP tool's server
            call.echo = True
        self.note_call(call, arguments)
        if self.held_state != State.ASKING:
            self.release()
        if question := call.question or self.approval_request(call, arguments):
            self.hold(State.ASKING, question, call.call_id)
        return call

    def _message_pieces(self, content: object, role: str, out: Transcript) -> list[Piece]:
        if role in INJECTING_ROLES:
            instructions = content_pieces(content, Part.INJECTED)
            for piece in instructions:
                self.note_approved_prefixes(piece.text)
            return instructions
        if role != "user":
            self.has_answered = True
            return content_pieces(content, Part.SUMMARY if self.has_summary else Part.MESSAGE)
        pieces = context_apart(content)
        if not out.session.cwd:
            out.session.cwd = _cwd_in_context(pieces)
        return pieces

    def _add(
        self, item: Row, role: str, pieces: list[Piece], time: Time, line: int, out: Transcript, *, counted: bool = True
    ) -> None:
        if item_id := as_text(item.get("id") or item.get("call_id")):
            key = f"{item.get('type')} {item_id}"
            self.history = _hash(item_id, self.history)
        else:
            self.history = _hash("".join(piece.text for piece in pieces), self.history)
            key = f"{role} {self.history}"
        if role == "user":
            pieces = notices_apart(item, pieces)
        model = self.model if role == "assistant" else ""
        message = Message(key, role, time, pieces, line=line, model=model, copyable=True, counted=counted)
        if role != "tool" and any(piece.part is Part.MESSAGE for piece in pieces):
            self.release()
            if role == "assistant" and not self.has_turn_events and item.get("phase") != "commentary":
                message.state = State.UNKNOWN  # it may be the answer, or a remark before the next call
        self.apply_held_state(message)
        out.add(message)

    def _read_event(self, row: Row, event: Row, line: int, out: Transcript) -> None:
        kind = event.get("type")
        if kind == "token_count" and not self.has_usage_records:
            if info := as_row(event.get("info")):
                self._read_totals(row, info, out)
        elif kind == "thread_settings_applied":
            self._apply_settings(as_row(event.get("thread_settings")))
        elif kind in END_EVENTS:
            self.read_end_event(event, out, was_interrupted=self.held_state == State.INTERRUPTED)
        elif kind in ("task_started", "turn_started"):
            self.has_turn_events = True
            self.release()
        elif kind == "error":  # older releases tell it before the turn's end
            self.hold(State.ERROR, _error_text(event))
        elif kind in ("task_complete", "turn_complete", "turn_aborted") and not self._is_copied(row):
            self._end_turn(event, moment(row.get("timestamp")), line, out)

    def _end_turn(self, event: Row, time: Time, line: int, out: Transcript) -> None:
        key = f"end {event.get('turn_id') or self.history}"
        message = Message(key, "assistant", time, [], line, copyable=True, counted=False, ends_turn=True)
        if error := _error_text(event.get("error")):
            self.hold(State.ERROR, error)
        elif event["type"] == "turn_aborted" and event.get("reason") not in _ROUTINE_ABORTS:
            self.hold(State.INTERRUPTED)
        self.apply_held_state(message)
        if message.state is State.ERROR:
            # The empty piece stays, since pointers to the turn's end quote it.
            message.pieces = [Piece(Part.MESSAGE, ""), Piece(Part.MESSAGE, message.state_detail)]
        out.add(message)

    def _read_totals(self, row: Row, info: Row, out: Transcript) -> None:
        """Count the request that moved the running totals, if one did."""
        before = self.totals
        self.totals = _counters(info.get("total_token_usage"))
        # Totals are repeated when nothing was spent, and a fork opens with its parent's.
        is_inherited = out.session.parent and not self.has_answered
        if self.totals == before or is_inherited:
            return
        if info.get("last_token_usage"):
            spent = _counters(info["last_token_usage"])
        else:
            spent = [max(now - then, 0) for now, then in zip(self.totals, before, strict=True)]
        self._spend(f"{self.totals} {self.history}", row, spent, info, out)

    def _spend(self, key: str, row: Row, counters: list[int], request: Row, out: Transcript) -> None:
        """Count a request. What it says of its own model and tier goes before the settings."""
        if self._is_copied(row):
            return
        prompt, cached, written, output = counters
        tier = request.get("service_tier")
        usage = Usage(
            key,
            moment(row.get("timestamp")),
            as_text(request.get("model")) or self.model,
            tokens_in=max(prompt - cached - written, 0),
            tokens_out=output,
            cache_read=cached,
            cache_write=written,
            copyable=True,
            provider=self.provider,
            service_tier=service_tier(tier) if tier else self.tier,
        )
        out.spend(usage)

    def _is_copied(self, row: Row) -> bool:
        """Whether a sub-agent copied the row from its parent's history."""
        return self.own_from > 0 and as_count(row.get("ordinal")) < self.own_from


def _cwd_in_context(pieces: list[Piece]) -> str:
    """Return the working directory that the harness told the model, or an empty string."""
    for piece in pieces:
        if piece.part is not Part.INJECTED:
            continue
        found = _CWD.search(piece.text)
        if found and found[1]:
            return found[1]
    return ""


def _hash(text: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="replace"), seed)


def _counters(usage: object) -> list[int]:
    counts = as_row(usage)
    return [as_count(counts.get(name)) for name in _COUNTERS]


def _error_text(error: object) -> str:
    """Return why a turn failed, or an empty string if it did not."""
    if not error:
        return ""
    return as_text(dig(error, "message")) or flatten(error)


class FirstCliReader(DocumentReader):
    """Reads a session of the TypeScript CLI, which wrote the same items as one document."""

    agent = "codex"
    version = 2
    files = ("rollout-*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return {"session", "items"} <= as_row(log.json).keys()

    def read(self, log: Log) -> None:
        rollout = RolloutReader()
        out = log.transcript()
        rows = [as_row(log.json["session"]), *as_rows(log.json["items"])]
        for position, row in enumerate(rows):
            rollout.read(row, position, out)


class ThreadTitleReader(DatabaseReader):
    agent = "codex"
    version = 2
    files = ("state_*.sqlite",)
    is_index = True

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("threads", "id", "title")

    async def read(self, db: Database, log: Log) -> None:
        title = "coalesce(nullif(name, ''), title)" if await db.has("threads", "name") else "title"
        async for thread in db.paged(f"id, substr({title}, 1, 2000) AS title", "threads"):
            log.labels.append(Label(as_text(thread["id"]), _thread_title(as_text(thread["title"]))))


def _thread_title(title: str) -> str:
    """Return a title without the harness's words. An unnamed thread has its first message as one."""
    words = own_words(title)
    return "" if words.startswith(_EDITOR_HEADINGS) else words


class ThreadNameReader(DocumentReader):
    agent = "codex"
    files = ("session_index.jsonl",)
    is_index = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        names = {as_text(row.get("id")): as_text(row.get("thread_name")) for _, row in log.rows()}
        log.labels += (Label(session, name) for session, name in names.items())


_PLAIN = FOLDER_LAYOUTS["jsonl"]
_LAYOUT = replace(
    _PLAIN,
    logs=(*_PLAIN.logs, "rollout-*.json"),
    indexes=(*_PLAIN.indexes, "../state_*.sqlite", "../session_index.jsonl"),
    time_key="timestamp",
)

AGENT = Agent(
    roots=(
        Root("codex-sessions", ("~/.codex/sessions", "$CODEX_HOME/sessions"), "jsonl", _LAYOUT, agent="codex"),
        Root(
            "codex-archived",
            ("~/.codex/archived_sessions", "$CODEX_HOME/archived_sessions"),
            "jsonl",
            _LAYOUT,
            agent="codex",
        ),
    ),
    readers=(RolloutReader, FirstCliReader, ThreadTitleReader, ThreadNameReader),
)
