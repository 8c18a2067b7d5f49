"""Stats that are brought up to date session by session equal those that are counted from the records."""

import itertools
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail_service.store.read.totals import revised_sessions
from tests.support.examples import examples
from tests.support.logs import START, claude, claude_reply

HOUR = 3600
LOGS = ["one/a", "one/b", "two/a", "two/c"]
"""The two of one name are twins, and all may share messages."""
messages = st.lists(st.tuples(st.integers(0, 7), st.integers(1, 3)), min_size=1, max_size=4)
actions = st.sampled_from(["append"] * 4 + ["rewrite", "fork", "delete", "purge"])
histories = st.lists(st.tuples(actions, st.sampled_from(LOGS), messages), min_size=3, max_size=7)
questions = st.fixed_dictionaries(
    {
        "by": st.sampled_from(["day", "week", "model", "session"]),
        "timezone": st.sampled_from(["", "Asia/Kathmandu", "America/Los_Angeles"]),
    }
)


def rows(family, session, numbers):
    for number, output in numbers:
        key = f"{family}-{number}"
        yield claude("user", f"u{key}", "go on", number * 5 * HOUR, session=session)
        reply = claude_reply(f"a{key}", "done", number * 5 * HOUR + 1, output=output, session=session)
        reply["message"]["model"] = ("claude-sonnet-4-5", "claude-opus-4-1", "home-made")[number % 3]
        yield reply


def log_of(home, family, log):
    folder, name = log.split("/")
    return home.path / f".claude/projects/-{family}-{folder}/{family}{name}.jsonl"


def change(home, family, action, log, numbers):
    path = log_of(home, family, log)
    if action == "rewrite" or not path.exists():
        home.jsonl(path, rows(family, path.stem, numbers))
    elif action == "append":
        home.append(path, rows(family, path.stem, numbers))
    elif action == "fork":
        home.write(path.with_stem(f"{family}fork"), path.read_text().replace(f'"{path.stem}"', f'"{family}fork"'))
    elif action == "delete":
        path.unlink()
    elif path.stem in home.sessions():
        home.client.purge(sessions=path.stem)


def without_session_counts(stats):
    """A period leaves out the sessions that have nothing of their own."""
    for totals in (stats.totals, *stats.sources):
        totals.sessions = 0
    return stats


@pytest.mark.slow
def test_stats_that_follow_changes_equal_a_count_of_the_records(own):
    numbers = itertools.count()

    @examples(8)
    @given(histories, questions)
    def check(history, question):
        family = next(numbers)
        fixed = own.jsonl(log_of(own, family, "two/fixed"), rows(family, f"{family}fixed", [(0, 1)]))
        (source,) = (each.name for each in own.coverage().sources if each.path == str(fixed.parent))
        for step in history:
            change(own, family, *step)
            for scope in ({}, {"sources": source}):
                kept = own.stats(**scope, **question)
                assert kept.totals.sessions == len(list(own.client.sessions(**scope)))
                # A period is counted from the records, and each is asked for too seldom to be kept.
                counted = own.stats(since=START.replace(year=1980 + next(numbers) % 40), **scope, **question)
                assert without_session_counts(kept) == without_session_counts(counted)

    check()


@pytest.mark.slow
def test_an_append_has_only_its_own_session_counted_again(own):
    growing = own.jsonl(log_of(own, "x", "one/a"), rows(own.path.name, "xa", [(0, 1)]))
    own.jsonl(log_of(own, "x", "one/b"), rows(own.path.name, "xb", [(1, 1)]))
    assert own.stats().totals.messages == 4
    with closing(sqlite3.connect(own.data / "store.db")) as store:
        before = revised_sessions(store, mark="")
        own.append(growing, rows(own.path.name, "xa", [(2, 1)]))
        assert own.stats().totals.messages == 6
        after = revised_sessions(store, before.mark)
        names = {name for session, name in store.execute("SELECT id, name FROM sessions") if session in after.sessions}
    assert before.sessions is None
    assert "xa" in names
    assert "xb" not in names
