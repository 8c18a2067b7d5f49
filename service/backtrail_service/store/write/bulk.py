"""Inserting many rows with few statements.

SQLite opens every index anew for each statement, and Python hands the GIL on around it.
"""

from collections.abc import Sequence
from itertools import chain

from backtrail_service.store.schema import Connection

_ROWS_A_STATEMENT = (32, 4, 1)


class BulkInsert:
    """An `INSERT` whose rows come from Python.

    `head` is the statement up to its `FROM`. In it, `?1`, `?2` and so on are what all rows share, each field goes by
    its name, and `ordinal` counts the rows from 1.
    """

    def __init__(self, head: str, fields: Sequence[str]) -> None:
        named = ", ".join(f"column{number} AS {name}" for number, name in enumerate(fields, start=2))
        marks = ", ".join("?" * len(fields))

        def statement(rows: int) -> str:
            values = ", ".join(f"({ordinal}, {marks})" for ordinal in range(1, rows + 1))
            return f"{head} FROM (SELECT ? + column1 AS ordinal, {named} FROM (VALUES {values}))"

        self._statements = {rows: statement(rows) for rows in _ROWS_A_STATEMENT}

    def run(self, db: Connection, rows: Sequence[Sequence[object]], *shared: object) -> None:
        done = 0
        for count, statement in self._statements.items():
            while done + count <= len(rows):
                db.execute(statement, [*shared, done, *chain.from_iterable(rows[done : done + count])])
                done += count
