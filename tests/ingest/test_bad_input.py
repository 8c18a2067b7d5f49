import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard

from tests.support.harness import jsonl
from tests.support.logs import CLAUDE, OPENCODE, OPENCODE_SCHEMA, claude, plain

TWO = jsonl([plain("one"), plain("two", 1)]).encode()


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + TWO,
        TWO.replace(b"\n", b"\r\n"),
        TWO.rstrip(),
        b"\n  \n" + TWO + b"\n\n ",
        TWO.replace(b'"role"', b'"Role"'),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(home, content):
    home.write("logs/a.jsonl", content)
    assert home.search("o", paths="logs", roles="user") == ["two", "one"]
    assert home.coverage(paths="logs").bad_lines == 0
    assert home.skipped(paths="logs") == {}


def test_bad_bytes_and_lone_surrogates_lose_no_message(home):
    row = claude("user", "\ud83d", "half \ud83d an emoji", cwd="/\udc00")
    latin_1 = jsonl([claude("user", "u", "cafX")]).encode().replace(b"X", b"\xe9")
    home.write(f"{CLAUDE}/s.jsonl", jsonl([row]).encode() + latin_1)
    assert [words for *_, words in home.said()] == ["half ? an emoji", "caf\ufffd"]


def test_bad_lines_are_counted_and_line_numbers_stay_true(home):
    odd = {"role": "assistant", "content": "odd usage", "usage": {"input_tokens": "many", "output_tokens": "7"}}
    home.write("logs/a.jsonl", b"\0\0\0\n\n[1]\n" + b"[" * 100_000 + b"\n" + jsonl([odd]).encode())
    session = home.json("session", "a", "--dir", "logs")
    assert [message["line"] for message in session["messages"]] == [5]
    assert session["invalid"] == 3
    assert home.tokens(paths="logs") == (0, 7, 0, 0)
    assert "3 lines could not be read" in home.run("search", "absent", "--dir", "logs").stderr


def test_an_unfinished_line_waits(home):
    home.write("logs/a.jsonl", TWO[:-10])
    assert home.search("two", paths="logs") == []
    assert home.coverage(paths="logs").bad_lines == 0
    assert "line 2 is unfinished" in home.skipped(paths="logs")["a.jsonl"]
    home.append("logs/a.jsonl", TWO[-10:])
    assert home.search("two", paths="logs") == ["two"]
    assert home.skipped(paths="logs") == {}


def test_a_cut_zstd_frame_waits(home):
    frames = [zstandard.compress(line) for line in TWO.splitlines(keepends=True)]
    home.write("logs/a.jsonl.zst", frames[0] + frames[1][:-8])
    assert home.search("o", paths="logs") == ["one"]
    assert "unfinished" in home.skipped(paths="logs")["a.jsonl.zst"]
    home.append("logs/a.jsonl.zst", frames[1][-8:])
    assert home.search("o", paths="logs") == ["two", "one"]


def test_what_cannot_be_read_is_named_while_the_rest_answers(home):
    home.write("logs/good.jsonl", TWO)
    home.write("logs/wide.jsonl", TWO.decode().encode("utf-16"))
    home.write("logs/events.jsonl", '{"event": 1}\n')
    home.write("logs/half.json", '[{"role": "user", ')
    home.write("logs/broken.db", b"SQLite format 3\0" + b"x" * 4000)
    locked = home.database("logs/locked.db", "CREATE TABLE t(text)", t=[("one more",)])
    with closing(sqlite3.connect(locked)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert home.search("one", paths="logs") == ["one"]
        reasons = home.skipped(paths="logs")
    causes = {
        "wide.jsonl": "UTF-8",
        "events.jsonl": "no message",
        "half.json": "JSON",
        "broken.db": "damaged",
        "locked.db": "locked",
    }
    assert reasons.keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in reasons[name]
    assert home.search("one", paths="logs") == ["one", "one more"]


def test_a_half_written_document_keeps_what_was_read(home):
    home.write("logs/a.json", [plain("kept")])
    assert home.search("kept", paths="logs") == ["kept"]
    home.write("logs/a.json", json.dumps([plain("kept"), plain("new")])[:-9])
    assert home.search("kept", paths="logs") == ["kept"]
    assert home.coverage(paths="logs").bad_lines == 1


@pytest.mark.slow
def test_a_record_over_the_limit_keeps_its_head_and_tail(home):
    home.jsonl("logs/a.jsonl", [plain(f"head {'é' * 5_000_000} tail")])
    (record,) = home.records(paths="logs")
    assert record.text.startswith("head é")
    assert record.text.endswith("é tail")
    assert record.meta["cut"] == "true"
    assert "bytes left out" in record.text
    assert home.coverage(paths="logs").cut_records == 1


def disk(folder):
    """Return the modification time and the content of everything in a folder."""
    state = {}
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else None
        state[path] = (path.stat().st_mtime_ns, content)
    return state


@pytest.mark.slow
@pytest.mark.parametrize("beside", [(), ("-wal",), ("-wal", "-shm")])
def test_sources_are_byte_identical_after_every_command(own, beside):
    own.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "lamp")])
    live = own.database("live.db", f"PRAGMA journal_mode = WAL; {OPENCODE_SCHEMA}")
    with closing(sqlite3.connect(live)) as writer:
        writer.executescript("""INSERT INTO session VALUES ('ses', NULL, '/', 't', 1);
            INSERT INTO message VALUES ('m', 'ses', 1, 1, '{"role": "user"}');
            INSERT INTO part VALUES ('p', 'm', 'ses', 1, '{"type": "text", "text": "lamp"}')""")
        if not beside:
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        os.makedirs(os.path.dirname(OPENCODE))
        for suffix in ("", *beside):
            shutil.copyfile(f"live.db{suffix}", OPENCODE + suffix)
    before = disk(own.path)
    assert own.json("search", "lamp")["total_matches"] == 2
    for command in ("locate", "scan", "session ses", "stats --daily", "tools", "purge -s ses", "daemon stop"):
        assert own.run(*command.split()).returncode == 0
        assert disk(own.path) == before, command


def test_a_change_in_the_wal_alone_is_seen(home):
    path = home.database("logs/a.db", "PRAGMA journal_mode = WAL; CREATE TABLE t(text)")
    with closing(sqlite3.connect(path)) as writer:
        for count in (1, 2):
            writer.executescript("INSERT INTO t VALUES ('row')")
            assert len(home.search("row", paths="logs")) == count
