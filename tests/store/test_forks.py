"""Which session owns a message does not depend on the order in which a family's lines arrive."""

import itertools
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.logs import claude

appends = st.tuples(st.sampled_from("abc"), st.integers(1, 9), st.integers(0, 5))


def owners(home, folder):
    sessions = home.sessions(paths=folder)
    return {name: (each.messages, each.inherited, each.parent) for name, each in sessions.items()}


def test_a_family_that_grows_line_by_line_equals_one_read_at_once(home):
    numbers = itertools.count()

    @settings(max_examples=12)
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
