"""Checking a scope, and turning it into a filter. Every kind of `Views` does both."""

from collections.abc import Iterable, Sequence

from backtrail.times import written_date
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.index import Filter, Index
from backtrail_service.query.narrowing import narrow_to_sessions
from backtrail_service.records import FORMATS, KINDS, Part
from backtrail_service.views import Scope


def check_scope(scope: Scope, known_agents: Sequence[str]) -> None:
    """Refuse a scope that nothing could match."""
    _check_choices("kind", scope.kinds, KINDS)
    _check_choices("format", scope.formats, FORMATS)
    _check_choices("part", scope.parts, tuple(Part))
    _check_choices("agent", scope.agents, known_agents)
    if scope.tree and not scope.sessions:
        raise InvalidArgumentError("a tree needs the session that it descends from: add -s ID")
    if scope.date and written_date(scope.date) is None:
        hint = "write a day like 2026-03-01, a month like 2026-03, or a part of a time like 03-01T09"
        raise InvalidArgumentError(f"cannot read the date {scope.date!r}: {hint}", "BAD_DATE")


async def filter_for(index: Index, scope: Scope, source_ids: Iterable[int]) -> Filter:
    """Return the filter for what a scope selects within these sources."""
    where = Filter(
        sources=tuple(source_ids),
        agents=scope.agents,
        roles=_with_synonyms(scope.roles),
        parts=tuple(map(Part, scope.parts)),
        since=scope.since,
        until=scope.until,
        date=scope.date,
    )
    return await narrow_to_sessions(index, where, scope)


def _with_synonyms(roles: tuple[str, ...]) -> tuple[str, ...]:
    """Add `developer` to `system`: it is the name that OpenAI's models have for that role."""
    return (*roles, "developer") if "system" in roles else roles


def _check_choices(what: str, given: Iterable[str], choices: Sequence[str]) -> None:
    for value in given:
        if value not in choices:
            raise InvalidArgumentError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
