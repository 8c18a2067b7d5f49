import sqlite3
from contextlib import closing

import pytest
import zstandard

from backtrail_service.memory.db import schema
from tests.memory.checks import files_holding, found, refused


def texts_in_blocks(data):
    """The log store compresses text, so looking at its bytes would miss it."""
    with closing(sqlite3.connect(f"file:{data}/store.db?mode=ro", uri=True)) as db:
        return b"".join(zstandard.decompress(block) for (block,) in db.execute("SELECT data FROM block_data")).decode()


@pytest.mark.slow
def test_forgetting_leaves_the_text_in_no_file(own, monkeypatch):
    memory = own.client.memory
    number = memory.write("xylophone one", tags="xylotag", global_scope=True).memory.id
    interrupted = memory.write("zeppelin", global_scope=True).memory.id
    for folder in ("a", "b"):
        (own.path / folder).mkdir()
        monkeypatch.chdir(own.path / folder)
        memory.write(f"kept in {folder}")
        memory.update(number, text=f"xylophone {folder}")
        assert len(own.search("xylophone")) == 1
    assert own.search("xylophone", paths=own.data / "memory.db")
    own.stop()  # the next daemon has not heard of the copy for the first folder
    (own.data / "memory.db.v1-backup").write_text("xylophone")
    with closing(sqlite3.connect(own.data / "memory.db")) as db, db:  # as a crash during a forget leaves it
        for table, key in (("memories", "id"), ("revisions", "id"), ("terms", "rowid")):
            db.execute(f"DELETE FROM {table} WHERE {key} = ?", (interrupted,))
        db.execute("INSERT INTO forgotten VALUES (?, 0, 0)", (interrupted,))
    memory = own.client.memory
    assert files_holding(own.data, "zeppelin") == []
    assert "zeppelin" not in texts_in_blocks(own.data)
    assert "xylo" in texts_in_blocks(own.data)
    memory.forget(number)
    assert files_holding(own.data, "xylo") == []
    assert "xylo" not in texts_in_blocks(own.data)
    assert own.search("xylophone") == []
    assert own.search("kept") == ["kept in b"]
    assert found(memory, "kept") == ["kept in b"]
    with refused("MEMORY_NOT_FOUND"):
        list(memory.history(number))


@pytest.mark.slow
def test_a_newer_database_is_refused_untouched_and_logs_are_still_served(own):
    script = f"PRAGMA journal_mode = WAL; PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 99"
    path = own.database(own.data / "memory.db", script)
    before = path.read_bytes()
    with refused("MEMORY_STORE_UNUSABLE", "newer backtrail"):
        own.client.memory.write("anything")
    assert "newer backtrail" in own.skipped()["memory.db"]
    own.stop()
    assert path.read_bytes() == before
    assert list(own.data.glob("memory.db*")) == [path]


def test_an_upgrade_takes_a_backup_and_is_whole_or_nothing(tmp_path, monkeypatch):
    def version(path):
        with closing(sqlite3.connect(path)) as db:
            return db.execute("SELECT user_version, last_id FROM pragma_user_version, counters").fetchone()

    path = tmp_path / "memory.db"
    released = schema.MIGRATIONS
    schema.open_for_writing(path).close()
    assert schema.backups(path) == []
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, "UPDATE counters SET last_id = 5; SELECT broken"))
    with pytest.raises(sqlite3.OperationalError):
        schema.open_for_writing(path)
    assert version(path) == (len(released), 0)
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, "UPDATE counters SET last_id = 5"))
    schema.open_for_writing(path).close()
    assert [version(each) for each in (path, *schema.backups(path))] == [(len(released) + 1, 5), (len(released), 0)]


@pytest.mark.slow
def test_answers_longer_than_a_message_are_streamed(own):
    own.configure(memory={"max_text_chars": 100_000, "duplicate_cosine": 1})
    memory = own.client.memory
    text = "🛒" * 100_000
    number = memory.write(text).memory.id
    for _ in range(11):
        memory.confirm(number)
    assert [step.memory.text for step in memory.history(number)] == [text] * 12
    file, _ = memory.export()
    assert len(file) > 4 << 20
    assert memory.import_file(file).skipped == 1
