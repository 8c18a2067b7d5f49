"""Finding the sessions that a scope selects by name, descent, project or file."""

import asyncio
import os
import posixpath
from collections import defaultdict

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.index import Filter, Index
from backtrail_service.results import Child, FileUse, SessionName, Whereabouts
from backtrail_service.sources.areas import Area, area_at, stored_area
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.spellings import accent_forms, ends_with, native_spelling, posix_spelling
from backtrail_service.views import Scope

_SHORTEST_PREFIX = 6
_NAMES_SHOWN = 4


async def narrow_to_sessions(index: Index, where: Filter, scope: Scope) -> Filter:
    """Return the filter for just the sessions that the scope selects."""
    if scope.sessions:
        named = [session for name in scope.sessions for session in await find_session(index, where, name)]
        if scope.tree:
            where = where.only(_with_descendants(named, await index.children(where), scope.sessions))
        else:
            where = where.only(session.id for session in named)
    if not scope.project and not scope.file:
        return where
    places = await index.whereabouts(where)
    if scope.project:
        where = where.only(await asyncio.to_thread(_in_project, places, scope))
    if scope.file:
        uses = await uses_of_name(index, where, os.path.basename(os.path.normpath(posix_spelling(scope.file))))
        where = where.only(await asyncio.to_thread(_users_of_file, uses, places, scope))
    return where


async def uses_of_name(index: Index, where: Filter, name: str) -> list[FileUse]:
    """Return the paths of the tool calls that may hold a file's name, however its accents are written."""
    return [use for form in accent_forms(name) for use in await index.file_uses(where, form)]


async def find_session(index: Index, where: Filter, name: str) -> list[SessionName]:
    """Return the sessions that a name means: more than one where several sources hold a session of that id."""
    found = await index.named(where, name, by_prefix=len(name) >= _SHORTEST_PREFIX)
    names = sorted({session.name for session in found if not session.is_exact})
    if len(names) > 1:
        some = ", ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            some += ", …"
        raise InvalidArgumentError(f"{name!r} begins the ids of {len(names)} sessions: {some}", "AMBIGUOUS_SESSION")
    return found


def _with_descendants(roots: list[SessionName], children: list[Child], names: tuple[str, ...]) -> set[int]:
    by_parent = defaultdict(list)
    for child in children:
        by_parent[child.parent_identity or child.origin].append(child)
    # A sub-agent may log before its parent does.
    orphans = [child for child in children if child.parent in names]
    pending: list[SessionName | Child] = [*roots, *orphans]
    tree = set()
    while pending:
        session = pending.pop()
        tree.add(session.id)
        pending += by_parent.pop(session.identity, ())
    return tree


def _in_project(places: dict[int, Whereabouts], scope: Scope) -> list[int]:
    area = _area(scope.project, scope.project_place, places, scope.caller)
    selected = {
        place
        for place in set(places.values())
        if area.holds_session(place.cwd, place.project) or place.project.id == scope.project
    }
    return [session for session, place in places.items() if place in selected]


def _users_of_file(uses: list[FileUse], places: dict[int, Whereabouts], scope: Scope) -> set[int]:
    file = posix_spelling(scope.file)
    area = _area(file, scope.file_place, places, scope.caller)
    is_anchored = file.replace(os.sep, "/").startswith(("/", "~", "./", "../"))
    ending = "" if is_anchored else posixpath.normpath(file.replace(os.sep, "/"))

    def is_the_file(path: str, place: Whereabouts) -> bool:
        whole = _logged_path(path, place.cwd, scope.caller)
        return (bool(ending) and ends_with(whole, ending)) or area.is_file(whole, place.project)

    placed = (use for use in uses if use.session in places)  # a session may have begun between the two reads
    return {use.session for use in placed if any(is_the_file(path, places[use.session]) for path in use.paths)}


def _area(path: str, given: Area | None, places: dict[int, Whereabouts], caller: Caller) -> Area:
    whole = caller.absolute(native_spelling(path))
    projects = {place.project for place in places.values()}
    if given is None:
        return area_at(whole, projects)
    return given if given.project_ids else stored_area(given.paths or {whole}, projects)


def _logged_path(path: str, cwd: str, caller: Caller) -> str:
    """Return the absolute path, with forward slashes, of what a session on any system wrote."""
    return _with_slashes(caller.absolute(_with_slashes(path), _with_slashes(cwd) or "/"))


def _with_slashes(path: str) -> str:
    return posix_spelling(path).replace("\\", "/")
