"""Warp: the terminal's one database, which holds its agent's conversations among much else."""

from backtrail_service.readers.agents.warp.conversations import OtherTablesReader, WarpReader
from backtrail_service.readers.base import Agent
from backtrail_service.sources.model import Root

_MAC_FOLDERS = (
    "~/Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support",
    "~/Library/Application Support",
)
_FOLDERS = (
    *(f"{state}/warp-terminal{build}" for state in ("$XDG_STATE_HOME", "~/.local/state") for build in ("", "-preview")),
    *(f"{folder}/dev.warp.Warp-{build}" for folder in _MAC_FOLDERS for build in ("Stable", "Preview")),
    *(f"{local}/warp/Warp{build}/data" for local in ("$LOCALAPPDATA", "~/AppData/Local") for build in ("", "Preview")),
)

AGENT = Agent(
    roots=(Root("warp-conversations", tuple(f"{folder}/warp.sqlite" for folder in _FOLDERS), "sqlite", agent="warp"),),
    readers=(WarpReader, OtherTablesReader),
)
