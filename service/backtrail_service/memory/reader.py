"""memory.db as a log, with a session for each memory that is not void. Worker processes import this."""

from backtrail_service.memory.db.schema import APPLICATION_ID, MIGRATIONS
from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.times import moment
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Root
from backtrail_service.store.selection import listed

ROOT = Root("backtrail-memory", (), "sqlite", kind="memory")
"""It has no places: `log_source` says where the file is, and which scope a caller reads of it."""

_PAGE = 500


class MemoryReader(DatabaseReader):
    global_ids = False

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.rows("PRAGMA application_id") == [{"application_id": APPLICATION_ID}]

    async def read(self, db: Database, log: Log) -> None:
        (header,) = await db.rows("PRAGMA user_version")
        if header["user_version"] > len(MIGRATIONS):
            raise UnreadableError("is from a newer backtrail; upgrade to read it")
        scope = dict(log.source.options).get("scope")
        columns = "id, 'memory-' || id AS slot, revision || ' ' || updated_at AS fingerprint"
        present = await db.rows(
            f"SELECT {columns} FROM memories WHERE void = 0 AND (?1 IS NULL OR scope IN (?1, ''))", scope
        )
        changed = [row["id"] for row in present if not log.is_current(row["slot"], row["fingerprint"])]
        for start in range(0, len(changed), _PAGE):
            page = listed(changed[start : start + _PAGE])
            for row in await db.rows(f"SELECT *, {columns} FROM memories WHERE void = 0 AND id IN {page}"):
                with log.transcript(row["slot"], row["fingerprint"]) as out:
                    out.session.title = row["text"]
                    meta = {key: str(row[key]) for key in ("id", "revision", "scope", "tags")}
                    time = moment(row["updated_at"] // 1000)
                    pieces = [Piece(Part.MESSAGE, row["text"])]
                    out.add(Message("text", "memory", time, pieces, meta=meta))


AGENT = Agent((ROOT,), (MemoryReader,))
"""The daemon registers it at its start."""
