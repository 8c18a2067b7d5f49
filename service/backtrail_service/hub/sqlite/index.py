"""The local store's index, with one difference: how a watch treats a session that several machines hold.

Which copy is the highest changes as they take turns to grow, so a watch that went by rank would tell of a record
twice, or never. It goes by which copy brought the record first.
"""

from collections.abc import Collection
from dataclasses import fields
from functools import cached_property, lru_cache

from backtrail_service.index import Filter
from backtrail_service.results import Revised
from backtrail_service.store.index import SqliteIndex
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection, listed


class HubIndex(SqliteIndex):
    async def revised_sessions(self, mark: str) -> Revised:
        return Revised()  # a push does not raise the store's revisions

    async def _watched(self, where: Filter) -> Selection:
        if where.sessions:
            where = where.only(await self._store.read(_with_copies, where.sessions))
        return _first_arrivals(where)


class _FirstArrivals(Selection):
    @cached_property
    def is_copy(self) -> str:
        """Test a record or a transition. No change number belongs to both."""
        copies = "sessions own CROSS JOIN sessions other ON other.identity = own.identity AND other.id != own.id"
        in_filter = f"own.id = r.session AND +other.source IN {self.source_list}"
        is_inherited = "SELECT 1 FROM hub_stamps WHERE session = r.session AND key = r.key AND inherited"
        earlier_record = f"""
            SELECT 1 FROM {copies}
            CROSS JOIN records this ON this.id = r.id
            CROSS JOIN records earlier ON (earlier.session, earlier.key, earlier.piece) = (other.id, r.key, this.piece)
            CROSS JOIN hub_stamps ours ON (ours.session, ours.key, ours.piece) = (own.id, r.key, this.piece)
            CROSS JOIN hub_stamps theirs ON (theirs.session, theirs.key, theirs.piece) = (other.id, r.key, this.piece)
            WHERE {in_filter} AND earlier.id < r.id AND theirs.content = ours.content AND NOT theirs.inherited"""
        earlier_transition = f"""
            SELECT 1 FROM {copies}
            CROSS JOIN transitions this ON this.id = r.id
            CROSS JOIN transitions earlier ON (earlier.session, earlier.key) = (other.id, r.key)
            WHERE {in_filter} AND earlier.id < r.id AND r.key != 0
              AND (earlier.state, earlier.detail) = (this.state, this.detail)"""
        return f"(EXISTS ({is_inherited}) OR EXISTS ({earlier_record}) OR EXISTS ({earlier_transition}))"


@lru_cache(32)
def _first_arrivals(where: Filter) -> Selection:
    return _FirstArrivals(**{field.name: getattr(where, field.name) for field in fields(Filter)})


def _with_copies(db: Connection, sessions: Collection[int]) -> list[int]:
    """Return these sessions, also those that are deleted, and the others that have their identities."""
    identities = f"SELECT identity FROM sessions WHERE id IN {listed(sessions)}"
    copies = db.execute(f"SELECT id FROM sessions WHERE identity IN ({identities})")
    return sorted({*sessions, *(session for (session,) in copies)})
