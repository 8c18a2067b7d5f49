"""OpenHands: a folder for each conversation, with a JSON file for each event.

A conversation is listed by one of its files, and its reader takes the others from beside that.
"""

import os

from backtrail_service.readers.agents.openhands.conversations import ConversationReader
from backtrail_service.readers.agents.openhands.first_generation import SessionReader
from backtrail_service.readers.base import Agent
from backtrail_service.sources.model import Layout, Root
from backtrail_service.sources.stamps import side_stamp


def _prefer_state(path: str) -> tuple[str, int]:
    """Rank a conversation's state above its first event."""
    folder = os.path.dirname(path)
    return (os.path.dirname(folder), 0) if os.path.basename(folder) == "events" else (folder, 1)


def _prefer_oldest(path: str) -> tuple[str, int]:
    """Rank the server's events, whose names have no order, so that the choice holds while more arrive."""
    stamp = side_stamp(path)
    return os.path.dirname(path), -stamp.mtime_ns if stamp else 0


_CLI_PLACES = ("$OPENHANDS_CONVERSATIONS_DIR", "$OPENHANDS_PERSISTENCE_DIR/conversations", "~/.openhands/conversations")
_CLI_LAYOUT = Layout(("*/base_state.json", "*/events/event-00000-*.json"), rank=_prefer_state)
_SERVER_PLACES = tuple(
    f"{home}/{folder}"
    for home in ("$OH_PERSISTENCE_DIR", "~/.openhands")
    for folder in ("v1_conversations", "*/v1_conversations")
)
_SERVER_LAYOUT = Layout(("*/*.json",), skip=("base_state.json", "meta.json"), rank=_prefer_oldest)

AGENT = Agent(
    roots=(
        Root("openhands-conversations", _CLI_PLACES, "json", _CLI_LAYOUT, agent="openhands"),
        Root("openhands-server", _SERVER_PLACES, "json", _SERVER_LAYOUT, agent="openhands"),
        Root("openhands-sessions", ("~/.openhands/sessions",), "json", Layout(("*/events/0.json",)), agent="openhands"),
    ),
    readers=(ConversationReader, SessionReader),
)
