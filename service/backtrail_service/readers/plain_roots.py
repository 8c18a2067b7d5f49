"""Known roots whose files the generic readers read."""

import glob
import os
from collections.abc import Iterator
from functools import partial

from backtrail_service.readers.base import Agent
from backtrail_service.readers.values import as_text, dig, unwrap
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_JSONL, _MARKDOWN = FOLDER_LAYOUTS["jsonl"], FOLDER_LAYOUTS["markdown"]
_APP_FOLDERS = ("~/.config", "~/AppData/Roaming", "~/Library/Application Support")


def _editor_state(name: str, app: str) -> Root:
    ends = ("state.vscdb", "*/state.vscdb")
    return Root(
        name, tuple(f"{base}/{app}/User/globalStorage/{end}" for base in _APP_FOLDERS for end in ends), "sqlite"
    )


def _yotta_memory(folder: str, caller: Caller) -> Iterator[str]:
    config, moved = caller.absolute("~/.yottamemory/config.json"), ""
    if os.path.isfile(config):
        with open(config, "rb") as file:
            moved = as_text(dig(unwrap(file.read()), "memory_home"))
    yield f"{glob.escape(caller.absolute(moved or '~/.yottamemory'))}/{folder}"


def _codex_notes(caller: Caller) -> tuple[str, ...]:
    moved = caller.variable_path("CODEX_HOME")
    return ("$CODEX_HOME/memories",) if moved else ("~/.CodexData/memories", "~/.codex/memories")


AGENT = Agent(
    roots=(
        Root("agents-sessions", ("~/.agents/sessions",), "jsonl", _JSONL),
        _editor_state("code-state", "Code"),
        _editor_state("cursor-state", "Cursor"),
        *(
            Root(f"yottamemory-{name}", (), "markdown", _MARKDOWN, "memory", more_places=partial(_yotta_memory, name))
            for name in ("facts", "private", "archive")
        ),
        Root("codex-notes", (), "markdown", _MARKDOWN, "note", "codex", _codex_notes),
        Root("windsurf-conv", ("~/.codeium/windsurf/**/*.pbtxt", "~/.windsurf/**/*.pbtxt"), "binary", kind="log"),
    )
)
