"""Finding the sessions that a scope selects by name, descent, project or file."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.index import Filter, Index
from backtrail_service.results import Child, FileUse, SessionName
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.projects import in_project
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
    if scope.project:
        folders = await index.working_folders(where)
        where = where.only(await asyncio.to_thread(_in_project, folders, scope))
    if scope.file:
        uses = await index.file_uses(where, os.path.basename(os.path.normpath(scope.file)))
        where = where.only(await asyncio.to_thread(_users_of_file, uses, scope))
    return where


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


def _in_project(folders: dict[int, str], scope: Scope) -> list[int]:
    belongs = in_project(scope.caller.absolute(scope.project))
    return [session for session, cwd in folders.items() if belongs(cwd)]


def _users_of_file(uses: list[FileUse], scope: Scope) -> set[int]:
    is_the_file = _file_test(scope.file, scope.caller)
    return {use.session for use in uses if any(is_the_file(use.cwd, path) for path in use.paths)}


def _file_test(file: str, caller: Caller) -> Callable[[str, str], bool]:
    """Return a test of a path that a tool call wrote in a working folder."""
    absolute = caller.absolute(file)
    same = {absolute, os.path.realpath(absolute)}
    is_anchored = os.path.isabs(file) or file.startswith(("~", "./", "../"))
    endings = () if is_anchored else (os.sep + os.path.normpath(file),)

    def test(cwd: str, path: str) -> bool:
        whole = caller.absolute(path.replace("\\", "/"), cwd.replace("\\", "/") or os.sep)
        return whole in same or whole.endswith(endings)

    return test
