"""Reading counts."""

from collections.abc import Collection
from typing import TypeVar

from backtrail_service.results import QUARTER_MS, Activity, Counts, Moment, Revised, SessionGroups, Spending, ToolCount
from backtrail_service.store.read.sessions import is_listed
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES

Row = TypeVar("Row", Activity, Spending)


def counts(db: Connection, selection: Selection, by_quarter_hour: bool) -> Counts:
    query = f"SELECT s.id, s.source, s.agent, s.model FROM sessions s WHERE {is_listed(selection)}"
    step_ms = QUARTER_MS if by_quarter_hour else 0
    return Counts(
        sessions={session: SessionGroups(*groups) for session, *groups in db.execute(query, selection.parameters)},
        activity=_rows(db, selection, Activity, ACTIVITY.within(selection, step_ms)),
        spending=_rows(db, selection, Spending, SPENDING.within(selection, step_ms)),
    )


def revised_sessions(db: Connection, mark: str) -> Revised:
    """A mark is the store's id with its last revision. A deleted session leaves no row, so then all are revised."""
    store, revision, deletion = db.execute("SELECT store_id, revision, deletion FROM counters").fetchone()
    present = f"{store}:{revision}"
    its_store, _, its_revision = mark.partition(":")
    if its_store != store or int(its_revision) < deletion:
        return Revised(present)
    # Whether a twin is listed depends on the sources of the others.
    query = """SELECT id FROM sessions WHERE revision > ?1
               UNION ALL SELECT t.id FROM sessions s CROSS JOIN sessions t USING (identity)
               WHERE s.revision > ?1 AND t.twin"""
    return Revised(present, {session for (session,) in db.execute(query, (int(its_revision),))})


def requests(db: Connection, selection: Selection) -> list[Spending]:
    return _rows(db, selection, Spending, SPENDING.within(selection, step_ms=1))


def times_as_written(db: Connection, moments: Collection[Moment]) -> dict[Moment, str]:
    query = f"SELECT time FROM records WHERE instant = ? AND session = ? AND flags & {Flag.COUNTED:d} LIMIT 1"
    return {moment: time for moment in moments for (time,) in db.execute(query, moment)}


def tool_counts(db: Connection, selection: Selection) -> list[ToolCount]:
    query = f"SELECT tool, sum(calls) FROM {TOOL_USES.within(selection)} GROUP BY 1 ORDER BY 2 DESC, 1"
    return list(map(ToolCount._make, db.execute(query, selection.parameters)))


def _rows(db: Connection, selection: Selection, shape: type[Row], table: str) -> list[Row]:
    query = f"SELECT {', '.join(shape._fields)} FROM {table}"
    return list(map(shape._make, db.execute(query, selection.parameters)))
