"""FSEvents reports real paths, as the disk spells them, and may be silent until a file is closed."""

import asyncio
import contextlib
import unicodedata

import pytest

from backtrail_service.ingest.file_events import Aliases
from backtrail_service.ingest.indexer import running_indexer
from backtrail_service.sources.caller import Caller
from backtrail_service.store.store import Store
from tests.conftest import clean_environment
from tests.support.harness import Home, eventually
from tests.support.logs import CLAUDE, claude


def test_an_event_is_told_under_each_name_of_its_folder(tmp_path):
    (tmp_path / "private/var").mkdir(parents=True)
    (tmp_path / "var").symlink_to("private/var")
    aliases = Aliases([f"{tmp_path}/var/café", f"{tmp_path}/private/var/café", f"{tmp_path}/var/other"])
    reported = unicodedata.normalize("NFD", f"{tmp_path}/private/var/Café")
    assert set(aliases.of(f"{reported}/a/B.jsonl")) == {
        f"{tmp_path}/var/café/a/B.jsonl",
        f"{tmp_path}/private/var/café/a/B.jsonl",
    }
    assert f"{tmp_path}/var/café" in set(aliases.of(reported))


def test_logs_behind_a_link_are_followed_live(home):
    (home.path / "private").mkdir()
    (home.path / ".claude").symlink_to("private")
    home.jsonl(f"{CLAUDE}/a.jsonl", [claude("user", "u1", "first")])
    assert len(list(home.client.search("first"))) == 1
    home.append(f"{CLAUDE}/a.jsonl", [claude("user", "u2", "second", 1)])
    eventually(lambda: list(home.client.search("second")))


@pytest.mark.slow
async def test_a_write_without_an_event_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("backtrail_service.ingest.watcher._EVENTS_WAIT_FOR_CLOSE", True)
    monkeypatch.setattr("backtrail_service.ingest.open_logs._LOOK_EVERY_S", 0.02)
    monkeypatch.setattr("backtrail_service.ingest.file_events.Aliases.of", lambda *_: ())
    monkeypatch.setattr("backtrail_service.ingest.indexer.Indexer.keep_house", lambda _: asyncio.sleep(0))
    home = Home(tmp_path / "home", tmp_path / "data")
    home.data.mkdir()
    log = home.jsonl(f"{CLAUDE}/a.jsonl", [claude("user", "u1", "first")])
    with clean_environment(home.path, home.data), contextlib.closing(Store(home.data)) as store:
        async with running_indexer(store) as indexer:
            resolved = await indexer.resolve(Caller.of())
            indexer.track(resolved.sources, resolved.config)
            await indexer.update(list(indexer.tracked), fresh=True)
            before = store.change
            home.append(log, [claude("user", "u2", "second", 1)])
            async with asyncio.timeout(20):
                await store.announcer.wait_past(before)
            assert store.change > before
