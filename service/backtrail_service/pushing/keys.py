"""The keys by which a hub knows sessions, messages and requests.

The store's keys of messages and requests never leave. Many readers hash a message's unmasked text into its key, and
into those that follow, so their holder could test guesses of a secret. A hub gets a hash of the session's identity,
the logged time, and a count among those of that time. That is the same on every machine with a copy of the log.
"""

import json
from collections import Counter
from collections.abc import Collection

from xxhash import xxh3_64_intdigest

from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import listed

_LOGGED_TIME = f"iif(flags & {Flag.TIME_GUESSED:d}, '', time)"


def session_key(store_id: str, session: int) -> str:
    return f"{store_id}-{session}"


def own_session(store_id: str, key: str) -> int | None:
    """Return the row id in a session's key, or None if another store gave the key."""
    store, _, session = key.rpartition("-")
    return int(session) if store == store_id and session.isdecimal() else None


class Keys:
    """Gives keys to the messages, or the requests, of one session. Those of one time must come in their order."""

    def __init__(self, identity: int) -> None:
        self._identity = identity
        self._counts: Counter[str] = Counter()

    def next(self, time: str) -> int:
        self._counts[time] += 1
        return xxh3_64_intdigest(f"{time}\0{self._counts[time]}".encode(), self._identity) >> 1


def message_keys(db: Connection, session: int, wanted: Collection[int] | None = None) -> dict[int, int]:
    """Return the hub's keys by the store's, for at least the wanted messages that a session has, or for all."""
    found = db.execute("SELECT identity FROM sessions WHERE id = ?", (session,)).fetchone()
    if found is None or (wanted is not None and not wanted):
        return {}
    messages = f"FROM records WHERE session = {session:d} AND piece = 0"
    values = []
    if wanted is not None:
        times = [time for (time,) in db.execute(f"SELECT {_LOGGED_TIME} {messages} AND key IN {listed(wanted)}")]
        messages += f" AND {_LOGGED_TIME} IN (SELECT value FROM json_each(?))"
        values.append(json.dumps(times))
    keys = Keys(found[0])
    rows = db.execute(f"SELECT key, {_LOGGED_TIME} {messages} ORDER BY place, id", values)
    return {key: keys.next(time) for key, time in rows}
