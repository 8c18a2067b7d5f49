"""Kiro CLI, and Amazon Q CLI before it: a JSONL file for each session, or one database for all."""

from backtrail_service.readers.agents.kiro.conversations import ConversationsReader, OtherTablesReader
from backtrail_service.readers.agents.kiro.sessions import SessionReader
from backtrail_service.readers.base import Agent
from backtrail_service.sources.model import Layout, Root

_SESSION_FOLDERS = ("$KIRO_HOME/sessions/cli", "~/.kiro/sessions/cli")
_DATA_FOLDERS = (
    "$XDG_DATA_HOME",
    "~/.local/share",
    "~/Library/Application Support",
    "$LOCALAPPDATA",
    "~/AppData/Local",
)
_DATABASES = tuple(f"{folder}/{app}/data.sqlite3" for app in ("kiro-cli", "amazon-q") for folder in _DATA_FOLDERS)

AGENT = Agent(
    roots=(
        Root("kiro-sessions", _SESSION_FOLDERS, "jsonl", Layout(("*.jsonl",)), agent="kiro"),
        Root("kiro-database", _DATABASES, "sqlite", agent="kiro"),
    ),
    readers=(SessionReader, ConversationsReader, OtherTablesReader),
)
