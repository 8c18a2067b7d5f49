"""Older text is compressed again with a dictionary. It stays readable, erasable and safe from damage."""

import asyncio
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from unittest import mock

import psutil
import pytest

from backtrail import daemon
from backtrail.home import Announcement
from backtrail_service.store import health
from backtrail_service.store.blocks import BLOCK_SIZE, block_infos
from backtrail_service.store.cold import changes, compressing, cooler, dictionaries
from backtrail_service.store.schema import PAGE_SIZE, open_for_writing, vacuum_unless
from backtrail_service.store.store import Store
from tests.conftest import clean_environment, short_folder
from tests.local.test_backups import back_up, restore, switch_to
from tests.local.test_doctor import findings
from tests.support.cli import call_main
from tests.support.harness import Home, eventually
from tests.support.logs import CLAUDE, claude, tool_result
from tests.support.stored import all_bytes, block_texts, dictionary_text, store_rows
from tests.survival.hardship import has_ended

SECRET = "the xylophone is under the stairs"
MESSAGES = {"secret": 100, "open": cooler.FEWEST_TO_TRAIN + cooler.KEPT_WARM}
"""By session. Each fills a block."""
OUTPUT = {"parts": "tool_result"}
PATIENCE_S = 200
DAEMON_OF_USUAL_PRIORITY = """
from backtrail_service.__main__ import main
from backtrail_service.store.cold import cooler
cooler.NICENESS = 0
main()
"""
"""Else its worker would get only the time that no other test wants."""
FILES_OF_A_VACUUM = """
import contextlib, os, pathlib, sys
from backtrail_service.runtime.process import use_scratch_folder
from backtrail_service.store.schema import open_for_writing, vacuum_unless

def print_open_files():
    for link in pathlib.Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            print(os.readlink(link))

use_scratch_folder(pathlib.Path(sys.argv[1], "it's scratch"))
db = open_for_writing(os.path.join(sys.argv[1], "store.db"))
db.execute("CREATE TABLE filler AS SELECT zeroblob(300) FROM blocks, (SELECT 1 FROM blocks LIMIT 80)")
vacuum_unless(db, should_stop=print_open_files)
"""

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3 * PATIENCE_S)]


