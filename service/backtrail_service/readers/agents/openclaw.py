"""OpenClaw, once Clawdbot and Moltbot: pi's records, first in files and then in a database for each agent."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.families.openclaw_cold import COLD_ARCHIVES, cold_archives, cold_records
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces, join_text
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.own_words import as_injected, keep_own_words
from backtrail_service.readers.shapes.packed_cells import packed_object, packed_rows
from backtrail_service.readers.shapes.pi_records import PiRecordReader
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_text, dig, first
from backtrail_service.records import Part, Piece
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_AGENT_SESSIONS = re.compile(r"[/\\]agents[/\\][^/\\]+[/\\]sessions[/\\]")
# What the gateway puts before a prompt: facts about the chat, queued events, and the time.
_PREAMBLE = re.compile(
    r"(?:[^\n]*\(untrusted[^\n()]*\):\n```json\n.*?\n```\s*"
    r"|System: \[[^\n]*\n+"
    r"|\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\] )+",
    re.DOTALL,
)
_HARNESS_OPENINGS = ("Read HEARTBEAT.md", "A new session was started via /new", "Pre-compaction memory flush")
_NOTICE_OPENINGS = (
    "[Inter-session message]",
    "[OpenClaw heartbeat poll]",
    "[System Message]",
    "[cron:",
    "A scheduled reminder has been triggered",
    "An async command you ran earlier has completed",
    "OpenClaw runtime context (internal)",
)
# What the gateway puts anywhere in a prompt. An internal context that is not closed runs to the end.
_NOTICES = re.compile(
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^[^\n]*⟦openclaw:ctx⟧\n```json\n.*?(?:\n```|\Z)"
    r"|^System \(untrusted\): [^\n]*"
    r"|^\[(?:message_id: [^\]\n]*|Queued messages while agent was busy)\]$",
    re.DOTALL | re.MULTILINE,
)
_SETTINGS_COMMAND = re.compile(r"/(?:new|reset|status|help|stop|compact|model|think|verbose|reasoning|usage)(?: \S+)?")
_GATEWAY_MODELS = ("delivery-mirror", "gateway-injected")
_ARCHIVES = "session_transcript_archives"
_REWRITES = "transcript_rewrite_watermarks"


@dataclass
class TranscriptReader(PiRecordReader):
    agent = "openclaw"
    newest_format = 4

    last_reply: str = ""
    """A digest of the last reply's text."""

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return bool(_AGENT_SESSIONS.search(log.path))

    def begin(self, log: Log, out: Transcript) -> None:
        out.session.name = log.stem.partition(".jsonl")[0]  # a reset or deleted one has a further suffix

    def resume_command(self, session_id: str) -> list[str]:
        return ["openclaw", "agent", "--session-id", session_id]

    def prompt_pieces(self, prompt: Row) -> list[Piece]:
        if prompt.get("runtimeContext") or dig(prompt, "provenance", "kind") == "internal_system":
            return content_pieces(prompt.get("content"), Part.INJECTED)
        logged = super().prompt_pieces(prompt)
        pieces = join_text([share for piece in logged for share in _apart_from_gateway(piece)])
        if dig(prompt, "provenance", "kind") == "inter_session":
            return as_injected(pieces)
        return keep_own_words(pieces, _own_words)

    def read_message(self, row: Row, said: Row, line: int, out: Transcript) -> None:
        if said.get("role") == "assistant":
            texts = (piece.text.strip() for piece in content_pieces(said.get("content")) if piece.part is Part.MESSAGE)
            before = self.last_reply
            self.last_reply = digest(*texts)
            if said.get("model") in _GATEWAY_MODELS:  # what was sent to the chat, often the reply over again
                if before == self.last_reply:
                    return
                said = {**said, "model": ""}
        elif said.get("role") == "user":
            self.last_reply = ""
        super().read_message(row, said, line, out)


def _apart_from_gateway(piece: Piece) -> list[Piece]:
    """Split a prompt into the user's words and, after them, what the gateway put before them."""
    if piece.part is not Part.MESSAGE:
        return [piece]
    preamble = _PREAMBLE.match(piece.text)
    start = preamble.end() if preamble else 0
    if piece.text.startswith(_HARNESS_OPENINGS, start):
        start = len(piece.text)
    return [Piece(Part.MESSAGE, piece.text[start:]), Piece(Part.INJECTED, piece.text[:start].rstrip())]


def _own_words(text: str) -> str:
    if text.startswith(_NOTICE_OPENINGS) or _SETTINGS_COMMAND.fullmatch(text):
        return ""
    words, notices = _NOTICES.subn("", text)
    if not notices:
        return text
    typed, _ = _apart_from_gateway(Piece(Part.MESSAGE, words.strip()))
    return typed.text


