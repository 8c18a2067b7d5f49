"""The daemon registers the memory reader, so a worker process has to be told of it."""

import sqlite3
from contextlib import closing

import pytest

from backtrail_service.ingest.pipeline import _THREAD_BYTES


@pytest.mark.slow
def test_a_store_that_is_large_enough_for_a_worker_is_read_as_memories(own):
    number = own.client.memory.write("the quokka sleeps").memory.id
    own.stop()
    with closing(sqlite3.connect(own.data / "memory.db")) as db, db:
        db.execute("CREATE TABLE padding AS SELECT zeroblob(?) AS bytes", (2 * _THREAD_BYTES,))

    (match,) = own.matches("quokka")
    assert match.record.session == f"memory-{number}"
    assert match.record.role == "memory"
