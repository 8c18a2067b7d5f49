"""Writing a file of any format in two steps, as an agent would."""

import json
import sqlite3
from contextlib import closing

from backtrail_service.sources.formats import SQLITE_HEADER


def is_database(path):
    return path.read_bytes().startswith(SQLITE_HEADER)


def write_first_half(whole, path):
    """Write the first half of each table's rows, of a document's longest list, or of the lines."""
    if is_database(whole):
        _copy_database(whole, path)
        _delete_later_rows(path)
    elif whole.suffix == ".json":
        document = json.loads(whole.read_bytes())
        longest = max(_outermost_lists(document), key=len, default=[])
        del longest[_middle(longest) :]
        path.write_text(json.dumps(document))
    else:
        lines = whole.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: _middle(lines)]))


def write_the_rest(whole, path):
    if is_database(whole):
        _copy_database(whole, path)
    elif whole.suffix == ".json":
        path.write_bytes(whole.read_bytes())
    else:
        with path.open("ab") as file:
            file.write(whole.read_bytes()[path.stat().st_size :])


def _middle(items):
    return (len(items) + 1) // 2


def _outermost_lists(value):
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict):
        for inner in value.values():
            yield from _outermost_lists(inner)


def _copy_database(whole, path):
    """To a database that is there already, this is one more commit."""
    with closing(sqlite3.connect(whole)) as original, closing(sqlite3.connect(path)) as copy:
        copy.execute("PRAGMA synchronous = OFF")
        original.backup(copy)


def _delete_later_rows(path):
    with closing(sqlite3.connect(path)) as db, db:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rowids = db.execute(f"SELECT rowid FROM {table} ORDER BY rowid").fetchall()
            db.executemany(f"DELETE FROM {table} WHERE rowid = ?", rowids[_middle(rowids) :])