class AgentDatabaseReader(DatabaseReader):
    """Reads an agent's database. It also holds credentials, so only the tables of sessions are queried."""

    agent = "openclaw"
    version = 3
    marks_turn_ends = True
    session_columns: ClassVar = {
        "session_nodes": ("current_session_id",),
        **dict.fromkeys(("session_windows", "transcript_events", _REWRITES, _ARCHIVES, COLD_ARCHIVES), ("session_id",)),
    }

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("transcript_events", "session_id", "seq", "event_json")

    async def read(self, db: Database, log: Log) -> None:
        self._db = db
        self._tables = await db.tables()
        has_extent = await db.has(COLD_ARCHIVES, "archive_name", "last_seq")
        self._cold_columns = "archive_name, last_seq" if has_extent else "session_id"
        holders = [table for table in ("transcript_events", _ARCHIVES, COLD_ARCHIVES) if table in self._tables]
        wanted = among("session_id", log.touched)
        query = " UNION ".join(f"SELECT DISTINCT session_id FROM {table} WHERE {wanted.sql}" for table in holders)
        for listed in await db.rows(query, *wanted.parameters * len(holders)):
            await self._read_session(as_text(listed["session_id"]), log)

    async def _read_session(self, session_id: str, log: Log) -> None:
        window = await self._first_row("session_windows", "*", "session_id = ?", session_id)
        node = await self._first_row("session_nodes", "*", "current_session_id = ?", session_id)
        title = as_text(first(node, "label", "display_name") or window.get("display_name"))
        # Measuring the events means reading them, which a schema that marks its rewrites spares.
        extent = "count(*), max(seq)" if _REWRITES in self._tables else "count(*), total(length(event_json))"
        marks = [
            await self._first_row("transcript_events", extent, "session_id = ?", session_id),
            await self._first_row(_REWRITES, "*", "session_id = ?", session_id),
            await self._first_row(_ARCHIVES, "count(*)", "session_id = ?", session_id),
        ]
        cold = await self._first_row(COLD_ARCHIVES, self._cold_columns, "session_id = ?", session_id)
        fingerprint = digest([title, window, marks, cold])
        if log.is_current(session_id, fingerprint):
            return
        archives = await cold_archives(self._db, log, session_id) if cold else []
        if not all(archives):  # left unmentioned, the session keeps what the store has of it
            log.report("has sessions in cold storage whose archives are missing")
            return
        with log.transcript(session_id, fingerprint) as out:
            out.session.native_id = session_id
            out.session.title = title
            await self._note_origin(window, out)
            reader = TranscriptReader()
            async for record in self._records(session_id, archives, cold.get("last_seq", -1)):
                if record is None:
                    out.invalid += 1
                else:
                    reader.read(record, line=0, out=out)
            reader.catch_up(log, out)
            if reader.format_version > reader.newest_format:
                out.fingerprint = ""  # a session that is skipped as current would not be reported again

    async def _note_origin(self, window: Row, out: Transcript) -> None:
        if previous := as_text(window.get("previous_session_id")):  # a rewind or a compaction carries entries over
            out.link(previous)
        if spawner := window.get("spawned_by"):
            then_current = "session_key = ? AND created_at <= ? ORDER BY created_at DESC"
            parent = await self._first_row(
                "session_windows", "session_id", then_current, spawner, window.get("created_at")
            )
            out.session.parent = as_text(parent.get("session_id"))
            out.session.relation = "subagent"

    async def _records(self, session_id: str, cold: list[bytes], last_cold_seq: int) -> AsyncIterator[Row | None]:
        """Yield the archived records, the cold, and the live. None stands for a record that cannot be read."""
        if _ARCHIVES in self._tables:
            async for archive in self._db.paged("archive_blob", _ARCHIVES, "session_id = ?", (session_id,)):
                for record in packed_rows(archive["archive_blob"]):
                    yield record
        for packed in cold:
            for record in cold_records(packed):
                yield record
        live = "session_id = ? AND seq > ?"  # a cold session can keep rows without their events
        async for event in self._db.paged("*", "transcript_events", live, (session_id, last_cold_seq), key="seq"):
            yield packed_object(event["event_json"] or event.get("event_zstd"))

    async def _first_row(self, table: str, columns: str, where: str, *parameters: object) -> Row:
        """Return the first row that matches; empty if there is none, or this schema has no such table."""
        if table not in self._tables:
            return {}
        found = await self._db.rows(f"SELECT {columns} FROM {table} WHERE {where} LIMIT 1", *parameters)
        return found[0] if found else {}


_PLAIN = FOLDER_LAYOUTS["jsonl"]
_LAYOUT = replace(
    _PLAIN,
    logs=(*_PLAIN.logs, "*.jsonl.{reset,deleted}.*"),
    skip=(*_PLAIN.skip, "*.checkpoint.*", "*.trajectory.jsonl*", "*.{bak,lock,tmp}", "cold"),
)
_HOMES = (
    "$OPENCLAW_STATE_DIR",
    "$OPENCLAW_HOME/.openclaw",
    "$CLAWDBOT_STATE_DIR",
    "~/.openclaw",
    "~/.openclaw-?*",  # profiles
    "~/.moltbot",
    "~/.moldbot",
    "~/.kimi_openclaw",
)

AGENT = Agent(
    roots=(
        Root("clawdbot-{}", ("~/.clawdbot/agents/*/sessions",), "jsonl", _LAYOUT, agent="openclaw"),
        Root("openclaw-{}", tuple(f"{home}/agents/*/sessions" for home in _HOMES), "jsonl", _LAYOUT, agent="openclaw"),
        Root(
            "openclaw-{}-db",
            tuple(f"{home}/agents/*/agent/openclaw-agent.sqlite" for home in (*_HOMES, "~/.clawdbot")),
            "sqlite",
            agent="openclaw",
        ),
    ),
    readers=(TranscriptReader, AgentDatabaseReader),
)
