"""Kiro's database. It also holds the sign-in and the shell's history, so only two tables are ever queried."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from backtrail_service.readers.agents.kiro.common import call_piece, message_key, result_piece, resume_command
from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.closed_databases import ClosedDatabaseReader
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import CommandTracker
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, Time

_HARNESS = HarnessText(notices=("The user interrupted the tool execution.", "I deny this tool request."))
_COUNTERS = Counters("uncached_input_tokens", "output_tokens", "cache_read_input_tokens", "cache_write_input_tokens")


class ConversationsReader(DatabaseReader):
    agent = "kiro"
    session_columns: ClassVar = {"conversations_v2": ("conversation_id",), "conversations": ("key",)}

    @classmethod
    def sessions_named_by(cls, table: str, value: str) -> Iterable[str] | None:
        return None if table == "conversations" else [value]  # the older table is keyed by folder

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await _has_current_table(db) or await db.has("auth_kv", "key", "value")

    async def read(self, db: Database, log: Log) -> None:
        has_current_table = await _has_current_table(db)
        has_older_table = await db.has("conversations", "key", "value")
        # The file is made at the first sign-in, before any chat.
        log.may_be_empty = has_current_table or has_older_table
        if has_current_table:
            await _read_current_table(db, log)
        has_found_all = log.touched is not None and log.touched <= log.slots
        if has_older_table and not has_found_all:
            await _read_older_table(db, log)


class OtherTablesReader(ClosedDatabaseReader):
    agent = "kiro"


async def _has_current_table(db: Database) -> bool:
    return await db.has("conversations_v2", "key", "conversation_id", "value", "created_at", "updated_at")


async def _read_current_table(db: Database, log: Log) -> None:
    wanted = among("conversation_id", log.touched)
    listed = await db.rows(
        f"""SELECT rowid AS place, key, conversation_id, created_at, updated_at FROM conversations_v2
            WHERE {wanted.sql} ORDER BY updated_at""",
        *wanted.parameters,
    )
    newest = {as_name(row["conversation_id"]): row for row in listed}  # one id can be under several folders
    for name, row in newest.items():
        fingerprint = digest(row)
        if log.is_current(name, fingerprint):
            continue
        for stored in await db.rows("SELECT value FROM conversations_v2 WHERE rowid = ?", row["place"]):
            conversation = unwrap(stored["value"])
            if not isinstance(conversation, dict):
                log.slots.add(name)  # what was read of it before stays
                _report_damage(log)
                continue
            with log.transcript(name, fingerprint) as out:
                out.session.started = moment(row["created_at"])
                _Conversation(out, log.modified).read(conversation, row["key"])


async def _read_older_table(db: Database, log: Log) -> None:
    """Read the table that keeps each folder's last conversation, without those that the current one has."""
    async for row in db.paged("key, value", "conversations"):
        conversation = unwrap(row["value"])
        name = as_name(dig(conversation, "conversation_id"))
        fingerprint = digest(row["key"], row["value"])
        if not name:
            _report_damage(log)
        elif name not in log.slots and not log.is_current(name, fingerprint):
            with log.transcript(name, fingerprint) as out:
                _Conversation(out, log.modified).read(conversation, row["key"])


def _report_damage(log: Log) -> None:
    log.invalid += 1
    log.report("has a conversation that is damaged, or in a form that is not known")


class _Conversation:
    """Reads one conversation's exchanges into its session."""

    def __init__(self, out: Transcript, saved: Time) -> None:
        self._out = out
        self._last_time = out.session.started if out.session.started.instant else saved
        self._seen: dict[str, int] = {}
        self._commands = CommandTracker()

    def read(self, conversation: Row, folder: object) -> None:
        session = self._out.session
        session.native_id = session.name
        session.cwd = as_text(folder)
        session.model = as_text(dig(conversation, "model_info", "model_id") or conversation.get("model"))
        session.resume = resume_command(session.name)
        summary = conversation.get("latest_summary")
        if isinstance(summary, list) and summary:  # a pair of the text and its request
            summary = summary[0]
        self._add("system", [Piece(Part.SUMMARY, as_text(summary))], None)
        history = conversation.get("history")
        for exchange in history if isinstance(history, list) else ():
            with skip_if_odd(self._out):
                if isinstance(exchange, list):  # the first releases wrote pairs
                    self._read_exchange({"user": exchange[0], "assistant": exchange[1]})
                else:
                    self._read_exchange(exchange)

    def _read_exchange(self, exchange: Row) -> None:
        request = as_row(exchange.get("request_metadata"))
        user = as_row(exchange.get("user"))
        sent = as_row(first(as_row(user.get("content")), "Prompt", "ToolUseResults", "CancelledToolUses"))
        sent_at = user.get("timestamp") or request.get("request_start_timestamp_ms")
        self._add("tool", list(self._results(sent)), sent_at)
        self._add("user", [Piece(Part.MESSAGE, as_text(sent.get("prompt")))], sent_at)

        assistant = as_row(exchange.get("assistant"))
        pieces = _reply_pieces(as_row(first(assistant, "Response", "ToolUse")))
        self._commands.note_calls(pieces)
        session = self._out.session
        session.model = as_text(request.get("model_id")) or session.model
        if reply := self._add(
            "assistant", pieces, request.get("stream_end_timestamp_ms") or assistant.get("timestamp")
        ):
            self._out.spend(_COUNTERS.usage(request, reply.key, reply.time, reply.model))

    def _results(self, sent: Row) -> Iterator[Piece]:
        for result in as_rows(sent.get("tool_use_results")):
            call_id = as_name(result.get("tool_use_id"))
            outputs = [first(block, "Text", "Json") for block in as_rows(result.get("content"))]
            is_command = call_id in self._commands.open_commands
            yield result_piece(outputs, call_id, result.get("status"), is_command=is_command)

    def _add(self, role: str, pieces: list[Piece], logged_time: object) -> Message | None:
        pieces = join_text(pieces)
        if not pieces:
            return None
        self._last_time = moment(logged_time) if logged_time else guessed(self._last_time)
        key = message_key(role, pieces, self._seen)
        if role == "user":
            pieces = _HARNESS.set_apart(pieces)
        message = Message(key, role, self._last_time, pieces, counted=role != "system")
        if role == "assistant":
            message.model = self._out.session.model
            message.ends_turn = is_final_answer(role, pieces)
        self._out.add(message)
        return message


def _reply_pieces(reply: Row) -> list[Piece]:
    return [
        Piece(Part.REASONING, as_text(dig(reply, "thinking", "text"))),
        Piece(Part.MESSAGE, as_text(reply.get("content"))),
        *(call_piece(use.get("name"), use.get("args"), use.get("id")) for use in as_rows(reply.get("tool_uses"))),
    ]
