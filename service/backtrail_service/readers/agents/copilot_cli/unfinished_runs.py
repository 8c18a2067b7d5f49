"""Tokens of runs that are still open or were killed.

Some releases log input tokens only at a clean exit, but put each request in the database at once.
"""

import asyncio
import os
import sqlite3

from backtrail_service.readers.agents.copilot_cli.session_store import StoredRequest, stored_requests
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log

_DATABASE = "session-store.db"


def requests_beside(log: Log, session_id: str) -> list[StoredRequest]:
    """Return the session's requests from the database above its log. When that changes, the log catches up."""
    home = [os.pardir, os.pardir] if log.stem == "events" else [os.pardir]
    path = log.depend_on(*home, _DATABASE)
    log.depend_on(*home, f"{_DATABASE}-wal")
    if not os.path.isfile(path):
        return []
    try:
        return asyncio.run(_read(path, session_id))
    except (OSError, sqlite3.Error) as error:
        log.report(f"lacks the input tokens of an unfinished run, since {_DATABASE} could not be read: {error}")
        return []


async def _read(path: str, session_id: str) -> list[StoredRequest]:
    async with Database(path) as db:
        return await stored_requests(db, session_id)
