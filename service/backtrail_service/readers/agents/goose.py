"""Goose: one database of sessions, and before 1.10 a JSONL file for each, which stays after its import."""

from collections.abc import Iterator
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import Occurrences, content_digest, digest
from backtrail_service.readers.shapes.fingerprints import session_fingerprints
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    FAILED,
    INTERRUPTED,
    SUCCEEDED,
    CommandTracker,
    exit_outcome,
    judge,
    opening,
)
from backtrail_service.readers.shapes.sql_times import utc_moment
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import (
    Row,
    as_amount,
    as_name,
    as_row,
    as_rows,
    as_text,
    dig,
    first,
    unwrap,
)
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("info-msg", "turn-context")
_HARNESS = HarnessText()
_AFTER_SUMMARY = "previous message contains a summary"
_NOT_RUN = (
    opening("The user has declined to run this tool|Let the user know the tool call was skipped", DECLINED),
    opening(r"(?:-?\d+: )?Interrupted by the user", INTERRUPTED),
)
_COUNTERS = Counters(
    "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", sent_includes_cache=True
)


class GooseReader(DatabaseReader):
    agent = "goose"
    version = 2
    session_columns: ClassVar = {"sessions": ("id",), "messages": ("session_id",), "usage_ledger": ("session_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        if not await db.has("messages", "session_id", "role", "content_json"):
            return False
        return await db.has("sessions", "id") or await db.has("messages", "created_timestamp")

    async def read(self, db: Database, log: Log) -> None:
        messages = await session_fingerprints(db, "messages", log.touched)
        ledgers = {}
        if await db.has("usage_ledger", "session_id"):
            ledgers = await session_fingerprints(db, "usage_ledger", log.touched)
        sessions = {}
        if await db.has("sessions", "id"):
            sessions = {row["id"]: row async for row in db.paged("*", "sessions", *among("id", log.touched))}
        for session_id in dict.fromkeys([*sessions, *messages]):
            session = sessions.get(session_id, {})
            fingerprint = digest(session, messages.get(session_id), ledgers.get(session_id))
            if log.is_current(as_name(session_id), fingerprint):
                continue
            with log.transcript(as_name(session_id), fingerprint) as out, skip_if_odd(out):
                conversation = _Conversation(session, out)
                async for row in db.paged("*", "messages", "session_id IS ?", [session_id]):
                    with skip_if_odd(out):
                        conversation.add(
                            role=row["role"],
                            content=unwrap(row["content_json"]),
                            created=first(row, "created_timestamp", "timestamp"),
                            metadata=unwrap(row.get("metadata_json")),
                            own_id=row.get("message_id"),
                        )
                ledger = []
                if session_id in ledgers:
                    ledger = [row async for row in db.paged("*", "usage_ledger", "session_id IS ?", [session_id])]
                conversation.spend(ledger)


class GooseFileReader(DocumentReader):
    """Reads a session's file whole: its first line holds the title and the totals, so it is rewritten as it grows."""

    agent = "goose"
    version = 2
    files = ("*.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        header = as_row(unwrap(log.head(1 << 16).partition(b"\n")[0]))
        has_session_fields = "working_dir" in header or "message_count" in header
        return has_session_fields and "description" in header and "role" not in header

    def read(self, log: Log) -> None:
        out = log.transcript()
        rows = log.rows(out)
        _, header = next(rows)
        conversation = _Conversation(header, out)
        for line, row in rows:
            if "role" in row:
                with skip_if_odd(out):
                    conversation.add(
                        role=row["role"],
                        content=row.get("content"),
                        created=row.get("created"),
                        metadata=row.get("metadata"),
                        own_id=row.get("id"),
                        line=line,
                    )
        conversation.spend([])


class _Conversation:
    """Turns one session's rows into messages, keyed by time and content, which an import or a copy keeps."""

    def __init__(self, session: Row, out: Transcript) -> None:
        self._session = session
        self._out = out
        self._occurrences = Occurrences()
        self._commands = CommandTracker()
        self._first_key = ""
        self._previous: Message | None = None
        facts = out.session
        facts.native_id = facts.name
        facts.title = as_text(first(session, "name", "description"))
        facts.cwd = as_text(session.get("working_dir"))
        facts.model = as_text(dig(unwrap(session.get("model_config_json")), "model_name"))
        facts.started = utc_moment(session.get("created_at"))
        facts.resume = ["goose", "session", "--resume", "--session-id", facts.name]
        facts.parent = as_text(session.get("parent_session_id"))
        if session.get("session_type") in ("sub_agent", "subagent"):
            facts.relation = "subagent"
        elif facts.parent:
            facts.relation = "fork" if session.get("session_type") == "user" else "subagent"

    def add(
        self, *, role: object, content: object, created: object, metadata: object, own_id: object, line: int = 0
    ) -> None:
        out = self._out
        role = as_text(role)
        time = utc_moment(created)
        if not isinstance(content, list):
            out.invalid += 1
            return
        part = Part.INJECTED if dig(metadata, "userVisible") is False else Part.MESSAGE
        pieces = join_text([piece for block in as_rows(content) for piece in _pieces(block, part, role)])
        if not pieces:
            return
        self._commands.note_calls(pieces)
        self._judge_results(content, pieces)
        if part is Part.INJECTED and _AFTER_SUMMARY in pieces[0].text:
            self._mark_summary()
        key = self._occurrences.key(f"{time.instant} {content_digest(role, pieces)}")
        if not self._first_key:
            self._first_key = key
            if own_id and out.session.relation != "subagent":  # a copied session does not name its original
                out.link(f"{own_id} {key}")
        if role == "user":
            pieces = _HARNESS.set_apart(pieces)
        is_done = is_final_answer(role, pieces)
        model = out.session.model if role == "assistant" else ""
        self._previous = Message(key, role, time, pieces, line=line, model=model, copyable=True, ends_turn=is_done)
        out.add(self._previous)

    def spend(self, ledger: list[Row]) -> None:
        """Count the ledger's rows, or else the session's totals.

        The totals share a key with the ledger's first row, so that an imported file's do not count again.
        """
        facts = self._out.session
        totals = {name: self._session.get(f"accumulated_{name}") for name in (*_COUNTERS.names, "cost")}
        if not any(totals.values()):  # the first releases kept only the last request's
            totals = {name: self._session.get(name) for name in _COUNTERS.names}
        for number, row in enumerate(ledger or [totals]):
            time = utc_moment(row.get("created_timestamp")) if row.get("created_timestamp") else facts.started
            model = as_text(row.get("model")) or facts.model
            cost = as_amount(row.get("cost"))
            facts.model = facts.model or model
            key = f"{self._first_key} {number}"  # session ids repeat across machines
            usage = _COUNTERS.usage(row, key, time, model, cost=cost)
            usage.provider = as_text(row.get("provider") or self._session.get("provider_name"))
            self._out.spend(usage)

    def _judge_results(self, content: object, pieces: list[Piece]) -> None:
        """Set the results' outcomes. Before it logged exit codes, Goose reported success for a failed command."""
        responses = {as_name(block.get("id")): as_row(block.get("toolResult")) for block in as_rows(content)}
        for piece in pieces:
            if piece.part is not Part.TOOL_RESULT:
                continue
            response = responses.get(piece.call_id, {})
            if exited := exit_outcome(dig(response, "value", "structuredContent", "exit_code")):
                piece.outcome = exited
            elif response.get("status") == "error" or dig(response, "value", "isError"):
                judge(piece, _NOT_RUN, otherwise=FAILED)
            elif response.get("status") == "success":
                judge(piece, _NOT_RUN, otherwise=None if self._commands.answers_command(piece) else SUCCEEDED)

    def _mark_summary(self) -> None:
        """Relabel the hidden message before this one as the summary of a compaction."""
        if self._previous and all(piece.part is Part.INJECTED for piece in self._previous.pieces):
            self._previous.pieces = [Piece(Part.SUMMARY, piece.text) for piece in self._previous.pieces]
            self._out.add(self._previous)


def _pieces(block: Row, part: Part, role: str) -> Iterator[Piece]:
    kind = block.get("type")
    if kind in ("toolRequest", "frontendToolRequest"):
        if call := as_row(dig(block, "toolCall", "value")):
            yield tool_call(call.get("name"), call.get("arguments"), block.get("id"))
    elif kind == "toolResponse":
        yield tool_result(_output(as_row(block.get("toolResult"))), block.get("id"))
    else:
        yield from content_pieces(block, part, _WRAPPERS if role == "user" else None)


def _output(result: Row) -> object:
    """Return what a tool told the model. It often answers a second time, for the user."""
    value = first(result, "value", "error")
    content = value.get("content", value) if isinstance(value, dict) else value
    for_model = [block for block in as_rows(content) if dig(block, "annotations", "audience") != ["user"]]
    return for_model or content


_FOLDERS = (
    "$GOOSE_PATH_ROOT/data/sessions",
    "$XDG_DATA_HOME/goose/sessions",
    "~/.local/share/goose/sessions",
    "~/Library/Application Support/goose/sessions",
    "~/Library/Application Support/Block/goose/data/sessions",
    "$APPDATA/Block/goose/data/sessions",
    "~/AppData/Roaming/Block/goose/data/sessions",
)

AGENT = Agent(
    roots=(
        Root("goose-db", tuple(f"{folder}/sessions.db" for folder in _FOLDERS), "sqlite", agent="goose"),
        Root("goose-sessions", _FOLDERS, "jsonl", Layout(("*.jsonl",)), agent="goose"),
    ),
    readers=(GooseReader, GooseFileReader),
)
