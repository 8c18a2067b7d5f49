"""Writing sets of row ids as SQL."""

import sqlite3
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from backtrail_service.store.selection import among


@given(st.sets(st.integers(-1, 100)) | st.sets(st.integers(1, 100), min_size=33))
def test_among_holds_for_just_these_ids(ids):
    with closing(sqlite3.connect(":memory:")) as db:
        query = f"SELECT value FROM json_each(?) WHERE {among('value', ids)}"
        assert {value for (value,) in db.execute(query, (str(list(range(-3, 110))),))} == ids
