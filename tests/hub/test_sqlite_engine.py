"""What the SQLite engine promises of its files."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from backtrail_service.errors import PreconditionError
from backtrail_service.hub.sqlite import scrubbing
from backtrail_service.hub.sqlite.engine import open_engine
from backtrail_service.rpc.convert_deltas import to_delta
from backtrail_service.store.blocks import decompress
from tests.conftest import short_folder
from tests.support.bare_machines import BareMachine, first_delta, said
from tests.support.harness import eventually
from tests.support.hubs import started_hub

WORD = "marzipan"


@pytest.fixture
def sqlite_of_its_own():
    with short_folder() as folder, started_hub(folder) as hub:
        yield hub


def traces(folder):
    """Return the names of the files that hold the word, and "a block" if compressed text does."""
    found = [path.name for path in folder.rglob("*") if path.is_file() and WORD.encode() in path.read_bytes()]
    with closing(sqlite3.connect(folder / "store.db")) as db:
        blocks = [decompress(data) for (data,) in db.execute("SELECT data FROM block_data")]
    return found + ["a block" for text in blocks if WORD.encode() in text]


def telling_delta():
    delta = first_delta(1, said(1, f"{WORD} cake", files=WORD))
    delta.head.title = delta.head.alias = delta.head.state_detail = WORD
    delta.head.state = "error"
    delta.transitions.add(change=2, key=1, state="error", detail=WORD)
    return delta


def test_what_was_acknowledged_outlives_a_kill(sqlite_of_its_own):
    hub = sqlite_of_its_own
    with closing(BareMachine(hub, "ann")) as ann:
        ann.push(1, said(1, "one"))
        hub.kill()
        hub.start()
        assert ann.send(ann.delta(1, said(2, "two"))) == [2]
        assert [match.record.text for match in ann.client.search("o")] == ["two", "one"]


def test_erased_and_newly_masked_text_leave_no_trace(sqlite_of_its_own):
    hub = sqlite_of_its_own
    with closing(BareMachine(hub, "ann")) as ann:
        ann.send(telling_delta(), first_delta(2, said(1, "stays")))
        assert len(list(ann.client.search(WORD, ranked=True))) == 1
        assert traces(hub.files)
        ann.erase(1)
        assert traces(hub.files) == []

        ann.push(2, said(2, f"{WORD} again"))
        assert len(list(ann.client.search(WORD, ranked=True))) == 1
        ann.push(2, said(2, "*** again"))
        assert traces(hub.files) == []
        assert [record.text for record in ann.client.records()] == ["stays", "*** again"]


async def test_a_large_store_owes_its_scrub_across_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(scrubbing, "SMALL_STORE_BYTES", 0)
    async with open_engine(tmp_path) as engine:
        await engine.inbox.apply("ann", [to_delta(telling_delta())])
        await engine.inbox.erase("ann", ["1"])
        assert await engine.inbox.held("ann") == []
    async with open_engine(tmp_path):
        await asyncio.to_thread(eventually, lambda: not owes_scrub(tmp_path))
    assert traces(tmp_path) == []


def owes_scrub(folder):
    with closing(sqlite3.connect(folder / "store.db")) as db:
        return db.execute("SELECT erasures > scrubbed FROM hub_state").fetchone()[0]


async def test_a_push_that_fails_does_not_fail_those_that_share_its_commit(tmp_path):
    broken = to_delta(first_delta(1, said(1, "one")))
    broken.records[0].line = 1 << 70
    async with open_engine(tmp_path) as engine:
        failure, revisions = await asyncio.gather(
            engine.inbox.apply("ann", [broken]),
            engine.inbox.apply("bob", [to_delta(first_delta(2, said(1, "two")))]),
            return_exceptions=True,
        )
        assert isinstance(failure, OverflowError)
        assert revisions == [1]
        assert await engine.inbox.held("ann") == []


async def test_the_tables_of_a_newer_release_are_refused(tmp_path):
    async with open_engine(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / "store.db")) as db, db:
        db.execute("UPDATE hub_state SET version = 99")
    with pytest.raises(PreconditionError, match="hub format 99"):
        async with open_engine(tmp_path):
            pass
