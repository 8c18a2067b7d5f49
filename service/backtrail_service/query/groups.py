"""Which project, or which top session, each session is counted under."""

import asyncio

from backtrail_service.index import Filter
from backtrail_service.records import Project, Session
from backtrail_service.redaction.fields import masked_session
from backtrail_service.sources.spellings import comparable
from backtrail_service.views import View


async def project_keys(view: View) -> dict[int, str]:
    """Return the folder that stands for each session's project: the main checkout that it last had."""
    # From all sessions, so that a project has the same key under any filter.
    places = await view.index.whereabouts(Filter(view.filter.sources))
    earliest_first = [place.project for place in places.values()]
    folders = await asyncio.to_thread(_folders_by_id, earliest_first)
    return {session: folders[place.project.id] for session, place in places.items()}


async def top_sessions(view: View) -> dict[int, Session]:
    """Return, masked, the session that started each sub-agent, however deep. Any other session is its own."""
    # A parent counts even if it did nothing in the period.
    sessions = await view.index.sessions(Filter(view.filter.sources, view.filter.sessions, view.filter.agents))
    return await asyncio.to_thread(_tops, sessions, view)


def _folders_by_id(earliest_first: list[Project]) -> dict[str, str]:
    folders = {project.id: project.root for project in earliest_first}
    in_checkouts = [project for project in earliest_first if project.main]
    folders |= {project.id: project.main for project in in_checkouts}
    # A folder becomes a repository, and then gets a remote. Its earlier ids follow the last one.
    last_id_at = {comparable(project.main): project.id for project in in_checkouts}
    for project in set(earliest_first):
        if not project.has_remote:
            later_id = last_id_at.get(comparable(folders[project.id]), project.id)
            folders[project.id] = folders[later_id]
    return folders


def _tops(sessions: list[Session], view: View) -> dict[int, Session]:
    by_name = {(session.agent, session.name): masked_session(session, view.masker) for session in sessions}
    tops = {}
    for session in sessions:
        top = session
        passed = set()  # logs can name each other as parents
        while top.relation == "subagent" and top.id not in passed:
            passed.add(top.id)
            top = by_name.get((top.agent, top.parent), top)
        tops[session.id] = top
    return tops
