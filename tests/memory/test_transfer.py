import json
import sqlite3
from contextlib import closing

import pytest

from backtrail import Client, daemon
from tests.conftest import short_folder
from tests.memory.checks import found, refused
from tests.support.logs import CLAUDE, claude

INVALID = "MEMORY_INVALID_ARGUMENT"
COLUMNS = "id INTEGER PRIMARY KEY, text TEXT, tags TEXT, pinned INTEGER, created_at INTEGER, updated_at INTEGER"
LTM_COLUMNS = f"{COLUMNS}, scope TEXT, last_confirmed_at INTEGER"


def record(number, **fields):
    times = {"createdAt": 1000, "updatedAt": 2000, "lastConfirmedAt": 3000}
    return {
        "id": number,
        "text": "发布前先跑测试",
        "tags": "release ci",
        "scope": "far",
        "pinned": True,
        **times,
        **fields,
    }


def dsh_export(*records, version=1):
    return json.dumps({"format": f"dsh-ltm-export/{version}", "records": records}).encode()


def as_dsh(memory, number):
    (only,) = [each for each in json.loads(memory.export("dsh-ltm")[0])["records"] if each["id"] == number]
    return only


@pytest.fixture
def free(memory):
    """The first id that is not taken."""
    return json.loads(memory.export()[0])["last_id"] + 1


@pytest.mark.slow
def test_export_import_export_is_identical(home, memory, monkeypatch):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "said once")])
    a = memory.write('odd "text"\n\u2028\x9b 🛒', tags="t", evidence=home.matches("said")[0].record.pointer).memory.id
    b, c = (memory.write(text, cwd="other").memory.id for text in ("merged away", "stays"))
    memory.update(a, pinned=True)
    memory.merge(c, [b], all_scopes=True)
    last = memory.write("forgotten").memory.id
    memory.forget(last)
    (file, summary) = memory.export()
    (_, lossy) = memory.export("dsh-ltm")
    assert lossy.void_left_out > 0
    assert lossy.shortened > 1
    assert memory.import_file(file).skipped == summary.exported
    with short_folder() as folder:
        monkeypatch.setenv("BACKTRAIL_HOME", str(folder))
        try:
            with Client() as other:
                assert other.memory.import_file(file).imported == summary.exported
                assert other.memory.export()[0] == file
                assert list(other.memory.history(a)) == list(memory.history(a))
                assert other.memory.write("new").memory.id == last + 1
        finally:
            daemon.stop(str(folder))


def test_an_id_that_differs_stops_the_batch_unless_it_is_renumbered(memory, free):
    memory.import_file(dsh_export(record(free, revision=7.0), version=2))
    assert as_dsh(memory, free) == record(free, revision=7)
    before = memory.export()
    batch = dsh_export(record(free + 1, text="new"), record(free, text="rival"))
    with refused(INVALID, f"id {free} belongs to a different memory"):
        memory.import_file(batch)
    assert memory.export() == before
    done = memory.import_file(batch, renumber=True)
    assert done.imported == 2
    assert dict(done.renumbered) == {free: free + 2}
    assert memory.import_file(batch, renumber=True).skipped == 2
    assert found(memory, "rival", all_scopes=True) == ["rival"]


def test_a_forgotten_id_goes_to_no_other_memory(memory, free):
    memory.import_file(dsh_export(record(free)))
    memory.forget(free, all_scopes=True)
    assert memory.write("next").memory.id == free + 1
    with refused(INVALID, "was forgotten"):
        memory.import_file(dsh_export(record(free, createdAt=5)))
    assert memory.import_file(dsh_export(record(free))).imported == 1


def test_databases_are_read_with_their_wal_and_left_alone(home, memory, free):
    old = (record(0)["text"], "release ci", 1, 1000, 2000)
    retired = home.database("dsh/memory.db", f"CREATE TABLE memories ({COLUMNS})", memories=[(free, *old)])
    first = home.database(
        "dsh/v1.db", f"CREATE TABLE memories ({LTM_COLUMNS})", memories=[(free + 1, *old, "far", 3000)]
    )
    with closing(sqlite3.connect(home.path / "dsh/ltm.db", isolation_level=None)) as live:
        live.executescript(f"""
            PRAGMA journal_mode = WAL; CREATE TABLE memories ({LTM_COLUMNS}, revision INTEGER);
            CREATE TABLE meta (key TEXT, value TEXT); INSERT INTO meta VALUES ('schema_version', '2');
        """)
        live.execute("INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, 'far', 3000, 4)", (free + 2, *old))
        before = {path: path.stat().st_mtime_ns for path in (home.path / "dsh").iterdir()}
        formats = [memory.import_file(path).format for path in (retired, first, "dsh/ltm.db")]
        assert {path: path.stat().st_mtime_ns for path in (home.path / "dsh").iterdir()} == before
        live.execute("UPDATE meta SET value = '3'")
        with refused(INVALID, "newer dsh-ltm"):
            memory.import_file("dsh/ltm.db")
    assert formats == ["dsh-memory", "ltm.db/1", "ltm.db/2"]
    assert [as_dsh(memory, free + n) for n in range(3)] == [
        record(free, scope="", lastConfirmedAt=2000, revision=1),
        record(free + 1, revision=1),
        record(free + 2, revision=4),
    ]


def test_bad_files_are_refused_without_being_quoted(home, memory, free):
    def second(**fields):
        return dsh_export(record(free), record(free + 1, **{"text": "private", **fields}))

    before = memory.export()
    for file, cause in (
        (b"", "nor JSON"),
        (b"private \xff", "nor JSON"),
        (b"[" * 100_000, "nor JSON"),
        (b'{"format": ["private"]}', "is none of"),
        (b"SQLite format 3\0private", "cannot be read"),
        (home.database("other.db", "CREATE TABLE private (x)"), "neither dsh-ltm's"),
        ("absent.json", "No such file"),
        (dsh_export(record(free), version=2), '"revision" must be'),
        (dsh_export("private"), "must be an object"),
        (second(id=free), "two different records"),
        (second(id=0), 'record 2: "id" must be'),
        (second(revision=2**53), '"revision" must be'),
        (second(pinned=1), '"pinned" must be'),
        (second(createdAt=10**18), '"createdAt" must be'),
        (second(text=" "), "is empty"),
    ):
        with refused(INVALID, cause) as raised:
            memory.import_file(file)
        assert "private" not in str(raised.value)
    assert memory.export() == before