def lay_logs(home):
    """Write sessions whose lines recur across messages, which only a dictionary can make use of."""
    rng = random.Random(1)
    lines = [f"{rng.getrandbits(256):064x}" for _ in range(5000)]
    for first_second, (name, count) in zip((0, 1000), MESSAGES.items(), strict=True):
        rows = []
        for number in range(count):
            chosen = rng.sample(lines, BLOCK_SIZE // 64)
            if name == "secret":
                chosen[::8] = [SECRET.ljust(64)] * len(chosen[::8])
            words = "\n".join([f"{name} number {number}.", *chosen])
            cwd = str(home.path / name)
            result = [tool_result(f"call{number}", words)]
            rows.append(claude("user", f"{name}{number}", result, first_second + number, session=name, cwd=cwd))
        (home.path / name).mkdir()
        home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


def count(data, rows):
    return store_rows(data, f"SELECT count(*) FROM {rows}")[0][0]


def is_small(data):
    has_cooled = count(data, "cold_blocks") >= cooler.FEWEST_TO_TRAIN
    return has_cooled and store_rows(data, "PRAGMA freelist_count")[0][0] < 100


async def thaw(data):
    with closing(Store(data)) as store:
        await store.write(lambda tx: tx.db.execute("UPDATE dictionaries SET stale = 1"))
        await store.tidy()
        await store.shrink()


async def cool(store):
    with mock.patch.object(cooler, "NICENESS", 0):
        await cooler.cool(store)
    await cooler.shrink(store)


async def cool_folder(data):
    with closing(Store(data)) as store:
        await cool(store)


@pytest.fixture(scope="module")
def saved():
    """A folder with a home, and two copies of its store: `warm` as it was indexed, and `cold` after idle time.

    The logs are gone, so the stores have the last copy.
    """
    with short_folder() as folder:
        with clean_environment(folder / "home", folder / "data"):
            (folder / "home").mkdir()
            home = Home(folder / "home", folder / "data", run_cli=call_main)
            lay_logs(home)
            try:
                assert home.sessions().keys() == MESSAGES.keys()
                shutil.rmtree(home.path / ".claude")
                assert home.sessions()["open"].archived
            finally:
                home.stop()
            asyncio.run(thaw(home.data))  # in case the daemon was idle for long enough
            shutil.copytree(home.data, folder / "warm")
            asyncio.run(cool_folder(home.data))
            home.data.rename(folder / "cold")
        yield folder


def home_with(saved, store, monkeypatch):
    data = shutil.copytree(saved / store, saved / "data")
    monkeypatch.chdir(saved / "home")
    with clean_environment(saved / "home", data):
        home = Home(saved / "home", data, run_cli=call_main)
        yield home
        home.stop()
    shutil.rmtree(data)
    shutil.rmtree(home.path / ".config", ignore_errors=True)


@pytest.fixture
def cold(saved, monkeypatch):
    yield from home_with(saved, "cold", monkeypatch)


@pytest.fixture
def warm(saved, monkeypatch):
    yield from home_with(saved, "warm", monkeypatch)


def assert_open_session_is_whole(home):
    summary = home.client.search("open number ", fresh=True, limit=1, count=True, **OUTPUT).finish()
    assert summary.total_matches == MESSAGES["open"]


def overwrite_roots(data, *tables):
    """Overwrite the first page of each table, without which none of its rows can be reached."""
    roots = dict(store_rows(data, "SELECT name, rootpage FROM sqlite_master"))
    with open(data / "store.db", "r+b") as file:
        for table in tables:
            file.seek((roots[table] - 1) * PAGE_SIZE)
            file.write(b"\xff" * PAGE_SIZE)


def spoil_bytes(data, query):
    """Overwrite the middle of a value in the file, which leaves its page sound."""
    ((value,),) = store_rows(data, query)
    path = data / "store.db"
    content = path.read_bytes()
    middle = value[len(value) // 2 :]
    stretch = next(each for each in (middle[:32], middle[32:64]) if each in content)  # one may span two pages
    path.write_bytes(content.replace(stretch, bytes(len(stretch)), 1))


def test_the_file_shrinks_and_every_block_keeps_its_text(saved):
    assert os.path.getsize(saved / "cold/store.db") < os.path.getsize(saved / "warm/store.db") / 2
    assert block_texts(saved / "cold") == block_texts(saved / "warm")


def test_cold_text_is_found_by_substring_and_by_regex(cold):
    assert_open_session_is_whole(cold)
    assert len(cold.matches(r"open number 1\d\.", regex=True, **OUTPUT)) == 10
    assert findings(cold, deep=True) == set()


def test_signatures_are_made_again_from_cold_text(cold):
    shutil.rmtree(cold.data / "signatures")
    assert len(cold.matches("open number 77.", **OUTPUT)) == 1


@pytest.mark.parametrize("how", ["purge", "exclusion"])
def test_erased_text_leaves_the_dictionary(cold, how):
    assert SECRET.encode() in dictionary_text(cold.data)
    ((packed,),) = store_rows(cold.data, "SELECT data FROM dictionary_data")
    if how == "purge":
        cold.client.purge(sessions="secret")
    else:
        cold.configure(exclude={"projects": ["~/secret"]})
        assert not cold.search("xylophone", **OUTPUT)
    cold.stop()
    left = all_bytes(cold.data)
    assert b"xylophone" not in left
    assert not any(packed[start : start + 64] in left for start in range(0, len(packed) - 64, len(packed) // 8))
    assert_open_session_is_whole(cold)
    assert findings(cold, deep=True) == set()


def test_a_purge_of_what_no_dictionary_quotes_leaves_blocks_cold(cold):
    before = store_rows(cold.data, "SELECT * FROM cold_blocks")
    log = cold.jsonl(f"{CLAUDE}/late.jsonl", [claude("user", "late", "a heron", session="late")])
    assert cold.client.purge(sessions="late", fresh=True)
    log.unlink()
    assert store_rows(cold.data, "SELECT * FROM cold_blocks") == before


def test_a_backup_of_cold_text_is_restored(cold):
    back_up(cold)
    switch_to(cold, "new")
    restore(cold)
    assert_open_session_is_whole(cold)


def test_a_backup_has_no_dictionary_that_quotes_what_it_leaves_out(cold, tmp_path):
    with closing(open_for_writing(str(cold.data / "store.db"))) as db:
        db.execute("UPDATE sources SET transient = 1, used_at = 4e9")
    back_up(cold, tmp_path / "history.backup")
    zipfile.ZipFile(tmp_path / "history.backup").extractall(tmp_path / "unpacked")
    assert b"xylophone" not in all_bytes(tmp_path / "unpacked")


@pytest.mark.parametrize("table", [dictionaries.FIRST_COPIES, dictionaries.SPARE_COPIES])
def test_a_lost_copy_of_a_dictionary_costs_no_text(cold, table):
    overwrite_roots(cold.data, table)
    assert_open_session_is_whole(cold)
    assert ("store", "fault") in findings(cold)
    cold.stop()  # so that the repair has no dictionary in memory
    assert findings(cold, repair=True) == {("store", "warning")}
    assert_open_session_is_whole(cold)


def test_the_doctor_notices_a_spoilt_copy_on_sound_pages(cold):
    spoil_bytes(cold.data, "SELECT data FROM dictionary_data")
    assert ("store", "fault") in findings(cold)
    assert_open_session_is_whole(cold)


def test_lost_bookkeeping_costs_no_text(cold):
    overwrite_roots(cold.data, "cold_blocks", "dictionaries", "dictionary_samples")
    assert findings(cold, repair=True) == {("store", "warning")}
    assert_open_session_is_whole(cold)


def test_a_spoilt_part_costs_one_block(cold):
    spoil_bytes(cold.data, "SELECT data FROM cold_parts WHERE length(data) > 500 LIMIT 1")
    assert findings(cold, repair=True) == {("store", "warning")}
    assert cold.stats().totals.messages == sum(MESSAGES.values()) - 1


def test_a_kill_while_blocks_are_made_cold_loses_nothing(warm, saved, monkeypatch):
    monkeypatch.setattr(daemon, "COMMAND", (sys.executable, "-P", "-c", DAEMON_OF_USUAL_PRIORITY))
    warm.sessions()
    eventually(lambda: count(warm.data, "cold_blocks"), PATIENCE_S)
    killed = psutil.Process(Announcement.read(str(warm.data)).pid)
    killed.kill()
    eventually(lambda: has_ended(killed))
    warm.disconnect()
    assert_open_session_is_whole(warm)
    eventually(lambda: is_small(warm.data), PATIENCE_S)
    assert block_texts(warm.data) == block_texts(saved / "warm")


def test_a_full_disk_leaves_the_blocks_as_they_were(warm, saved):
    async def cool_without_room():
        with closing(Store(warm.data)) as store:
            await store.write(lambda tx: tx.db.execute("PRAGMA max_page_count = 1"))
            await cool(store)

    with pytest.raises(sqlite3.OperationalError, match="full"):
        asyncio.run(cool_without_room())
    assert block_texts(warm.data) == block_texts(saved / "warm")


def test_a_dictionary_is_not_stored_if_a_purge_came_while_it_was_trained(warm):
    async def train_across_a_purge():
        with closing(Store(warm.data)) as store:
            samples = await store.read(lambda db: list(block_infos(db)))
            ((secret,),) = store_rows(warm.data, "SELECT id FROM sessions WHERE name = 'secret'")
            await store.purge([secret])
            await store.write(changes.add_dictionary, compressing.Trained(40_000, SECRET.encode()), samples)

    asyncio.run(train_across_a_purge())
    assert count(warm.data, "dictionaries") == 0
    assert b"xylophone" not in all_bytes(warm.data)


def test_a_write_does_not_wait_until_a_stale_dictionary_is_gone(cold):
    still_cold = []

    async def write_while_tidying():
        with closing(Store(cold.data)) as store:
            await store.write(lambda tx: tx.db.execute("UPDATE dictionaries SET stale = 1"))
            write = store.write(lambda tx: still_cold.extend(tx.db.execute("SELECT id FROM cold_blocks")))
            await asyncio.gather(store.tidy(), write)

    asyncio.run(write_while_tidying())
    assert still_cold
    assert count(cold.data, "dictionaries") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
def test_the_copy_that_a_vacuum_makes_is_in_the_scratch_folder(warm):
    open_files = subprocess.check_output([sys.executable, "-c", FILES_OF_A_VACUUM, warm.data], text=True)
    folders = {os.path.dirname(path) for path in open_files.splitlines() if "etilqs_" in path}
    assert folders == {str(warm.data / "it's scratch")}


def test_shrinking_gives_way_and_leaves_the_store_sound(warm):
    with closing(open_for_writing(str(warm.data / "store.db"))) as db:
        db.execute("CREATE TABLE filler AS SELECT a.id FROM blocks a, blocks b")
        assert not vacuum_unless(db, should_stop=lambda: True)
        assert health.find_damage(db, deep=True) == ""
        assert vacuum_unless(db, should_stop=lambda: False)
