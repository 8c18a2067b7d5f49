"""Running totals for each session, so that counting does not read every record.

The query that feeds a tally also answers in its place where a total cannot: under a filter on records,
and for sessions that hold copies.
"""

from dataclasses import dataclass

from backtrail_service.records import Part
from backtrail_service.results import PRICE_TIERS
from backtrail_service.store.schema import PART_CODES, Connection, Flag
from backtrail_service.store.selection import HAS_COPIES, Selection

_DAY = "iif(r.instant != 0, substr(r.time, 1, 10), '') AS day"
_BOUNDS = "min(r.instant) AS first, max(r.instant) AS last"
_WIDEN = "first = min(first, excluded.first), last = max(last, excluded.last)"
_TIER = " ".join(f"WHEN tokens_in + cache_read + cache_write > {tier} THEN {tier}" for tier in PRICE_TIERS)
_SPENT = ("tokens_in", "tokens_out", "cache_read", "cache_write", "cache_write_1h", "cost")


@dataclass(frozen=True)
class Tally:
    table: str
    key: str
    """The columns of its primary key."""
    query: str
    """With `{rows}` for the rows to count, which go by `r`. It ends with its GROUP BY."""
    merge: str
    counts: str = "records"

    def add(self, db: Connection, where: str, sign: int = 1) -> None:
        self._merge(db, f"{self.counts} r WHERE {where}", sign)

    def add_since(self, db: Connection, change: int) -> None:
        # Left to itself, SQLite walks the whole index by session in order to group a few new rows.
        self._merge(db, f"records r NOT INDEXED WHERE r.id > {change:d}", 1)

    def rebuild(self, db: Connection, session: int) -> None:
        db.execute(f"DELETE FROM {self.table} WHERE session = ?", (session,))
        self.add(db, f"r.session = {session:d}")

    def within(self, selection: Selection, step_ms: int = 0) -> str:
        """Return a subquery with the tally's columns, for what is selected. A row spans a day, or one step."""
        if self.counts == "usage":
            test = selection.of_usage
            is_filtered = selection.filters_time
        else:
            test = selection.of_records
            is_filtered = selection.filters_records
        sessions = f"SELECT s.id FROM sessions s WHERE {selection.of_sessions_in_time}"

        def counted(some_sessions: str) -> str:
            return self.query.format(rows=f"{self.counts} r WHERE r.session IN ({some_sessions}) AND {test}", sign=1)

        if step_ms:
            return f"({counted(sessions)}, r.instant / {step_ms:d})"
        if is_filtered:
            return f"({counted(sessions)})"
        totalled = f"SELECT * FROM {self.table} WHERE session IN ({sessions} AND NOT {HAS_COPIES})"
        return f"({totalled} UNION ALL {counted(f'{sessions} AND {HAS_COPIES}')})"

    def _merge(self, db: Connection, rows: str, sign: int) -> None:
        select = self.query.format(rows=rows, sign=sign)
        db.execute(f"INSERT INTO {self.table} {select} ON CONFLICT ({self.key}) DO UPDATE SET {self.merge}")


ACTIVITY = Tally(
    "activity",
    "session, day, role",
    f"""SELECT r.session, {_DAY}, r.role, count(*) AS messages, {_BOUNDS}
        FROM {{rows}} AND r.flags & {Flag.COUNTED:d} GROUP BY 1, 2, 3""",
    f"messages = messages + excluded.messages, {_WIDEN}",
)
TOOL_USES = Tally(
    "tool_uses",
    "session, tool",
    f"""SELECT r.session, r.tool, count(*) AS calls
        FROM {{rows}} AND r.part = {PART_CODES[Part.TOOL_CALL]} AND r.tool != '' GROUP BY 1, 2""",
    "calls = calls + excluded.calls",
)
SPENDING = Tally(
    "spending",
    "session, day, model, provider, service_tier, tier, has_cost",
    f"""SELECT r.session, {_DAY}, r.model, r.provider, r.service_tier,
               CASE {_TIER} ELSE 0 END AS tier, r.cost > 0 AS has_cost, {_BOUNDS},
               {{sign}} * count(*) AS requests, {", ".join(f"{{sign}} * sum({name}) AS {name}" for name in _SPENT)}
        FROM {{rows}} GROUP BY 1, 2, 3, 4, 5, 6, 7""",
    ", ".join([_WIDEN, *(f"{name} = {name} + excluded.{name}" for name in ("requests", *_SPENT))]),
    counts="usage",
)
