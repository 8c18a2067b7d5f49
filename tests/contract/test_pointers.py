import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, claude

LOG = f"{CLAUDE}/s1.jsonl"
ROWS = [
    claude("user", word, f"{word}\n  password=hunter2222", n) for n, word in enumerate(("one", "two", "six", "ten"))
]


def opened(engine, pointer, **options):
    found = engine.client.open(pointer, fresh=True, **options)
    return [record.text.split()[0] for record in found], found.summary.status


def cite(engine, word):
    (match,) = engine.matches(word)
    return match.record.pointer


def test_a_pointer_outlives_appends_renumbering_and_deletion(home, engine):
    log = home.jsonl(LOG, ROWS[1:3])
    pointer = cite(engine, "two")
    home.jsonl(LOG, ROWS)
    assert opened(engine, pointer) == (["two"], "ok")
    log.unlink()
    shown = engine.json("open", pointer, "--around", "1")
    assert shown["status"] == "ok"
    assert shown["cited"] == 1
    assert [each["text"] for each in shown["records"]] == [f"{word}\n  password=***" for word in ("one", "two", "six")]


def test_other_text_is_never_given_in_its_place(home, engine):
    home.jsonl(LOG, ROWS)
    second = cite(engine, "two")
    last = cite(engine, "ten")
    home.configure(keep_deleted=False)
    engine.stats()  # a call brings the new config; until then the watcher would archive what the log loses
    home.jsonl(LOG, [ROWS[0], claude("user", "two", "rewritten", 1)])
    assert opened(engine, second, around=2) == ([], "changed")
    assert opened(engine, last) == ([], "gone")
    assert opened(engine, "log:nobody#seq=1@00000000") == ([], "gone")
    assert opened(engine, second.partition("@")[0]) == (["rewritten"], "unverified")
    done = engine.run("open", second)
    assert done.returncode == 1
    assert done.stdout == ""
    with pytest.raises(BacktrailError, match="looks like"):
        opened(engine, "s1:2")


def test_two_candidates_are_an_error(home, engine):
    home.jsonl(LOG, ROWS[:1])
    home.jsonl(".claude/projects/-other/s1.jsonl", ROWS[1:])
    assert opened(engine, cite(engine, "two")) == (["two"], "ok")
    with pytest.raises(BacktrailError, match="two different records"):
        opened(engine, "log:s1#seq=1")
