"""DeepSeek Harness: a log of numbered events for each session, in zstd frames, plain, or in a database."""

import os
import re
from dataclasses import dataclass, field
from typing import ClassVar

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.base import Agent, DatabaseReader, LineReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    EXIT_CODE,
    FAILED,
    SUCCEEDED,
    CommandTracker,
    closing,
    failed_calls,
    judge,
    opening,
)
from backtrail_service.readers.shapes.packed_cells import packed_object
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, Usage
from backtrail_service.sources.model import Layout, Root

_NEWEST_FORMAT = 4
_KNOWN_SCHEMA = 17
_GENERATION = re.compile(r"session\.v(\d+)\.", re.IGNORECASE)
_COUNTERS = Counters("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_END_STATES = {
    "aborted": State.INTERRUPTED,
    "interrupted": State.INTERRUPTED,
    "error": State.ERROR,
    "blocked": State.UNKNOWN,
}
_COMMAND_ENDS = (
    opening("started background job "),
    closing(rf"\[exit code: {EXIT_CODE}\]"),
    closing(r"\[(?:killed by signal: \w+|timed out after \d+ms)\]", FAILED),
)
_CHUNK_EVENTS = ("assistant/chunk", "text-chunks", "reasoning-chunks")


@dataclass
class EventReader(LineReader, CommandTracker):
    agent = "dsh"
    version = 2
    marks_turn_ends = True

    format_version: int = 0
    model: str = ""
    system_prompt: str = ""
    last_input: str = ""
    """The key of the last prompt or result. It keys the replies to it, which have no id until they are whole."""
    replies: int = 0
    draft: Row = field(default_factory=dict)
    """The reply that is being streamed. If no message closes it, its chunks are the only copy."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return row.get("type") == "session" and {"id", "version", "createdAt"} <= row.keys()

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        data = as_row(row.get("data"))
        if dig(row, "surfaceOp", "op") == "replace":  # it changes what the model sees; the originals are the history
            return
        if kind in _CHUNK_EVENTS:
            self._read_chunk(row, data, line, out)
        elif kind == "assistant/message":
            self._read_reply(row, data, line, out)
        else:
            self._add_draft(out)  # so that it has the same place, however the file was cut into reads
            self._read_event(row, data, line, out)

    def _read_event(self, row: Row, data: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        if kind in ("user/message", "steering/message", "tool/result"):
            self._read_input(row, as_row(data.get("message")) or data, line, out)
        elif kind == "command/run":
            command = f"/{as_text(data.get('name'))} {as_text(data.get('args')).lstrip()}".rstrip()
            key = _own_key(row, data.get("commandId"), line)
            typed = _message(key, row, line, "user", [Piece(Part.MESSAGE, command)])
            typed.state = State.UNKNOWN  # it need not start a turn
            out.add(typed)
        elif kind == "compaction/summary":
            self._read_summary(row, data, line, out)
        elif kind == "system/message":
            self._read_system_prompt(dig(data, "message", "content"), row, line, out)
        elif kind == "request/header":
            self.model = as_text(dig(data, "header", "config", "model")) or self.model
            self._read_system_prompt(dig(data, "header", "system"), row, line, out)
        elif kind in ("step/end", "turn/end"):
            self.draft = {}
            if kind == "turn/end":
                end = _message(f"end {self.last_input} {data.get('turn')}", row, line, "assistant", [], counted=False)
                end.ends_turn = True
                reason = as_row(data.get("reason"))
                end.state = _END_STATES.get(as_text(reason.get("kind")))
                if end.state is State.ERROR:
                    end.state_detail = as_text(dig(reason, "error", "message") or reason.get("message"))
                out.add(end)
        elif kind in ("session/title", "subagent/descriptor"):
            out.session.title = as_text(first(data, "title", "label")) or out.session.title
        elif kind == "session":
            self._read_header(row, out)

    def catch_up(self, log: Log, out: Transcript) -> None:
        self._add_draft(out)
        if self.format_version > _NEWEST_FORMAT:
            log.report(f"has the unknown format version {self.format_version}, so parts of it may be missing")

    def _read_header(self, header: Row, out: Transcript) -> None:
        session = out.session
        self.format_version = as_count(header.get("version"))
        session.name = session.native_id = as_name(header.get("id")) or session.name
        session.cwd = as_text(header.get("cwd"))
        session.started = moment(header.get("createdAt"))
        session.parent = as_text(header.get("parentSession"))
        if header.get("origin") == "subagent":
            session.relation = "subagent"
        elif session.parent:
            session.relation = "fork"
        if session.parent and (header.get("seedLength") or header.get("isSeeded")):
            out.link(session.parent)

    def _read_input(self, row: Row, said: Row, line: int, out: Transcript) -> None:
        content = said.get("content")
        if row["type"] != "tool/result":
            is_typed = dig(said, "source", "kind") in ("user", None)
            role = "user"
            pieces = content_pieces(content, Part.MESSAGE if is_typed else Part.INJECTED)
        elif any(block.get("type") == "tool-result" for block in as_rows(content)):
            role = "tool"
            pieces = content_pieces(content, Part.TOOL_RESULT)
        else:
            role = "tool"
            pieces = [tool_result(content, first(said, "toolCallId", "callId"))]
        self._judge_results(said, pieces)
        self.last_input = _own_key(row, said.get("id"), line)
        self.replies = 0
        out.add(_message(self.last_input, row, line, role, pieces))

    def _judge_results(self, said: Row, pieces: list[Piece]) -> None:
        """Set the results' outcomes. A command that fails is no error, and only its last line tells."""
        failed = failed_calls(said.get("content"))
        for piece in pieces:
            if piece.part is not Part.TOOL_RESULT:
                continue
            if said.get("isError") or piece.call_id in failed:
                piece.outcome = FAILED
            elif self.answers_command(piece):
                judge(piece, _COMMAND_ENDS, otherwise=Outcome.of_exit(0))
            else:
                piece.outcome = SUCCEEDED

    def _read_reply(self, row: Row, data: Row, line: int, out: Transcript) -> None:
        said = as_row(data.get("message")) or data
        draft = self._draft_of(row, data, line, out)
        message = _message(draft["key"], row, draft["line"], "assistant", content_pieces(said.get("content")))
        self.model = message.model = as_text(dig(said, "source", "model")) or self.model
        self.draft = {}
        self.note_calls(message.pieces)
        out.add(message)
        usage = _usage(message, as_row(data.get("usage") or draft.get("usage")))
        usage.provider = as_text(dig(said, "source", "provider"))
        out.spend(usage)

    def _read_chunk(self, row: Row, data: Row, line: int, out: Transcript) -> None:
        """Add a chunk's text or reasoning to the draft. A call that was still being streamed never ran."""
        draft = self._draft_of(row, data, line, out)
        chunk = as_row(data.get("chunk"))
        kind = as_text(chunk.get("type") or row["type"])
        index = as_name((chunk or data).get("index"))
        block_type = kind.partition("-")[0]
        if block_type in ("text", "reasoning"):
            texts = data["texts"] if isinstance(data.get("texts"), list) else [chunk.get("text")]
            block = draft["blocks"].setdefault(index, {"type": block_type, "text": ""})
            block["text"] += "".join(map(as_text, texts))
        elif kind == "block-start":  # a retry starts over
            draft["blocks"].pop(index, None)
        elif kind == "block-end" and dig(chunk, "block", "type") in ("text", "reasoning"):
            draft["blocks"][index] = {"type": chunk["block"]["type"], "text": as_text(chunk["block"].get("text"))}
        elif kind == "usage":
            draft["usage"] = chunk.get("usage")

    def _draft_of(self, row: Row, data: Row, line: int, out: Transcript) -> Row:
        """Return the draft of the row's step. A new step ends the draft before it."""
        step = [data.get("turn"), data.get("step")]
        if self.draft.get("step") != step:
            self._add_draft(out)
            self.replies += 1
            self.draft = {
                "step": step,
                "key": f"reply {self.last_input} {self.replies}",
                "line": line,
                "blocks": {},
                "seq": first(row, "seq", "seq0"),
                "time": first(row, "time", "time0"),
            }
        return self.draft

    def _add_draft(self, out: Transcript) -> None:
        if draft := self.draft:
            pieces = content_pieces(list(draft["blocks"].values()))
            message = _message(draft["key"], draft, draft["line"], "assistant", pieces)
            message.model = self.model
            if pieces:
                out.add(message)
            out.spend(_usage(message, as_row(draft.get("usage"))))

    def _read_summary(self, row: Row, data: Row, line: int, out: Transcript) -> None:
        pieces = content_pieces(data.get("summary"), Part.SUMMARY)
        key = _own_key(row, data.get("compactionId"), line)
        message = _message(key, row, line, "assistant", pieces, counted=False)
        out.add(message)
        usage = _usage(message, as_row(data.get("usage")))
        usage.model = as_text(data.get("model")) or self.model
        usage.provider = as_text(data.get("provider"))
        out.spend(usage)

    def _read_system_prompt(self, content: object, row: Row, line: int, out: Transcript) -> None:
        for piece in content_pieces(content, Part.INJECTED):
            if digest(piece.text) != self.system_prompt:  # it is logged again whenever a setting changes
                self.system_prompt = digest(piece.text)
                out.add(_message(_own_key(row, None, line), row, line, "system", [piece], counted=False))


