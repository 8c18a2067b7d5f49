import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, claude

LOG = f"{CLAUDE}/s1.jsonl"
ROWS = [
    claude("user", word, f"{word}\n  password=hunter2222", n) for n, word in enumerate(("one", "two", "six", "ten"))
]


def opened(home, pointer, **options):
    found = home.client.open(pointer, fresh=True, **options)
    return [record.text.split()[0] for record in found], found.summary.status


def cite(home, word):
    (match,) = home.matches(word)
    return match.record.pointer


def test_a_pointer_outlives_appends_renumbering_and_deletion(home):
    log = home.jsonl(LOG, ROWS[1:3])
    pointer = cite(home, "two")
    home.jsonl(LOG, ROWS)
    assert opened(home, pointer) == (["two"], "ok")
    log.unlink()
    shown = home.json("open", pointer, "--around", "1")
    assert shown["status"] == "ok"
    assert shown["cited"] == 1
    assert [each["text"] for each in shown["records"]] == [f"{word}\n  password=***" for word in ("one", "two", "six")]


def test_other_text_is_never_given_in_its_place(home):
    home.jsonl(LOG, ROWS)
    second = cite(home, "two")
    last = cite(home, "ten")
    home.configure(keep_deleted=False)
    home.jsonl(LOG, [ROWS[0], claude("user", "two", "rewritten", 1)])
    assert opened(home, second, around=2) == ([], "changed")
    assert opened(home, last) == ([], "gone")
    assert opened(home, "log:nobody#seq=1@00000000") == ([], "gone")
    assert opened(home, second.partition("@")[0]) == (["rewritten"], "unverified")
    done = home.run("open", second)
    assert done.returncode == 1
    assert done.stdout == ""
    with pytest.raises(BacktrailError, match="looks like"):
        opened(home, "s1:2")


def test_two_candidates_are_an_error(own):
    own.jsonl(LOG, ROWS[:1])
    own.jsonl(".claude/projects/-other/s1.jsonl", ROWS[1:])
    assert opened(own, cite(own, "two")) == (["two"], "ok")
    with pytest.raises(BacktrailError, match="two different records"):
        opened(own, "log:s1#seq=1")
