"""`state.vscdb`, the key-value store of VS Code and its forks.

It also holds sign-in state, so only named keys are read.
"""

import sys
from collections.abc import Callable

from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.chat_requests import read_chat
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.editors import workspace_folder
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Layout

WORKSPACE_STATES = Layout(("*/state.vscdb",))
TRAE_PREFIX = "memento/icube-ai-"

CHAT_KEYS = ("interactive.sessions", "workbench.panel.aichat.view.aichat.chatdata", "aiChat.chatdata")


class StateReader(DatabaseReader):
    """Reads the chats that any of these editors may hold. A fork with a format of its own adds to it."""

    files = ("*.vscdb",)
    version = 2

    @classmethod
    async def claims(cls, db: Database) -> bool:
        if fork := await _fork_that_wrote(db):
            return fork == cls.agent
        return await _has_items(db)

    async def read(self, db: Database, log: Log) -> None:
        log.may_be_empty = True
        for key in CHAT_KEYS:
            value = await item(db, log, key)
            chats = as_rows(dig(value, "tabs")) or as_rows(value) or as_rows([value])
            for number, chat in enumerate(chats):
                name = as_name(first(chat, "tabId", "sessionId")) or f"{key}-{number}"
                if as_rows(chat.get("requests")):
                    read_if_changed(name, chat, log, read_chat)
                elif as_rows(chat.get("bubbles")):
                    read_if_changed(name, chat, log, _read_tab)


async def item(db: Database, log: Log, key: str) -> object:
    """Return the object or list under a key of `ItemTable`; None if there is none."""
    if not await _has_items(db):
        return None
    rows = await db.rows("SELECT value FROM ItemTable WHERE key = ?", key)
    value = unwrap(rows[0]["value"]) if rows else None
    if isinstance(value, dict | list):
        return value
    if value:
        log.invalid += 1
        log.report(f"has a value that is not valid JSON under {key}")
    return None


def starts_with(column: str, prefix: str) -> str:
    """Return an SQL test for a prefix that, unlike LIKE, uses the index. `prefix` is an SQL expression."""
    return f"{column} >= {prefix} AND {column} < {prefix} || char({sys.maxunicode})"


def read_if_changed(name: str, chat: Row, log: Log, read: Callable[[Row, Log, Transcript], None]) -> None:
    """Call `read` on a chat, unless the store has it as it is.

    Chats share one value, in a file that changes with every click.
    """
    cwd = workspace_folder(log)
    fingerprint = digest(chat, cwd)
    if name not in log.slots and not log.is_current(name, fingerprint):
        with log.transcript(name, fingerprint) as out, skip_if_odd(out):
            out.session.cwd = cwd
            out.session.native_id = as_name(first(chat, "tabId", "sessionId"))
            read(chat, log, out)


def _read_tab(tab: Row, log: Log, out: Transcript) -> None:
    out.session.title = as_text(tab.get("chatTitle"))
    time = guessed(moment(tab.get("lastSendTime")))
    for position, bubble in enumerate(object_rows(tab["bubbles"], out), 1):
        if text := as_text(first(bubble, "text", "rawText")):
            is_reply = bubble.get("type") in (2, "2", "ai", "assistant")
            role = "assistant" if is_reply else "user"
            model = as_text(bubble.get("modelType")) if is_reply else ""
            out.add(Message(str(position), role, time, [Piece(Part.MESSAGE, text)], model=model, ends_turn=is_reply))


async def _has_items(db: Database) -> bool:
    return await db.has("ItemTable", "key", "value")


async def _fork_that_wrote(db: Database) -> str:
    """Return the editor whose keys the file holds, if any. A path that the caller named has no root to tell by."""
    any_key = f"SELECT 1 FROM ItemTable WHERE {starts_with('key', '?1')} LIMIT 1"
    if await _has_items(db) and await db.rows(any_key, TRAE_PREFIX):
        return "trae"
    return "cursor" if await db.has("cursorDiskKV") else ""