def _own_key(row: Row, own_id: object, line: int) -> str:
    """Return an event's id, or its number and time if it has none. Migration renumbers events."""
    return as_name(own_id) or f"{row.get('seq', line)} {row.get('time')}"


def _message(key: str, row: Row, line: int, role: str, pieces: list[Piece], *, counted: bool = True) -> Message:
    number = -1 if row.get("seq") is None else as_count(row["seq"])
    return Message(key, role, moment(row.get("time")), pieces, line, copyable=True, counted=counted, number=number)


def _usage(message: Message, counts: Row) -> Usage:
    return _COUNTERS.usage(counts, message.key, message.time, message.model, copyable=True)


class EventDatabaseReader(DatabaseReader):
    """Reads the optional database of the first two formats, which has no default path."""

    agent = "dsh"
    version = 2
    marks_turn_ends = True
    session_columns: ClassVar = {"sessions": ("id",), "events": ("session_id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        has_events = await db.has("events", "session_id", "seq", "type", "time", "data", "surface_op")
        return has_events and await db.has("sessions", "id", "version", "created_at", "seed_length", "revision")

    async def read(self, db: Database, log: Log) -> None:
        (pragma,) = await db.rows("PRAGMA user_version")
        schema = pragma["user_version"]
        if schema != _KNOWN_SCHEMA:
            log.report(f"has the unknown schema version {schema}, so parts of it may be missing")
        async for session in db.paged("*", "sessions", *among("id", log.touched)):
            session_id = as_name(session["id"])
            fingerprint = digest(session)
            if not log.is_current(session_id, fingerprint):
                with log.transcript(session_id, fingerprint) as out, skip_if_odd(out):
                    await self._read_session(db, session, log, out)

    async def _read_session(self, db: Database, session: Row, log: Log, out: Transcript) -> None:
        reader = EventReader()
        header = session | {
            "type": "session",
            "createdAt": session.get("created_at"),
            "parentSession": session.get("parent_session"),
            "seedLength": session.get("seed_length"),
        }
        reader.read(header, line=0, out=out)
        async for event in db.paged("*", "events", "session_id = ?", (session["id"],), key="seq"):
            data = packed_object(event["data"])
            if data is None:
                out.invalid += 1
                continue
            with skip_if_odd(out):
                row = event | {"data": data, "surfaceOp": unwrap(event["surface_op"])}
                reader.read(row, line=0, out=out)
        reader.catch_up(log, out)


def _prefer_newest_generation(path: str) -> tuple[str, int]:
    """Rank a session's files by generation. Migration writes it all again, and keeps the older file."""
    folder, name = os.path.split(path)
    generation = _GENERATION.match(name)
    return folder, int(generation[1]) if generation else 0


AGENT = Agent(
    roots=(
        Root(
            "dsh-sessions",
            ("$DSH_HOME/sessions", "~/.dsh/sessions"),
            "jsonl",
            Layout(("*/*/session{,.v[0-9]*}.jsonl{,.zstd}",), rank=_prefer_newest_generation),
            agent="dsh",
        ),
    ),
    readers=(EventReader, EventDatabaseReader),
)
