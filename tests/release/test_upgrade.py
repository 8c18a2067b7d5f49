"""After an upgrade, a log is read again only where its own reader has changed."""

import sqlite3
from contextlib import closing

from tests.release.programs import scratch_home
from tests.support.logs import claude

STALE = "left as it was"


def test_only_logs_whose_reader_changed_are_read_again(release):
    message = {"role": "user", "content": "hello"}
    with scratch_home() as home:
        home.jsonl("logs/lines.jsonl", [message])
        home.jsonl("logs/agent.jsonl", [claude("user", "u1", "hello", session="agent")])
        home.write("logs/page.md", "# A page\n\nhello\n")
        home.database("logs/table.db", "CREATE TABLE messages (role, content)", messages=[("user", "hello")])
        home.configure(
            sources=[{"path": str(home.path / "logs"), "format": f} for f in ("jsonl", "markdown", "sqlite")]
        )
        release.json("scan")
        home.stop()
        with closing(sqlite3.connect(home.data / "store.db")) as db, db:
            db.execute("UPDATE sessions SET branch = ?", (STALE,))

        sessions = home.sessions()
        assert len(sessions) == 4
        assert [name for name, session in sessions.items() if session.branch == STALE] == ["page"]
