"""What a folder of logs can hold besides logs."""

import os
import shutil

from tests.support.harness import eventually
from tests.support.logs import CLAUDE, claude, plain
from tests.survival.hardship import start_unprivileged


def says(words, session="s1", second=0):
    return [claude("user", words, words, second, session)]


def test_what_may_not_be_read_is_named_kept_and_read_once_it_may(own):
    own.jsonl(f"{CLAUDE}/open.jsonl", says("lamp one", "open", 1))
    folder = own.jsonl(".claude/projects/-shut/inner.jsonl", says("lamp two", "inner", 2)).parent
    file = own.jsonl(f"{CLAUDE}/shut.jsonl", says("lamp three", "shut", 3))
    file.chmod(0)
    start_unprivileged(own)
    assert own.search("lamp") == ["lamp two", "lamp one"]
    folder.chmod(0)
    assert own.skipped() == {
        "shut.jsonl": "cannot be read: Permission denied",
        "-shut": "cannot be listed: Permission denied",
    }
    assert not own.sessions()["inner"].archived
    assert "Permission denied" in own.run("search", "lamp", "--dir", folder).stderr
    folder.chmod(0o700)
    file.chmod(0o600)
    assert own.search("lamp") == ["lamp three", "lamp two", "lamp one"]
    assert own.skipped() == {}


def test_links_that_loop_neither_hang_nor_repeat(home):
    folder = home.jsonl(f"{CLAUDE}/s1.jsonl", says("lamp")).parent
    for name, target in {"up": "..", "here": ".", "ping": "pong", "pong": "ping", "x.jsonl": "x.jsonl"}.items():
        (folder / name).symlink_to(target)
    for scope in ({}, {"paths": folder}):
        assert home.search("lamp", **scope) == ["lamp"]
        assert list(home.sessions(**scope)) == ["s1"]
        assert home.skipped(**scope) == {"x.jsonl": "cannot be read: Too many levels of symbolic links"}


def test_a_fifo_is_never_opened_even_when_it_replaces_a_log(home):
    folder = home.jsonl(f"{CLAUDE}/s1.jsonl", says("lamp")).parent
    os.mkfifo(folder / "x.jsonl")
    assert home.search("lamp") == ["lamp"]
    assert home.skipped() == {"x.jsonl": "is not a regular file"}
    assert home.run("search", "lamp", "--dir", folder / "x.jsonl").returncode == 4
    os.mkfifo("pipe")
    os.replace("pipe", folder / "s1.jsonl")

    def noticed_by_the_watcher():
        call = home.client.stats()
        call.finish()
        return call.coverage.skipped_count == 2

    eventually(noticed_by_the_watcher)
    assert home.search("lamp") == ["lamp"]


def test_logs_whose_names_are_not_utf_8_are_read_and_followed(home):
    name = os.fsdecode(b".claude/projects/-caf\xe9/r\xe9sum\xe9.jsonl")
    home.jsonl(name, says("lamp one"))
    home.write(os.fsdecode(b".claude/projects/-caf\xe9/\xff.jsonl"), "not JSON\n")
    (record,) = home.records()
    assert record.session == "r?sum?"
    assert record.path.endswith("/-caf?/r?sum?.jsonl")
    assert list(home.skipped()) == ["?.jsonl"]
    assert [each.text for each in home.client.open(record.pointer)] == ["lamp one"]
    assert [check for check in home.client.diagnose(deep=True) if "?.jsonl" in str(check)]
    with home.client.watch(timeout=60) as events:
        home.append(name, says("lamp two"))
        assert next(events).record.text == "lamp two"
    home.database(os.fsdecode(b"logs/\xe9/\xe9.db"), "CREATE TABLE t(text)", t=[("in a table",)])
    home.write(os.fsdecode(b"logs/\xe9.json"), [plain("in a document")])
    assert sorted(home.search("in a", paths="logs")) == ["in a document", "in a table"]


def test_a_root_that_is_missing_for_a_while_is_archived_and_followed_again(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", says("lamp one"))
    with home.client.watch(timeout=60) as events:
        shutil.move(".claude", "away")
        assert home.search("lamp") == ["lamp one"]
        assert home.sessions()["s1"].archived is True
        shutil.move("away", ".claude")
        assert not home.sessions()["s1"].archived
        home.append(f"{CLAUDE}/s1.jsonl", says("lamp two", second=1))
        assert next(events).record.text == "lamp two"
        shutil.copytree(".claude", "copy")
        shutil.rmtree(".claude")
        assert home.sessions()["s1"].archived
        shutil.move("copy", ".claude")
        home.append(f"{CLAUDE}/s1.jsonl", says("lamp three", second=2))
        assert next(events).record.text == "lamp three"
    assert home.search("lamp") == ["lamp three", "lamp two", "lamp one"]
    assert home.skipped() == {}


def test_a_root_that_is_swapped_for_a_copy_is_still_followed(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", says("lamp one"))
    with home.client.watch(timeout=15) as events:
        shutil.copytree(".claude", "copy")
        shutil.move(".claude", "away")
        shutil.move("copy", ".claude")
        assert home.search("lamp") == ["lamp one"]
        home.append(f"{CLAUDE}/s1.jsonl", says("lamp two"))
        assert next(events).record.text == "lamp two"
