"""Finding the sessions that a scope selects by name, descent, project or file."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.projects import in_project
from backtrail_service.store.read import sessions
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

if TYPE_CHECKING:
    from backtrail_service.query.scope import Scope

_SHORTEST_PREFIX = 6


def narrow_to_sessions(db: Connection, selection: Selection, scope: "Scope") -> Selection:
    def only(found: list[int]) -> Selection:
        return replace(selection, sessions=tuple(found))

    if scope.sessions:
        found = [session for name in scope.sessions for session in find_session(db, selection, name)]
        selection = only(_with_descendants(db, selection, found, scope.sessions) if scope.tree else found)
    if scope.project:
        belongs = in_project(scope.caller.absolute(scope.project))
        selection = only([session for session, cwd in sessions.working_folders(db, selection) if belongs(cwd)])
    if scope.file:
        is_it = _file_test(scope.file, scope.caller)
        uses = sessions.file_uses(db, selection, os.path.basename(os.path.normpath(scope.file)))
        selection = only(list({n for n, cwd, paths in uses if any(is_it(cwd, path) for path in paths.split("\n"))}))
    return selection


def find_session(db: Connection, selection: Selection, name: str) -> list[int]:
    """More than one where several sources hold a session of that id."""
    found = sessions.named(db, selection, name, by_prefix=len(name) >= _SHORTEST_PREFIX)
    names = sorted({session.name for session in found if not session.is_exact})
    if len(names) > 1:
        some = ", ".join(names[:4]) + (", …" if len(names) > 4 else "")
        raise InvalidArgumentError(f"{name!r} begins the ids of {len(names)} sessions: {some}", "AMBIGUOUS_SESSION")
    return [session.id for session in found]


def _with_descendants(db: Connection, selection: Selection, roots: list[int], names: tuple[str, ...]) -> list[int]:
    offspring = sessions.offspring(db, selection)
    children = defaultdict(list)
    for child in offspring:
        children[child.parent_identity or child.origin].append(child)
    # A sub-agent may log before its parent does.
    orphans = [child for child in offspring if child.parent in names]
    tree = {*roots, *(child.id for child in orphans)}
    pending = [*sessions.identities(db, roots), *(child.identity for child in orphans)]
    while pending:
        for child in children.pop(pending.pop(), ()):
            tree.add(child.id)
            pending.append(child.identity)
    return list(tree)


def _file_test(file: str, caller: Caller) -> Callable[[str, str], bool]:
    """Tests a path that a tool call wrote in a working folder."""
    absolute = caller.absolute(file)
    same = {absolute, os.path.realpath(absolute)}
    is_anchored = os.path.isabs(file) or file.startswith(("~", "./", "../"))
    endings = () if is_anchored else (os.sep + os.path.normpath(file),)

    def test(cwd: str, path: str) -> bool:
        whole = caller.absolute(path.replace("\\", "/"), cwd.replace("\\", "/") or os.sep)
        return whole in same or whole.endswith(endings)

    return test
