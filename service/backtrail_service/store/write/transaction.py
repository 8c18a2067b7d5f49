"""One change to the store, and what must be settled before it commits."""

from collections.abc import Iterable, Sequence

from backtrail_service.store.blocks import Block, BlockInfo
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write import clashes, forks
from backtrail_service.store.write.revisions import Revisions


class Transaction:
    def __init__(self, db: Connection) -> None:
        self.db = db
        self.change, self.block = db.execute("SELECT change, block FROM counters").fetchone()
        self.added_blocks: list[tuple[BlockInfo, bytes]] = []
        self.removed_blocks: list[int] = []
        self.changes_sources = False
        self.touched_sessions: set[int] = set()
        """Those whose copies may have to be resolved anew."""
        self.regroups_records = False
        """Records changed sessions, or went, without a change number. Indexes that follow those numbers must check."""
        self.reclassified_records: list[int] = []
        self.erases_text = False
        """What was deleted must leave no trace in any file."""
        self.revisions = Revisions(db, self.change)
        self._growth: dict[int, forks.Growth] = {}
        self._live_sessions: set[int] = set()

    def note_activity(self, session: int, newest: int | None) -> None:
        """Say that a session was written to. If that was lately, or only settled calls, its edits may clash."""
        if newest is None or newest >= clashes.now_ms() - clashes.REMEMBERED_MS:
            self._live_sessions.add(session)

    def note_growth(self, session: int, keys: set[int], first_instant: int | None) -> None:
        """Say that a session has only gained records or requests, which seldom changes what is a copy."""
        if session in self._growth:
            self.touched_sessions.add(session)
        self._growth[session] = forks.Growth(keys, first_instant)

    def add_blocks(self, blocks: Sequence[Block]) -> None:
        """Store blocks that are numbered from 1, after the last one here."""
        infos = [block.info._replace(id=self.block + block.info.id) for block in blocks]
        self.db.executemany("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, 0)", infos)
        self.db.executemany(
            "INSERT INTO block_data VALUES (?, ?)", ((self.block + block.info.id, block.data) for block in blocks)
        )
        self.added_blocks += zip(infos, (block.signature for block in blocks), strict=True)
        self.block += len(blocks)

    def remove_blocks(self, ids: Sequence[int]) -> None:
        for table in ("blocks", "block_data"):
            self.db.execute(f"DELETE FROM {table} WHERE id IN {listed(ids)}")
        self.removed_blocks += ids

    def mark_stale(self, blocks: Iterable[int]) -> None:
        self.db.execute(f"UPDATE blocks SET stale = 1 WHERE id IN {listed(blocks)}")

    def delete_records(self, where: str, announce: bool = True) -> int:
        """Delete records, and tell watchers unless they are being replaced. Returns how many."""
        if announce:
            self.change += self.db.execute(f"""
                INSERT INTO removals
                SELECT {self.change} + row_number() OVER (ORDER BY r.id), s.source, s.id, s.name, s.agent, f.path,
                       key, piece, place, line, digest, part, role, time, instant, flags, number
                FROM records r JOIN sessions s ON s.id = r.session JOIN files f ON f.id = s.file WHERE {where}
            """).rowcount
        self.db.execute(f"UPDATE blocks SET stale = 1 WHERE id IN (SELECT block FROM records r WHERE {where})")
        return self.db.execute(f"DELETE FROM records AS r WHERE {where}").rowcount

    def settle(self) -> None:
        for session, growth in self._growth.items():
            if not forks.is_unaffected(self.db, session, growth):
                self.touched_sessions.add(session)
        forks.resolve(self.db, self.touched_sessions, self.revisions)
        self.revisions.note_with_children(self.touched_sessions)
        if self._live_sessions:  # only now is it known which edits are a fork's copies
            before = self.change
            self.change = clashes.record_clashes(self.db, self._live_sessions, before)
            self.revisions.note_where("id IN (SELECT session FROM clashes WHERE id > ?)", before)
        self.revisions.assign()
        self.db.execute("UPDATE counters SET change = ?, block = ?", (self.change, self.block))
