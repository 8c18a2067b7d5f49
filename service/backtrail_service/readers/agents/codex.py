"""Codex: a rollout for each session, plain or compressed, and an index of titles beside them."""

import re
from dataclasses import dataclass, field, replace

import xxhash

from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader, LineReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.families.codex_prompts import context_apart, notices_apart, own_words
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.counters import service_tier
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import INJECTING_ROLES, Label, Message, Part, Piece, Time, Usage
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_ROW_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EDITOR_HEADINGS = ("# Context from my IDE setup", "# Files mentioned by the user", "# Selected text")
_CWD = re.compile(r"<cwd>(.*?)</cwd>")
_COUNTERS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


@dataclass
class RolloutReader(LineReader):
    agent = "codex"
    version = 2

    has_header: bool = False
    model: str = ""
    provider: str = ""
    tier: str = ""
    history: int = 0
    """A hash of the turn so far. It keys items that have no id, alike in a fork's restamped copy."""
    own_from: int = 0
    """The first ordinal that a sub-agent did not copy."""
    has_answered: bool = False
    has_usage_records: bool = False
    has_summary: bool = False
    totals: list[int] = field(default_factory=lambda: [0] * len(_COUNTERS))

    @classmethod
    def claims(cls, row: Row) -> bool:
        if isinstance(row.get("payload"), dict):
            return row.get("type") in _ROW_TYPES or as_text(row["payload"].get("type")).endswith(
                ("_call", "_call_output")
            )
        return "record_type" in row or ("type" not in row and {"id", "timestamp", "instructions"} <= row.keys())

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind, payload = row.get("type"), row.get("payload")
        if not isinstance(payload, dict):  # until September 2025, rows had no envelope and no time
            if kind is None and "id" in row:
                self._header(row, out)
            else:
                self._item(row, row, guessed(out.session.started), line, out)
        elif kind == "event_msg":
            self._event(row, payload, line, out)
        elif kind == "session_meta":
            self._header(payload, out)
        elif kind == "turn_context":
            self._settings(payload)
            if turn := as_text(payload.get("turn_id")):
                self.history = _hash(turn, 0)
        elif kind == "token_usage_record":
            self.has_usage_records = True
            key = as_text(payload.get("response_id")) or f"{out.session.native_id} {line}"
            self._spend(key, row, _counters(payload.get("usage")), payload, out)
        elif kind == "compacted":
            if not self.has_summary and (summary := as_text(payload.get("message"))):
                self._add(
                    payload, "assistant", [Piece(Part.SUMMARY, summary)], moment(row.get("timestamp")), line, out, False
                )
            self.has_summary = False
        else:
            self._item(row, payload, moment(row.get("timestamp")), line, out)

    def _settings(self, settings: Row) -> None:
        self.model = as_text(settings.get("model")) or self.model
        self.provider = as_text(settings.get("model_provider_id")) or self.provider
        if "service_tier" in settings:
            self.tier = service_tier(settings["service_tier"])

    def _header(self, header: Row, out: Transcript) -> None:
        if self.has_header:  # the parent's, copied with its history
            return
        self.has_header, session = True, out.session
        session.native_id = as_text(header.get("id"))
        self.provider = as_text(header.get("model_provider"))
        session.cwd = as_text(header.get("cwd"))
        session.branch = as_text(dig(header, "git", "branch"))
        session.started = moment(header.get("timestamp"))
        session.resume = ["codex", "resume", session.native_id] if session.native_id else []
        spawner = header.get("parent_thread_id") or dig(
            header, "source", "subagent", "thread_spawn", "parent_thread_id"
        )
        session.parent = as_text(spawner or header.get("forked_from_id"))
        if spawner or dig(header, "source", "subagent"):
            session.relation = "subagent"
        elif session.parent:
            session.relation = "fork"
        if session.parent:
            out.link(session.parent)
        self.own_from = as_count(header.get("subagent_history_start_ordinal"))

    def _item(self, row: Row, item: Row, time: Time, line: int, out: Transcript) -> None:
        kind = as_text(item.get("type"))
        if kind == "message":
            role = as_text(item.get("role"))
            self.has_summary = bool(dig(row, "metadata", "compaction_output"))
            pieces = self._said(item.get("content"), role, out)
            self._add(item, role, pieces, time, line, out)
        elif kind.endswith("_call"):
            name = first(item, "name", "tool_name") or kind.removesuffix("_call")
            call = tool_call(name, first(item, "arguments", "input", "action"), item.get("call_id"))
            call.echo |= "backtrail" in as_text(item.get("namespace"))  # an MCP tool's server
            self.has_answered = True
            self._add(item, "tool", [call], time, line, out)
        elif kind.endswith("_output"):
            self._add(item, "tool", [tool_result(_output(item.get("output")), item.get("call_id"))], time, line, out)
        elif kind == "reasoning":
            self.has_answered = True
            if pieces := content_pieces(as_rows(item.get("summary")) + as_rows(item.get("content")), Part.REASONING):
                self._add(item, "assistant", pieces, time, line, out, counted=False)
        elif kind == "agent_message":  # another agent's task or answer
            pieces = content_pieces(item.get("content"), Part.TOOL_RESULT)
            self._add(item, "tool", pieces, time, line, out, counted=False)

    def _said(self, content: object, role: str, out: Transcript) -> list[Piece]:
        if role in INJECTING_ROLES:
            return content_pieces(content, Part.INJECTED)
        if role != "user":
            self.has_answered = True
            return content_pieces(content, Part.SUMMARY if self.has_summary else Part.MESSAGE)
        pieces = context_apart(content)
        for piece in pieces:
            if piece.part is Part.INJECTED and not out.session.cwd and (cwd := _CWD.search(piece.text)):
                out.session.cwd = cwd[1]
        return pieces

    def _add(
        self, item: Row, role: str, pieces: list[Piece], time: Time, line: int, out: Transcript, counted: bool = True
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
        out.add(Message(key, role, time, pieces, line, model, copyable=True, counted=counted))

    def _event(self, row: Row, event: Row, line: int, out: Transcript) -> None:
        kind = event.get("type")
        if kind == "token_count" and not self.has_usage_records and (info := as_row(event.get("info"))):
            before, self.totals = self.totals, _counters(info.get("total_token_usage"))
            # Totals are repeated when nothing was spent, and a fork opens with its parent's.
            if self.totals != before and (self.has_answered or not out.session.parent):
                grown = [max(now - then, 0) for now, then in zip(self.totals, before, strict=True)]
                spent = _counters(info["last_token_usage"]) if info.get("last_token_usage") else grown
                self._spend(f"{self.totals} {self.history}", row, spent, info, out)
        elif kind == "thread_settings_applied":
            self._settings(as_row(event.get("thread_settings")))
        elif kind in ("task_complete", "turn_complete", "turn_aborted") and not self._is_copied(row):
            key = f"end {event.get('turn_id') or self.history}"
            time = moment(row.get("timestamp"))
            out.add(Message(key, "assistant", time, [], line, copyable=True, counted=False, ends_turn=True))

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
        return self.own_from > 0 and as_count(row.get("ordinal")) < self.own_from


def _hash(text: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="replace"), seed)


def _counters(usage: object) -> list[int]:
    counts = as_row(usage)
    return [as_count(counts.get(name)) for name in _COUNTERS]


def _output(output: object) -> object:
    """Older releases wrap a command's output in JSON, beside its exit code."""
    if isinstance(output, str) and output.startswith('{"output"') and "metadata" in as_row(wrapped := unwrap(output)):
        return wrapped["output"]
    return first(output, "content", "output") or output if isinstance(output, dict) else output


class FirstCliReader(DocumentReader):
    """The TypeScript CLI wrote a session as one document, with the same items."""

    agent = "codex"
    version = 2
    files = ("rollout-*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        return {"session", "items"} <= as_row(log.json).keys()

    def read(self, log: Log) -> None:
        rollout, out = RolloutReader(), log.transcript()
        for position, row in enumerate([as_row(log.json["session"]), *as_rows(log.json["items"])]):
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
