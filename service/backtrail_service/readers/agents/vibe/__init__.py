"""Mistral Vibe, which has had a format for each of its three major releases."""

import glob
import os
import tomllib
from collections.abc import Iterator

from backtrail_service.readers.agents.vibe.chats import FirstFormatReader, VibeReader
from backtrail_service.readers.agents.vibe.unified import UnifiedReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.places import settings_text
from backtrail_service.readers.values import as_text, dig
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root


def _configured_sessions(caller: Caller) -> Iterator[str]:
    home = caller.variable_path("VIBE_HOME") or caller.absolute("~/.vibe")
    settings = settings_text(os.path.join(home, "config.toml"))
    if "save_dir" not in settings:  # this runs on every call, and parsing is slow
        return
    try:
        folder = as_text(dig(tomllib.loads(settings), "session_logging", "save_dir"))
    except tomllib.TOMLDecodeError:
        return  # Vibe does not start with it either
    if folder:
        yield glob.escape(caller.absolute(folder))


AGENT = Agent(
    roots=(
        Root(
            "vibe-sessions",
            ("$VIBE_HOME/logs/session", "~/.vibe/logs/session"),
            "jsonl",
            Layout(("unified/*/CURRENT", "*/messages.jsonl", "*/agents/*/messages.jsonl", *FirstFormatReader.files)),
            agent="vibe",
            more_places=_configured_sessions,
        ),
    ),
    readers=(UnifiedReader, VibeReader, FirstFormatReader),
)
