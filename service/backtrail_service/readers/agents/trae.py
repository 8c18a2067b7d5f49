"""Trae: chats in older editors' state, an encrypted database in current ones, and Codex's rollouts in the CLI."""

from backtrail_service.readers.agents.codex import RolloutReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.editor_state import (
    TRAE_PREFIX,
    WORKSPACE_STATES,
    StateReader,
    item,
    read_if_changed,
    starts_with,
)
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.odd_rows import object_rows
from backtrail_service.readers.shapes.opaque import OpaqueReader
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_rows, as_text, dig, first
from backtrail_service.records import Message
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_APPS = ("Trae", "Trae CN", "TRAE SOLO CN")
_KEYS = (f"{TRAE_PREFIX}agent-storage", "ChatStore")
_KEY_PREFIXES = (f"{TRAE_PREFIX}chat-storage-", f"{TRAE_PREFIX}ng-chat-storage-")


class TraeStateReader(StateReader):
    agent = "trae"

    async def read(self, db: Database, log: Log) -> None:
        await super().read(db, log)
        listed = await db.rows(f"SELECT key FROM ItemTable WHERE {starts_with('key', '?1')} ORDER BY key", TRAE_PREFIX)
        prefixed_keys = [row["key"] for row in listed if row["key"].startswith(_KEY_PREFIXES)]
        for key in (*_KEYS, *prefixed_keys):
            storage = await item(db, log, key)
            for number, chat in enumerate(as_rows(dig(storage, "list"))):
                if as_rows(chat.get("messages")):
                    name = as_name(chat.get("sessionId")) or f"{key}-{number}"
                    read_if_changed(name, chat, log, _read_chat)


def _read_chat(chat: Row, log: Log, out: Transcript) -> None:
    out.session.title = as_text(first(chat, "title", "name"))
    time = moment(chat.get("createdAt"))
    out.session.started = time
    for position, row in enumerate(object_rows(chat["messages"], out), 1):
        role = as_text(row.get("role"))
        time = moment(row["timestamp"]) if row.get("timestamp") else guessed(time)
        pieces = content_pieces(row.get("content")) or content_pieces(_task_content(row.get("agentTaskContent")))
        if pieces:
            model = as_text(row.get("model"))
            out.add(Message(str(position), role, time, pieces, model=model, ends_turn=role == "assistant"))


def _task_content(task: object) -> object:
    if not isinstance(task, dict):
        return task
    plan = [step.get("content") for step in as_rows(dig(task, "guideline", "planItems"))]
    return first(task, "content", "text", "proposal") or plan


class TraeRolloutReader(RolloutReader):
    """Reads the CLI's rollouts. They call themselves Codex's, so only their place tells."""

    agent = "trae"

    def catch_up(self, log: Log, out: Transcript) -> None:
        super().catch_up(log, out)
        out.session.resume = []


class EncryptedReader(OpaqueReader):
    agent = "trae"
    files = ("database.db",)
    reason = "current Trae encrypts its conversations"


AGENT = Agent(
    roots=(
        Root("trae-state", app_places(_APPS, "User/globalStorage/state.vscdb"), "sqlite", agent="trae"),
        Root("trae-workspaces", app_places(_APPS, "User/workspaceStorage"), "sqlite", WORKSPACE_STATES, agent="trae"),
        Root("trae-encrypted", app_places(_APPS, "ModularData/ai-agent/database.db"), "binary", agent="trae"),
        Root(
            "trae-sessions",
            ("~/.trae/cli/sessions", "~/.trae/cli/archived_sessions"),
            "jsonl",
            FOLDER_LAYOUTS["jsonl"],
            agent="trae",
        ),
    ),
    readers=(TraeStateReader, TraeRolloutReader, EncryptedReader),
)
