"""opencode: one database of sessions and their messages, and before that a tree of JSON files."""

import os
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader
from backtrail_service.readers.database import Database, among
from backtrail_service.readers.log import Log, is_plain_name
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.opencode_sessions import Conversation
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, dig, unwrap
from backtrail_service.records import Time, Usage
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Layout, Root

_MESSAGES_PER_QUERY = 50


class OpencodeReader(DatabaseReader):
    """Reads the database of 1.x or 2.x.

    2.x copies sessions to `session_v2` and messages to `session_message`, and freezes the old tables.
    """

    agent = "opencode"
    version = 3
    marks_turn_ends = True
    session_columns: ClassVar = {
        "session": ("id",),
        "session_v2": ("id",),
        "message": ("session_id",),
        "part": ("session_id",),
        "session_message": ("session_id",),
    }
    program: ClassVar[str] = "opencode"
    """What resumes a session; empty if that is not known."""

    @classmethod
    async def claims(cls, db: Database) -> bool:
        has_sessions = await db.has("session", "id", "title") or await db.has("session_v2", "id")
        return has_sessions and bool(await _message_tables(db))

    async def read(self, db: Database, log: Log) -> None:
        tables = await _message_tables(db)
        can_fingerprint = all([await db.has(table, "session_id", "time_updated") for table in tables])
        async for session, summary in _sessions(db, log, tables if can_fingerprint else []):
            usages = await self.usages_apart(db, session["id"])
            fingerprint = ""
            if can_fingerprint:
                fingerprint = digest(session, [summary], *usages)
                if log.is_current(session["id"], fingerprint):
                    continue
            with log.transcript(session["id"], fingerprint) as out:
                conversation = Conversation(session, self.program, out, counts_usage=not usages)
                if await _has_typed_rows(db, session, tables):
                    await _read_typed_rows(db, session["id"], conversation)
                else:
                    await _read_parts(db, session["id"], conversation)
                conversation.finish()
                for usage in usages:
                    out.spend(usage)

    async def usages_apart(self, db: Database, session_id: str) -> list[Usage]:
        """Return the requests that a fork keeps in a table of its own. They replace the counts in the messages."""
        return []


async def _sessions(db: Database, log: Log, message_tables: list[str]) -> AsyncIterator[tuple[Row, Row]]:
    """Yield each session once, from the newest table that has it, with a summary of its rows in each message table.

    Parts change in place and deletions move no time, so neither shows in the session's own row.
    """
    seen = set()
    summaries = [
        f"(SELECT count(*) || ':' || total(time_updated) FROM {table} WHERE session_id = own.id) AS {table}_summary"
        for table in message_tables
    ]
    for table in ("session_v2", "session"):
        if not await db.has(table, "id"):
            continue
        async for session in db.paged(", ".join(["*", *summaries]), f"{table} AS own", *among("id", log.touched)):
            if not as_text(session["id"]):
                log.invalid += 1
            elif session["id"] not in seen:
                seen.add(session["id"])
                summary = {name: session.pop(f"{name}_summary") for name in message_tables}
                yield session, summary


async def _message_tables(db: Database) -> list[str]:
    tables = []
    if await db.has("message", "id", "session_id", "data") and await db.has("part", "message_id", "data"):
        tables += ["message", "part"]
    if await db.has("session_message", "session_id", "type", "data"):
        tables.append("session_message")
    return tables


async def _has_typed_rows(db: Database, session: Row, tables: list[str]) -> bool:
    """Whether the session's messages are in `session_message`."""
    if "part" not in tables:
        return True
    if "session_message" not in tables:
        return False
    # Late 1.x has the new table, but keeps only switches of agent and model in it.
    query = "SELECT 1 FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant') LIMIT 1"
    return bool(await db.rows(query, session["id"]))


async def _read_parts(db: Database, session_id: str, conversation: Conversation) -> None:
    listed = await db.rows("SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id", session_id)
    for start in range(0, len(listed), _MESSAGES_PER_QUERY):
        ids = [row["id"] for row in listed[start : start + _MESSAGES_PER_QUERY]]
        marks = ", ".join("?" * len(ids))
        parts = defaultdict(list)
        part_rows = await db.rows(f"SELECT * FROM part WHERE message_id IN ({marks})", *ids)
        for part in sorted(part_rows, key=_part_order):
            parts[part["message_id"]].append(unwrap(part["data"]))
        for row in await db.rows(f"SELECT * FROM message WHERE id IN ({marks}) ORDER BY time_created, id", *ids):
            conversation.add(unwrap(row["data"]), moment(row["time_created"]), parts[row["id"]])


