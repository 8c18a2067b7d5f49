"""What one write to an agent's large database costs the daemon, with the search that follows it."""

import json
import sqlite3
import tempfile
from contextlib import closing

from tests.benchmarks.bench import limit_row, scratch_daemon
from tests.benchmarks.folders import cpu_of
from tests.support.logs import OPENCODE_SCHEMA, START_MS

_WRITES = 20
_MOST_MS = 100
_BULK = "word " * 2000


class Cursor:
    path = ".config/Cursor/User/globalStorage/state.vscdb"
    schema = """CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
                CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"""

    @staticmethod
    def say(db, chat, key, text):
        rows = {
            f"composerData:c{chat}": {"name": "chat", "context": _BULK},
            f"bubbleId:c{chat}:{key}": {"bubbleId": key, "type": 1, "text": text},
        }
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [(name, json.dumps(rows[name])) for name in rows])


class Opencode:
    path = ".local/share/opencode/opencode.db"
    schema = f"""{OPENCODE_SCHEMA};
                 CREATE INDEX message_session ON message (session_id);
                 CREATE INDEX part_session ON part (session_id);
                 CREATE INDEX part_message ON part (message_id)"""

    @staticmethod
    def say(db, chat, key, text):
        session = f"ses_{chat}"
        message = f"{session}_{key}"
        part = json.dumps({"type": "text", "text": text, "metadata": _BULK})
        db.execute("INSERT OR IGNORE INTO session (id, title) VALUES (?, 'chat')", (session,))
        time = START_MS + chat  # sessions that begin alike at one time are forks
        db.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", (message, session, time, '{"role": "user"}'))
        db.execute("INSERT INTO part VALUES (?1, ?1, ?2, ?3, ?4)", (message, session, time, part))


def costs(agent, chats):
    """Return the CPU seconds of a usual write, and of one after which the `-wal` is copied into the database."""
    with tempfile.TemporaryDirectory() as scratch, scratch_daemon(scratch) as home:
        path = home.database(agent.path, f"PRAGMA journal_mode = WAL; {agent.schema}")
        with closing(sqlite3.connect(path)) as db:
            for chat in range(chats):
                agent.say(db, chat, "first", "gecko")
            db.commit()
            assert home.stats().totals.sessions == chats
            home.search("gecko", ranked=True)
            numbers = iter(range(chats))

            def write(then=""):
                number = next(numbers)
                agent.say(db, number, "second", f"skink {number}.")
                db.commit()
                db.execute(then)
                assert len(home.matches(f"skink {number}.")) == 1

            usual = cpu_of(home, write, _WRITES)
            return usual, cpu_of(home, lambda: write(then="PRAGMA wal_checkpoint"), runs=3)


def measure(chats=3000):
    for agent in (Cursor, Opencode):
        usual, with_checkpoint = costs(agent, chats)
        what = f"A write to {agent.__name__}'s database of {chats:,} chats"
        limit_row(f"{what}: CPU", usual * 1000, _MOST_MS, "ms")
        limit_row(f"{what}, with a checkpoint: CPU", with_checkpoint * 1000, None, "ms")
