"""Windsurf: encrypted Cascade conversations, and the chats that older builds kept in a workspace's state."""

import glob
import os
from collections.abc import Iterator

from backtrail_service.readers.base import Agent
from backtrail_service.readers.shapes.editor_state import WORKSPACE_STATES, StateReader
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.opaque import OpaqueReader
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root

_FOREIGN_FOLDERS = ("extensions", "worktrees")


class WindsurfStateReader(StateReader):
    agent = "windsurf"


class CascadeReader(OpaqueReader):
    agent = "windsurf"
    files = ("*.pb",)
    reason = "Windsurf encrypts its conversations"


def _own_folders(caller: Caller) -> Iterator[str]:
    """Yield patterns for Windsurf's own folders, without those of installed or checked-out code.

    Places are searched on every call, and that code can be a great many files.
    """
    for folder in sorted(glob.glob(caller.expand("~/.windsurf/*"), include_hidden=True)):
        if os.path.basename(folder) not in _FOREIGN_FOLDERS and os.path.isdir(folder):
            yield f"{glob.escape(folder)}/**/*.pbtxt"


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
            ("~/.codeium/windsurf/**/*.pbtxt", "~/.windsurf/*.pbtxt"),
            "binary",
            kind="log",
            agent="windsurf",
            more_places=_own_folders,
        ),
    ),
    readers=(WindsurfStateReader, CascadeReader),
)
