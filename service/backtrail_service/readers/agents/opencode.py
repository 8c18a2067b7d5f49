"""opencode: one database of sessions and their messages, and before that a tree of JSON files."""

import os
from collections import defaultdict
from typing import ClassVar

from backtrail_service.readers.base import Agent, DatabaseReader, DocumentReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log, is_plain_name
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.opencode_sessions import Conversation
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, dig, unwrap
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Layout, Root

_MESSAGES_A_READ = 50


class OpencodeReader(DatabaseReader):
    """2.x copies sessions to `session_v2` and messages to `session_message`, and freezes the old tables."""

    agent = "opencode"
    version = 3
    program: ClassVar[str] = "opencode"

    @classmethod
    async def claims(cls, db: Database) -> bool:
        has_sessions = await db.has("session", "id", "title") or await db.has("session_v2", "id")
        return has_sessions and bool(await _message_tables(db))

    async def read(self, db: Database, log: Log) -> None:
        tables, seen = await _message_tables(db), set()
        can_tell = all([await db.has(table, "session_id", "time_updated") for table in tables])
        for sessions in [table for table in ("session_v2", "session") if await db.has(table, "id")]:
            async for session in db.paged("*", sessions):
                log.invalid += not as_text(session["id"])
                if not as_text(session["id"]) or session["id"] in seen:
                    continue
                seen.add(session["id"])
                fingerprint = await _fingerprint(db, session, tables) if can_tell else ""
                if not (can_tell and log.is_current(session["id"], fingerprint)):
                    with log.transcript(session["id"], fingerprint) as out:
                        conversation = Conversation(session, self.program, out)
                        is_moved = "part" not in tables or (
                            "session_message" in tables and await _is_moved(db, session)
                        )
                        await (_read_typed_rows if is_moved else _read_parts)(db, session["id"], conversation)
                        conversation.finish()


async def _message_tables(db: Database) -> list[str]:
    has_parts = await db.has("message", "id", "session_id", "data") and await db.has("part", "message_id", "data")
    has_typed_rows = await db.has("session_message", "session_id", "type", "data")
    return ["message", "part"] * has_parts + ["session_message"] * has_typed_rows


async def _is_moved(db: Database, session: Row) -> bool:
    """Late 1.x has the new table, but keeps only switches of agent and model in it."""
    query = "SELECT 1 FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant') LIMIT 1"
    return bool(await db.rows(query, session["id"]))


async def _fingerprint(db: Database, session: Row, tables: list[str]) -> str:
    """Parts change in place and deletions move no time, so neither shows in the session's own row."""
    summary = "(SELECT count(*) || ':' || total(time_updated) FROM {0} WHERE session_id = ?1) AS {0}"
    return digest(session, await db.rows(f"SELECT {', '.join(map(summary.format, tables))}", session["id"]))


async def _read_parts(db: Database, session_id: str, conversation: Conversation) -> None:
    listed = await db.rows("SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id", session_id)
    for start in range(0, len(listed), _MESSAGES_A_READ):
        ids = [row["id"] for row in listed[start : start + _MESSAGES_A_READ]]
        marks = ", ".join("?" * len(ids))
        parts = defaultdict(list)
        for part in sorted(await db.rows(f"SELECT * FROM part WHERE message_id IN ({marks})", *ids), key=_part_order):
            parts[part["message_id"]].append(unwrap(part["data"]))
        for row in await db.rows(f"SELECT * FROM message WHERE id IN ({marks}) ORDER BY time_created, id", *ids):
            conversation.add(unwrap(row["data"]), moment(row["time_created"]), parts[row["id"]])


def _part_order(part: Row) -> str:
    return as_text(part.get("id"))  # ids rise with time


async def _read_typed_rows(db: Database, session_id: str, conversation: Conversation) -> None:
    order = "seq" if await db.has("session_message", "seq") else "rowid"
    async for row in db.paged("*", "session_message", "session_id = ?", [session_id], order):
        kind, data, time = row["type"], unwrap(row["data"]), moment(row.get("time_created"))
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
            conversation.add(
                {"role": "user"}, time, [{"type": "tool", "tool": "shell", "id": row.get("id"), "state": state}]
            )
        elif kind == "idle":
            conversation.end_turn()


class OpencodeTreeReader(DocumentReader):
    """Reads a session's file, and with it a file for each of its messages and parts."""

    agent = "opencode"
    version = 2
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
        top = [os.pardir] * (1 if is_first_layout else 2)
        found = _documents(log, top, "message", session_id) or _documents(log, top, "message", log.stem)
        for message in sorted(
            map(_without_metadata, found), key=lambda message: moment(dig(message, "time", "created")).instant
        ):
            folders = [session_id] * is_first_layout + [as_text(message.get("id"))]
            parts = as_rows(message.get("parts")) or _documents(log, top, "part", *folders)
            conversation.add(message, moment(dig(message, "time", "created")), [*parts])


def _documents(log: Log, top: list[str], *folders: str) -> list[Row]:
    """The objects in a folder's files, in the order of their names. Ids from a log must not lead elsewhere."""
    if not all(map(is_plain_name, folders)):
        log.report("has an id that is no file name, so what belongs to it was not read")
        return []
    names = [name for name in log.names_beside(*top, *folders) if name.endswith(".json")]
    return as_rows([log.json_beside(*top, *folders, name) for name in names])


def _without_metadata(message: Row) -> Row:
    """The first releases kept a message's time, model and tokens under `metadata`."""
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
