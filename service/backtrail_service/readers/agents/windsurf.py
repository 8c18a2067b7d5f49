"""Windsurf: encrypted Cascade conversations, and the chats that older builds kept in a workspace's state."""

from backtrail_service.readers.base import Agent
from backtrail_service.readers.shapes.editor_state import WORKSPACE_STATES, StateReader
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.opaque import OpaqueReader
from backtrail_service.sources.model import Layout, Root


class WindsurfStateReader(StateReader):
    agent = "windsurf"


class CascadeReader(OpaqueReader):
    agent = "windsurf"
    files = ("*.pb",)
    reason = "Windsurf encrypts its conversations"


AGENT = Agent(
    roots=(
        Root(
            "windsurf-workspaces",
            app_places(("Windsurf", "Windsurf - Next"), "User/workspaceStorage"),
            "sqlite",
            WORKSPACE_STATES,
            agent="windsurf",
        ),
        Root(
            "windsurf-cascade",
            ("~/.codeium/windsurf/cascade", "~/.codeium/windsurf-next/cascade"),
            "binary",
            Layout(("*.pb",)),
            agent="windsurf",
        ),
        Root(
            "windsurf-conv",
            ("~/.codeium/windsurf/**/*.pbtxt", "~/.windsurf/**/*.pbtxt"),
            "binary",
            kind="log",
            agent="windsurf",
        ),
    ),
    readers=(WindsurfStateReader, CascadeReader),
)
