"""Kilo since spring 2026: opencode's database under another name."""

from backtrail_service.readers.agents.opencode import OpencodeReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.sources.model import Root


class KiloReader(OpencodeReader):
    agent = "kilo"
    program = "kilo"
    session_columns = OpencodeReader.session_columns

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return log.source.agent == cls.agent or log.stem.startswith("kilo")


_DATABASES = tuple(
    f"{folder}/kilo/{name}" for folder in ("$XDG_DATA_HOME", "~/.local/share") for name in ("kilo.db", "kilo-*.db")
)

AGENT = Agent(roots=(Root("kilo-db", ("$KILO_DB", *_DATABASES), "sqlite", agent="kilo"),), readers=(KiloReader,))
