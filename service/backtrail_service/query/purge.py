"""Choosing sessions to erase."""

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.query.narrowing import find_session
from backtrail_service.query.scope import View
from backtrail_service.query.transcripts import list_sessions
from backtrail_service.records import Session


async def purge(view: View, before: int | None, archived: bool, dry_run: bool) -> list[Session]:
    if view.selection.filters_records:
        raise InvalidArgumentError("sessions are purged whole: filters on time, role and part do not apply")
    if not (view.scope.sessions or archived or before is not None):
        raise InvalidArgumentError("say what to purge: sessions by id, those before a time, or the archived ones")
    for name in view.scope.sessions:
        if not await view.store.read(find_session, view.selection, name):
            raise NotFoundError(f"no session is called {name!r}, so nothing was purged", "UNKNOWN_SESSION")
    chosen = [
        session
        for session in await list_sessions(view)
        if (session.archived or not archived) and (before is None or session.last_active < before)
    ]
    if not dry_run:
        await view.store.purge([session.id for session in chosen])
    for session in chosen:
        session.title = session.title if dry_run else ""
    return chosen
