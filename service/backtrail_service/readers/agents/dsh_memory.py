"""The memory plugins of DeepSeek Harness: dsh-ltm, and dsh-memory, whose database stays after a migration."""

from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_count, as_name, as_text
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.model import Root

_KNOWN_SCHEMAS = ("1", "2")


class DshMemoryReader(DatabaseReader):
    """Reads each memory as a session. Migration renumbers them, so the native id comes from scope and text."""

    agent = "dsh"

    @classmethod
    async def claims(cls, db: Database) -> bool:
        has_memories = await db.has("memories", "id", "text", "tags", "pinned", "created_at", "updated_at")
        return has_memories or "fts_token_version" in await _settings(db)

    async def read(self, db: Database, log: Log) -> None:
        settings = await _settings(db)
        schema = settings.get("schema_version", "1")
        if schema not in _KNOWN_SCHEMAS:
            raise UnreadableError(f"is in dsh-ltm's schema version {schema[:16]}, and only 1 and 2 are known")
        log.may_be_empty = True
        store = "ltm" if await db.has("memories", "scope") else "memory"
        async for row in db.paged("*", "memories"):
            name = f"{store}-{row['id']}"
            fingerprint = digest(row)  # the whole row, since confirming a memory does not move `updated_at`
            text = as_text(row["text"])
            if not log.is_current(name, fingerprint):
                with log.transcript(name, fingerprint) as out:
                    out.session.native_id = digest(as_text(row.get("scope")), text.strip())
                    out.session.title = text
                    pieces = [Piece(Part.MESSAGE, text)]
                    out.add(Message("text", "memory", moment(row["created_at"]), pieces, meta=_meta(row)))


async def _settings(db: Database) -> dict[str, str]:
    if not await db.has("meta", "key", "value"):
        return {}
    rows = await db.rows("SELECT key, value FROM meta LIMIT 100")
    return {as_text(row["key"]): as_name(row["value"]) for row in rows}


def _meta(row: Row) -> dict[str, str]:
    return {
        "id": as_name(row["id"]),
        "tags": "\n".join(as_text(row["tags"]).split()),
        "scope": as_text(row.get("scope")),
        "pinned": "true" if row["pinned"] else "",
        "updated": moment(row["updated_at"]).written,
        "confirmed": moment(row.get("last_confirmed_at")).written,
        "revision": str(as_count(row.get("revision")) or 1),
    }


AGENT = Agent(
    roots=tuple(
        Root(name, (f"$DSH_HOME/memory/{file}", f"~/.dsh/memory/{file}"), "sqlite", kind="memory", agent="dsh")
        for name, file in (("dsh-ltm", "ltm.db"), ("dsh-memory", "memory.db"))
    ),
    readers=(DshMemoryReader,),
)
