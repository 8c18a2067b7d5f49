"""The memory stores of agent-code and of the opencode-agent-memory plugin."""

from collections.abc import Iterator

from backtrail_service.readers.base import Agent
from backtrail_service.readers.places import project_folders
from backtrail_service.readers.shapes.memory_pages import MemoryPageReader, memory_root
from backtrail_service.sources.caller import Caller

_CONFIG_FOLDERS = ("$XDG_CONFIG_HOME", "~/.config", "~/Library/Application Support", "$APPDATA", "~/AppData/Roaming")


def _agent_code(caller: Caller) -> Iterator[str]:
    for folder in _CONFIG_FOLDERS:
        yield f"{folder}/agent-code/memory"
    for folder in project_folders(caller):
        yield f"{folder}/.agent/memory"
        yield f"{folder}/.agent/team-memory"


def _opencode_blocks(caller: Caller) -> Iterator[str]:
    yield "~/.config/opencode/memory"
    yield from (f"{folder}/.opencode/memory" for folder in project_folders(caller))


AGENT = Agent(
    roots=(
        memory_root("agent-code-memory", "agent-code", _agent_code),
        memory_root("opencode-memory", "opencode", _opencode_blocks),
        memory_root("opencode-journal", "opencode", lambda _: ("~/.config/opencode/journal",)),
    ),
    readers=(MemoryPageReader,),
)
