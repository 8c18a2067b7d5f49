"""A filter as SQL. Sessions are `s`, and records or usage rows are `r`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache

from backtrail.times import PREFIX_LENGTHS, written_date
from backtrail_service.index import Filter
from backtrail_service.store.schema import PART_CODES, Flag

HAS_COPIES = "EXISTS (SELECT 1 FROM copies WHERE session = s.id)"
"""Whether a session holds a copy of any message, whatever the scope."""


_FEW_IDS = 32
_MOST_BYTES_AN_ID = 64


def listed(numbers: Iterable[int]) -> str:
    """Write integers as a list for `IN`. Only our own integers are ever written into SQL; text is bound."""
    return f"({', '.join(f'{number:d}' for number in numbers) or 'NULL'})"


def among(column: str, numbers: Collection[int]) -> str:
    """Return a test of a row that is already found, for whether a column holds one of these row ids.

    SQLite builds a table for `IN` each time that a statement runs, so many ids are written as a byte for each row id.
    """
    if len(numbers) <= _FEW_IDS or min(numbers) < 1 or max(numbers) > _MOST_BYTES_AN_ID * len(numbers):
        return f"+{column} IN {listed(numbers)}"
    marks = bytearray(max(numbers))
    for number in numbers:
        marks[number - 1] = 1
    return f"({column} > 0 AND substr(x'{marks.hex()}', {column}, 1) = x'01')"


def _holds(time: str, parameter: str, date: str) -> str:
    """Return SQL for whether a written time holds the date that is bound to `parameter`."""
    return f"instr({time}, {parameter}) {'= 1' if len(date) in PREFIX_LENGTHS else '> 0'}"


@dataclass(frozen=True)
class Selection(Filter):
    """A filter with its tests in SQL, which need `parameters`."""

    @cached_property
    def source_list(self) -> str:
        return listed(self.sources)

    @cached_property
    def parameters(self) -> dict[str, object]:
        named = {f"agent{n}": agent for n, agent in enumerate(self.agents)}
        named |= {f"role{n}": role for n, role in enumerate(self.roles)}
        return {**named, "since": self.since, "until": self.until, "date": self.date, "iso_date": self._iso_date}

    @cached_property
    def _iso_date(self) -> str:
        return (self.date and written_date(self.date)) or self.date

    @cached_property
    def of_sessions(self) -> str:
        tests = [f"s.source IN {self.source_list}"]
        if self.sessions is not None:
            tests = [f"+{tests[0]}", f"s.id IN {listed(self.sessions)}"]  # the plus keeps the wider index out
        return " AND ".join([*tests, *self._of_agents])

    @cached_property
    def of_found_session(self) -> str:
        """Like `of_sessions`, for a statement that runs often and finds its sessions in another way."""
        tests = [among("s.source", self.sources)]
        if self.sessions is not None:
            tests.append(among("s.id", self.sessions))
        return " AND ".join([*tests, *self._of_agents])

    @property
    def _of_agents(self) -> list[str]:
        names = ", ".join(f":agent{n}" for n in range(len(self.agents)))
        return [f"s.agent IN ({names})"] if names else []

    @cached_property
    def of_sessions_in_time(self) -> str:
        """Like `of_sessions`, without the sessions that cannot have a record in the period."""
        tests = [self.of_sessions]
        if self.since is not None:
            tests.append("s.newest >= :since")
        if self.until is not None:
            tests.append("s.oldest < :until")
        return " AND ".join(tests)

    @cached_property
    def is_copy(self) -> str:
        return f"""EXISTS (SELECT 1 FROM copies c
                           WHERE c.session = r.session AND c.key = r.key AND {among("c.source", self.sources)})"""

    @cached_property
    def of_time(self) -> str:
        tests = ["1"]
        if self.since is not None:
            tests.append("r.instant >= :since AND r.instant != 0")
        if self.until is not None:
            tests.append("r.instant < :until AND r.instant != 0")
        if self.date:
            tests.append(self._of_date)
        return " AND ".join(tests)

    @property
    def _of_date(self) -> str:
        """The date as it was typed, or as ISO 8601 spells it."""
        as_typed = _holds("r.time", ":date", self.date)
        if self._iso_date == self.date and "T" not in self.date:
            return as_typed
        respelled = _holds("replace(r.time, ' ', 'T')", ":iso_date", self._iso_date)
        return f"({as_typed} OR {respelled})"

    @cached_property
    def of_usage(self) -> str:
        return self.of_time if self.inherited else f"{self.of_time} AND NOT {self.is_copy}"

    @cached_property
    def of_content(self) -> str:
        tests = ["1"]
        if self.roles:
            tests.append(f"r.role IN ({', '.join(f':role{n}' for n in range(len(self.roles)))})")
        if self.parts:
            tests.append(f"r.part IN {listed(PART_CODES[part] for part in self.parts)}")
        if not self.echoes:
            tests.append(f"NOT r.flags & {Flag.ECHO:d}")
        return " AND ".join(tests)

    @cached_property
    def of_records(self) -> str:
        return f"{self.of_content} AND {self.of_usage}"


@lru_cache(32)
def selection_of(where: Filter) -> Selection:
    """Return a filter's selection. It is cached, since the SQL for thousands of sources takes a while to write."""
    return Selection(**{field.name: getattr(where, field.name) for field in fields(Filter)})
