"""MiMo Code, ICodeMate and ZCode: opencode's database under other names."""

from typing import ClassVar

from backtrail_service.readers.agents.opencode import OpencodeReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import as_text, first
from backtrail_service.records import Usage
from backtrail_service.sources.model import Root

_ZCODE_COUNTERS = Counters(
    "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", sent_includes_cache=True
)


class _ForkReader(OpencodeReader):
    """Takes any database in its agent's place, so that no generic reader gets at the sign-in tables."""

    program = ""

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return log.source.agent == cls.agent or log.stem.partition("-")[0] == cls.agent

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return True

    async def read(self, db: Database, log: Log) -> None:
        if await OpencodeReader.claims(db):
            await super().read(db, log)
        else:
            log.report("has no table of sessions in a known form")


class MimoReader(_ForkReader):
    agent = "mimocode"
    program = "mimo"
    session_columns = OpencodeReader.session_columns


class IcodemateReader(_ForkReader):
    agent = "icodemate"
    session_columns = OpencodeReader.session_columns


class ZcodeReader(_ForkReader):
    agent = "zcode"
    session_columns: ClassVar = {**OpencodeReader.session_columns, "model_usage": ("session_id",)}

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".zcode") and log.stem == "db"

    async def usages_apart(self, db: Database, session_id: str) -> list[Usage]:
        if not await db.has("model_usage", "session_id"):
            return []
        usages = []
        async for row in db.paged("*", "model_usage", "session_id = ?", [session_id]):
            time = moment(first(row, "completed_at", "started_at"))
            usage = _ZCODE_COUNTERS.usage(row, f"request {row['page_key']}", time, as_text(row.get("model_id")))
            usage.provider = as_text(row.get("provider_id"))
            usages.append(usage)
        return usages


def _databases(name: str) -> tuple[str, ...]:
    folders = (f"$XDG_DATA_HOME/{name}", f"~/.local/share/{name}")
    return tuple(f"{folder}/{file}" for folder in folders for file in (f"{name}.db", f"{name}-*.db"))


_MIMO_DATABASES = ("$MIMOCODE_DB", "$MIMOCODE_HOME/data/mimocode.db", *_databases("mimocode"))

AGENT = Agent(
    roots=(
        Root("mimocode-db", _MIMO_DATABASES, "sqlite", agent="mimocode"),
        Root("icodemate-db", _databases("icodemate"), "sqlite", agent="icodemate"),
        Root("zcode-db", ("~/.zcode/cli/db/db.sqlite",), "sqlite", agent="zcode"),
    ),
    readers=(MimoReader, IcodemateReader, ZcodeReader),
)
