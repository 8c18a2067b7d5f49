"""The database that Copilot derives from its logs."""

from itertools import count
from typing import NamedTuple

from backtrail_service.readers.agents.copilot_cli.common import (
    identify,
    logged_sessions,
    own_words,
    request_key,
    turn_key,
    usage_of,
)
from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.own_words import keep_own_words
from backtrail_service.readers.shapes.sql_times import utc_moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_text
from backtrail_service.records import Message, Time

_STORED_COUNTERS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class StoredRequest(NamedTuple):
    key: str
    time: Time
    model: str
    counters: list[int]
    is_compaction: bool


class SessionStoreReader(DatabaseReader):
    """Reads the sessions whose log is gone. The database keeps only prompts and answers."""

    agent = "copilot"
    version = 2

    @classmethod
    async def claims(cls, db: Database) -> bool:
        has_turns = await db.has("turns", "session_id", "turn_index", "user_message", "assistant_response")
        return has_turns and await db.has("sessions", "id")

    async def read(self, db: Database, log: Log) -> None:
        logged = logged_sessions(log, "session-state")
        async for session in db.paged("*", "sessions"):
            session_id = as_text(session["id"])
            log.slots.add(session_id)
            if session_id in logged:
                continue
            turns = await db.rows("SELECT * FROM turns WHERE session_id = ? ORDER BY turn_index", session_id)
            fingerprint = digest([session, turns])
            if turns and not log.is_current(session_id, fingerprint):
                with log.transcript(session_id, fingerprint) as out:
                    _add_stored(session, turns, out)
                    await _spend_stored(db, out)


def _add_stored(stored: Row, turns: list[Row], out: Transcript) -> None:
    session = out.session
    identify(session, out.slot)
    session.title = as_text(stored.get("summary"))
    session.cwd = as_text(stored.get("cwd"))
    session.branch = as_text(stored.get("branch"))
    session.started = utc_moment(stored.get("created_at"))
    for number, turn in enumerate(turns, 1):
        for role, column in (("user", "user_message"), ("assistant", "assistant_response")):
            if text := as_text(turn[column]):
                key = turn_key(number, role, text)
                time = utc_moment(turn.get("timestamp"))
                pieces = content_pieces(text)
                if role == "user":
                    pieces = keep_own_words(pieces, own_words)
                out.add(Message(key, role, time, pieces, copyable=True, ends_turn=role == "assistant"))


async def _spend_stored(db: Database, out: Transcript) -> None:
    for request in await stored_requests(db, out.slot):
        out.session.model = request.model
        out.spend(usage_of(request.key, request.time, request.model, request.counters))


async def stored_requests(db: Database, session_id: str) -> list[StoredRequest]:
    """Return a session's model requests in order, keyed as its log keys them."""
    if not await db.has("assistant_usage_events", "session_id"):
        return []
    requests = []
    replies = count(1)
    for row in await db.rows("SELECT * FROM assistant_usage_events WHERE session_id = ? ORDER BY rowid", session_id):
        is_compaction = row.get("initiator") == "compaction"
        counters = [as_count(row.get(name)) for name in _STORED_COUNTERS]
        request = StoredRequest(
            key=request_key(0 if is_compaction else next(replies), counters),
            time=utc_moment(row.get("created_at")),
            model=as_text(row.get("model")),
            counters=counters,
            is_compaction=is_compaction,
        )
        requests.append(request)
    return requests
