"""A layout that builds on the last one equals a fresh one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from backtrail_service.ranking.layout import WINDOW, LastLayout, Layout
from backtrail_service.ranking.postings import DOCUMENT
from tests.support.examples import examples

added = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 900), st.booleans()), max_size=8)
some = st.sets(st.integers(0, 30), max_size=2)


def described(layout, documents):
    every = layout.positions_of(np.arange(len(documents)))
    return {
        "sessions": layout.session_ids.tolist(),
        "bounds": layout.bounds.tolist(),
        "numbers": layout.numbers.tolist(),
        "positions": [layout.positions_of(np.array([number])).tolist() for number in range(len(documents))],
        "windows": layout.count_by_window(every).tolist(),
        "damping": [*layout.session_damping, *layout.window_damping] if len(every) else [],
    }


@examples(30)
@given(st.lists(st.tuples(added, some, some), max_size=6))
def test_a_layout_that_follows_changes_equals_a_fresh_one(steps):
    last = LastLayout()
    documents = np.zeros(0, DOCUMENT)
    for rows, gone, left_out in steps:
        documents = np.concatenate([documents, np.array([(0, *row) for row in rows], DOCUMENT)])
        numbers = np.arange(len(documents))
        documents["session"][np.isin(numbers, list(gone))] = 0
        is_selected = (documents["session"] != 0) & ~np.isin(numbers, list(left_out))
        fresh = Layout(documents, is_selected)
        assert described(last.of(documents, is_selected), documents) == described(fresh, documents)


def test_a_window_ends_with_its_session():
    documents = np.array([(0, session, 1, False) for session in (2, 1, 2, 2, 1, 2, 2)], DOCUMENT)
    layout = Layout(documents, np.ones(len(documents), np.bool_))
    assert layout.numbers.tolist() == [1, 4, 0, 2, 3, 5, 6]
    assert layout.count_by_window(np.arange(7)).tolist() == [2, 1, WINDOW, WINDOW, 3, 2, 1]
