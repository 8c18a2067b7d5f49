"""Copilot in JetBrains editors, whose stores hold serialised Java objects."""

from backtrail_service.readers.base import Agent
from backtrail_service.readers.shapes.opaque import OpaqueReader
from backtrail_service.sources.model import Root

_FOLDERS = ("~/.config", "~/AppData/Local", "$XDG_CONFIG_HOME", "$LOCALAPPDATA")
_STORES = ("copilot-*-nitrite.db", "00000000000.xd")


class StoreReader(OpaqueReader):
    agent = "jetbrains-copilot"
    files = _STORES
    reason = "Copilot for JetBrains keeps its conversations as serialised Java objects"


# Each file is a source, since within a folder its suffix would have it opened as SQLite.
_PLACES = tuple(f"{folder}/github-copilot/*/chat-*sessions/*/{store}" for folder in _FOLDERS for store in _STORES)

AGENT = Agent(roots=(Root("jetbrains-copilot", _PLACES, "binary", agent="jetbrains-copilot"),), readers=(StoreReader,))
