"""Merging what was read of a session into what is stored of it.

A record that is unchanged keeps its row, and with it its change number. A changed one gets a new row.
A time that was only guessed, as from the file's last change, is corrected in place and is no news to watchers.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from backtrail_service.store.batch import CONTENT_COLUMNS, POSITION_COLUMNS, USAGE_COLUMNS, RecordRow, UsageRow
from backtrail_service.store.schema import Flag
from backtrail_service.store.selection import listed
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES
from backtrail_service.store.transaction import Transaction

_KEY, _PLACE, _LINE, _BLOCK = map(POSITION_COLUMNS.index, ("key", "place", "line", "block"))
_CONTENT = len(POSITION_COLUMNS)
_PART = _CONTENT + CONTENT_COLUMNS.index("part")
_TIME, _INSTANT, _FLAGS = map(CONTENT_COLUMNS.index, ("time", "instant", "flags"))
_TOKENS_OUT = USAGE_COLUMNS.index("tokens_out")
_COLUMN_COUNT = _CONTENT + len(CONTENT_COLUMNS)
_MARKS = [f"?{n}" for n in range(4, 4 + _COLUMN_COUNT)]
_MARKS[_BLOCK] = f"iif({_MARKS[_BLOCK]}, {_MARKS[_BLOCK]} + (SELECT block FROM counters), 0)"
_INSERT = f"INSERT INTO records VALUES (?1, ?2, {{epoch}}, ?3, {', '.join(_MARKS)})"
_INSERT_USAGE = f"INSERT OR REPLACE INTO usage VALUES (?, ?, {', '.join('?' * len(USAGE_COLUMNS))})"


@dataclass
class StoredSession:
    id: int
    epoch: int = 0
    places: int = 0
    unswept: bool = False


class Upserts:
    """Merges the sessions of one batch, whose blocks are numbered on from the store's last."""

    def __init__(self, transaction: Transaction) -> None:
        self._tx = transaction
        self._db = transaction.db
        self._first_change = transaction.change
        self._first_block = transaction.block
        self._new_sessions: list[int] = []
        self._miscounted: set[int] = set()
        """Sessions whose tallies cannot be brought up to date by adding."""

    def fill(self, session: StoredSession, records: list[RecordRow], usage: list[UsageRow]) -> None:
        """For a session that has nothing stored yet."""
        first = self._tx.change + 1
        self._insert(session, [(change, session.id, 0, *row) for change, row in enumerate(records, first)])
        self._db.executemany(_INSERT_USAGE, [(session.id, session.epoch, *row) for row in usage])
        session.places = records[-1][_PLACE] if records else 0
        self._new_sessions.append(session.id)

    def merge(self, session: StoredSession, records: list[RecordRow], usage: list[UsageRow]) -> None:
        self._tally_new_sessions()
        self._merge_records(session, records)
        self._merge_usage(session, usage)

    def sweep(self, session: StoredSession) -> None:
        """Remove what the last reading from the start did not see."""
        unseen = f"r.session = {session.id:d} AND r.epoch < {session.epoch:d}"
        if self._tx.delete_records(unseen):
            self._miscounted.add(session.id)
        if self._db.execute(f"DELETE FROM usage AS r WHERE {unseen}").rowcount:
            SPENDING.rebuild(self._db, session.id)
        session.unswept = False

    def skip(self, records: list[RecordRow]) -> None:
        """These records' text is in the batch's blocks, but nothing will point to it."""
        self._tx.mark_stale({self._first_block + row[_BLOCK] for row in records if row[_BLOCK]})

    def finish(self) -> None:
        self._tally_new_sessions()
        for tally in (ACTIVITY, TOOL_USES):
            tally.add_since(self._db, self._first_change)
            for session in self._miscounted:
                tally.rebuild(self._db, session)

    def _tally_new_sessions(self) -> None:
        if self._new_sessions:
            SPENDING.add(self._db, f"r.session IN {listed(self._new_sessions)}")
            self._new_sessions.clear()

    def _insert(self, session: StoredSession, rows: list[tuple[Any, ...]]) -> None:
        self._db.executemany(_INSERT.format(epoch=session.epoch), rows)
        self._tx.change += len(rows)

    def _merge_records(self, session: StoredSession, records: list[RecordRow]) -> None:
        stored: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
        for key, *row in self._db.execute(f"""
            SELECT key, id, epoch, place, line, iif(part, iif(replaces, replaces, id), 0),
                   {", ".join(CONTENT_COLUMNS)} FROM records
            WHERE session = {session.id:d} AND key IN {listed({row[_KEY] for row in records})} ORDER BY key, piece
        """):
            stored[key].append(tuple(row))
        kept, moves, retimed, added = [], [], [], []
        replaced: list[int] = []
        removed: list[int] = []
        for key, group in groupby(records, itemgetter(_KEY)):
            rows, old = list(group), stored.get(key, [])
            if old and old[0][1] == session.epoch:  # the log repeats it; it stays where it first stood
                place, line = old[0][2:4]
            else:
                session.places += 1
                place, line = session.places, rows[0][_LINE]
            for piece, row in enumerate(rows):
                if piece < len(old) and old[piece][5:] == row[_CONTENT:]:
                    kept.append(row)
                    moves.append((session.epoch, place, line, old[piece][0]))
                elif piece < len(old) and _differ_in_guess_alone(old[piece][5:], row[_CONTENT:]):
                    retimed.append((old[piece][0], row))
                    moves.append((session.epoch, place, line, old[piece][0]))
                else:
                    first = old[piece][4] if piece < len(old) else 0
                    (removed if first and not row[_PART] else replaced).extend(
                        each[0] for each in old[piece : piece + 1]
                    )
                    added.append((first if row[_PART] else 0, key, piece, place, line, *row[_BLOCK:]))
            removed += [before[0] for before in old[len(rows) :]]
        self.skip(kept)
        self._db.executemany("UPDATE records SET epoch = ?, place = ?, line = ? WHERE id = ?", moves)
        if retimed:
            self._retime(session, retimed)
        if replaced or removed:
            self._tx.delete_records(f"r.id IN {listed(replaced)}", announce=False)
            self._tx.delete_records(f"r.id IN {listed(removed)}")
            self._miscounted.add(session.id)
        self._insert(session, [(change, session.id, *row) for change, row in enumerate(added, self._tx.change + 1)])

    def _retime(self, session: StoredSession, rows: list[tuple[int, RecordRow]]) -> None:
        """Their text moves to the batch's blocks, whose bounds hold the new times."""
        left = f"SELECT block FROM records WHERE id IN {listed(number for number, _ in rows)}"
        self._tx.mark_stale({block for (block,) in self._db.execute(left)})
        self._db.executemany(
            f"UPDATE records SET block = iif(?1, ?1 + {self._first_block:d}, 0), start = ?2, time = ?3, instant = ?4"
            " WHERE id = ?5",
            [(*row[_BLOCK:_CONTENT], row[_CONTENT + _TIME], row[_CONTENT + _INSTANT], number) for number, row in rows],
        )
        self._miscounted.add(session.id)

    def _merge_usage(self, session: StoredSession, usage: list[UsageRow]) -> None:
        if not usage:
            return
        these = f"r.session = {session.id:d} AND r.key IN {listed(row[0] for row in usage)}"
        largest = dict(
            self._db.execute(f"SELECT key, tokens_out FROM usage r WHERE {these} AND epoch = {session.epoch:d}")
        )
        SPENDING.add(self._db, these, sign=-1)
        rows = [(session.id, session.epoch, *row) for row in usage if row[_TOKENS_OUT] >= largest.get(row[0], 0)]
        self._db.executemany(_INSERT_USAGE, rows)
        SPENDING.add(self._db, these)
        self._db.execute("DELETE FROM spending WHERE session = ? AND requests = 0", (session.id,))


def _differ_in_guess_alone(old: tuple[Any, ...], new: tuple[Any, ...]) -> bool:
    """Both are in the order of CONTENT_COLUMNS."""
    others = (pair for column, pair in enumerate(zip(old, new, strict=True)) if column not in (_TIME, _INSTANT))
    return bool(new[_FLAGS] & Flag.TIME_GUESSED) and all(before == now for before, now in others)
