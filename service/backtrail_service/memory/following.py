"""Letting a project's memories follow it to another path.

A scope is named after a folder. When a caller stands in what that folder has become, the memories take the caller's
scope. Two clones that both exist keep their own.
"""

import logging
import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from backtrail_service.memory.access import Access, ProjectFolder, access_for, project_folder
from backtrail_service.memory.db import places
from backtrail_service.memory.db.places import Place
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.db.transaction import Transaction
from backtrail_service.memory.model import GLOBAL
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.homes import Move
from backtrail_service.sources.projects import UNREADABLE
from backtrail_service.sources.repositories import COMMIT_PREFIX, first_commit_id, remote_of

logger = logging.getLogger(__name__)


def open_access(store: MemoryStore, caller: Caller, all_scopes: bool = False, masked: bool = True) -> Access:
    """Return a caller's access, once its project's memories have caught up with it. This blocks."""
    access = access_for(caller, all_scopes, masked)
    follow_project(store, caller, access.scope)
    return access


def follow_project(store: MemoryStore, caller: Caller, scope: str) -> None:
    """Give the caller's scope the memories of its former paths, and note its place. This blocks."""
    if not caller.cwd or not store.scopes - {GLOBAL}:
        return
    with suppress(*UNREADABLE):
        folder = project_folder(caller.cwd)
        if folder.scope != scope:  # the config names one
            return
        moves = [
            Move(os.path.realpath(former), os.path.realpath(caller.home)) for former in store.former_homes(caller.home)
        ]
        former_scopes = _former_scopes(store, folder, caller, moves)
        if not former_scopes and scope not in store.scopes:
            return
        here = Place(scope, str(folder.path), os.path.realpath(caller.home), _repository(folder))
        if former_scopes or store.places.get(scope) != here:
            try:
                store.write_blocking(lambda tx: _settle(tx, here, former_scopes))
            except sqlite3.Error as error:  # a full disk must not fail a call that only reads
                logger.warning("cannot note where a project's memories belong: %s", error)


def _former_scopes(store: MemoryStore, folder: ProjectFolder, caller: Caller, moves: Sequence[Move]) -> set[str]:
    home = os.path.realpath(caller.home)
    known = store.places
    found = {place.scope for place in known.values() if _has_become(place, folder, home, moves)}
    # A release that noted no places leaves only the scope's name to go by.
    by_name = {folder._replace(path=Path(move.undo(str(folder.path)))).scope for move in moves}
    found |= (by_name & store.scopes) - known.keys()
    return found - {folder.scope}


def _has_become(place: Place, folder: ProjectFolder, home: str, moves: Sequence[Move]) -> bool:
    """Whether a noted place is now this folder."""
    if place.scope == folder.scope:
        return False
    if place.home == home:
        return bool(place.repository) and not os.path.exists(place.path) and _is_same_repository(place, folder)
    move = next((move for move in moves if move.old == place.home), None)
    if move is None:  # another home's, which merely shares the daemon
        return False
    counterpart = move.apply(place.path)
    if counterpart == str(folder.path):
        return True
    has_own_checkout = counterpart != place.path and os.path.exists(counterpart)
    return not has_own_checkout and _is_same_repository(place, folder)


def _is_same_repository(place: Place, folder: ProjectFolder) -> bool:
    if not folder.is_git or not place.repository:
        return False
    if place.repository.startswith(COMMIT_PREFIX):
        return place.repository == first_commit_id(folder.path)
    return place.repository == remote_of(folder.path)


def _repository(folder: ProjectFolder) -> str:
    if not folder.is_git:
        return ""
    return remote_of(folder.path) or first_commit_id(folder.path)


def _settle(tx: Transaction, here: Place, former_scopes: set[str]) -> None:
    for former in former_scopes:
        tx.rename_scope(former, here.scope)
    places.save(tx.db, here)
    tx.changes_places = True
