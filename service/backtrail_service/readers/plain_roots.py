"""Known roots whose files the generic readers read."""

import glob
import os
from collections.abc import Iterator
from functools import partial

from backtrail_service.readers.base import Agent
from backtrail_service.readers.values import as_text, dig, unwrap
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Layout, Root

_JSONL, _MARKDOWN = FOLDER_LAYOUTS["jsonl"], FOLDER_LAYOUTS["markdown"]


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
        Root("clawdbot-{}", ("~/.clawdbot/agents/*/sessions",), "jsonl", _JSONL, agent="openclaw"),
        Root("gemini-sessions", ("~/.gemini/sessions",), "jsonl", _JSONL, agent="gemini"),
        Root("agents-sessions", ("~/.agents/sessions",), "jsonl", _JSONL),
        Root(
            "continue-sessions",
            ("~/.continue/sessions", "~/.config/continue/sessions"),
            "json",
            Layout(("*.json",), skip=("sessions.json",)),
            agent="continue",
        ),
        *(
            Root(f"yottamemory-{name}", (), "markdown", _MARKDOWN, "memory", more_places=partial(_yotta_memory, name))
            for name in ("facts", "private", "archive")
        ),
        Root("codex-notes", (), "markdown", _MARKDOWN, "note", "codex", _codex_notes),
        Root("aider-history", ("./*.aider.*.md", "./*.aider.*.markdown"), "markdown", agent="aider"),
    )
)
