"""Choosing sessions to erase."""

import os
from dataclasses import replace

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.query.narrowing import find_session
from backtrail_service.query.scope import filter_for
from backtrail_service.query.transcripts import list_sessions
from backtrail_service.records import Session
from backtrail_service.store.store import Store
from backtrail_service.views import View

_TIMELESS_KINDS = ("memory", "note")


async def with_every_stored_source(store: Store, view: View) -> View:
    """Widen a view to the sources that are stored but no longer configured, found or named.

    A scope that names paths keeps to them.
    """
    scope = view.scope
    if scope.paths:
        return view
    sources = dict(view.sources)
    for stored in store.sources.values():
        source = stored.as_source(name=stored.root or os.path.basename(stored.path))
        is_wanted = (
            (not scope.sources or source.name in scope.sources)
            and (not scope.kinds or source.kind in scope.kinds)
            and (not scope.formats or source.format in scope.formats)
        )
        if is_wanted:
            sources.setdefault(stored.id, source)
    return replace(view, sources=sources, filter=await filter_for(view.index, scope, sources))


async def purge(store: Store, view: View, before: int | None, archived: bool, dry_run: bool) -> list[Session]:
    """Erase the sessions of a view that are older than `before` and, if asked, archived. Return them."""
    scope = view.scope
    if view.filter.filters_records:
        raise InvalidArgumentError("sessions are purged whole: filters on time, role and part do not apply")
    if not (scope.sessions or archived or before is not None):
        raise InvalidArgumentError("say what to purge: sessions by id, those before a time, or the archived ones")
    for name in scope.sessions:
        if not await find_session(view.index, view.filter, name):
            raise NotFoundError(f"no session is called {name!r}, so nothing was purged", "UNKNOWN_SESSION")
    chosen = await list_sessions(view)
    if archived:
        chosen = [session for session in chosen if session.archived]
    if before is not None:
        chosen = [session for session in chosen if session.last_active < before]
    if not (scope.sessions or scope.kinds or scope.sources or scope.paths):
        # A memory does not grow old, and goes only when it is asked for.
        chosen = [session for session in chosen if view.sources[session.source].kind not in _TIMELESS_KINDS]
    if dry_run:
        return chosen
    await store.purge([session.id for session in chosen])
    return [replace(session, title="") for session in chosen]
