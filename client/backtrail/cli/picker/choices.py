"""The sessions that fit what has been typed so far."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from backtrail.async_client import AsyncClient
from backtrail.v1.common_pb2 import Session

_MOST_MATCHES = 1000
_CONTEXT_CHARACTERS = 80


class Choice(NamedTuple):
    session: Session
    snippet: str = ""
    """Where the query occurs in it, unless that is in its row."""


def is_resumable(session: Session) -> bool:
    return bool(session.resume) and session.relation != "subagent"


class Finder:
    """Searches among these sessions. `filters` are the options that listed them."""

    def __init__(self, client: AsyncClient, sessions: Sequence[Session], filters: dict[str, Any]) -> None:
        self._client = client
        self._filters = filters
        self._sessions: dict[tuple[str, str], Session] = {}
        for session in sorted(sessions, key=lambda each: each.archived):  # a remnant goes by its live session
            self._sessions.setdefault((session.source, session.session), session)

    def by_row(self, query: str) -> list[Choice]:
        """Return the sessions whose title, project, agent, branch or id hold every word. Archived ones come last."""
        words = query.casefold().split()
        fitting = [each for each in self._sessions.values() if all(word in _row_text(each) for word in words)]
        return [Choice(session) for session in fitting]

    async def by_text(self, query: str) -> list[Choice]:
        """Return the sessions that have a record with every word, the latest match first."""
        choices: dict[tuple[str, str], Choice] = {}
        first, *others = query.split()
        found = self._client.search(
            first, words=others, limit=_MOST_MATCHES, context=_CONTEXT_CHARACTERS, **self._filters
        )
        async for match in found:
            key = (match.record.source, match.record.session)
            if key in self._sessions:
                choices.setdefault(key, Choice(self._sessions[key], match.record.text))
        return list(choices.values())

    async def digest(self, session: Session) -> str:
        filters: dict[str, Any] = {**self._filters, "sources": session.source}
        handoff = await self._client.handoff(session.session, **filters).finish()
        return handoff.text


def _row_text(session: Session) -> str:
    facts = (session.title, session.project_name, session.agent, session.branch, session.alias, session.session)
    return " ".join(facts).casefold()
