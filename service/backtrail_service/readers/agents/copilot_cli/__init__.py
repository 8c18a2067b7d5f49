"""Copilot CLI: a log of events for each session, a database derived from them, and before both a document."""

from backtrail_service.readers.agents.copilot_cli.events import EventReader
from backtrail_service.readers.agents.copilot_cli.history import HistoryReader
from backtrail_service.readers.agents.copilot_cli.session_store import SessionStoreReader
from backtrail_service.readers.base import Agent
from backtrail_service.sources.model import Layout, Root

_HOMES = ("$COPILOT_HOME", "~/.copilot", "$XDG_STATE_HOME/.copilot", "$XDG_CONFIG_HOME/.copilot")


def _root(name: str, place: str, file_format: str, *logs: str) -> Root:
    return Root(name, tuple(f"{home}/{place}" for home in _HOMES), file_format, Layout(logs), agent="copilot")


AGENT = Agent(
    roots=(
        _root("copilot-sessions", "session-state", "jsonl", "*/events.jsonl", "*.jsonl"),
        _root("copilot-history", "history-session-state", "json", "*.json"),
        _root("copilot-db", "session-store.db", "sqlite"),
    ),
    readers=(EventReader, SessionStoreReader, HistoryReader),
)
