"""Finding the sessions that have changed since a revision."""

import os
from typing import NamedTuple

from backtrail_service.pushing.plan import Plan
from backtrail_service.store.read.sessions import PROJECT, is_listed, labelled, stored_project
from backtrail_service.store.schema import Connection


class Due(NamedTuple):
    """A session that the hub should hold."""

    session: int
    revision: int
    change: int
    """The store's change number when the session had that revision."""
    newest: int
    """The instant of its last record."""
    messages: int


class Listing(NamedTuple):
    revision: int
    """The store's last."""
    is_whole: bool
    """It has every session, and not only those that changed."""
    wanted: dict[int, Due]
    unwanted: set[int]


def changed_sessions(db: Connection, plan: Plan, after: int = -1) -> Listing:
    """List the sessions whose revision is past `after`. If one was deleted since, list them all."""
    last, deletion, change = db.execute("SELECT revision, deletion, change FROM counters").fetchone()
    listing = Listing(last, is_whole=deletion > after, wanted={}, unwanted=set())
    rows = db.execute(
        f"""SELECT s.id, s.revision, coalesce(s.newest, 0), s.places, {is_listed(plan.selection)},
                   s.agent, f.path, {labelled("cwd")}, {PROJECT}
            FROM sessions s INDEXED BY sessions_by_revision CROSS JOIN files f ON f.id = s.file
            WHERE s.revision > :after""",
        {**plan.selection.parameters, "after": -1 if listing.is_whole else after},
    )
    for session, revision, newest, messages, is_selected, agent, path, cwd, *project in rows:
        if is_selected and plan.allows(agent, cwd, stored_project(cwd, *project), os.fsdecode(path)):
            listing.wanted[session] = Due(session, revision, change, newest, messages)
        else:
            listing.unwanted.add(session)
    return listing
