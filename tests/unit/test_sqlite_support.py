import sqlite3

import pytest

from backtrail_service.errors import PreconditionError
from backtrail_service.runtime.sqlite_support import check_sqlite


def test_an_old_sqlite_is_refused_with_the_version_needed(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(PreconditionError, match=r"3\.34 or later is needed.*has SQLite 3\.31\.1"):
        check_sqlite()


def test_a_sqlite_without_fts5_is_refused(monkeypatch):
    def refuse_virtual_tables(action, *_):
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_CREATE_VTABLE else sqlite3.SQLITE_OK

    db = sqlite3.connect(":memory:")
    db.set_authorizer(refuse_virtual_tables)
    monkeypatch.setattr(sqlite3, "connect", lambda _: db)
    with pytest.raises(PreconditionError, match="without FTS5"):
        check_sqlite()