def _part_order(part: Row) -> str:
    return as_text(part.get("id"))  # ids rise with time


async def _read_typed_rows(db: Database, session_id: str, conversation: Conversation) -> None:
    order = "seq" if await db.has("session_message", "seq") else "rowid"
    async for row in db.paged("*", "session_message", "session_id = ?", [session_id], key=order):
        kind = row["type"]
        data = unwrap(row["data"])
        time = moment(row.get("time_created"))
        if not isinstance(data, dict):
            conversation.add(data, time, [])
        elif kind == "assistant":
            conversation.add(data | {"role": kind}, time, [*as_rows(data.get("content"))])
        elif kind in ("user", "synthetic", "system", "skill"):
            text = {"type": "text", "text": data.get("text"), "synthetic": kind != "user"}
            conversation.add({"role": "system" if kind == "system" else "user"}, time, [text])
        elif kind == "compaction":
            text = {"type": "text", "text": data.get("summary")}
            conversation.add(data | {"role": "assistant", "summary": True}, time, [text])
        elif kind == "shell":  # a command that the user ran
            state = {
                "input": {"command": data.get("command")},
                "output": dig(data, "output", "output") or data.get("output"),
            }
            if data.get("exit") is not None:
                state |= {"status": "completed", "metadata": {"exit": data["exit"]}}
            call = {"type": "tool", "tool": "shell", "id": row.get("id"), "state": state}
            conversation.add({"role": "user"}, time, [call])
        elif kind == "idle":
            conversation.end_turn(data)


class OpencodeTreeReader(DocumentReader):
    """Reads a session's file, and with it a file for each of its messages and parts."""

    agent = "opencode"
    version = 2
    marks_turn_ends = True
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        is_in_place = os.path.basename(os.path.dirname(log.folder)) == "session"
        return is_in_place and isinstance(dig(log.json, "id"), str) and "time" in log.json

    def read(self, log: Log) -> None:
        session_id = log.json["id"]
        conversation = Conversation(log.json, "opencode", log.transcript())
        # The first layout kept all three under `session`, and parts by session as well as by message.
        is_first_layout = os.path.basename(log.folder) == "info"
        top = [os.pardir] if is_first_layout else [os.pardir, os.pardir]
        session_folders = [session_id] if is_first_layout else []
        found = _documents(log, top, "message", session_id) or _documents(log, top, "message", log.stem)
        messages = [_without_metadata(message) for message in found]
        messages.sort(key=lambda message: _created(message).instant)
        for message in messages:
            parts = as_rows(message.get("parts"))
            if not parts:
                parts = _documents(log, top, "part", *session_folders, as_text(message.get("id")))
            conversation.add(message, _created(message), [*parts])


def _created(message: Row) -> Time:
    return moment(dig(message, "time", "created"))


def _documents(log: Log, top: list[str], *folders: str) -> list[Row]:
    """Return the objects in a folder's files, in the order of their names."""
    if not all(map(is_plain_name, folders)):  # an id from a log must not lead elsewhere
        log.report("has an id that is no file name, so what belongs to it was not read")
        return []
    names = [name for name in log.names_beside(*top, *folders) if name.endswith(".json")]
    return as_rows([log.json_beside(*top, *folders, name) for name in names])


def _without_metadata(message: Row) -> Row:
    """Lift a message's time, model and tokens out of `metadata`, where the first releases kept them."""
    metadata = as_row(message.get("metadata"))
    return {"time": metadata.get("time"), **as_row(metadata.get("assistant")), **message}


_DATA_FOLDERS = (
    "$XDG_DATA_HOME/opencode",
    "$OPENCODE_DATA/data/opencode",
    "$OPENCODE_DATA",
    "~/.local/share/opencode",
    "~/.config/opencode",
    "~/.OpenCodeData/data/opencode",
)
_DATABASES = tuple(f"{folder}/{name}" for folder in _DATA_FOLDERS for name in ("opencode.db", "opencode-*.db"))

_TREES = tuple(f"{folder}/{tree}" for folder in _DATA_FOLDERS for tree in ("storage", "project/*/storage"))

AGENT = Agent(
    roots=(
        Root("opencode-sessions", ("~/.config/opencode/sessions",), "jsonl", FOLDER_LAYOUTS["jsonl"], agent="opencode"),
        Root("opencode-db", ("$OPENCODE_DB", *_DATABASES), "sqlite", agent="opencode"),
        # `share` holds the secrets of shared sessions.
        Root(
            "opencode-storage",
            _TREES,
            "json",
            Layout(("session/*/*.json",), skip=("share", "message", "part")),
            agent="opencode",
        ),
    ),
    readers=(OpencodeReader, OpencodeTreeReader),
)
