"""Which session owns a message does not depend on the order in which a family's lines arrive."""

import itertools
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.examples import examples
from tests.support.logs import claude

appends = st.tuples(st.sampled_from("abc"), st.integers(1, 9), st.integers(0, 5))


def owners(home, folder):
    sessions = home.sessions(paths=folder)
    return {name: (each.messages, each.inherited, each.parent) for name, each in sessions.items()}


@pytest.mark.slow
def test_a_family_that_grows_line_by_line_equals_one_read_at_once(home):
    numbers = itertools.count()

    @examples(4)
    @given(st.lists(appends, min_size=4, max_size=12))
    def check(history):
        family = next(numbers)
        grown = home.path / f"grown{family}"
        for name in "abc":
            home.jsonl(grown / f"{name}.jsonl", [claude("user", f"{family}-0", "first", session=f"{family}{name}")])
        for name, message, second in history:
            home.stats(paths=grown)
            home.append(grown / f"{name}.jsonl", [claude("user", f"{family}-{message}", "more", second)])
        stepwise = owners(home, grown)
        assert stepwise == owners(home, shutil.copytree(grown, home.path / f"fresh{family}"))

    check()


def test_copies_that_went_different_ways_count_each_message_once(home):
    shared = [claude("user", "u1", "one", 1), claude("user", "u2", "two", 2)]
    three = claude("user", "u3", "three", 3)
    for folder, last in {"a": three, "b": claude("user", "u4", "four", 4), "c": three}.items():
        home.jsonl(f"{folder}/s1.jsonl", [*shared, last])
    assert home.stats(paths=["a", "b", "c"]).totals.messages == 4
    assert home.stats(paths=["b", "c"]).totals.messages == 4
    assert home.stats(paths=["a", "c"]).totals.messages == 3
    assert home.stats(paths=["a", "c"]).totals.sessions == 1
