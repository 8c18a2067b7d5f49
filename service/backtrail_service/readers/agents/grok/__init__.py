"""Grok Build: a folder for each session, with a log of updates, a copy of what the model sees, and a summary."""

import os

from backtrail_service.readers.agents.grok.history import ChatHistoryReader
from backtrail_service.readers.agents.grok.updates import UpdatesReader
from backtrail_service.readers.base import Agent
from backtrail_service.sources.model import Layout, Root


def _prefer_updates(path: str) -> tuple[str, int]:
    """Rank a session's updates above its chat history, which says the same without times or tokens."""
    folder, name = os.path.split(path)
    return folder, int(name == "updates.jsonl")


_LAYOUT = Layout(("*/*/{updates,chat_history}.jsonl",), rank=_prefer_updates)

AGENT = Agent(
    roots=(Root("grok-sessions", ("$GROK_HOME/sessions", "~/.grok/sessions"), "jsonl", _LAYOUT, agent="grok"),),
    readers=(UpdatesReader, ChatHistoryReader),
)
