"""Claude Code's memory: a folder of Markdown files beside each project's sessions."""

import os
from collections.abc import Iterator

from backtrail_service.readers.agents.claude import HOMES
from backtrail_service.readers.base import Agent
from backtrail_service.readers.places import configured_folder
from backtrail_service.readers.shapes.memory_pages import MemoryPageReader, memory_root
from backtrail_service.sources.caller import Caller


def _places(caller: Caller) -> Iterator[str]:
    yield from (f"{home}/projects/*/memory" for home in HOMES)
    home = caller.variable_path("CLAUDE_CONFIG_DIR") or caller.absolute("~/.claude")
    yield configured_folder(caller, os.path.join(home, "settings.json"), "autoMemoryDirectory")


AGENT = Agent(roots=(memory_root("claude-memory", "claude", _places),), readers=(MemoryPageReader,))
