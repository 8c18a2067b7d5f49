"""Listing sessions, and reading their records in order."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from dataclasses import replace

from backtrail_service.errors import NotFoundError
from backtrail_service.index import Filter, Pack, Packed
from backtrail_service.query.narrowing import find_session
from backtrail_service.records import Session
from backtrail_service.redaction.fields import masked_session
from backtrail_service.views import View


async def list_sessions(view: View) -> list[Session]:
    """Return the sessions, the newest first."""
    sessions = await view.index.sessions(view.filter)
    return await asyncio.to_thread(lambda: [masked_session(session, view.masker) for session in sessions])


async def sessions_by_id(view: View, ids: Collection[int]) -> dict[int, Session]:
    """Return these sessions, whatever the view's filter on records."""
    found = await list_sessions(replace(view, filter=Filter(view.filter.sources).only(ids)))
    return {session.id: session for session in found}


async def one_session(view: View, name: str) -> Session:
    """Return the session of this name. If several sources hold one, that of the first."""
    named = await find_session(view.index, view.filter, name)
    found = await view.index.sessions(Filter(view.filter.sources).only(session.id for session in named))
    if not found:
        raise NotFoundError(f"no session is called {name!r}; `{view.command('scan')}` lists them", "UNKNOWN_SESSION")
    precedence = list(view.sources)
    first = min(found, key=lambda session: (precedence.index(session.source), session.archived))
    parts = await view.index.with_remnants(first.id)
    first.messages = sum(session.messages for session in found if session.id in parts)
    return masked_session(first, view.masker)


async def session_records(view: View, session: Session, pack: Pack[Packed]) -> AsyncGenerator[Packed, None]:
    """Return pages of one session's records, with the history that it inherited and that its log has lost."""
    parts = await view.index.with_remnants(session.id)
    return view.index.records(replace(view.filter, inherited=True, sessions=None), view.masker, pack, order=parts)
