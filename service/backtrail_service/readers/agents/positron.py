"""Positron's assistant: VS Code's chat sessions under another root."""

from backtrail_service.readers.agents.vscode_copilot import (
    WINDOWLESS_CHATS,
    WORKSPACE_CHATS,
    ChatReader,
    PatchLogReader,
)
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.sources.model import Root

_APPS = ("Positron",)


class PositronChatReader(ChatReader):
    agent = "positron"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, *_APPS)


class PositronPatchLogReader(PositronChatReader, PatchLogReader):
    """Reads the chats that are kept as a log of patches."""


_WORKSPACES = app_places(_APPS, "User/workspaceStorage")
_WINDOWLESS = app_places(_APPS, "User/globalStorage/emptyWindowChatSessions")

AGENT = Agent(
    roots=(
        Root("positron-chats", _WORKSPACES, "json", WORKSPACE_CHATS, agent="positron"),
        Root("positron-windowless-chats", _WINDOWLESS, "json", WINDOWLESS_CHATS, agent="positron"),
    ),
    readers=(PositronChatReader, PositronPatchLogReader),
)
